"""Renders the ggml backend. It shares each op's job, and some of the runtime, with the device library."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelgen.locations import TEMPLATES
from kernelgen.render import fill, generate, kernels_of, opcodes_of
from kernelgen.render.tilings import tilings_context
from kernelgen.render.tree import MARK, SourceTree
from kernelgen.spec.model import Scalar, Spec
from kernelgen.spec.patterns import Pattern, Step
from kernelgen.target.arch import Arch

SHARED_SOURCES = ("runtime/checks.c", "runtime/identity.c", "runtime/tables.c", "runtime/tensor.c")
BACKEND_FLAGS = ("-std=gnu11", "-Wall", "-Wextra", "-fvisibility=hidden", "-DKERNELGEN_CHECKS_ONLY", "-DGGML_SHARED")


@dataclass(frozen=True)
class KernelText:
    name: str
    opcode: str
    masks: list[str]
    choosers: list[int]
    serves: tuple[str, ...]


@dataclass(frozen=True)
class StepText:
    kernel: str
    sources: list[str]
    params: list[str]


@dataclass(frozen=True)
class PatternText:
    kernel: str
    steps: list[StepText]
    results: list[int]
    defaults: list[str]


def _mask(bits: Iterable[int]) -> str:
    return f"0x{sum(1 << bit for bit in set(bits)):X}"


def _params(spec: Spec) -> list[Scalar]:
    return [scalar for scalar in spec.scalars if scalar.sent_in == "params"]


def _word(scalar: Scalar, value: float) -> int:
    return int(np.float32(value).view(np.int32)) if scalar.type == "f32" else int(value)


def _kernel(spec: Spec) -> KernelText:
    masks = (
        (scalar.param for scalar in _params(spec)),
        (tensor.slot for tensor in spec.inputs if tensor.weights),
        (tensor.slot for tensor in spec.inputs if tensor.tiled),
        (tensor.slot for tensor in spec.inputs if spec.schedule.may_overwrite(tensor)),
    )
    params = {scalar.name: scalar.param for scalar in spec.scalars}
    choosers = [params[name] for name in spec.schedule.set_by_backend] or [-1, -1]
    return KernelText(spec.name, opcodes_of(spec)[0], list(map(_mask, masks)), choosers, spec.serves)


def _step(step: Step, spec: Spec, steps: Sequence[Step]) -> StepText:
    inputs, scalars = {t.name: t.slot for t in spec.inputs}, {s.name: s.param for s in spec.scalars}
    slots, given = {tensor.name: tensor.slot for tensor in step.spec.inputs}, dict(step.scalars)

    def source(tensor: Step | str) -> str:
        return f"INPUT, {inputs[tensor]}" if isinstance(tensor, str) else f"EARLIER_STEP, {steps.index(tensor)}"

    def param(scalar: Scalar) -> str:
        usual = 0 if scalar.name in step.spec.schedule.set_by_backend else scalar.default or 0
        value = given.get(scalar.name, usual)
        return f"SCALAR, {scalars[value]}" if isinstance(value, str) else f"CONSTANT, {_word(scalar, value)}"

    return StepText(
        step.spec.lineage[0],
        [f"[{slots[name]}] = {{{source(tensor)}}}" for name, tensor in step.tensors],
        [f"[{scalar.param}] = {{{param(scalar)}}}" for scalar in _params(step.spec)],
    )


def _pattern(spec: Spec, pattern: Pattern) -> PatternText:
    steps, roots = pattern.steps, dict(pattern.results)
    own = (scalar for scalar in _params(spec) if scalar.name not in spec.schedule.set_by_backend)
    return PatternText(
        spec.name,
        [_step(step, spec, steps) for step in steps],
        [steps.index(roots[result.name]) for result in sorted(spec.returned, key=lambda result: result.slot)],
        [f"[{scalar.param}] = {_word(scalar, scalar.default)}" for scalar in own if scalar.default],
    )


def backend_sources(tree: SourceTree) -> list[str]:
    return [*(name for name in tree.files if name.startswith("ggml/") and name.endswith(".c")), *SHARED_SOURCES]


def generate_both(specs: Sequence[Spec], arch: Arch) -> SourceTree:
    """The device library, and the backend in its folder `ggml`."""
    tree, kernels = generate(specs, arch), kernels_of(specs)
    names = {spec.name for spec in kernels}
    fused = [
        (spec, spec.replaces)
        for spec in kernels
        if spec.replaces and all(step.spec.lineage[0] in names for step in spec.replaces.steps)
    ]
    fused.sort(key=lambda each: (each[0].built_in, -len(each[1].steps)))
    weights = {dtype.name: dtype for spec in kernels for t in spec.inputs if t.tiled for dtype in t.dtypes}
    context = tilings_context(weights.values()) | {
        "kernels": [_kernel(spec) for spec in sorted(kernels, key=lambda spec: spec.built_in)],  # The first serves.
        "patterns": [_pattern(*each) for each in fused],
    }
    files = {
        f"ggml/admit/{spec.name}.c": f"/* {MARK} from ggml/admit.j2. */\n" + fill("ggml/admit.j2", {"spec": spec})
        for spec in kernels
    }
    for path in sorted(path for path in (TEMPLATES / "ggml").iterdir() if {".c", ".h"} & set(path.suffixes)):
        text = fill(f"ggml/{path.name}", context) if path.suffix == ".j2" else path.read_text()
        files[f"ggml/{path.name.removesuffix('.j2')}"] = f"/* {MARK} from ggml/{path.name}. */\n{text}"
    tree = replace(tree, files=dict(sorted((tree.files | files).items())))
    build = fill("ggml/CMakeLists.txt.j2", {"sources": backend_sources(tree), "flags": BACKEND_FLAGS})
    return replace(tree, files=tree.files | {"ggml/CMakeLists.txt": f"# {MARK} from ggml/CMakeLists.txt.j2.\n{build}"})
