"""Tells whether a generated file with no checksum, as the first release wrote them, was changed.

`unsealed.json` has the CRC-32 of what follows the first line, for each file that the release wrote from the built-in
specs: on every architecture, with any tuning, and with and without `--compensate-mla`."""

import json
import zlib
from collections.abc import Mapping
from enum import Enum, auto
from functools import cache
from pathlib import Path

# The files that change together with --ops or --specs, and with --model. Their forms cannot be listed.
_BY_OPS = ("CMakeLists.txt", "main.c", "runtime/opcodes.h")
_BY_MODEL = ("hmx/weights.c", "ops/get_rows.c", "ops/mul_mat.c", "ops/mul_mat_id.c")


class Verdict(Enum):
    UNTOUCHED = auto()
    CHANGED = auto()
    UNKNOWN = auto()


@cache
def _checksums() -> dict[str, str]:
    checksums: dict[str, str] = json.loads(Path(__file__).with_suffix(".json").read_text())
    return checksums


def judge_unsealed(name: str, tree: Mapping[str, str]) -> Verdict:
    def is_listed(name: str) -> bool:
        body = tree.get(name, "").partition("\n")[2]
        return f"{zlib.crc32(body.encode()):08x}" in _checksums().get(name, "").split()

    if is_listed(name):
        return Verdict.UNTOUCHED
    if name not in _checksums():  # A user's op, if the tree's own build has it.
        return Verdict.UNKNOWN if name in tree.get("CMakeLists.txt", "").split() else Verdict.CHANGED
    for together in (_BY_OPS, _BY_MODEL):
        if name in together and not any(map(is_listed, together)):
            return Verdict.UNKNOWN
    by_ops = name == "hmx/weights.c" and not any(map(is_listed, _BY_OPS))  # It has the formats that the ops use.
    return Verdict.UNKNOWN if by_ops else Verdict.CHANGED
