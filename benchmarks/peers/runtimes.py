"""Other runtimes, each as a function from a batch of prompts' tokens to two answers' logits."""

import numpy as np


class OpenVino:
    """By default it computes in bf16, where the processor has it."""

    precisions = ("default", "int8", "int8, with f32")
    batches = (1, 2, 4, 8)

    def __init__(self, job, precision, threads):
        import transformers
        from optimum.intel import OVModelForCausalLM, OVModelForSeq2SeqLM

        self._answers, self._encoder_decoder = job["answers"], job["encoder_decoder"]
        auto = OVModelForSeq2SeqLM if self._encoder_decoder else OVModelForCausalLM
        weights, _, others = precision.partition(", with ")
        folder = job["folder"] / f"openvino-{weights}"
        if not folder.exists():
            options = {"export": True, "compile": False, "load_in_8bit": weights == "int8"}
            auto.from_pretrained(job["model"], **options).save_pretrained(folder)
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
            "CACHE_DIR": "",
            # With int8 weights, it quantises activations too, in groups of this size.
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128,
        }
        if others:
            config["INFERENCE_PRECISION_HINT"] = others
        self._model = auto.from_pretrained(folder, ov_config=config, compile=False)
        if not self._encoder_decoder:
            _predict_after_the_last_token_only(self._model.model)
        self._model.compile()
        self._side = "right" if self._encoder_decoder else "left"
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])

    def __call__(self, batch):
        inputs = self._tokenizer.pad(
            {"input_ids": batch}, padding_side=self._side, return_tensors="pt"
        )
        if self._encoder_decoder:
            inputs["decoder_input_ids"] = inputs.input_ids[:, :1] * 0
        return self._model(**inputs).logits[:, -1, self._answers].numpy()


class OpenVinoInFloats(OpenVino):
    """Slower, but its scores stay about as true as ours."""

    precisions = ("default",)
    batches = (2, 4)


def _predict_after_the_last_token_only(graph):
    """As exported, the head runs on every token."""
    from openvino import opset13

    head = graph.output("logits").get_node()
    while head.get_type_name() != "MatMul":
        head = head.input_value(0).get_node()
    last = opset13.gather(head.input_value(0), np.array([-1]), np.array(1))
    head.input(0).replace_source_output(last.output(0))
    graph.validate_nodes_and_infer_types()


class CTranslate2:
    precisions = ("int8",)
    batches = (1, 2, 4, 8)

    def __init__(self, job, precision, threads):
        import ctranslate2
        import transformers

        folder = job["folder"] / f"ctranslate2-{precision}"
        if not folder.exists():
            converter = ctranslate2.converters.TransformersConverter(job["model"])
            converter.convert(str(folder), quantization=precision)
        self._answers = job["answers"]
        self._names = transformers.AutoTokenizer.from_pretrained(job["model"]).convert_ids_to_tokens
        self._model = ctranslate2.Translator(
            str(folder), compute_type=precision, intra_threads=threads
        )

    def __call__(self, batch):
        results = self._model.translate_batch(
            [self._names(tokens) for tokens in batch],
            beam_size=1,
            max_input_length=0,
            max_decoding_length=1,
            return_logits_vocab=True,
        )
        return np.array([np.asarray(one.logits[0][0])[self._answers] for one in results])


class LlamaCpp:
    """One prompt is already a large batch to it. It keeps what a prompt shares with the last."""

    precisions = ("Q8_0", "Q8_0, flash attention")
    batches = (1,)

    def __init__(self, job, precision, threads):
        import llama_cpp

        self._answers, self._logits = job["answers"], llama_cpp.llama_get_logits_ith
        self._model = llama_cpp.Llama(
            str(job["folder"] / "Q8_0.gguf"),
            n_ctx=2048,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn="flash" in precision,
            verbose=False,
        )

    def __call__(self, batch):
        [tokens], model = batch, self._model
        model.n_tokens = model.longest_token_prefix(model.input_ids[: model.n_tokens], tokens[:-1])
        model.eval(tokens[model.n_tokens :])
        logits = self._logits(model.ctx, -1)
        return np.array([[logits[answer] for answer in self._answers]])


RUNTIMES = {
    "OpenVINO": OpenVino,
    "OpenVINO in floats": OpenVinoInFloats,
    "CTranslate2": CTranslate2,
    "llama.cpp": LlamaCpp,
}
