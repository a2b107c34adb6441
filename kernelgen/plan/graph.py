"""A formula as a graph of vector operations, in which equal parts are one node."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from kernelgen.references.formula import apply
from kernelgen.spec.expression import Expr, Name, Number

_TRUTHS = ("greater", "at_least", "equal", "is_true", "and", "or", "not")
_ELEMENTARY = ("exp", "log", "tanh", "sigmoid", "erf", "sin", "cos", "sqrt", "rsqrt", "**")
_MAX_MULTIPLIED_POWER = 64


class Level(IntEnum):
    """How often a value changes."""

    PANEL, ROW, ELEMENT = range(3)


@dataclass(frozen=True, eq=False)
class Node:
    function: str  # Or "constant", or "leaf".
    args: tuple["Node", ...] = ()
    value: float | str = 0  # A constant's number, or a leaf's name.
    level: Level = Level.PANEL
    stage: int = 0  # The passes over a row that must come before it.
    is_approximate: bool = False  # It comes from an elementary function, so nobody counts on its last bit.

    @property
    def is_truth(self) -> bool:
        return self.function in _TRUTHS

    @property
    def reduces(self) -> bool:
        return self.function in ("sum", "amax", "amin")

    @property
    def constant(self) -> float | None:
        return float(self.value) if self.function == "constant" else None


class Graph:
    """`leaves` gives the level of each name that a formula may use, and `row_length` is one of them."""

    def __init__(self, definitions: Sequence[tuple[str, Expr]], leaves: Mapping[str, Level], row_length: str) -> None:
        self._nodes: dict[object, Node] = {}
        self._known = {name: Node("leaf", value=name, level=level) for name, level in leaves.items()}
        self._row_length = row_length
        self.names: dict[Node, str] = {}
        for name, expr in definitions:
            self._known[name] = self._build(expr)
            self.names.setdefault(self._known[name], name)
        self.out = self._number(self._known["out"])

    def _constant(self, value: float) -> Node:
        return self._nodes.setdefault(repr(float(value)), Node("constant", value=float(value)))

    def _node(self, function: str, *args: Node) -> Node:
        level, stage = max(arg.level for arg in args), max(arg.stage for arg in args)
        if function in ("sum", "amax", "amin"):
            level, stage = Level.ROW, stage + 1
        is_approximate = function in _ELEMENTARY or any(arg.is_approximate for arg in args)
        return self._nodes.setdefault((function, args), Node(function, args, 0, level, stage, is_approximate))

    def _number(self, node: Node) -> Node:
        return self._node("from_truth", node) if node.is_truth else node

    def _truth(self, node: Node) -> Node:
        return node if node.is_truth else self._node("is_true", node)

    def _build(self, expr: Expr) -> Node:
        if isinstance(expr, Number):
            return self._constant(expr.value)
        if isinstance(expr, Name):
            return self._known[expr.id]
        args = [self._build(arg) for arg in expr.args]
        if all(arg.constant is not None for arg in args) and expr.function != "sum":
            return self._constant(apply(expr.function, [np.array([arg.constant]) for arg in args]).item())
        if expr.function in ("and", "or", "not"):
            return self._node(expr.function, *map(self._truth, args))
        if expr.function == "where":
            return self._node("where", self._truth(args[0]), *map(self._number, args[1:]))
        return self._lower(expr.function, *map(self._number, args))

    def _lower(self, function: str, *args: Node) -> Node:
        match function, args:
            case ">" | ">=", (a, b):
                return self._node("greater" if function == ">" else "at_least", a, b)
            case "<" | "<=", (a, b):
                return self._node("greater" if function == "<" else "at_least", b, a)
            case "==", _:
                return self._node("equal", *args)
            case "!=", _:
                return self._node("not", self._node("equal", *args))
            case "clamp", (x, low, high):
                return self._node("min", self._node("max", x, low), high)
            case "max", (x, least) if least.constant is not None:
                return self._node("floored", x, least)
            case "mean", (x,):
                return self._lower("/", self._node("sum", x), self._known[self._row_length])
            case "/", (a, b):
                return self._quotient(a, b)
            case "**", (x, power) if power.constant is not None:
                return self._power(x, power.constant)
        return self._node(function, *args)

    def _quotient(self, a: Node, b: Node) -> Node:
        """A product with the inverse is much quicker, but would leave 3 / 3 short of 1."""
        if b.constant and abs(math.frexp(b.constant)[0]) == 0.5 and abs(math.frexp(b.constant)[1]) < 127:
            return self._node("*", a, self._constant(1 / b.constant))
        if b.function == "sqrt":
            inverse = self._node("rsqrt", *b.args)
            return inverse if a.constant == 1 else self._node("*", a, inverse)
        if b.level < a.level and (a.is_approximate or b.is_approximate):
            return self._node("*", a, self._node("/", self._constant(1), b))
        return self._node("/", a, b)

    def _power(self, x: Node, n: float) -> Node:
        if n in (0, 1, 0.5):
            return self._constant(1) if n == 0 else x if n == 1 else self._node("sqrt", x)
        if not (abs(n) <= _MAX_MULTIPLIED_POWER and (n == int(n) or n == -0.5)):
            return self._node("**", x, self._constant(n))
        if n < 0:
            return self._quotient(self._constant(1), self._power(x, -n))
        root = self._power(x, n // 2)
        return self._node("*", self._node("*", root, root), x) if n % 2 else self._node("*", root, root)


def needed_by(roots: Sequence[Node], stop: frozenset[Node] = frozenset()) -> list[Node]:
    """Arguments come first. The arguments of nodes in `stop` are not looked at."""
    order: dict[Node, None] = {}
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, opened = pending.pop()
        if opened or node in stop:
            order[node] = None
        elif node not in order:
            pending += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return list(order)
