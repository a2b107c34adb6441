"""The cases for matrix products."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kernelgen.dtypes import DTYPES, Array
from kernelgen.references.matmul import mul_mat, mul_mat_id
from kernelgen.spec.model import Spec
from kernelgen.verify.case import Case, Problem, as_view, exact, random_stored, stored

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

    def __call__(self, rng: np.random.Generator) -> Problem:
        k = self.k + -self.k % DTYPES[self.w_type].block_elements
        few_rows = self.n <= 2 or bool(self.experts and self.n <= 8 and self.n * self.experts[1] <= self.experts[0])
        in_8_bits = not DTYPES[self.w_type].numpy and (self.backend == "hvx" or (self.backend == "auto" and few_rows))
        bound, keywords = BOUND_IN_8_BITS if in_8_bits else BOUND, {"backend": self.backend}
        if self.experts:
            experts, used, inputs = self.experts
            w, x = (
                random_stored((experts, self.m, k), self.w_type, rng),
                rng.normal(size=(self.n, inputs, k)).astype(np.float32),
            )
            ids: Array = np.array([rng.permutation(experts)[:used] for _ in range(self.n)], np.int32)
            ids = np.where(self.skips & (rng.random(ids.shape) < 0.3), np.int32(-1), ids)
            return Problem((w, x, ids), keywords, mul_mat_id(exact(w), exact(x), ids), bound)
        w = random_stored((*self.w_batch, self.m, k), self.w_type, rng)
        if self.w_size:
            w = stored(rng.normal(size=w.shape) * self.w_size, self.w_type)
        x = (rng.normal(size=(*self.x_batch, self.n, k)) * self.size).astype(DTYPES[self.x_type].numpy)
        if self.views:
            w, x = as_view(w, rng) if isinstance(w, np.ndarray) else w, as_view(x, rng)
        addend = rng.normal(size=self.addend).astype(np.float32) if self.addend else None
        want = mul_mat(exact(w), exact(x)) + (0 if addend is None else addend)
        return Problem((w, x), keywords | {"addend": addend}, want, bound)


_IN_CHUNKS = {
    "one pass": Product(70, 2112, 259, addend=(259, 70)),
    "tiled again for each pass": Product(620, 1696, 256, "f16", x_batch=(1, 2)),
    "kept for all passes": Product(1100, 1056, 257),
}


def _dense(spec: Spec) -> Iterator[tuple[str, Product]]:
    for n in (2, 3, 4, 31, 32, 33):
        yield f"{n} rows", Product(n=n)
    for backend in ("hmx", "hvx"):
        shapes = {dtype.name: Product(w_type=dtype.name) for dtype in spec.inputs[0].dtypes} | {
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
    routed, types = any(tensor.name == "ids" for tensor in spec.inputs), [dtype.name for dtype in spec.inputs[0].dtypes]
    quick = {f"{backend}: {'q4_0' if 'q4_0' in types else types[-1]}" for backend in ("hmx", "hvx")} | {"5 tokens"}

    def served(shape: Product) -> Product:
        return shape if shape.w_type in types else replace(shape, w_type=types[-1])

    for name, shape in (_routed if routed else _dense)(spec):
        yield Case(name, served(shape), quick=name in quick)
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
    yield Case("no rows", served(Product(n=0)) if not routed else Product(m=0, w_type="f16", experts=(2, 2, 1)))
