"""Times a step of a whole model, from a run of its first layers and its head in llama.cpp."""

import json
import math
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import gguf

from kernelgen.bench.layouts import Layout
from kernelgen.build.cache import cached, contents, digest
from kernelgen.errors import BuildError
from kernelgen.llama import steps
from kernelgen.llama.steps import Op, Step, Tensor, cpu_logits, on_npu
from kernelgen.run.link import Image
from kernelgen.target.dtypes import DTYPES
from kernelgen.target.timing import roofline
from kernelgen.verify.case import nmse

# The CPU rounds activations to 8 bits, and a router that is near a tie picks another expert.
LOGITS_BOUND = 5e-2
_SETTINGS = (
    "GGML_",
    "LLAMA_",
    *(f"KERNELGEN_{name}" for name in ("CPU_OPS", "FUSE", "NPUS", "ADDRESS_MIB", "INTEGER_HMX")),
)


@dataclass(frozen=True)
class Profile:
    ops: list[Op]
    cycles: int
    nmse: float  # Of the logits, against those of the CPU backend.


@dataclass(frozen=True)
class Timed:
    by_op: dict[str, float]  # Cycles.
    roofline: int
    nmse: float
    on_cpu: list[str]  # Matrices that no op of the device read.
    layer: list[Op]  # Those of the second, which is like most.

    @property
    def cycles(self) -> float:
        return sum(self.by_op.values())


def profile(layout: Layout, step: Step, image: Image, backend: Path | None = None) -> Profile:
    """Of the layers that run."""
    model = layout.shortened()

    def make(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            run = on_npu(model, step, image, Path(scratch), backend)
        error = nmse(run.logits.astype(float), cpu_logits(model, step).astype(float))
        found = Profile(run.ops, sum(batch["cycles"] for batch in run.batches), error)
        (folder / "profile.json").write_text(json.dumps(asdict(found)))

    by_user = {name: value for name, value in sorted(os.environ.items()) if name.startswith(_SETTINGS)}
    key = digest(model, step, image.program, image.arguments(), backend, by_user, contents([Path(steps.__file__)]))
    kept = json.loads((cached("benchmarks", key, make) / "profile.json").read_text())
    ops = [
        Op(op["name"], tuple(Tensor(t["name"], tuple(t["ne"]), t["type"]) for t in op["sources"]), op["cycles"])
        for op in kept["ops"]
    ]
    return Profile(ops, kept["cycles"], kept["nmse"])


def _with_layers(ops: list[Op]) -> Iterator[tuple[Op, int]]:
    """A layer begins with the first op that reads one of its weights."""
    layer = -1
    for op in ops:
        layer = max([layer, *(int(found[1]) for t in op.sources if (found := re.match(r"blk\.(\d+)\.", t.name)))])
        yield op, layer


def _bytes(tensor: Tensor) -> float:
    elements, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[tensor.type.upper()]]
    return math.prod(tensor.ne) * size / elements


def _weight_matrices(op: Op) -> list[Tensor]:
    return [t for t in op.sources if t.name.endswith(".weight") and t.ne[1] > 1]


def _least_work(op: Op, step: Step) -> tuple[float, float]:
    """The bytes of weights and of the KV cache, and the products. Activations need never leave the chip."""
    weights = _weight_matrices(op)
    if weights and op.name.upper() not in ("GET_ROWS", "SSM_CONV"):
        if ids := next((tensor for tensor in op.sources if tensor.type == "i32"), None):
            rows = math.prod(ids.ne)
            read = min(rows / weights[0].ne[2], 1)
        else:
            rows, read = math.prod(next(t for t in op.sources if t not in weights).ne[1:]), 1
        return read * sum(map(_bytes, weights)), rows * sum(w.ne[0] * w.ne[1] for w in weights)
    if op.name.upper() == "FLASH_ATTN_EXT":
        q, k, v = op.sources[:3]
        keys = min(k.ne[1], step.history + step.tokens)
        seen = step.tokens * (keys - (step.tokens - 1) / 2)
        return (_bytes(k) + _bytes(v)) * keys / k.ne[1], seen * q.ne[2] * (k.ne[0] + v.ne[0])
    return 0, 0


def _may_be_requantised(op: Op) -> bool:
    formats = (DTYPES[t.type.lower()].format for t in _weight_matrices(op))
    return any(f and f.code.bits < 8 for f in formats)


def time_step(layout: Layout, step: Step, image: Image, backend: Path | None = None) -> Timed:
    found = profile(layout, step, image, backend)
    whose = "our" if image.strict else "llama.cpp's"
    if not found.ops:
        raise BuildError(f"{layout.name}: the host sends none of its ops to the NPU")
    if not found.nmse <= LOGITS_BOUND:
        raise BuildError(f"{layout.name}: {whose} logits are wrong (NMSE {found.nmse:.1e}), so they are not timed")
    by_op: defaultdict[str, float] = defaultdict(float)
    moved = products = in_integers = 0.0
    layered = list(_with_layers(found.ops))
    repeated = [(op, layout.repeats[layer] if layer >= 0 else 1) for op, layer in layered]
    for op, repeats in repeated:
        by_op[op.name] += repeats * op.cycles
        least = _least_work(op, step)
        moved, products = moved + repeats * least[0], products + repeats * least[1]
        in_integers += repeats * least[1] * _may_be_requantised(op)
    # What lies between two ops grows with their number.
    between = (found.cycles - sum(op.cycles for op in found.ops)) / len(found.ops)
    by_op["between ops"] = between * sum(repeats for _, repeats in repeated)
    read = {tensor.name for op in found.ops for tensor in op.sources}
    ran = (w for w in layout.weights if len(w.shape) > 1 and (w.layer or 0) < len(layout.repeats))
    on_cpu = [weight.name for weight in ran if weight.name not in read]
    second = [op for op, layer in layered if layer == min(1, layout.layers - 1)]
    return Timed(
        dict(by_op), max(roofline(image.arch, moved, products, in_integers).values()), found.nmse, on_cpu, second
    )
