"""Steps round a fault in the pinned host. Where a tensor split leaves a device without attention heads,
the host's all-reduce adds that device's stale memory, whichever library runs."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import gguf

from kernelgen.terminal import note


def _leaves_a_device_without_heads(model: str, devices: int) -> bool:
    """llama.cpp deals out whole groups of query heads, in multiples of 128 dimensions."""
    try:
        fields = gguf.GGUFReader(model).fields
        sizes = {name.partition(".")[2]: field for name, field in fields.items()}
        heads, kv_heads = (int(sizes[f"attention.{name}"].contents()) for name in ("head_count", "head_count_kv"))
        key_length = sizes.get("attention.key_length")
        size = int(key_length.contents() if key_length else sizes["embedding_length"].contents() // heads)
        return heads * size // devices < math.lcm(heads // kv_heads * size, 128)
    except (OSError, ValueError, KeyError, TypeError, IndexError, ZeroDivisionError):
        return False  # The tool will say what is wrong with the file.


def safe_settings(arguments: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
    options, listed = dict(pairwise(arguments)), environment.get("GGML_HEXAGON_DEVICES", "")
    model, mode = (
        options.get(short) or options.get(long) for short, long in (("-m", "--model"), ("-sm", "--split-mode"))
    )
    if mode != "tensor" or not model or "GGML_HEXAGON_AR_SELECT" in environment:
        return {}
    if not _leaves_a_device_without_heads(model, max(listed.count("HTP"), 2)):
        return {}
    note("a device gets no attention heads, which the host's all-reduce mishandles: setting GGML_HEXAGON_AR_SELECT=0")
    return {"GGML_HEXAGON_AR_SELECT": "0"}
