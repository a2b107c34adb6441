"""The tiled weight formats that llama.cpp's host repacks to, each described once.

A tile holds 32 weight rows by 32 of K. Its codes form 8 groups, each a vector with four codes of a
row in each word. A plane holds some bits of every code: group g is in vector g * bits // 8, from
bit g * bits % 8 of each byte. The C decoders and the Python repacking both come from these rows.
"""

from dataclasses import dataclass
from typing import Literal

GROUPS = 8


@dataclass(frozen=True)
class Plane:
    offset: int
    bits: int
    inverted: bool = False


@dataclass(frozen=True)
class Format:
    name: str
    tile_bytes: int
    planes: tuple[Plane, ...]  # From the lowest bits up.
    # "words": as a group is. "pairs": a vector has two codes of each row, and then the next two.
    # "split": it has one code of each row, four times; groups take turns at the even and the odd K.
    order: Literal["words", "pairs", "split"]
    # "f16": one for each row. "f16 and minimum": interleaved. "two f16": one for each half of K.
    scales: Literal["f16", "f16 and minimum", "two f16", "e8m0"]
    scales_at: int
    bias: int = 0
    table: tuple[int, ...] = ()

    @property
    def pitch(self) -> int:
        """In VTCM, where each tile begins a vector."""
        return self.tile_bytes + -self.tile_bytes % 128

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
    )
}
