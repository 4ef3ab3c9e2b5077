"""A real `llama-server` on loopback, and the file that it needs of a SmolLM2 model."""

import json
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import httpx
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import deserialize

from tests.serving import until

TYPES = ("F32", "F16", "BF16", "Q8_0")


@contextmanager
def llama_server(binary, gguf_file, *options):
    """Yields its URL once the model is loaded. Its log is beside the file."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", Path(gguf_file).with_suffix(".log")
    command = [binary, "-m", gguf_file, "--offline", "--host", "127.0.0.1", "--port", port]

    def loaded():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success

    with log.open("w") as output:
        process = subprocess.Popen(map(str, [*command, *options]), stdout=output, stderr=output)
    try:
        until(loaded, 300)
        yield url
    finally:
        process.kill()
        process.wait()


def write_gguf(model, path, kind):
    """`kind`, one of `TYPES`, is that of the matrices. Returns `path`."""
    folder = Path(snapshot_download(model, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(model)
    writer.add_file_type(gguf.LlamaFileType["ALL_F32" if kind == "F32" else f"MOSTLY_{kind}"])
    _add_shape(writer, config)
    _add_tokenizer(writer, folder)
    _add_weights(writer, folder, config, gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    controls = {added["content"] for added in tokenizer["added_tokens"] if added["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in controls else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _add_weights(writer, folder, config, kind):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in sorted(deserialize((folder / "model.safetensors").read_bytes())):
        stored = gguf.GGMLQuantizationType[tensor["dtype"]]
        values = gguf.dequantize(np.frombuffer(tensor["data"], np.uint8), stored)
        values = values.reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring coordinates of a head, and transformers its two halves.
            halves = values.reshape(count, 2, -1, values.shape[1])
            values = halves.transpose(0, 2, 1, 3).reshape(values.shape)
        own = kind if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(
            names.get_name(name, try_suffixes=[".weight"]),
            gguf.quantize(values, own),
            raw_dtype=own,
        )
