"""A weight format: the bit fields of its blocks, what they stand for, and its tiles."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kernelgen.ir.expression import Expr, names_in
from kernelgen.ir.interpreter import Array, evaluate_formula
from kernelgen.target.formats.fields import Field
from kernelgen.target.formats.tiles import TileLayout


@dataclass(frozen=True)
class Spread:
    """A code's value is `centre + reach * halfword / 2^15`. Few codes look their halfwords up."""

    centre: float
    reach: float
    table: tuple[int, ...] = ()


@dataclass(frozen=True)
class Format:
    """A weight is `scale * (code - bias) + minimum`."""

    name: str
    elements: int
    bytes: int
    fields: Mapping[str, Field]
    weight: Expr  # As it was written.
    code: Field
    bias: int
    scale: Expr
    minimum: Expr | None
    tile: TileLayout
    symbol: str  # What the C calls it.

    def evaluate(self, expr: Expr, blocks: Array, count: int) -> Array:
        """`count` values for each block."""
        fields = (self.fields[name] for name in names_in(expr))
        given = {field.name: np.repeat(field.values(blocks), count // field.count, axis=1) for field in fields}
        return evaluate_formula([("value", expr)], given, (len(blocks), count))

    def dequantise(self, data: Array) -> Array:
        """In float64."""
        return self.evaluate(self.weight, data.reshape(-1, self.bytes), self.elements).reshape(*data.shape[:-1], -1)

    @property
    def is_signed(self) -> bool:
        """Whether its codes, or what they look up, are signed bytes."""
        return bool(self.code.table) or self.code.type != "unsigned"

    @property
    def zero(self) -> int:
        """The unsigned code for a weight of zero."""
        return 128 if self.is_signed else self.bias

    @property
    def middle(self) -> int:
        """What its codes stand for on average."""
        return 0 if self.is_signed else (1 << self.code.bits - 1) - self.bias

    @property
    def halves(self) -> tuple[int, ...]:
        """What each code stands for, as the bits of an f16, if there are few enough to look up."""
        return tuple(np.array(self._few_values, np.float16).view(np.uint16).tolist())

    @property
    def spread(self) -> Spread:
        if not (values := self._few_values):
            return Spread(float(self.middle), float(1 << self.code.bits - 1))
        centre = (min(values) + max(values)) / 2 if self.tile.has_minimum else 0.0
        reach = max(abs(value - centre) for value in values) * 32768 / 32767 or 1.0
        return Spread(centre, reach, tuple(round((value - centre) / reach * 32768) for value in values))

    @property
    def _few_values(self) -> tuple[int, ...]:
        codes = range(1 << self.code.bits) if self.code.bits <= 4 else ()
        return self.code.table or tuple(code - self.bias for code in codes)
