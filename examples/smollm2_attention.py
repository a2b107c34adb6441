"""Runs the attention of every layer of SmolLM2-135M-Instruct through the generated kernels.

The model runs in numpy, on the first 512 tokens of a real text. Each layer's Q, K and V go to the
HMX path, and its last token alone to the HVX path. Both are compared with float64, as is
compensated precision on HMX.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

import ml_dtypes  # noqa: F401  (lets safetensors read bf16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import kernelgen
from kernelgen.dtypes import Array
from kernelgen.references.attention import flash_attn_ext
from kernelgen.verify.case import nmse

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = topics["objects"]  # From the Python language reference, which every Python carries.
TOKENS = 512
BOUND, COMPENSATED_BOUND = 1e-5, 1e-9
MASK = np.triu(np.full((TOKENS, TOKENS), -np.inf, np.float16), 1)


def layers() -> Iterator[tuple[Array, Array, Array, Array]]:
    """Yields each layer's Q, K and V as llama.cpp would store them, and their exact attention."""
    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    weights = {name: w.astype(np.float32) for name, w in load_file(hf_hub_download(MODEL, "model.safetensors")).items()}
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    tokens = list(tokenizer.encode(" ".join(TEXT.split())).ids)[:TOKENS]
    size = config["hidden_size"] // config["num_attention_heads"]
    angles = np.outer(np.arange(TOKENS), config["rope_theta"] ** (-np.arange(0, size, 2) / size))

    def norm(x: Array, name: str) -> Array:
        scaled: Array = (
            x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[f"{name}.weight"]
        )
        return scaled

    def linear(x: Array, name: str) -> Array:
        return x.astype(np.float32) @ weights[f"{name}.weight"].T

    def rotate(x: Array) -> Array:
        a, b = np.split(x, 2, axis=-1)
        return np.concatenate([a * np.cos(angles) - b * np.sin(angles), a * np.sin(angles) + b * np.cos(angles)], -1)

    x = weights["model.embed_tokens.weight"][tokens]
    for layer in (f"model.layers.{i}" for i in range(config["num_hidden_layers"])):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (linear(h, f"{layer}.self_attn.{n}_proj").reshape(1, TOKENS, -1, size).swapaxes(1, 2) for n in "qkv")
        q, k, v = rotate(q).astype(np.float32), rotate(k).astype(np.float16), v.astype(np.float16)
        attended = flash_attn_ext(*(t.astype(np.float64) for t in (q, k, v, MASK)), scale=size**-0.5)
        yield q, k, v, attended
        x = x + linear(attended.reshape(TOKENS, -1), f"{layer}.self_attn.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = linear(h, f"{layer}.mlp.gate_proj"), linear(h, f"{layer}.mlp.up_proj")
        x = x + linear(gate * (1 + np.tanh(gate / 2)) / 2 * up, f"{layer}.mlp.down_proj")


def main() -> int:
    npu, passed, worst = kernelgen.load(arch="v79"), True, [0.0, 0.0, 0.0]
    print("layer  prefill NMSE  HMX tiles  last token NMSE  HMX tiles  compensated NMSE")
    for number, (q, k, v, want) in enumerate(layers()):
        scale = q.shape[-1] ** -0.5
        prefill = nmse(npu.run("flash_attn_ext", q, k, v, MASK, scale=scale), want)
        prefill_tiles = npu.stats.hmx_tiles
        decode = nmse(npu.run("flash_attn_ext", q[:, :, -1:], k, v, MASK[-1:], scale=scale), want[:, -1:])
        decode_tiles = npu.stats.hmx_tiles
        exact = nmse(
            npu.run("flash_attn_ext", q, k, v, scale=scale, causal=True, precision="compensated", backend="hmx"), want
        )
        print(f"{number:5}  {prefill:12.1e}  {prefill_tiles:9}  {decode:15.1e}  {decode_tiles:9}  {exact:16.1e}")
        passed &= (
            max(prefill, decode) <= BOUND and exact <= COMPENSATED_BOUND and prefill_tiles > 0 and not decode_tiles
        )
        worst = [max(pair) for pair in zip(worst, (prefill, decode, exact), strict=True)]
    print(f"worst  {worst[0]:12.1e}  {'':9}  {worst[1]:15.1e}  {'':9}  {worst[2]:16.1e}")
    print(f"{'passed' if passed else 'FAILED'}: the bounds are {BOUND} and {COMPENSATED_BOUND}")
    return int(not passed)


if __name__ == "__main__":
    raise SystemExit(main())
