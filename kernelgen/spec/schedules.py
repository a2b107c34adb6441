"""The schedules, one row each."""

from dataclasses import dataclass

FORMULA_DTYPES = ("f32", "f16", "bf16", "i32")
_FORMULA = ("ops/formula.c.j2", ("stream.h",), "stream")


@dataclass(frozen=True)
class Schedule:
    template: str
    headers: tuple[str, ...]
    defaults: str | None = None  # The file in `defaults` that each of its specs starts from.
    batched: bool = False  # Axes before the spec's own are looped over, and an input's axis may be 1.
    formula: bool = False
    reductions: bool = False
    whole_rows: bool = False  # A panel should hold them.
    hook: tuple[str, ...] = ()  # The value that a formula may replace, and the other names that it may use.


SCHEDULES = {
    "map": Schedule(*_FORMULA, batched=True, formula=True),
    "rows": Schedule(*_FORMULA, batched=True, formula=True, reductions=True, whole_rows=True),
    "move": Schedule("ops/move.c.j2", ("stream.h",), "stream"),
    "rope": Schedule("ops/rope.c.j2", ("stream.h",), "stream", whole_rows=True),
    "butterfly": Schedule("ops/butterfly.c.j2", ("stream.h",), "stream", batched=True, whole_rows=True),
    "sort": Schedule("ops/sort.c.j2", ("elementary.h", "panel.h"), batched=True),
    "matmul": Schedule("ops/matmul.c.j2", ("elementary.h", "weights.h"), "matmul"),
    "attention": Schedule(
        "ops/attention.c.j2",
        ("elementary.h", "panel.h", "q8_0.h", "tiles.h"),
        hook=("score", "row", "col", "head", "rows", "cols"),
    ),
}
