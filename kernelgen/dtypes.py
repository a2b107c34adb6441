"""The element types, one row each."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


@dataclass(frozen=True)
class DType:
    name: str
    block_elements: int
    block_bytes: int
    numpy: type | None = None  # None for a quantised type.

    @property
    def constant(self) -> str:
        return f"HTP_TYPE_{self.name.upper()}"

    @property
    def is_integer(self) -> bool:
        return self.numpy is not None and issubclass(self.numpy, np.integer)

    def row_bytes(self, elements: int) -> int:
        return elements // self.block_elements * self.block_bytes


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("f32", 1, 4, np.float32),
        DType("f16", 1, 2, np.float16),
        DType("bf16", 1, 2, ml_dtypes.bfloat16),
        DType("i32", 1, 4, np.int32),
        DType("i64", 1, 8, np.int64),
        DType("q1_0", 128, 18),
        DType("q2_0", 64, 18),
        DType("q4_0", 32, 18),
        DType("q4_1", 32, 20),
        DType("q5_0", 32, 22),
        DType("q5_1", 32, 24),
        DType("q8_0", 32, 34),
        DType("q2_k", 256, 84),
        DType("q3_k", 256, 110),
        DType("q4_k", 256, 144),
        DType("q5_k", 256, 176),
        DType("q6_k", 256, 210),
        DType("iq2_xxs", 256, 66),
        DType("iq4_nl", 32, 18),
        DType("mxfp4", 32, 17),
        DType("nvfp4", 64, 36),
    )
}

_SPELLINGS = DTYPES | {np.dtype(d.numpy).name: d for d in DTYPES.values() if d.numpy}


def find_dtype(name: object) -> DType | None:
    """Takes ggml's name or numpy's, in any case, or a numpy type."""
    if isinstance(name, np.dtype | type):
        return next((d for d in DTYPES.values() if d.numpy and np.dtype(d.numpy) == np.dtype(name)), None)
    return _SPELLINGS.get(str(name).lower())
