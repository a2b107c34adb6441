"""Matrix products, with one weight matrix or with one for each expert. A formula adds prologues and an epilogue."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from kernelgen.errors import unknown
from kernelgen.ir.expression import Name, Number
from kernelgen.ir.node import needed_by
from kernelgen.schedules.domain import sizes_of
from kernelgen.schedules.formulas import MAX_PASSES
from kernelgen.schedules.products import Cut, Kernel, KernelPlan, Product, cut_at_products, is_i8, unread
from kernelgen.spec.hooks import Formula
from kernelgen.spec.model import Spec, Tensor
from kernelgen.spec.schedule import Schedule, Signature, parameter
from kernelgen.table import Table

MAX_PRODUCTS = 4
LONGEST_IN_BYTES = (2**31 - 1) // 128**2  # So that no sum overflows.
_FLOATS = ("f32", "f16", "bf16")


@dataclass(frozen=True)
class Term:
    """One product."""

    weights: Tensor
    x: Tensor
    prologue: Kernel | None = None
    leaf: str = ""


@dataclass(frozen=True)
class MatmulPlan:
    prologues: tuple[KernelPlan, ...]
    terms: tuple[tuple[Term, int | None], ...]  # Each with the place of its prologue.
    epilogue: KernelPlan | None

    @property
    def row_values(self) -> int:
        return max((prologue.passes.slots for prologue in self.prologues), default=0)


@dataclass(frozen=True)
class Matmul(Schedule):
    name = "matmul"
    template = "ops/matmul.c.j2"
    headers = ("matmul/matmul.h", "logic.h", "rough.h")
    modules = "matmul"
    defaults = ("matmul",)
    public = True
    takes = ("several", "formula", "along", "absent", "rows")
    reads_tiled_weights = True
    set_by_backend = ("backend", "precision")

    terms: tuple[Term, ...]  # The first ones have the input that most have.
    results: tuple[Tensor, ...]
    epilogue: Kernel | None
    idle: tuple[Tensor, ...]  # Optional inputs beside the formula. Without one, they are added to the result.
    ids: Tensor | None
    experts: str = parameter("", "The input that names each token's experts.")

    @classmethod
    def batched_rank(cls, tensors: Sequence[Tensor]) -> int | None:
        return 2 if tensors[-1].declared_rank == 2 else None

    @classmethod
    def read(cls, spec: Table, signature: Signature) -> Self:
        ids, out = _read_ids(spec, signature, cls.parameters(spec)), signature.results[0]
        data, experts = [tensor for tensor in signature.inputs if tensor is not ids], ids.name if ids else ""
        if "formula" not in spec and (signature.built_in or "extends" in spec):
            w, x, *others = data
            return cls((Term(w, x),), signature.results, None, tuple(others), ids, experts=experts)
        cut = cut_at_products(spec, signature, [_by_expert(t, data, ids) for t in data])
        if len(cut.products) > MAX_PRODUCTS:
            raise spec.table("formula").error(cut.products[-1].owner, f"a formula has at most {MAX_PRODUCTS} products")
        for tensor in (tensor for tensor in unread(cut) if not tensor.optional):
            raise spec.table("tensors").error(tensor.name, "the formula does not read it")
        if siblings := _as_siblings(cut, ids):
            return cls(siblings, signature.results, None, (), ids, experts=experts)
        uses = Counter(product.input for product in cut.products)
        main = max(uses, key=lambda written: uses[written])
        terms = tuple(_terms(cut, sorted(cut.products, key=lambda product: product.input != main), out, ids))
        return cls(terms, signature.results, cut.epilogue(_indexed(ids)), tuple(unread(cut)), ids, experts=experts)

    @property
    def formula(self) -> Formula | None:
        return self._kernels[0].formula if self._kernels else None

    @property
    def has_siblings(self) -> bool:
        """Each result is then one product of the same activations, with as many columns as its weights have rows."""
        return not self.epilogue and len(self.terms) > 1

    @property
    def _kernels(self) -> list[Kernel]:
        return [kernel for kernel in (self.epilogue, *(term.prologue for term in self.terms)) if kernel]

    @property
    def _row_axes(self) -> frozenset[int]:
        return frozenset([1, 2] if self.ids else [1])

    def stretches(self, tensor: Tensor) -> bool:
        whole = {name for term in self.terms for name in (term.x.name, term.weights.name)}
        return tensor.name in {t.name for kernel in self._kernels for t in kernel.operands} - whole

    def reads(self, tensor: Tensor) -> bool:
        return self.formula is not None

    def may_overwrite(self, tensor: Tensor) -> bool:
        inside = {
            t.name
            for term in self.terms
            for t in (term.x, term.weights, *(term.prologue.operands if term.prologue else ()))
        }
        return not (self.ids or tensor.name in inside)

    def _by_step(self, of_terms: Sequence[object]) -> str:
        """Step 0 makes the products that go together, and any other step the one of its number."""
        first, *others = map(str, of_terms)
        for step, other in enumerate(others, 1):
            first = first if other == str(of_terms[0]) else f"where(npu.step == {step}, {other}, {first})"
        return first

    def _panels(self, kernel: Kernel | None) -> tuple[int, int]:
        """How many of its operands have a row for each row, and how many one for all."""
        single = [kernel.has_one_row(tensor, self._row_axes) for tensor in kernel.operands] if kernel else [False]
        return single.count(False), single.count(True)

    def sizes(self) -> Mapping[str, str]:
        first, out, terms = self.terms[0], _axes(self.results[0]), self.terms
        w, joint = (
            _axes(first.weights),
            [t.weights.name for t in terms if (t.x, t.prologue) == (first.x, first.prologue)],
        )
        alike = " and ".join(f"{name}.{a} == {joint[0]}.{a}" for name in joint[1:] for a in ("type", "tiled"))
        rows, (whole, single) = out[1], self._panels(self.epilogue) if self.epilogue else (0, 0)
        adds = "0" if self.epilogue else " or ".join(f"{tensor.name}.present" for tensor in self.idle) or "0"
        if self.ids:  # So many tokens are routed at a time, and an expert may get them all.
            rows = f"min({out[2]}, 8192 // {out[1]})"
        elif not self.formula:  # Single rows that share their weights are one product.
            rows = f"where({out[2]} > {w[2]} and {out[1]} == 1 and not ({adds}), {out[2]} // {w[2]}, {out[1]})"
        slots = max((term.prologue.plan().passes.slots for term in terms if term.prologue), default=0)
        return {
            "IS_ROUTED": str(int(bool(self.ids))),
            "HAS_EPILOGUE": str(int(bool(self.epilogue))),
            "ADDS": adds,
            "MATRICES": w[2] if self.ids else "0",
            "PER_TOKEN": out[1] if self.ids else "0",
            "ALL_N": out[2] if self.ids else out[1] if terms[1:] else f"{out[3]} * {out[2]} * {out[1]}",
            "ALL_M": " + ".join(_axes(result)[0] for result in self.results) if self.has_siblings else out[0],
            "ALL_K": self._by_step([_axes(term.weights)[0] for term in terms]),
            "ROWS": rows,
            **{name: self._by_step([f"{t.weights.name}.{a}" for t in terms]) for name, a in _OF_WEIGHTS.items()},
            "JOINT": f"where(npu.step == 0 and {alike}, {len(joint)}, 1)" if alike and self.epilogue else "1",
            "X_WHOLE": self._by_step([self._panels(term.prologue)[0] for term in terms]),
            "X_SINGLE": self._by_step([self._panels(term.prologue)[1] for term in terms]),
            "REDUCTIONS": self._by_step([_count_reductions(term.prologue) for term in terms]),
            "KEPT_VALUES": str(slots),
            "OUT_WHOLE": f"{whole + len(terms)} - JOINT" if self.epilogue else "ADDS",
            "OUT_SINGLE": str(single),
            "FURTHER": str(len(self.results) - 1 if self.epilogue else 0),
        }

    def implied(self) -> Mapping[str, Any]:
        out, rules, traffic = _axes(self.results[0]), [], dict[str, str]()
        for term in self.terms:
            w, x = _axes(term.weights), _axes(term.x)
            rules += [f"{w[0]} > 0", *[f"{w[0]} <= {LONGEST_IN_BYTES}"] * is_i8(term.weights)]
            if self.ids:
                rules += [
                    f"{w[2]} > 0 and {w[2]} <= 8192",
                    f"{x[1]} > 0 and {out[1]} % {x[1]} == 0",
                    f"{out[1]} <= 2048",
                ]
                traffic |= {term.weights.name: f"ceil_div({out[2]}, ROWS)", term.x.name: f"{out[1]} // {x[1]}"}
                continue
            rules += [f"{w[i]} == 1 or ({w[i]} > 0 and {out[i]} % {w[i]} == 0)" for i in (2, 3) if w[i] != "1"]
            traffic |= {
                term.weights.name: f"{out[3]} * {out[2]} * {out[1]} // ({w[3]} * {w[2]} * ROWS) * ceil_div(ROWS, BN)",
                term.x.name: "where(RESIDENT, 1, ceil_div(ALL_M, WORKERS * BU * BM))",
            }
        rules += [f"not {tensor.name}.present" for tensor in self.idle if self.epilogue]
        first, *others = (term.weights.name for term in self.terms)
        if self.has_siblings:
            rules += [f"{name}.type == {first}.type and {name}.tiled == {first}.tiled" for name in others]
            rules += [f"{_axes(result)[0]} > 0" for result in self.results]
        each = " + ".join(" * ".join(_axes(term.weights)[:2]) for term in self.terms)
        products = f"{' * '.join(out[1:])} * ({each})"
        return {"require": list(dict.fromkeys(rules)), "traffic": traffic, "products": products}

    def plan(self, spec: Spec) -> MatmulPlan | None:
        if not self.formula:
            return None
        prologues = list({id(term.prologue): term.prologue for term in self.terms if term.prologue}.values())
        return MatmulPlan(
            tuple(prologue.plan((), self._row_axes) for prologue in prologues),
            tuple((term, prologues.index(term.prologue) if term.prologue else None) for term in self.terms),
            self.epilogue.plan(self.results, self._row_axes) if self.epilogue else None,
        )


_OF_WEIGHTS = {"W_TYPE": "type", "W_TILED": "tiled", "W_BITS": "staged_bits", "W_GRAIN": "grain"}


def _axes(tensor: Tensor) -> list[str]:
    """In ggml's order."""
    return [axis.text if isinstance(axis.expr, Name | Number) else f"({axis.text})" for axis in reversed(tensor.shape)]


def _indexed(ids: Tensor | None) -> range:
    """An expert's rows come from anywhere."""
    return range(1 if ids else 4)


def _count_reductions(prologue: Kernel | None) -> int:
    return sum(node.reduces for node in needed_by(prologue.plan().passes.values.roots)) if prologue else 0


def _read_ids(spec: Table, signature: Signature, parameters: Mapping[str, Any]) -> Tensor | None:
    inputs, name, out = {t.name: t for t in signature.inputs}, parameters.get("experts"), signature.results[0]
    if name and name not in inputs:
        raise spec.table("parameters").error("experts", unknown("input", name, inputs))
    for tensor in (tensor for tensor in signature.tensors if tensor.rows and (tensor.output or tensor.rows != name)):
        raise spec.table("tensors").table(tensor.name).error("rows", "only the experts can choose an input's rows here")
    if not name:
        return None
    ids = inputs[name]
    is_plain = [dtype.name for dtype in ids.dtypes] == ["i32"] and not (ids.optional or ids.any_stride)
    if not is_plain or out.declared_rank != 3 or sizes_of(ids) != [*sizes_of(out)[1:], Number(1)]:
        raise spec.table("tensors").error(name, "must be i32 with the shape [N, USED], where out has [N, USED, M]")
    return ids


def _by_expert(tensor: Tensor, inputs: Sequence[Tensor], ids: Tensor | None) -> Tensor:
    """One with a row for each expert is read at the row of the product's."""
    counts = [sizes_of(other)[2] for other in inputs if other.declared_rank == 3 and other.tiled]
    return (
        replace(tensor, rows=ids.name)
        if ids and tensor.declared_rank == 2 and sizes_of(tensor)[1] in counts
        else tensor
    )


def _check_types(cut: Cut, product: Product) -> None:
    w, table = product.weights, cut.spec.table("tensors").table(product.weights.name)
    if product.is_in_bytes:
        x = cut.tensors.get(product.input.id) if isinstance(product.input, Name) else None
        if not x or not is_i8(x):
            cause = f"{w.name} is i8, so what multiplies it must be a tensor of i8 alone"
            raise cut.spec.table("formula").error(product.owner, cause)
        return
    for dtype in (dtype for dtype in w.dtypes if dtype.name not in _FLOATS and not (dtype.format and w.tiled)):
        cause = "must be their only type" if dtype.name == "i8" else "is no type of weights"
        raise table.error("dtype", f"{dtype.name} {'needs weights = true' if dtype.format else cause}")


def _activations(cut: Cut, product: Product, out: Tensor, ids: Tensor | None) -> Tensor:
    """The first tensor inside a `dot` that has the shape of the whole input."""
    w, kept = product.weights, slice(2 if ids else 1, None)
    if w.optional or w.broadcast or sizes_of(w)[1] != sizes_of(out)[0] or (ids and w.declared_rank != 3):
        wanted = f"[{'EXPERTS, ' * bool(ids)}{out.shape[-1].text}, K]"
        raise cut.spec.table("tensors").error(w.name, f"must always be given, with a shape such as {wanted}")
    _check_types(cut, product)
    for x in (cut.tensors[name] for name in cut.needed_by(product.input)[1] if name in cut.tensors):
        is_whole = not (x.optional or x.broadcast or x.along or x.rows)
        if is_whole and sizes_of(x)[0] == sizes_of(w)[0] and sizes_of(x)[kept] == sizes_of(out)[kept]:
            return x
    shape = ", ".join([*(axis.text for axis in out.own_axes[:-1]), w.shape[-1].text])
    raise cut.spec.table("formula").error(
        product.owner, f"what multiplies {w.name} needs a tensor of the shape [{shape}]"
    )


def _as_siblings(cut: Cut, ids: Tensor | None) -> tuple[Term, ...]:
    """In the order of the results, if each is nothing but its own product with one prologue."""
    results, written = cut.signature.results, dict(cut.definitions)
    products = [p for result in results for p in cut.products if written[result.name] == Name(p.leaf)]
    are_bare = len(set(products)) == len(results) == len(cut.products) and len({p.input for p in products}) == 1
    are_alike = all(sizes_of(result) == sizes_of(results[0]) for result in results)
    if ids or are_alike or not are_bare or unread(cut) or any(product.is_in_bytes for product in products):
        return ()
    for result in (result for result in results if [dtype.name for dtype in result.dtypes] != ["f32"]):
        raise cut.spec.table("tensors").table(result.name).error("dtype", "must be f32, where results differ in shape")
    inputs = {_activations(cut, product, result, None) for product, result in zip(products, results, strict=True)}
    prologue = cut.prologue(products[0], x := inputs.pop(), _indexed(None))
    _check_nesting(cut, products[0], prologue)
    return tuple(Term(product.weights, x, prologue, product.leaf) for product in products)


def _check_nesting(cut: Cut, product: Product, prologue: Kernel) -> None:
    if len(prologue.plan().passes.passes) > MAX_PASSES:
        raise cut.spec.table("formula").error(product.owner, f"reductions may be nested at most {MAX_PASSES - 1} deep")


def _terms(cut: Cut, products: Sequence[Product], out: Tensor, ids: Tensor | None) -> Iterator[Term]:
    prologues = {}
    for product in products:
        x = _activations(cut, product, out, ids)
        if product.is_in_bytes or (product.input == Name(x.name) and all(dtype.name in _FLOATS for dtype in x.dtypes)):
            yield Term(product.weights, x, None, product.leaf)
            continue
        if product.input not in prologues:
            prologues[product.input] = cut.prologue(product, x, _indexed(ids))
        _check_nesting(cut, product, prologues[product.input])
        yield Term(product.weights, x, prologues[product.input], product.leaf)
