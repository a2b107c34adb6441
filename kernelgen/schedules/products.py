"""Cuts a formula at its products. What goes into a `dot` is a prologue, and what is done to it the epilogue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kernelgen.ir.bounds import AXIS
from kernelgen.ir.expression import Call, Expr, Name, names_in
from kernelgen.ir.functions import ARITIES, ROUGH
from kernelgen.ir.graph import ROW_LENGTH
from kernelgen.ir.node import Leaf, Level, Type
from kernelgen.plan.operands import Operand, bounds_of, type_of
from kernelgen.plan.passes import Passes, plan_passes
from kernelgen.schedules.domain import Domain, sizes_of
from kernelgen.schedules.results import check_dtypes, hook_for, job_leaves
from kernelgen.spec.agreement import check_agreement
from kernelgen.spec.hooks import Definitions, Formula, Hook, fill, read_definitions, reductions_in
from kernelgen.spec.model import Tensor
from kernelgen.spec.schedule import Signature
from kernelgen.table import Table

DOT = "dot"


def is_i8(tensor: Tensor) -> bool:
    return [dtype.name for dtype in tensor.dtypes] == ["i8"]


@dataclass(frozen=True)
class Product:
    leaf: str  # What the epilogue knows it as.
    input: Expr
    weights: Tensor
    owner: str  # The definition that has it.

    @property
    def is_in_bytes(self) -> bool:
        """It is then exact, in i32."""
        return is_i8(self.weights)


@dataclass(frozen=True)
class KernelPlan:
    inputs: tuple[Operand, ...]
    results: tuple[Operand, ...]
    domain: Tensor
    passes: Passes


@dataclass(frozen=True)
class Kernel:
    """A filled hook, with the tensors that it reads."""

    formula: Formula
    operands: tuple[Tensor, ...]
    over: Domain

    def has_one_row(self, tensor: Tensor, row_axes: frozenset[int] = frozenset([1])) -> bool:
        return bool(tensor.rows) or (tensor is not self.over.tensor and self.over.varying(tensor).isdisjoint(row_axes))

    def plan(self, results: Sequence[Tensor] = (), row_axes: frozenset[int] = frozenset([1])) -> KernelPlan:
        inputs = (
            Operand(t, self.over.axes_of(t), type_of([t]) == Type.I32, one_row=self.has_one_row(t, row_axes))
            for t in self.operands
        )
        formula = _with_rough_gates(self.formula) if results else self.formula
        return KernelPlan(
            tuple(inputs),
            tuple(Operand(t, as_words=type_of([t]) == Type.I32) for t in results),
            self.over.tensor,
            plan_passes(*formula.graph(*formula.hook.results), resumes=False),
        )


def _with_rough_gates(epilogue: Formula) -> Formula:
    """Where a gate of a product is only multiplied or added to, so that nothing makes more of its error."""
    sensitive = {name for name, kind in epilogue.hook.results.items() if kind != Type.F32}

    products = {name for name in epilogue.hook.leaves if name.startswith(f"{DOT}.")}
    for name, expr in epilogue.definitions:
        products |= {name} if products.intersection(names_in(expr)) else set()

    def rewritten(expr: Expr) -> Expr:
        if isinstance(expr, Call) and expr.function in ("*", "+"):
            return replace(expr, args=tuple(map(rewritten, expr.args)))
        if isinstance(expr, Call):
            sensitive.update(names_in(expr))
        is_gate = isinstance(expr, Call) and f"rough_{expr.function}" in ROUGH and products.intersection(names_in(expr))
        return replace(expr, function=f"rough_{expr.function}") if isinstance(expr, Call) and is_gate else expr

    definitions = []
    for name, expr in reversed(epilogue.definitions):
        sensitive.update(names_in(expr) if name in sensitive else ())
        definitions.append((name, expr if name in sensitive else rewritten(expr)))
    return replace(epilogue, definitions=tuple(reversed(definitions)))


@dataclass(frozen=True)
class Cut:
    """A spec's formula, in which each `dot` has become a name."""

    spec: Table
    signature: Signature
    tensors: Mapping[str, Tensor]  # That it may name.
    definitions: Definitions
    products: tuple[Product, ...]

    def needed_by(self, *exprs: Expr) -> tuple[Definitions, list[str]]:
        """The definitions, and every name that they use."""
        names = [name for expr in exprs for name in names_in(expr)]
        for name, expr in reversed(self.definitions):
            names += names_in(expr) if name in names else []
        return tuple(d for d in self.definitions if d[0] in names), list(dict.fromkeys(names))

    def _leaves(self, operands: Sequence[Tensor], over: Domain, indexed: Sequence[int]) -> dict[str, Leaf]:
        check_dtypes(self.spec, operands)
        check_agreement(self.spec.table("tensors"), operands, over.tensor, self.signature.symbols, always=True)
        for tensor in (t for t in operands if t.rows and sizes_of(t)[0] != sizes_of(over.tensor)[0]):
            cause = f'its last axis must be "{over.tensor.shape[-1].text}"'
            raise self.spec.table("tensors").table(tensor.name).error("shape", cause)
        leaves = {t.name: Leaf(Level.ELEMENT, type_of([t]), bounds_of(t)) for t in operands}
        leaves |= {name: Leaf(Level.ELEMENT, Type.I32, AXIS) for name, axis in over.indices.items() if axis in indexed}
        return job_leaves(self.spec, self.signature) | leaves | {ROW_LENGTH: Leaf(Level.PANEL)}

    def _fill(self, hook: Hook, definitions: Definitions, place: str) -> Formula:
        for owner, expr in definitions:
            for name in (name for name in names_in(expr) if name not in hook.leaves and name not in dict(definitions)):
                raise self.spec.table("formula").error(owner, f"{name} is not known {place}")
        return fill(self.spec.table("formula"), hook, definitions)

    def epilogue(self, indexed: Sequence[int]) -> Kernel:
        """`indexed` has the axes along which the schedule can count."""
        results = self.signature.results
        check_dtypes(self.spec, results)
        for result in (result for result in results if sizes_of(result) != sizes_of(results[0])):
            raise self.spec.table("tensors").table(result.name).error("shape", "must be that of out")
        definitions, names = self.needed_by(*(Name(result.name) for result in results))
        operands, over = tuple(t for t in self.tensors.values() if t.name in names), Domain(results[0])
        leaves = self._leaves(operands, over, indexed) | {
            product.leaf: Leaf(Level.ELEMENT, Type.I32) if product.is_in_bytes else Leaf(Level.ELEMENT)
            for product in self.products
        }
        return Kernel(self._fill(hook_for(self.spec, results, leaves), definitions, "outside dot()"), operands, over)

    def prologue(self, product: Product, x: Tensor, indexed: Sequence[int]) -> Kernel:
        """It goes over the shape of `x`, which is its first operand."""
        definitions, names = self.needed_by(product.input)
        definitions += ((product.owner, product.input),)
        for owner, expr in definitions:
            if any(set(call.axes) - {x.shape[-1].text} for call in reductions_in(expr)):
                raise self.spec.table("formula").error(owner, f"inside dot(), a reduction goes over {x.shape[-1].text}")
        operands = (x, *(t for t in self.tensors.values() if t.name in names and t is not x))
        hook = Hook(self._leaves(operands, Domain(x), indexed), {product.owner: Type.F32}, reductions=True)
        return Kernel(self._fill(hook, definitions, "inside dot()"), operands, Domain(x))


def cut_at_products(spec: Table, signature: Signature, tensors: Sequence[Tensor]) -> Cut:
    table, named, products = spec.table("formula"), {t.name: t for t in tensors}, dict[Expr, Product]()

    def without_products(owner: str, expr: Expr) -> Expr:
        if not isinstance(expr, Call):
            return expr
        args = tuple(without_products(owner, arg) for arg in expr.args)
        if expr.function != DOT:
            return replace(expr, args=args)
        if not (isinstance(args[1], Name) and args[1].id in named):
            raise table.error(owner, "dot(h, w) takes the activations, and then the name of the weights")
        weights = named[args[1].id]
        before = sum(product.weights is weights for product in products.values())
        leaf = f"{DOT}.{weights.name}" + f".{before + 1}" * (before > 0)
        return Name(products.setdefault(expr, Product(leaf, args[0], weights, owner)).leaf)

    given = [*job_leaves(spec, signature), *named, *(name for t in signature.tensors for name in Domain(t).indices)]
    results = [result.name for result in signature.results]
    for name in (name for name in results if name not in table):
        raise table.error(name, "is missing: the formula must define each result")
    written = read_definitions(table, given, results, ARITIES | {DOT: 2})
    cut = Cut(spec, signature, named, tuple((name, without_products(name, expr)) for name, expr in written), ())
    used = cut.needed_by(*map(Name, results))[1]
    cut = replace(cut, products=tuple(product for product in products.values() if product.leaf in used))
    if not cut.products:
        raise table.error("out", "must have a product, such as dot(x, w)")
    for product in cut.products:
        if any(other.leaf in cut.needed_by(product.input)[1] for other in products.values()):
            raise table.error(product.owner, "a product cannot go into another: make that an op of its own")
    return cut


def unread(cut: Cut) -> list[Tensor]:
    """The inputs that no result depends on."""
    roots = (*(Name(result.name) for result in cut.signature.results), *(product.input for product in cut.products))
    read = {*cut.needed_by(*roots)[1], *(product.weights.name for product in cut.products)}
    return [tensor for tensor in cut.tensors.values() if tensor.name not in read]
