"""Attention on the tensors that two models make of real text, whose values decide which paths run."""

from functools import cache, partial

import numpy as np

from kernelgen.bench.cases import BenchCase
from kernelgen.bench.language_models import MASK, PYTHIA, SMOLLM2, TOKENS, Attention, attention_layers, download
from kernelgen.references.attention import flash_attn_ext
from kernelgen.verify.attention import BOUND
from kernelgen.verify.case import Problem

GROUP = "attention, real tensors"

# The first, a middle and the last layer, and the elements of Q for a token.
_MODELS = {"Pythia-70m": (PYTHIA, (0, 2, 5), 512), "SmolLM2-135M": (SMOLLM2, (0, 15, 29), 576)}


@cache
def _layers(model: str) -> list[Attention]:
    return list(attention_layers(model))


def _problem(model: str, number: int, rows: int, _: np.random.Generator) -> Problem:
    layer = _layers(model)[number]
    tensors = (layer.q[:, :, -rows:], layer.k, layer.v, MASK[-rows:])
    in_f32 = partial(flash_attn_ext, *(t.astype(np.float32) for t in tensors), scale=layer.scale)
    return Problem(tensors, {"scale": layer.scale}, layer.result[:, -rows:], BOUND, in_f32)


def real_tensor_cases() -> list[BenchCase]:
    return [
        BenchCase(
            "flash_attn_ext",
            f"{name}, layer {number}, {rows} x {TOKENS}",
            GROUP,
            partial(_problem, model, number, rows),
            width * rows * (rows + 1) * (rows > 1),
        )
        for name, (model, numbers, width) in _MODELS.items()
        for number in numbers
        for rows in (TOKENS, 1)
    ]


def fetch_models() -> None:
    for model, _, _ in _MODELS.values():
        download(model)
