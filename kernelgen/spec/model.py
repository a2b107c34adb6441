"""What a spec says, once it has been checked. docs/specs.md is the reference."""

from dataclasses import dataclass
from pathlib import Path

from kernelgen.dtypes import DType
from kernelgen.spec.expression import Expr

RANK = 4


@dataclass(frozen=True)
class Written:
    """An expression, with the text that messages show."""

    expr: Expr
    text: str


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[Written, ...]  # Outermost axis first, always RANK of them.
    declared_rank: int
    dtypes: tuple[DType, ...]
    slot: int  # Among the op's sources.
    same_dtype_as: str | None = None
    optional: bool = False
    keyword: bool = False
    broadcast: bool = False  # Each axis may be a divisor of its size, and is then repeated.
    any_stride: bool = False
    tiled: bool = False  # It may be in the host's tiled layout.
    weights: bool = False  # It may, and the Python API repacks it.
    several: bool = False
    chained: bool = False
    skips: bool = False
    any_shape: bool = False
    rows: str | None = None  # The tensor of indices that chooses its rows.
    along: str | None = None
    updates: str | None = None
    like: tuple[str, ...] = ()
    absent: float = 0


@dataclass(frozen=True)
class View:
    """As many columns as the result has, of the first of some tensors that is present."""

    name: str
    of: tuple[str, ...]
    first_column: Expr


@dataclass(frozen=True)
class Scalar:
    name: str
    type: str  # "f32" or "i32"
    param: int
    default: float | None = None
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Tile:
    name: str
    start: Expr
    multiple: int = 1


@dataclass(frozen=True)
class Buffer:
    name: str
    bytes: Expr
    alignment: int = 128
    shared: bool = False  # One for all the workers, not one each.


@dataclass(frozen=True)
class Shrink:
    """While the condition holds, the tile may be halved."""

    tile: str
    condition: Expr


@dataclass(frozen=True)
class Route:
    """One way to run an op: a path, in a spec's words."""

    name: str
    when: Expr
    cost: Expr
    tiles: tuple[Tile, ...]
    buffers: tuple[Buffer, ...]
    shrink: tuple[Shrink, ...]


@dataclass(frozen=True)
class Spec:
    name: str
    file: Path
    built_in: bool
    summary: str
    schedule: str
    opcodes: tuple[str, ...]  # llama.cpp's names for it, without HTP_OP_.
    inputs: tuple[Tensor, ...]
    output: Tensor
    operands: tuple[Tensor, ...]  # These three are for ops that stream panels.
    views: tuple[View, ...]
    domain: Tensor
    scalars: tuple[Scalar, ...]
    symbols: tuple[str, ...]
    requirements: tuple[Written, ...]
    sizes: tuple[tuple[str, Expr], ...]
    buffers: tuple[Buffer, ...]
    routes: tuple[Route, ...]
    variants: tuple[dict[str, bool], ...]
    formula: tuple[tuple[str, Expr], ...]
    example: tuple[tuple[str, Expr], ...]  # The sizes that `explain` assumes.
    samples: dict[str, tuple[float, ...]]  # What `verify` draws from.
    alias_of: "Spec | None" = None

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return (*self.inputs, self.output)
