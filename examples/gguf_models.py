"""Converts the examples' models to GGUF, and runs llama.cpp's tools on them."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

from kernelgen.bench.language_models import TEXT, Checkpoint, download
from kernelgen.build.cache import digest, made_once
from kernelgen.target.dtypes import Array

DEVICES = {
    "CPU": ("--device", "none"),
    "drop-in": ("--device", "HTP0", "-ngl", "99"),
    "backend": ("--device", "NPU0", "-ngl", "99"),
}


def llama(tool: str, *arguments: object, hmx: str = "full", **settings: str) -> subprocess.CompletedProcess[str]:
    host = "kernelgen" if "NPU0" in arguments else "llama.cpp"
    command = [sys.executable, "-m", "kernelgen", "llama", "--host", host, "--hmx", hmx, tool, *map(str, arguments)]
    environment = os.environ | settings
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise SystemExit(f"{tool} failed:\n{done.stderr[-3000:]}")
    return done


def model_file(model: str, format_name: str) -> Path:
    """`format_name` is F32, F16, or one that llama-quantize takes."""

    def make(folder: Path) -> None:
        if format_name in ("F32", "F16"):
            _convert(download(model), folder / "model.gguf", np.float32 if format_name == "F32" else np.float16)
        else:
            llama("llama-quantize", model_file(model, "F16"), folder / "model.gguf", format_name)

    return made_once("models", f"{Path(model).name}-{format_name}", make) / "model.gguf"


def dequantised_file(model: str, format_name: str) -> Path:
    """The same weights, in F32."""

    def make(folder: Path) -> None:
        llama("llama-quantize", "--allow-requantize", model_file(model, format_name), folder / "model.gguf", "F32")

    return made_once("models", f"{Path(model).name}-{format_name}-F32", make) / "model.gguf"


@dataclass(frozen=True)
class Reference:
    """Predictions in F32 throughout, on the CPU. Of each chunk of `tokens`, the second half is scored."""

    logits: Path
    tokens: int

    def _perplexity(self, *arguments: object, **settings: str) -> str:
        common = ("--no-warmup", "-c", self.tokens, "-b", self.tokens, "--kl-divergence-base", self.logits)
        done = llama("llama-perplexity", *common, *arguments, **settings)
        return done.stdout + done.stderr

    def record(self, model: Path, chunks: int) -> None:
        in_f32 = ("-fa", "off", "-ctk", "f32", "-ctv", "f32", *DEVICES["CPU"])
        self._perplexity("-m", model, *in_f32, "-f", text_file(), "--chunks", chunks)

    def divergence(self, *arguments: object, **settings: str) -> tuple[float, float]:
        """The mean KL, and the percentage with the same top token."""
        log = self._perplexity(*arguments, "--kl-divergence", **settings)
        kl, same = re.findall(r"(\S+) ± +\S+ +\S+ ± +\S+ % +(\S+) ± +\S+ %", log)[-1]  # Of all the chunks so far.
        return abs(float(kl)), float(same)


def text_file() -> Path:
    return made_once("texts", digest(TEXT), lambda folder: (folder / "text.txt").write_text(TEXT)) / "text.txt"


def _convert(model: Checkpoint, file: Path, matrix_type: type) -> None:
    config = model.config
    is_neox, head = config["model_type"] == "gpt_neox", config["hidden_size"] // config["num_attention_heads"]
    arch = gguf.MODEL_ARCH.GPTNEOX if is_neox else gguf.MODEL_ARCH.LLAMA
    out = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[arch])
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    if is_neox:
        out.add_rope_dimension_count(int(config["rotary_pct"] * head))
        out.add_parallel_residual(config["use_parallel_residual"])
        out.add_layer_norm_eps(config["layer_norm_eps"])
    else:
        out.add_head_count_kv(config["num_key_value_heads"])
        out.add_rope_freq_base(config["rope_theta"])
        out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(out, model, "olmo" if is_neox else "smollm")

    names = gguf.get_tensor_name_map(arch, config["num_hidden_layers"])
    for name, weights in model.weights.items():
        if "rotary_emb" not in name and (their_name := names.get_name(name, [".weight", ".bias"])):
            ordered = _in_ggmls_order(name, weights, head)
            out.add_tensor(their_name, ordered.astype(matrix_type if weights.ndim > 1 else np.float32))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def _in_ggmls_order(name: str, weights: Array, head: int) -> Array:
    if re.search("[qk]_proj", name):  # ggml turns neighbours, where the original turns a head's two halves.
        return weights.reshape(-1, 2, head // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    if "query_key_value" in name:  # ggml has all of Q, then K, then V, where the original goes head by head.
        return weights.reshape(-1, 3, head, *weights.shape[1:]).swapaxes(0, 1).reshape(weights.shape)
    return weights


def _add_tokenizer(out: gguf.GGUFWriter, model: Checkpoint, splitter: str) -> None:
    tokenizer = json.loads(model.tokenizer.read_text())
    names = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(names, gguf.TokenType.NORMAL)
    for token in tokenizer["added_tokens"]:
        names[token["id"]] = token["content"]
        kinds[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    numbers = range(model.config["vocab_size"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(splitter)
    out.add_token_list([names.get(number, f"[PAD{number}]") for number in numbers])
    out.add_token_types([kinds.get(number, gguf.TokenType.UNUSED) for number in numbers])
    out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
    out.add_bos_token_id(model.config["bos_token_id"])
    out.add_eos_token_id(model.config["eos_token_id"])
    out.add_add_bos_token(False)
