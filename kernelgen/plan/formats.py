"""The tiled weight formats that llama.cpp's host repacks to, each described once.

A tile holds 32 weight rows by 32 of K. Its codes form 8 groups, each a vector with four codes of a
row in each word. A plane holds some bits of every code: group g is in vector g * bits // 8, from
bit g * bits % 8 of each byte. The C decoders and the Python repacking both come from these rows.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import gguf
import numpy as np

GROUPS = 8


@dataclass(frozen=True)
class Plane:
    offset: int
    bits: int
    inverted: bool = False


@dataclass(frozen=True)
class Format:
    name: str
    stored_bytes: int  # Of `sharing` tiles.
    planes: tuple[Plane, ...]  # From the lowest bits up.
    # "words": as a group is. "pairs": a vector has two codes of each row, and then the next two.
    # "split": it has one code of each row, four times; groups take turns at the even and the odd K.
    order: Literal["words", "pairs", "split"]
    # "f16": one for each row. "f16 and minimum": interleaved. "two f16": one for each half of K.
    # "two e4m3": likewise. "nibbles": a scale and a minimum for each half, times those of a block.
    # "grid": there are no planes, but indices into a grid, signs, and a factor on the block's scale.
    scales: Literal["f16", "f16 and minimum", "two f16", "e8m0", "two e4m3", "nibbles", "grid"]
    scales_at: int
    bias: int = 0
    table: tuple[int, ...] = ()
    sharing: int = 1  # So many tiles are stored together: the planes of each, and then one set of scales.
    block_scales: tuple[int, int] | None = None  # Eight tiles each hold a piece of them: its offset and its bytes.

    @property
    def pitch(self) -> int:
        """In VTCM, where what is stored together begins a vector."""
        return self.stored_bytes + -self.stored_bytes % 128

    @property
    def bits(self) -> int:
        return sum(plane.bits for plane in self.planes)

    @property
    def plane_bytes(self) -> int:
        return 128 * self.bits

    @property
    def in_halves(self) -> bool:
        return self.scales in ("two f16", "two e4m3", "nibbles")

    @property
    def has_minimum(self) -> bool:
        return self.scales in ("f16 and minimum", "nibbles")

    @property
    def has_f16_scales(self) -> bool:
        return "f16" in self.scales or self.block_scales is not None

    @property
    def is_signed(self) -> bool:
        """Whether its codes, or what they look up, are signed bytes."""
        return bool(self.table) or self.bits in (0, 8)

    @property
    def zero(self) -> int:
        """The unsigned code for a weight of zero."""
        return 128 if self.is_signed else self.bias

    @property
    def halves(self) -> tuple[int, ...]:
        """What each code stands for, as the bits of an f16, if there are few enough to look up."""
        codes = range(1 << self.bits) if 0 < self.bits <= 4 else ()
        values = self.table or [code - self.bias for code in codes]
        return tuple(np.array(values, np.float16).view(np.uint16).tolist())

    def k_of(self, group: int, byte: int) -> int:
        return group // 2 * 8 + 2 * byte + group % 2 if self.order == "split" else 4 * group + byte


_NIBBLES = Plane(0, 4)
_NON_LINEAR = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_TWICE_E2M1 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)

FORMATS = {
    f.name: f
    for f in (
        Format("q4_0", 576, (_NIBBLES,), "split", "f16", 512, bias=8),
        Format("q4_1", 640, (_NIBBLES,), "split", "f16 and minimum", 512),
        Format("q5_0", 704, (_NIBBLES, Plane(512, 1, inverted=True)), "split", "f16", 640, bias=16),
        Format("q5_1", 768, (_NIBBLES, Plane(640, 1)), "split", "f16 and minimum", 512),
        Format("q8_0", 1088, (Plane(0, 8),), "pairs", "f16", 1024),
        Format("iq4_nl", 576, (_NIBBLES,), "split", "f16", 512, table=_NON_LINEAR),
        Format("mxfp4", 544, (_NIBBLES,), "split", "e8m0", 512, table=_TWICE_E2M1),
        Format("q4_k", 640, (_NIBBLES,), "split", "f16 and minimum", 512),
        Format("q5_k", 768, (_NIBBLES, Plane(640, 1)), "split", "f16 and minimum", 512),
        Format("q6_k", 896, (_NIBBLES, Plane(512, 2)), "words", "two f16", 768, bias=32),
        Format("q1_0", 576, (Plane(0, 1),), "words", "f16", 512, table=(-1, 1), sharing=4),
        Format("q2_0", 576, (Plane(0, 2),), "words", "f16", 512, bias=1, sharing=2),
        Format("q2_k", 336, (Plane(0, 2),), "words", "nibbles", 256, block_scales=(320, 16)),
        Format("q3_k", 512, (Plane(0, 2), Plane(256, 1, inverted=True)), "words", "two f16", 384, bias=4),
        Format("iq2_xxs", 264, (), "words", "grid", 0, block_scales=(256, 8)),
        Format("nvfp4", 576, (_NIBBLES,), "split", "two e4m3", 512, table=_TWICE_E2M1),
    )
}


@cache
def grid_bits() -> list[list[int]]:
    """IQ2_XXS's 256 points have eight values of 8, 25 or 43. These say which are above 8, and above 25,
    in the order in which HVX looks bytes up."""
    quantiser: Any = gguf.quants.IQ2_XXS
    quantiser.init_grid()
    points = quantiser.grid.reshape(2, 2, 64, 8).swapaxes(1, 2).reshape(256, 8)
    return [np.packbits(points > least, axis=1, bitorder="little").ravel().tolist() for least in (8, 25)]
