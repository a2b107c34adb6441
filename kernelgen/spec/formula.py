"""Reads a spec's formula, and the views that it may name."""

from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter

from kernelgen.errors import unknown
from kernelgen.references.formula import evaluate_formula
from kernelgen.spec.expression import COMPARISONS, Call, Expr, names_in, walk
from kernelgen.spec.integers import FUNCTIONS
from kernelgen.spec.model import Tensor, View
from kernelgen.spec.table import Table

MAX_OPERATIONS = 200
REDUCTIONS = ("sum", "mean", "amax", "amin")
ONLY_IN_KEEP = ("//", "%")
UNARY = ("abs", "sqrt", "exp", "log", "tanh", "sigmoid", "erf", "sin", "cos", "floor")
ELEMENTWISE = dict.fromkeys((*UNARY, "negate", "not"), 1) | {"where": 3, "clamp": 3}
ELEMENTWISE |= dict.fromkeys(("+", "-", "*", "/", "**", "min", "max", "and", "or", *COMPARISONS), 2)


Definitions = tuple[tuple[str, Expr], ...]


def read_formula(formula: Table, names: Collection[str], with_reductions: bool) -> Definitions:
    """Each definition comes after those that it uses. The last is named `out`."""
    if "out" not in formula:
        raise formula.error("out", "is missing: the formula must define the result")
    definitions = _read(formula, names, ELEMENTWISE, ["out"])
    if not with_reductions:
        _forbid(formula, definitions.items(), REDUCTIONS, 'a reduction needs schedule = "rows"')
    return _needed(formula, definitions, "out", names)


def read_hooks(formula: Table, names: Collection[str]) -> tuple[Definitions, Definitions]:
    """Attention's `score` and `keep`. Where `score` is used, it stands for the value that it replaces."""
    if "score" not in formula and "keep" not in formula:
        raise formula.error("score", "is missing: the formula must define score, keep or both")
    definitions = _read(formula, names, ELEMENTWISE | dict.fromkeys(ONLY_IN_KEEP, 2), ["score"])
    if "out" in definitions:
        raise formula.error("out", '"out" is already the name of a tensor')
    _forbid(formula, definitions.items(), REDUCTIONS, 'a reduction needs schedule = "rows"')
    score, keep = (_needed(formula, definitions, name, names) if name in formula else () for name in ("score", "keep"))
    _forbid(formula, (("score", expr) for _, expr in score), ONLY_IN_KEEP, "// and % can be used only in keep")
    if any("score" in names_in(expr) for _, expr in keep):
        raise formula.error("keep", "cannot depend on score, since it decides which scores are worked out")
    return score, keep


def _read(formula: Table, names: Collection[str], functions: dict[str, int], results: list[str]) -> dict[str, Expr]:
    definitions, functions = {}, functions | dict.fromkeys(REDUCTIONS, 1)
    for name in formula:
        if name not in results and formula.check_name(name, name) in names:
            raise formula.error(name, f'"{name}" is already the name of a tensor, a scalar or an axis')
        definitions[name] = formula.expression(name, formula.data[name], functions, [*names, *formula]).expr
        if sum(isinstance(node, Call) for expr in definitions.values() for node in walk(expr)) > MAX_OPERATIONS:
            raise formula.error(name, f"a formula may have at most {MAX_OPERATIONS} operations")
        if _overflows(definitions[name]):
            raise formula.error(name, "a constant part is too large for f32, or is not a number")
    return definitions


def _forbid(formula: Table, definitions: Iterable[tuple[str, Expr]], functions: Collection[str], cause: str) -> None:
    for name, expr in definitions:
        if any(isinstance(node, Call) and node.function in functions for node in walk(expr)):
            raise formula.error(name, cause)


def _needed(formula: Table, definitions: dict[str, Expr], result: str, names: Collection[str]) -> Definitions:
    uses = {
        name: [n for n in names_in(expr) if n in definitions and n not in names] for name, expr in definitions.items()
    }
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        cycle = error.args[1]
        raise formula.error(cycle[0], f"is defined in a cycle: {' -> '.join(reversed(cycle))}") from None
    needed = {result}
    for name in reversed(order):
        needed |= set(uses[name]) if name in needed else set()
    return tuple(("out" if name == result else name, definitions[name]) for name in order if name in needed)


def _overflows(expr: Expr) -> bool:
    constants = (part for part in walk(expr) if not names_in(part))
    return any(not abs(evaluate_formula([("out", part)], {}, (1,))[0]) < 3.4e38 for part in constants)


def read_views(views: Table, tensors: list[Tensor], names: list[str]) -> tuple[View, ...]:
    result = []
    for name in views:
        table = views.table(views.check_name(name, name))
        table.allow("of", "first_column")
        owners = tuple(table.get("of", list))
        for owner in owners or [""]:
            if owner not in [tensor.name for tensor in tensors[:-1]]:
                raise table.error("of", unknown("tensor", owner, (tensor.name for tensor in tensors[:-1])))
        result.append(
            View(
                name, owners, table.expression("first_column", table.data.get("first_column", 0), FUNCTIONS, names).expr
            )
        )
    return tuple(result)
