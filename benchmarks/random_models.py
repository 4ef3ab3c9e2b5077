"""Models with real shapes and random weights, and two ways to score prompts of random tokens."""

import time
from contextlib import closing, contextmanager

import numpy as np
import torch
import transformers

from howsure.engines.engine import Priority
from howsure.engines.local.batcher import Batcher
from howsure.engines.local.passes import Fork, Pass
from howsure.engines.local.selection import select

ANSWERS = 3, 4
MEAN_TOKENS = 160
SHAPES = {
    "flan-t5-large": lambda layers: transformers.T5Config(
        d_model=1024,
        d_ff=2816,
        num_heads=16,
        num_layers=layers or 24,
        feed_forward_proj="gated-gelu",
        decoder_start_token_id=0,
        tie_word_embeddings=False,
    ),
    "SmolLM3-3B": lambda layers: transformers.SmolLM3Config(num_hidden_layers=layers or 36),
    "Llama-2-7B": lambda layers: transformers.LlamaConfig(num_hidden_layers=layers or 32),
}


def random_model(config, device, dtype):
    """The same weights each time, all of which bf16 holds exactly."""
    torch.manual_seed(0)
    two_stacks = config.is_encoder_decoder
    auto = transformers.AutoModelForSeq2SeqLM if two_stacks else transformers.AutoModelForCausalLM
    with device:
        model = auto.from_config(config, dtype=torch.float32).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.data = weight.bfloat16().to(dtype)
    return model


def save_model(directory, config, tokenizer):
    """Random weights, but for a head that says yes or no: a refit refuses any other."""
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(config).requires_grad_(False)
    head = torch.zeros_like(model.lm_head.weight)
    head[tokenizer.convert_tokens_to_ids(["▁yes", "▁no"])] = (
        0.4 + torch.randn(2, config.d_model) / 8
    )
    model.lm_head.weight = torch.nn.Parameter(head)
    model.decoder.embed_tokens.weight[config.decoder_start_token_id] = 3 * config.num_layers
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)


def prompts(random, count):
    """Of lengths that vary as BoolQ's do."""
    lengths = 32 + random.gamma(2.5, (MEAN_TOKENS - 32) / 2.5, count).astype(int)
    return [tuple(random.integers(5, 32_000, length).tolist()) for length in lengths]


def passes(asked):
    return [Pass(one[:1], one[1:-16], one[-16:], (Fork((), ANSWERS),)) for one in asked]


def chosen(read_model, plain, int8=False):
    """The network that the server would choose, and its name."""
    return select(read_model, plain, int8, [passes(prompts(np.random.default_rng(1), 2))])


@contextmanager
def ours(network):
    """As the server runs it: in order of arrival, through its batcher."""
    (warm_up,) = passes(prompts(np.random.default_rng(2), 1))

    def score(asked):
        outputs = batcher.submit(passes(asked), Priority.LIVE).result()
        return np.array([np.subtract(*output.logits[0]) for output in outputs])

    with closing(Batcher(network, warm_up, lambda tokens: None)) as batcher:
        yield score


@torch.inference_mode()
def theirs(model, size, asked):
    """transformers, in batches of like lengths, which spares it padding."""
    order, scores = np.argsort([len(one) for one in asked]), []
    for at in range(0, len(asked), size):
        batch = [torch.from_numpy(np.array(asked[i])) for i in order[at : at + size]]
        ids = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True, padding_side="left")
        ids = ids.to(model.device)
        more = {"decoder_input_ids": ids[:, :1] * 0}
        if not model.config.is_encoder_decoder:
            more = {"position_ids": ((ids > 0).cumsum(1) - 1).clamp(0), "logits_to_keep": 1}
        logits = model(ids, attention_mask=ids > 0, use_cache=False, **more).logits
        scores.append(logits[:, -1, ANSWERS].float())
    return np.subtract(*torch.cat(scores).cpu().numpy().T)[np.argsort(order)]


def seconds(score, asked):
    started = time.perf_counter()
    score(asked)
    return time.perf_counter() - started
