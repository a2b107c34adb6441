"""Reads a spec's formula, and the views that it may name."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter

from kernelgen.errors import unknown
from kernelgen.references.formula import evaluate_formula
from kernelgen.spec.expression import COMPARISONS, Expr, Name, Number, names_in, walk
from kernelgen.spec.integers import FUNCTIONS
from kernelgen.spec.model import Tensor, View
from kernelgen.spec.table import Table

MAX_OPERATIONS = 200
REDUCTIONS = ("sum", "mean", "amax", "amin")
UNARY = ("abs", "sqrt", "exp", "log", "tanh", "sigmoid", "erf", "sin", "cos", "floor")
ELEMENTWISE = dict.fromkeys((*UNARY, "negate", "not"), 1) | {"where": 3, "clamp": 3}
ELEMENTWISE |= dict.fromkeys(("+", "-", "*", "/", "**", "min", "max", "and", "or", *COMPARISONS), 2)


def read_formula(
    formula: Table, names: Collection[str], with_reductions: bool, result: str = "out"
) -> tuple[tuple[str, Expr], ...]:
    """Each definition comes after those that it uses. The last is named `out`.

    A `result` that is among the `names` stands, where it is used, for the value that it replaces.
    """
    if result not in formula:
        raise formula.error(result, "is missing: the formula must define the result")
    functions = ELEMENTWISE | dict.fromkeys(REDUCTIONS, 1)
    definitions = {}
    for name in formula:
        if name != result and formula.check_name(name, name) in (*names, "out"):
            raise formula.error(name, f'"{name}" is already the name of a tensor, a scalar or an axis')
        definitions[name] = formula.expression(name, formula.data[name], functions, [*names, *formula]).expr
        if _overflows(definitions[name]):
            raise formula.error(name, "a constant part is too large for f32, or is not a number")
        reductions = [n for n in walk(definitions[name]) if getattr(n, "function", "") in REDUCTIONS]
        if reductions and not with_reductions:
            raise formula.error(name, 'a reduction needs schedule = "rows"')
    definitions["out"] = definitions.pop(result)
    if sum(not isinstance(n, Name | Number) for expr in definitions.values() for n in walk(expr)) > MAX_OPERATIONS:
        raise formula.error(result, f"a formula may have at most {MAX_OPERATIONS} operations")
    uses = {name: [used for used in names_in(expr) if used in definitions] for name, expr in definitions.items()}
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        raise formula.error(
            error.args[1][0], f"is defined in a cycle: {' -> '.join(reversed(error.args[1]))}"
        ) from None
    return tuple((name, definitions[name]) for name in order[: order.index("out") + 1])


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
