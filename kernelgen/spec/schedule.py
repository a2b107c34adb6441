"""What the reader and the planner ask of a schedule. The schedules themselves are in `kernelgen.schedules`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self, TypeVar

from kernelgen.spec.hooks import Formula
from kernelgen.spec.model import Scalar, Spec, Tensor
from kernelgen.table import Key, Table

T = TypeVar("T", bool, int, str)


def parameter(default: T, meaning: str) -> T:
    """A field that a spec may set under `[parameters]`."""
    return field(default=default, kw_only=True, metadata={"key": Key(type(default), meaning)})


@dataclass(frozen=True)
class Signature:
    tensors: tuple[Tensor, ...]  # The inputs, and then the results, of which `out` is last.
    scalars: tuple[Scalar, ...]
    symbols: tuple[str, ...]
    integers: tuple[str, ...]  # All that a size may name so far.
    built_in: bool

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(tensor for tensor in self.tensors if not tensor.output)

    @property
    def results(self) -> tuple[Tensor, ...]:
        """By their slots."""
        return tuple(sorted((tensor for tensor in self.tensors if tensor.output), key=lambda tensor: tensor.slot))


@dataclass(frozen=True)
class Schedule:
    """A class is a way to run ops. An instance holds what one spec tells it."""

    name: ClassVar[str]
    template: ClassVar[str] = ""  # Empty if each spec names its own.
    headers: ClassVar[tuple[str, ...]]
    modules: ClassVar[str | None] = None  # A folder of C that only this schedule needs.
    defaults: ClassVar[tuple[str, ...]] = ()  # The files that each of its specs starts from.
    public: ClassVar[bool] = False  # A new op of a user's may have it.
    batched: ClassVar[bool] = False  # Axes before the spec's own are looped over.
    takes: ClassVar[tuple[str, ...]] = ()  # Among the keys that only some schedules use.
    reads_tiled_weights: ClassVar[bool] = False
    set_by_backend: ClassVar[tuple[str, ...]] = ()  # The scalars for a product's unit and precision. A host sends 0.

    @classmethod
    def batched_rank(cls, tensors: Sequence[Tensor]) -> int | None:
        """Of the tensors that may have further leading axes."""
        return tensors[-1].declared_rank if cls.batched else None

    @classmethod
    def check_keys(cls, table: Table, keys: Mapping[str, Key]) -> None:
        for name in table:
            if keys[name].for_some and name not in cls.takes:
                raise table.error(name, f'the schedule "{cls.name}" has no use for it')

    @classmethod
    def parameter_keys(cls) -> dict[str, Key]:
        return {f.name: f.metadata["key"] for f in fields(cls) if f.metadata}

    @classmethod
    def parameters(cls, spec: Table) -> dict[str, Any]:
        return spec.table("parameters").declared(cls.parameter_keys()).data

    @classmethod
    def read(cls, spec: Table, signature: Signature) -> Self:
        return cls(**cls.parameters(spec))

    @property
    def formula(self) -> Formula | None:
        """What the spec puts in its hook."""
        return None

    def sizes(self) -> Mapping[str, str]:
        """What its defaults need to know of the spec."""
        return {}

    def implied(self) -> Mapping[str, Any]:
        """Its own requirements, which no spec can lift, and the `products` and `traffic` of one that states none."""
        return {}

    def stretches(self, tensor: Tensor) -> bool:
        """Whether any axis of it may be 1."""
        return False

    def dropped_axes(self, result: Tensor) -> int:
        """Those of the inputs that it lacks."""
        return 0

    def takes_several(self, spec: Spec) -> bool:
        """Whether a host may send several of its first input, each with a result of its own."""
        return spec.inputs[0].several and not self.formula

    def reads(self, tensor: Tensor) -> bool:
        """Whether it serves this tensor by its declaration alone, so that an heir may add or change it."""
        return False

    def may_overwrite(self, tensor: Tensor) -> bool:
        """Whether a result of its shape and type may lie exactly where this input does."""
        return False

    def options_of(self, tensor: Tensor) -> tuple[str, ...]:
        """That an heir may give one of the op's own tensors."""
        return ()

    def plan(self, spec: Spec) -> object:
        """What its template needs to know, as data."""
        return self
