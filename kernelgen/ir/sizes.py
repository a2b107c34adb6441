"""Integer expressions: shapes, requirements, tiles and VTCM sizes."""

import math
import operator
from collections.abc import Callable, Mapping

from kernelgen.ir.expression import Expr, Name, Number

_BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "//": lambda a, b: a // b if b else 0, "%": lambda a, b: a % b if b else a,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "min": min, "max": max, "gcd": math.gcd,
    "ceil_div": lambda a, b: -(-a // b) if b else 0,
    "round_up": lambda a, b: -(-a // b) * b if b else 0,
}  # fmt: skip

LARGEST = 2**31 - 1
FUNCTIONS = dict.fromkeys(_BINARY, 2) | {"and": 2, "or": 2, "not": 1, "floor_pow2": 1, "where": 3, "windows": 5}
_OF_MACHINE = (
    "workers",
    "hmx",
    "integer_hmx",
    "keeps_to_fp16",
    "hmx_reloads",
    "vtcm",
    "sources",
    "results",
    "devices",
    "step",
)
MACHINE_NAMES = tuple(f"npu.{name}" for name in _OF_MACHINE)
TENSOR_ATTRIBUTES = (
    "present", "row_bytes", "element_bytes", "type", "tiled", "contiguous", "unit_stride", "staged_bits", "grain",
)  # fmt: skip


def evaluate(expr: Expr, values: Mapping[str, int], on_overflow: Callable[[], object] = lambda: None) -> int:
    """Exactly, but for the limits that `ir.guards` has put in."""

    def limited(number: int, least: int) -> int:
        if not least <= number <= LARGEST:
            on_overflow()
            return LARGEST
        return number

    def value(part: Expr) -> int:
        if isinstance(part, Number):
            return int(part.value)
        if isinstance(part, Name):
            return values[part.id]
        first = value(part.args[0])
        match part.function:
            case "not":
                return int(not first)
            case "floor_pow2":
                return 1 << max(first, 0).bit_length() >> 1
            case "and":
                return int(bool(first and value(part.args[1])))
            case "or":
                return int(bool(first or value(part.args[1])))
            case "where":
                return value(part.args[1 if first else 2])
            case "limited":
                return limited(first, value(part.args[1]))
            case "windows":  # As ggml counts them: the division rounds towards zero.
                size, stride, padding, dilation = map(value, part.args[1:])
                room = limited(first + 2 * padding - dilation * (size - 1), -LARGEST - 1) - 1
                return 0 if stride <= 0 else room // stride + 1 if room >= 0 else int(-room < stride)
        return int(_BINARY[part.function](first, value(part.args[1])))

    return value(expr)
