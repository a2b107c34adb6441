"""The cases for matrix products."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import cast

import numpy as np

from kernelgen.references.matmul import activations_in_ggml, mul_mat, mul_mat_id
from kernelgen.run.tensors import Value
from kernelgen.schedules.matmul import Matmul
from kernelgen.spec.model import Spec
from kernelgen.target.dtypes import DTYPES, Array, DType
from kernelgen.verify.case import Case, Problem, as_view, exact, random_stored, stored
from kernelgen.verify.hardships import HARDSHIPS, NOT_FINITE, hardened

BOUND, BOUND_IN_8_BITS = 1e-5, 1e-4


@dataclass(frozen=True)
class Product:
    m: int = 70
    k: int = 288
    n: int = 5
    w_type: str = "q4_0"
    x_type: str = "f32"
    w_batch: tuple[int, int] = (1, 1)
    x_batch: tuple[int, int] = (1, 1)
    addend: tuple[int, ...] | None = None
    experts: tuple[int, int, int] | None = None  # In all, for each token, and inputs for each token.
    skips: bool = False
    views: bool = False
    size: float = 1  # Of the activations.
    w_size: float | None = None
    backend: str = "auto"
    precision: str = "plain"
    hardship: str | None = None
    described: DType | None = None  # `w_type`, if it is a user's format.
    alter: Callable[[Array, Array], None] | None = None  # Changes the weights and the activations, in place.

    def __call__(self, rng: np.random.Generator) -> Problem:
        k = self.k + -self.k % self._w_type.block_elements
        bound = BOUND_IN_8_BITS if self.precision == "integer" and not self._w_type.numpy else BOUND
        keywords = {"backend": self.backend, "precision": self.precision}
        if self.experts:
            experts, used, inputs = self.experts
            w, x = self._operands((experts, self.m, k), (self.n, inputs, k), rng)
            ids: Array = np.array([rng.permutation(experts)[:used] for _ in range(self.n)], np.int32)
            ids = np.where(self.skips & (rng.random(ids.shape) < 0.3), np.int32(-1), ids)
            want = mul_mat_id(exact(w), exact(x), ids)
            return Problem((w, x, ids), keywords, want, bound, lambda: mul_mat_id(*self._in_ggml(w, x), ids))
        w, x = self._operands((*self.w_batch, self.m, k), (*self.x_batch, self.n, k), rng)
        if self.views:
            w, x = as_view(w, rng) if isinstance(w, np.ndarray) else w, as_view(x, rng)
        addend = rng.normal(size=self.addend).astype(np.float32) if self.addend else None
        added = 0 if addend is None else addend
        want = mul_mat(exact(w), exact(x)) + added
        return Problem(
            (w, x), keywords | {"addend": addend}, want, bound, lambda: mul_mat(*self._in_ggml(w, x)) + added
        )

    @property
    def _w_type(self) -> DType:
        return self.described or DTYPES[self.w_type]

    def _operands(
        self, w_shape: tuple[int, ...], x_shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[Value, Array]:
        w = random_stored(w_shape, self._w_type, rng)
        weights = rng.normal(size=w_shape) * (self.w_size or 1) if self.w_size or self.alter else None
        x = hardened(rng.normal(size=x_shape) * self.size, self.hardship, self.x_type, rng)
        if weights is not None:
            if self.alter:
                self.alter(weights, x)
            w = stored(weights, self.w_type)
        return w, x.astype(DTYPES[self.x_type].numpy)

    def _in_ggml(self, w: Value, x: Array) -> tuple[Array, Array]:
        return exact(w).astype(np.float32), activations_in_ggml(x, self._w_type)


def _mean_pooling(w: Array, x: Array) -> None:
    w[...], x[...] = 100, 1 / x.shape[-1]


def _idle_outlier(size: float, w: Array, x: Array) -> None:
    x *= 1e-2
    w[..., 7], x[..., 7] = 0, size


def _one_large_weight(w: Array, _: Array) -> None:
    w[..., 3, 5] = 1e5


def _cancelling(w: Array, x: Array) -> None:
    """Two large activations at either end of K, under equal weights."""
    w[..., -1], x[..., 0], x[..., -1] = w[..., 0], 1000, -1000.1


def _special_weights(w: Array, x: Array) -> None:
    w[..., 1, 2], w[..., 40, 9], x[..., 0, 2] = np.inf, np.nan, 0


def _empty_cache(w: Array, x: Array) -> None:
    w[..., 20:, :], x[..., -1, :] = 0, 0


_ALTERED = {
    "mean pooling": (("f16", "q8_0"), Product(32, 1024, 3, alter=_mean_pooling)),
    "an outlier under zero weights": (("f16", "f32", "bf16", "q8_0"), Product(alter=partial(_idle_outlier, 1e4))),
    "a vast outlier under zero weights": (("f32", "bf16"), Product(alter=partial(_idle_outlier, 1e12))),
    "one weight beyond fp16": (("f32", "bf16", "q8_0", "mxfp4"), Product(alter=_one_large_weight)),
    "tiny weights": (("f32", "bf16", "f16", "mxfp4"), Product(w_size=1e-6)),
    "weights below fp16": (("f32", "mxfp4"), Product(w_size=1e-12, size=1e12)),
    "terms that cancel": (("f32", "f16"), Product(alter=_cancelling)),
    "chunks that cancel": (("f32", "f16"), Product(40, 2112, 161, alter=_cancelling)),
    "weights that are not finite": (("f32", "f16"), Product(alter=_special_weights)),
    "rows of zeros": (("f32", "f16", "q4_0"), Product(alter=_empty_cache)),
}


def _large_weights(columns: slice, w: Array, _: Array) -> None:
    w[..., columns, 5] *= 300


def _loud_channels_meet_small_weights(w: Array, x: Array) -> None:
    w[..., 32:64] *= 1e-2
    x[..., 32:64] *= 100


def _outlier_in_every_block(w: Array, _: Array) -> None:
    w[..., ::32] = 20 * np.sign(w[..., ::32])


def _nan_under_zeros(w: Array, x: Array) -> None:
    w[..., :64, :], x.flat[3] = 0, np.nan


def _one_hot(w: Array, x: Array) -> None:
    w[..., 40] *= 8
    x[...] = np.eye(*x.shape[-2:])


def _columns_of_all_sizes(w: Array, _: Array) -> None:
    w *= np.logspace(-4, 2, w.shape[-2])[:, None]


_HARD_TO_REQUANTISE: dict[str, Callable[[Array, Array], None]] = {
    "outliers in one row of weights": partial(_large_weights, slice(3, 4)),
    "outliers in every row of weights": partial(_large_weights, slice(None)),
    "an outlier in every block of weights": _outlier_in_every_block,
    "loud channels under small weights": _loud_channels_meet_small_weights,
    "one activation in each row": _one_hot,
    "rows of weights of all sizes": _columns_of_all_sizes,
    "NaN under zero weights": _nan_under_zeros,
    "mean pooling": _mean_pooling,
    "an outlier under zero weights": partial(_idle_outlier, 1e4),
    "a vast outlier under zero weights": partial(_idle_outlier, 1e20),
    "one weight beyond fp16": _one_large_weight,
    "terms that cancel": _cancelling,
    "rows of zeros": _empty_cache,
}


def _in_integers(spec: Spec, routed: bool) -> Iterator[Case]:
    usual = Product(150, 288, 37, backend="hmx", precision="integer", experts=(3, 2, 1) if routed else None)
    formats = {dtype.name: dtype for dtype in spec.inputs[0].dtypes if dtype.format}
    shapes = {name: replace(usual, m=620, w_type=name, described=dtype) for name, dtype in formats.items()}
    if "q4_0" in formats:
        added = {name: (150,) if name in NOT_FINITE and not routed else None for name in HARDSHIPS}
        shapes |= {name: replace(usual, hardship=name, addend=added[name]) for name in HARDSHIPS}
        shapes["one row"] = replace(usual, m=129, k=32, n=1)
        shapes["long rows"] = replace(usual, k=6400, n=4)
        shapes["an expert for each worker" if routed else "many batches"] = (
            replace(usual, m=300, k=96, experts=(37, 3, 1))
            if routed
            else replace(usual, w_batch=(2, 7), x_batch=(2, 7))
        )
    for w_type, (name, alter) in product(formats.keys() & {"q4_0", "q5_1"}, _HARD_TO_REQUANTISE.items()):
        shapes[f"{name}, {w_type}"] = replace(usual, w_type=w_type, alter=alter)
    if "mxfp4" in formats:
        shapes["weights below fp16"] = replace(usual, w_type="mxfp4", w_size=1e-14, size=1e12)
    yield from (Case(f"integer: {name}", shapes[name], quick=name == "q4_0") for name in sorted(shapes))
    for hardship in (None, "outliers") if "q4_0" in formats else ():
        tight = replace(usual, k=2112, n=259, hardship=hardship, addend=None if routed else (259, 150))
        for kib in (384, 1536):
            yield Case(f"integer: {kib} KiB, {hardship or 'usual values'}", tight, threads=3, vtcm=kib << 10)


def _hard(types: list[str]) -> Iterator[tuple[str, Product]]:
    shapes = {
        name: (("q4_0", "f16", "f32"), Product(hardship=name, addend=(70,) * (name in NOT_FINITE)))
        for name in HARDSHIPS
    }
    for (name, (w_types, shape)), backend in product((shapes | _ALTERED).items(), ("hmx", "hvx")):
        for w_type in (w_type for w_type in w_types if w_type in types):
            yield f"{backend}: {name}, {w_type}", replace(shape, w_type=w_type, backend=backend)


_IN_CHUNKS = {
    "one pass": Product(70, 2112, 259, addend=(259, 70)),
    "tiled again for each pass": Product(620, 1696, 256, "f16", x_batch=(1, 2)),
    "kept for all passes": Product(1100, 1056, 257),
}


def _dense(spec: Spec) -> Iterator[tuple[str, Product]]:
    for n in (2, 3, 4, 31, 32, 33):
        yield f"{n} rows", Product(n=n)
    for backend in ("hmx", "hvx"):
        shapes = {dtype.name: Product(w_type=dtype.name, described=dtype) for dtype in spec.inputs[0].dtypes} | {
            "a bias": Product(addend=(70,)),
            "a residual": Product(n=40, addend=(40, 70)),
            "batches": Product(w_batch=(1, 2), x_batch=(2, 4), m=33, k=64),
            "many batches": Product(w_batch=(2, 7), x_batch=(2, 7), k=1056),
            "grouped single rows": Product(n=1, w_type="f16", w_batch=(1, 7), x_batch=(2, 21), views=True),
            "views, odd K": Product(w_type="f16", x_type="f16", k=77, w_batch=(2, 1), x_batch=(2, 3), views=True),
            "one element": Product(1, 1, 1, "f32"),
            "huge activations": Product(size=1e9),
            "tiny activations": Product(size=1e-9, w_type="f16"),
            "K of 2112, 300 outputs": Product(300, 2112, 3, "q8_0"),
        }
        yield from ((f"{backend}: {name}", replace(shape, backend=backend)) for name, shape in shapes.items())


def _routed(_: Spec) -> Iterator[tuple[str, Product]]:
    for n in (1, 5, 70):
        yield f"{n} tokens", Product(n=n, experts=(6, 2, 1), w_type="mxfp4")
        yield (
            f"{n} tokens, an input for each expert, some skipped",
            Product(n=n, experts=(5, 3, 3), w_type="f16", skips=True),
        )
    yield "more tokens than are routed at once", Product(8, 32, 1100, "f16", experts=(9, 8, 1))
    yield "few tokens among many experts", Product(n=6, experts=(13, 2, 1))
    yield "an expert for each worker", Product(300, 96, 40, experts=(37, 3, 1), skips=True)
    yield "one element", Product(1, 1, 1, "f32", experts=(1, 1, 1))
    yield "hvx: q4_k", Product(n=9, experts=(3, 2, 1), w_type="q4_k", backend="hvx")


def cases(spec: Spec) -> Iterator[Case]:
    """In a library for one model, its types stand in for those that were left out."""
    routed, types = bool(cast(Matmul, spec.schedule).experts), [dtype.name for dtype in spec.inputs[0].dtypes]
    last = spec.inputs[0].dtypes[-1]
    quick = {f"{backend}: {'q4_0' if 'q4_0' in types else types[-1]}" for backend in ("hmx", "hvx")} | {"5 tokens"}

    def served(shape: Product) -> Product:
        return shape if shape.w_type in types else replace(shape, w_type=last.name, described=last)

    for name, shape in (_routed if routed else _dense)(spec):
        yield Case(name, served(shape), quick=name in quick)
    for dtype in (dtype for dtype in spec.inputs[0].dtypes if dtype.own_number):
        own = Product(100, 4160, w_type=dtype.name, described=dtype, experts=(2, 2, 1) if routed else None)
        for backend, n in (("hmx", 70), ("hvx", 3)):
            yield Case(f"{backend}: 256 KiB, {dtype.name}", replace(own, n=n, backend=backend), vtcm=256 << 10)
            yield Case(
                f"{backend}: infinities, {dtype.name}", replace(own, k=256, backend=backend, hardship="infinities")
            )
    for name, shape in _hard(types):
        if not routed or shape.n == Product.n:
            yield Case(name, replace(shape, experts=(3, 2, 1), addend=None) if routed else shape)
    for backend, n in (("hmx", 70), ("hvx", 3)):
        shape = Product(
            100, 4160, n, experts=(2, 2, 1) if routed else None, addend=None if routed else (100,), backend=backend
        )
        yield Case(f"{backend}: 256 KiB", served(shape), vtcm=256 << 10)
        yield Case(f"{backend}: 256 KiB, iq2_xxs", served(replace(shape, w_type="iq2_xxs")), vtcm=256 << 10)
    for name, shape in () if routed else _IN_CHUNKS.items():
        yield Case(f"K in chunks, {name}", served(shape), threads=3, vtcm=3 << 19)
    for name in () if routed else (name for name in ("q4_1", "q5_1") if name in types):
        yield Case(f"subnormal scales, {name}", Product(w_type=name, w_size=1e-5))
    yield from _in_integers(spec, routed)
    yield Case("no rows", served(Product(n=0)) if not routed else Product(m=0, w_type="f16", experts=(2, 2, 1)))
