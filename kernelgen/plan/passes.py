"""Cuts a formula's graph into passes over a row, and writes each as C statements.

A pass works out per-element values and adds them into reductions. Its settling then folds the
reductions of 32 rows into one vector, so per-row values cost one operation for all 32.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernelgen.plan.c import c_float
from kernelgen.plan.graph import Graph, Level, Node, needed_by

_C = {
    "+": "ieee_add", "-": "ieee_sub", "*": "ieee_mul", "/": "ieee_divide",
    "**": "f32_power", "negate": "f32_neg",
    "min": "f32_minimum", "max": "f32_maximum", "where": "Q6_V_vmux_QVV",
    "and": "Q6_Q_and_QQ", "or": "Q6_Q_or_QQ", "not": "Q6_Q_not_Q",
}  # fmt: skip
_COSTLY = dict.fromkeys(("exp", "sigmoid", "sqrt", "rsqrt"), 1)
_COSTLY |= dict.fromkeys(("log", "tanh", "sin", "cos", "**", "/"), 2) | {"erf": 3}
_REDUCTIONS = {
    "sum": ("ieee_add", "fold_sums", "Q6_V_vzero()"),
    "amax": ("raise_to", "fold_maxima", "splat_u32(0xFF800000)"),
    "amin": ("lower_to", "fold_minima", "splat_u32(F32_INFINITY)"),
}
_LONGEST_INLINE = 70


def c_function(function: str) -> str:
    return _C.get(function, f"f32_{function}")


@dataclass(frozen=True)
class Reduction:
    name: str
    term: str
    combine: str
    fold: str
    neutral: str
    grouped: bool  # The terms of an unrolled step are summed first. A loop that also stores would be slowed.


@dataclass(frozen=True)
class Loop:
    per_panel: tuple[str, ...]
    per_row: tuple[str, ...]
    per_element: tuple[str, ...]
    reductions: tuple[Reduction, ...]
    stored: str | None
    unroll: int


@dataclass(frozen=True)
class Pass:
    loop: Loop
    shortcut: Loop | None  # For whole rows, where it takes up what the last pass stored.
    settling: tuple[str, ...]


class _Writer:
    def __init__(self, graph: Graph, leaves: Mapping[str, str], unrolling: int) -> None:
        self.leaves, self.unrolling, self.nodes = leaves, unrolling, needed_by([graph.out])
        self.names: dict[Node, str] = {}
        for node in self.nodes:
            stem = graph.names.get(node) or str(
                node.value if node.function == "leaf" else _C.get(node.function, node.function)
            )
            stem = "v_" + re.sub("^(f32|ieee|Q6_[VQ])_", "", stem.replace(".", "_"))
            taken = set(self.names.values())
            self.names[node] = next(name for n in range(1, 9999) if (name := stem + f"_{n}" * (n > 1)) not in taken)
        self.named = set(graph.names)
        self.slots: dict[Node, int] = {}

    def slot(self, node: Node) -> int:
        return self.slots.setdefault(node, len(self.slots))

    def statements(
        self, roots: Sequence[Node], given: Mapping[Node, str]
    ) -> tuple[dict[Level, list[str]], dict[Node, str]]:
        """Returns the statements of each level, and the C for each node."""
        nodes = needed_by(roots, frozenset(given))
        uses = Counter([*roots, *(arg for node in nodes if node not in given for arg in node.args)])
        hoisted = {arg for node in nodes if node not in given for arg in node.args if arg.level < node.level}
        lines: dict[Level, list[str]] = {level: [] for level in Level}
        text: dict[Node, str] = {}
        for node in nodes:
            code = given.get(node) or self._code(node, text)
            stands_alone = node in given or node in self.named or node in hoisted or uses[node] > 1 or node in roots
            if node.constant is None and (stands_alone or node.function == "leaf" or len(code) > _LONGEST_INLINE):
                lines[node.level].append(
                    f"{'HVX_VectorPred' if node.is_truth else 'HVX_Vector'} {self.names[node]} = {code};"
                )
                code = self.names[node]
            text[node] = code
        return lines, text

    def _code(self, node: Node, text: Mapping[Node, str]) -> str:
        if node.constant is not None:
            return f"splat_f32({c_float(node.constant)})"
        if node.function == "leaf":
            return self.leaves[str(node.value)]
        args = [text[arg] for arg in node.args]
        for product, other in (args, args[::-1]) if node.function == "+" else ():
            if product.startswith("ieee_mul("):  # The product stays in qfloat.
                return f"ieee_madd({product[9:-1]}, {other})"
        return f"{c_function(node.function)}({', '.join(args)})"

    def _row_value(self, node: Node, load: str) -> str:
        code = load.format(f"load_at(row_values, {self.slot(node)})")
        return f"f32_is_true({code})" if node.is_truth else code

    def loop(self, reductions: Sequence[Node], stored: Node | None, taken_up: Node | None) -> Loop:
        roots = [*(node.args[0] for node in reductions), *filter(None, [stored])]
        per_row = frozenset(node for node in self.nodes if node.level == Level.ROW)
        nodes = needed_by(roots, per_row | frozenset(filter(None, [taken_up])))
        given = {node: self._row_value(node, "broadcast_word({}, r)") for node in nodes if node in per_row}
        given |= {taken_up: "load_at(out, i)"} if taken_up else {}
        lines, text = self.statements(roots, given)
        costly = sum(
            _COSTLY.get(node.function, 0) for node in nodes if node.level == Level.ELEMENT and node not in given
        )
        planned = (
            Reduction(
                self.names[node], text[node.args[0]], *_REDUCTIONS[node.function], node.function == "sum" and not stored
            )
            for node in reductions
        )
        unroll = 1 if costly > 2 or len(nodes) > 40 else 2 if costly == 2 or len(nodes) > 24 else 4
        per_panel, each_row, per_element = (tuple(lines[level]) for level in Level)
        return Loop(
            per_panel, each_row, per_element, tuple(planned), text[stored] if stored else None, self.unrolling or unroll
        )

    def settling(self, stage: int, reductions: Sequence[Node]) -> tuple[str, ...]:
        kept = [node for node in list(self.slots) if node.stage == stage]
        given = {
            node: f"{_REDUCTIONS[node.function][1]}(partials + {i} * PARTIAL_BYTES, p->at.rows)"
            for i, node in enumerate(reductions)
        }
        earlier = frozenset(node for node in self.nodes if node.level == Level.ROW and node.stage < stage)
        given |= {
            node: self._row_value(node, "{}") for node in needed_by(kept, earlier | frozenset(given)) if node in earlier
        }
        lines, text = self.statements(kept, given)
        stores = [
            f"store_at(row_values, {self.slots[n]}, {f'f32_from_truth({text[n]})' if n.is_truth else text[n]});"
            for n in kept
        ]
        return (*lines[Level.PANEL], *lines[Level.ROW], *stores)


def _worth_keeping(last_reductions: Sequence[Node], out: Node, per_row: frozenset[Node]) -> Node | None:
    """The costliest value that the last two passes share."""
    final = set(needed_by([out], per_row))
    shared = [n for n in needed_by([r.args[0] for r in last_reductions], per_row) if n in final and not n.is_truth]
    costly = [
        n for n in shared if any(m.function in _COSTLY and m.level == Level.ELEMENT for m in needed_by([n], per_row))
    ]
    return costly[-1] if costly else None


def plan_passes(graph: Graph, leaves: Mapping[str, str], unrolling: int = 0) -> tuple[tuple[Pass, ...], int]:
    """Returns the passes, and the number of per-row values. Later passes are planned first: they say what to keep."""
    writer, last = _Writer(graph, leaves, unrolling), graph.out.stage
    reductions = [[node for node in writer.nodes if node.reduces and node.stage == stage + 1] for stage in range(last)]
    per_row = frozenset(node for node in writer.nodes if node.level == Level.ROW)
    kept = _worth_keeping(reductions[-1], graph.out, per_row) if last else None
    passes = [Pass(writer.loop([], graph.out, None), writer.loop([], graph.out, kept) if kept else None, ())]
    for stage in reversed(range(last)):
        settling = writer.settling(stage + 1, reductions[stage])
        passes.insert(
            0, Pass(writer.loop(reductions[stage], kept if stage == last - 1 else None, None), None, settling)
        )
    return tuple(passes), len(writer.slots)
