"""The cases for formulas with products in them, and the results that are wanted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import product
from typing import cast

import numpy as np

from kernelgen.ir.expression import Name, names_in
from kernelgen.ir.interpreter import Operate, apply, evaluate_definitions
from kernelgen.ir.sizes import evaluate
from kernelgen.plan.explain import Setting, resolve
from kernelgen.references.attention import four_axes
from kernelgen.references.matmul import activations_in_ggml, mul_mat, mul_mat_id
from kernelgen.references.vision import conv_2d
from kernelgen.run.call import Result, bind
from kernelgen.run.tensors import Value
from kernelgen.schedules.convolution import Convolution
from kernelgen.schedules.domain import sizes_of
from kernelgen.schedules.matmul import Matmul
from kernelgen.schedules.products import Kernel, is_i8
from kernelgen.spec.model import RANK, Spec, Tensor
from kernelgen.target.arch import ARCHS
from kernelgen.target.dtypes import Array, DType
from kernelgen.verify.case import (
    Case,
    Problem,
    arguments_of,
    cases_needed,
    exact,
    joined,
    problem_for,
    random_stored,
    saturated,
    stored,
    usual_scalars,
)
from kernelgen.verify.conditioning import leeway
from kernelgen.verify.formulas import indices_over, known_sizes
from kernelgen.verify.hardships import HARDSHIPS, hardened
from kernelgen.verify.listed import label_of
from kernelgen.verify.matmul import BOUND, BOUND_IN_8_BITS
from kernelgen.verify.references import one_of, reference_of


def has_products(spec: Spec) -> bool:
    return isinstance(spec.schedule, Matmul | Convolution) and spec.schedule.formula is not None


@dataclass(frozen=True)
class _Formula:
    """A spec's, on the arguments of one call."""

    spec: Spec
    values: Mapping[str, Array | None]
    dtypes: Mapping[str, DType]
    numbers: Mapping[str, float]  # The sizes and the scalars.

    def _run(
        self, kernel: Kernel, name: str, operate: Operate, products: Mapping[str, Array], ids: Array | None
    ) -> Array:
        domain = kernel.over.tensor
        shape = tuple(evaluate(axis.expr, cast(Mapping[str, int], self.numbers)) for axis in domain.shape)
        shape = shape if ids is None else (1, *ids.shape, shape[-1])
        given = {key: np.array(value, np.float64) for key, value in self.numbers.items()} | indices_over(domain, shape)
        for tensor in kernel.operands:
            x = self.values[tensor.name]
            if x is not None and ids is not None:
                x = x[ids] if tensor.rows else x[:, np.arange(shape[2]) % x.shape[1]] if x.ndim == 3 else x
            if x is not None and tensor.along:
                x = x.reshape([-1 if axis.text == tensor.along else 1 for axis in domain.shape])
            given[tensor.name] = np.array(tensor.absent) if x is None else x
        sums = {leaf: x.astype(np.float64, copy=False) for leaf, x in products.items()}
        found = evaluate_definitions(kernel.formula.leading_to(name), given | sums, shape, operate)[name]
        return np.broadcast_to(found, shape)

    @property
    def _ids(self) -> Array | None:
        experts = getattr(self.spec.schedule, "experts", "")
        return cast(Array, self.values[experts]).astype(int) if experts else None

    def products(self, as_ggml: bool = False, operate: Operate = apply) -> dict[str, Array]:
        schedule, ids, found = self.spec.schedule, self._ids, {}
        if isinstance(schedule, Convolution):
            w, x = (cast(Array, self.values[tensor.name]) for tensor in self.spec.inputs[:2])
            x = x.astype(self.dtypes[self.spec.inputs[0].name].numpy) if as_ggml else x
            steps = {s.name: int(self.numbers[s.name]) for s in self.spec.scalars if s.type == "i32"}
            return {schedule.leaf: conv_2d(four_axes(w), four_axes(x), **steps)}
        for term in cast(Matmul, schedule).terms:
            w, h = cast(Array, self.values[term.weights.name]), cast(Array, self.values[term.x.name])
            if term.prologue:
                h = self._run(term.prologue, next(iter(term.prologue.formula.hook.results)), operate, {}, ids)
            h = activations_in_ggml(h, self.dtypes[term.weights.name]) if as_ggml else h
            sums = mul_mat(w, h) if ids is None else mul_mat_id(w, h.reshape(h.shape[-3:]), ids)
            found[term.leaf] = sums.astype(np.int64) if is_i8(term.weights) else sums
        return found

    def result(self, result: Result, products: Mapping[str, Array], operate: Operate = apply) -> Array:
        epilogue, ids = cast(Matmul | Convolution, self.spec.schedule).epilogue, self._ids
        if isinstance(schedule := self.spec.schedule, Matmul) and schedule.has_siblings:
            return four_axes(products[schedule.terms[schedule.results.index(result.tensor)].leaf])
        found = self._run(cast(Kernel, epilogue), result.tensor.name, operate, products, ids)
        return saturated(found if ids is None else np.where(ids[..., None] < 0, 0, found), result.dtype)


def _disturbed(products: Mapping[str, Array], bound: float, rng: np.random.Generator) -> dict[str, Array]:
    """By what the bound allows a product. An epilogue may make more of that, as at a step."""
    moved = {}
    for leaf, x in products.items():
        size = np.sqrt(bound * np.mean(np.where(np.isfinite(x), x, 0) ** 2, axis=-1, keepdims=True))
        moved[leaf] = x if x.dtype.kind == "i" else x + rng.choice([-1, 1], x.shape) * size
    return moved


def _wanted(formula: _Formula, results: Sequence[Result], bound: float, seed: int) -> Iterator[Problem]:
    products, by_ggml, rng = formula.products(), cache(partial(formula.products, True)), np.random.default_rng(seed)

    def problem(result: Result) -> Problem:
        def disturbed(operate: Operate) -> Array:
            return formula.result(result, _disturbed(formula.products(operate=operate), bound, rng), operate)

        want = formula.result(result, products)
        room = partial(leeway, disturbed, want, seed)
        return problem_for(want, result.dtype, bound, by_ggml=lambda: formula.result(result, by_ggml()), leeway=room)

    return map(problem, results)


@dataclass(frozen=True)
class Fused:
    spec: Spec = field(repr=False)
    settings: Mapping[str, Setting]
    hardship: str | None = None  # Of the activations.
    skips: bool = False  # Some tokens have fewer experts.

    def __call__(self, rng: np.random.Generator) -> Problem:
        spec, resolved = self.spec, resolve(self.spec, self.settings, ARCHS["v79"])
        dtypes = {name: dtype for name, (dtype, _) in resolved.tensors.items()}
        given = {
            t.name: self._tensor(t, *resolved.tensors[t.name], resolved.values, rng) if t.name in dtypes else None
            for t in spec.inputs
        }
        chosen = {name: value for name, value in self.settings.items() if not isinstance(value, str)}
        scalars = usual_scalars(spec, resolved.values | chosen)
        tensors, keywords = arguments_of(spec, given, scalars)
        keywords["dtype"] = {tensor.name: dtypes[tensor.name].name for tensor in spec.returned}
        results, bound = bind(spec, tensors, keywords).results, self._bound(dtypes)
        values = {name: None if x is None else exact(x) for name, x in given.items()}
        with np.errstate(all="ignore"):
            if reference := reference_of(spec):
                own = {name: value for name, value in scalars.items() if name not in spec.schedule.set_by_backend}
                wants = (one_of(reference, i, len(results))(*values.values(), **own) for i in range(len(results)))
                return joined(
                    tensors, keywords, [problem_for(x, r.dtype, bound) for x, r in zip(wants, results, strict=True)]
                )
            formula = _Formula(
                spec, values, dtypes, {**known_sizes(spec, values, resolved.values), **resolved.values, **scalars}
            )
            return joined(tensors, keywords, list(_wanted(formula, results, bound, int(rng.integers(1 << 32)))))

    def _bound(self, dtypes: Mapping[str, DType]) -> float:
        terms = self.spec.schedule.terms if isinstance(self.spec.schedule, Matmul) else ()
        requantised = self.settings.get("precision") == "integer" and any(dtypes[t.weights.name].format for t in terms)
        return max(self.spec.samples.get("bound", (0,))[0], BOUND_IN_8_BITS if requantised else BOUND)

    def _tensor(
        self, tensor: Tensor, dtype: DType, shape: tuple[int, ...], sizes: Mapping[str, int], rng: np.random.Generator
    ) -> Value:
        schedule, shape = self.spec.schedule, shape[RANK - max(tensor.declared_rank, sum(np.cumprod(shape) != 1)) :]
        terms = schedule.terms if isinstance(schedule, Matmul) else ()
        if tensor.name == getattr(schedule, "experts", None):
            return rng.integers(-self.skips, evaluate(sizes_of(terms[0].weights)[2], sizes), shape, np.int32)
        if tensor.name in self.spec.samples and dtype.numpy:
            return stored(rng.uniform(*self.spec.samples[tensor.name], size=shape), dtype.name)  # type: ignore[call-overload]
        if any(term.weights.name == tensor.name for term in terms) and dtype.name in (
            "f32",
            "f16",
            "bf16",
            "q4_0",
            "q8_0",
        ):
            return stored(rng.standard_normal(shape, np.float32) / np.sqrt(shape[-1]), dtype.name)  # As in a model.
        value = random_stored(shape, dtype, rng)
        if (
            self.hardship
            and tensor.name == (terms[0].x if terms else self.spec.inputs[1]).name
            and not dtype.is_integer
        ):
            return stored(hardened(exact(value), self.hardship, dtype.name, rng), dtype.name)
        return value


@dataclass(frozen=True)
class _Shape:
    n: int = 5
    m: int = 70
    k: int = 288
    types: tuple[str, ...] = ("q4_0",)  # Of the weights, in turn.
    backend: str = "auto"
    precision: str = "plain"
    batch: int = 1
    choice: int = 0  # Among every other tensor's dtypes. At 1, optional ones are left out.
    experts: tuple[int, int] = (5, 2)  # In all, and for each token.
    threads: int | None = None
    vtcm: int | None = None


def _settings(spec: Spec, shape: _Shape) -> dict[str, Setting]:
    schedule = cast(Matmul, spec.schedule)
    settings: dict[str, Setting] = {
        **dict.fromkeys(spec.symbols, 1),
        "backend": shape.backend,
        "precision": shape.precision,
    }
    for tensor in (tensor for tensor in (*spec.inputs, *spec.returned) if not tensor.same_dtype_as):
        is_absent = tensor.optional and (shape.choice == 1 or tensor in schedule.idle)
        settings[tensor.name] = "none" if is_absent else tensor.dtypes[shape.choice % len(tensor.dtypes)].name

    def set_axes(tensor: Tensor, *sizes: int | None) -> None:
        named = zip(sizes_of(tensor), sizes, strict=False)
        settings.update(
            {axis.id: n for axis, n in named if isinstance(axis, Name) and axis.id in spec.symbols and n is not None}
        )

    grains = dict.fromkeys((sizes_of(term.weights)[0] for term in schedule.terms), 1)
    for i, term in enumerate(schedule.terms):
        w, wanted = term.weights, shape.types[i % len(shape.types) * (not schedule.has_siblings)]
        dtype = next((dtype for dtype in w.dtypes if dtype.name == wanted), w.dtypes[shape.choice % len(w.dtypes)])
        settings[w.same_dtype_as or w.name] = dtype.name
        grains[sizes_of(w)[0]] = grain = max(grains[sizes_of(w)[0]], dtype.block_elements)
        k = shape.k if sizes_of(w)[0] == next(iter(grains)) else 20
        set_axes(w, k + -k % grain, None, shape.experts[0] if schedule.ids else None)
    m = shape.m + -shape.m % max(dtype.block_elements for result in spec.returned for dtype in result.dtypes)
    for i, result in enumerate(schedule.results if schedule.has_siblings else ()):
        set_axes(result, m // (i + 1) + 1)
    set_axes(spec.output, m, *((shape.experts[1], shape.n) if schedule.ids else (shape.n, shape.batch)))
    return settings


def _shapes(spec: Spec) -> Iterator[tuple[str, _Shape]]:
    schedule = cast(Matmul, spec.schedule)
    yield from ((f"{n} rows", _Shape(n)) for n in (33, 1, 2, 3))
    yield "no rows", _Shape(0)
    for backend in ("hmx", "hvx"):
        shapes = {dtype.name: _Shape(types=(dtype.name,)) for dtype in schedule.terms[0].weights.dtypes} | {
            "one element": _Shape(1, 1, 1, ("f32",)),
            "other types, odd K": _Shape(7, 33, 77, ("f16",), choice=1),
            "yet other types": _Shape(k=512, choice=2),
            "weights of several types": _Shape(9, 300, types=("q8_0", "f16", "f32")),
            "batches": _Shape(3, batch=14, experts=(31, 3)),
            "256 KiB": _Shape(70 if backend == "hmx" else 3, 300, 4160, vtcm=256 << 10),
            "256 KiB, several types": _Shape(40, 400, 1056, ("f16", "q4_0"), threads=2, vtcm=256 << 10),
        }
        yield from ((f"{backend}: {name}", replace(shape, backend=backend)) for name, shape in shapes.items())
    for name, shape in {
        "usual": _Shape(37, 330),
        "many rows": _Shape(259, 620, 2112, threads=3, vtcm=3 << 19),
        "several types": _Shape(40, 400, 1024, ("q6_k", "q4_k"), choice=1),
    }.items():
        yield f"integer: {name}", replace(shape, backend="hmx", precision="integer")
    yield "many rows", _Shape(259, 620, 2112, threads=3, vtcm=3 << 19)
    yield "many rows, wide units", _Shape(200, 1700, 96, choice=1, experts=(37, 3))


def _is_allowed(spec: Spec, settings: Mapping[str, Setting]) -> bool:
    given = resolve(spec, settings, ARCHS["v79"])
    rules = (rule.expr for rule in spec.requirements if "npu.vtcm" not in names_in(rule.expr))
    whole_blocks = all(shape[-1] % dtype.block_elements == 0 for dtype, shape in given.tensors.values())
    return whole_blocks and all(evaluate(rule, given.values) for rule in rules)


def _matmul_cases(spec: Spec) -> Iterator[Case]:
    for name, shape in _shapes(spec):
        if _is_allowed(spec, settings := _settings(spec, shape)):
            yield Case(name, Fused(spec, settings, skips=shape.n > 5), threads=shape.threads, vtcm=shape.vtcm)
    for hardship, backend in product(HARDSHIPS, ("hmx", "hvx")):
        if _is_allowed(spec, settings := _settings(spec, _Shape(types=("f16",), backend=backend))):
            yield Case(f"{backend}: {hardship}", Fused(spec, settings, hardship))


def cases(spec: Spec) -> Iterator[Case]:
    found = list(_matmul_cases(spec)) if isinstance(spec.schedule, Matmul) else []
    for settings in ({**dict.fromkeys(spec.symbols, 1), **case} for case in spec.cases):
        label = label_of({name: value for name, value in settings.items() if value != 1})
        found += [
            Case(label, Fused(spec, settings)),
            Case(f"256 KiB, {label}", Fused(spec, settings), threads=3, vtcm=256 << 10),
        ]
    if not found:
        raise cases_needed(spec)
    yield from [replace(found[0], quick=True), *found[1:]]
