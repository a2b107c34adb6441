"""The schedules, one row each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    template: str
    headers: tuple[str, ...]
    batched: bool = False  # Axes before the spec's own are looped over.


SCHEDULES = {
    "attention": Schedule("ops/attention.c.j2", ("elementary.h", "q8_0.h", "tiles.h")),
}
