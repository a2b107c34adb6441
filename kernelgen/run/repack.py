"""Repacks weights into tiles, as llama.cpp's host does."""

from collections.abc import Callable

import numpy as np

from kernelgen.abi import pinned_abi
from kernelgen.dtypes import DTYPES, Array
from kernelgen.plan.formats import FORMATS, GROUPS, Format
from kernelgen.run.tensors import Operand

# From ggml's blocks [n, bytes] to unsigned codes [runs, 32], and the bytes of each run's scales.
Unpacker = Callable[[Array], tuple[Array, Array]]


def _nibbles(packed: Array, run: int) -> Array:
    """Each `run` bytes hold that many codes in their low halves, and the next ones in their high."""
    runs = packed.reshape(len(packed), -1, 1, run)
    return np.concatenate([runs & 15, runs >> 4], axis=2).reshape(-1, 32)


def _half(blocks: Array, at: int) -> Array:
    return blocks[:, at : at + 2].copy().view(np.float16).astype(np.float32)


def _as_bytes(*columns: Array) -> Array:
    return np.stack(columns, axis=-1).astype(np.float16).reshape(-1, len(columns)).view(np.uint8)


def _plain(scale_bytes: int, fifth_bit: bool = False) -> Unpacker:
    def unpack(blocks: Array) -> tuple[Array, Array]:
        high = np.unpackbits(blocks[:, scale_bytes:-16], axis=1, bitorder="little") if fifth_bit else 0
        return _nibbles(blocks[:, -16:], 16) | high << 4, blocks[:, :scale_bytes]

    return unpack


def _q4_k_or_q5_k(blocks: Array) -> tuple[Array, Array]:
    codes = _nibbles(blocks[:, -128:], 32)
    if blocks.shape[1] == DTYPES["q5_k"].block_bytes:
        codes |= (blocks[:, None, 16:48] >> np.arange(8, dtype=np.uint8)[:, None] & 1).reshape(-1, 32) << 4
    scale, least, rest = blocks[:, 4:8], blocks[:, 8:12], blocks[:, 12:16]
    scale = np.hstack([scale & 63, rest & 15 | scale >> 6 << 4])
    least = np.hstack([least & 63, rest >> 4 | least >> 6 << 4])
    return codes, _as_bytes(_half(blocks, 0) * scale, -_half(blocks, 2) * least)


def _q6_k(blocks: Array) -> tuple[Array, Array]:
    high = blocks[:, 128:192].reshape(-1, 2, 1, 32) >> np.arange(0, 8, 2, dtype=np.uint8)[:, None] & 3
    scales = _half(blocks, 208) * blocks[:, 192:208].view(np.int8)
    return _nibbles(blocks[:, :128], 64) | high.reshape(-1, 32) << 4, _as_bytes(scales[:, 0::2], scales[:, 1::2])


def _fields(packed: Array, bits: int) -> Array:
    """Along a new last axis, from the lowest bits up."""
    fields: Array = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return fields


def _narrow(bits: int) -> Unpacker:
    return lambda blocks: (_fields(blocks[:, 2:], bits).reshape(-1, 32), np.repeat(blocks[:, :2], 4 // bits, axis=0))


def _two_bits(packed: Array) -> Array:
    return _fields(packed.reshape(-1, 32), 2).swapaxes(1, 2).reshape(-1, 32)


def _q2_k(blocks: Array) -> tuple[Array, Array]:
    of_block = np.repeat(blocks[:, 80:] ^ np.array([0, 0, 0, 128], np.uint8), 8, axis=0)
    return _two_bits(blocks[:, 16:80]), np.hstack([blocks[:, :16].reshape(-1, 2), of_block])


def _q3_k(blocks: Array) -> tuple[Array, Array]:
    low, high = (_fields(blocks[:, at], n).swapaxes(1, 2) for at, n in ((np.s_[96:104], 4), (np.s_[104:108], 2)))
    scales = _half(blocks, 108) * ((low.reshape(-1, 16) | high.reshape(-1, 16) << 4).view(np.int8) - 32)
    third = _fields(blocks[:, :32], 1).swapaxes(1, 2).reshape(-1, 32)
    return _two_bits(blocks[:, 32:96]) | third << 2, _as_bytes(scales[:, 0::2], scales[:, 1::2])


_UNPACKERS: dict[str, Unpacker] = {
    "q4_0": _plain(2),
    "q4_1": _plain(4),
    "q5_0": _plain(2, fifth_bit=True),
    "q5_1": _plain(4, fifth_bit=True),
    "q8_0": lambda blocks: (blocks[:, 2:], blocks[:, :2]),
    "iq4_nl": _plain(2),
    "mxfp4": _plain(1),
    "q4_k": _q4_k_or_q5_k,
    "q5_k": _q4_k_or_q5_k,
    "q6_k": _q6_k,
    "q1_0": _narrow(1),
    "q2_0": _narrow(2),
    "q2_k": _q2_k,
    "q3_k": _q3_k,
    "iq2_xxs": lambda blocks: (blocks[:, 2:].reshape(-1, 8), np.repeat(blocks[:, :2], 8, axis=0)),
    "nvfp4": lambda blocks: (_nibbles(blocks[:, 4:], 8), blocks[:, :4].reshape(-1, 2)),
}


def _in_tiles(runs: Array, ne: tuple[int, ...]) -> Array:
    """From [..., row, run of K, x] to [tile, row, x]. Rows are padded with zeros to a multiple of 32."""
    planes = runs.reshape(ne[2] * ne[3], ne[1], ne[0] // 32, runs.shape[-1])
    planes = np.pad(planes, ((0, 0), (0, -ne[1] % 32), (0, 0), (0, 0)))
    return planes.reshape(-1, 32, *planes.shape[2:]).swapaxes(1, 2).reshape(-1, 32, runs.shape[-1])


def _pack(layout: Format, codes: Array, scales: Array) -> Array:
    tiles, low = np.zeros((len(codes), layout.stored_bytes), np.uint8), 0
    for plane in layout.planes:
        for group in range(GROUPS):
            fields = codes[:, :, [layout.k_of(group, byte) for byte in range(4)]]
            fields = (~fields if plane.inverted else fields) >> low & (1 << plane.bits) - 1
            per_row = {"words": 4, "pairs": 2, "split": 1}[layout.order]
            vector = fields.reshape(-1, 32, 4 // per_row, per_row).swapaxes(1, 2).reshape(-1, 128)
            at = plane.offset + group * plane.bits // 8 * 128
            tiles[:, at : at + 128] |= vector << group * plane.bits % 8
        low += plane.bits
    if not layout.planes:
        tiles[:, : codes[0].size] = codes.reshape(len(tiles), -1)
    if layout.sharing > 1:
        planes = tiles[:, : layout.plane_bytes].reshape(-1, layout.sharing * layout.plane_bytes)
        tiles, scales = np.pad(planes, ((0, 0), (0, layout.stored_bytes - planes.shape[1]))), scales[:: layout.sharing]
    _add_scales(layout, tiles, scales)
    return tiles


def _add_scales(layout: Format, tiles: Array, scales: Array) -> None:
    """A row's scales end with those of its block, if the format has any."""
    if layout.block_scales:
        at, size = layout.block_scales
        scales, of_block = scales[..., : -size // 4], scales[::8, :, -size // 4 :]
        tiles[:, at:] = of_block.reshape(len(of_block), 32, -1, 2).swapaxes(1, 2).reshape(-1, size)
    if layout.in_halves:
        scales = scales.reshape(len(tiles), 32, 2, -1).swapaxes(1, 2)
    tiles[:, layout.scales_at : layout.scales_at + scales[0].size] = scales.reshape(len(tiles), scales[0].size)


def repacked(weights: Operand) -> Operand:
    """F16 weights are tiled where the host would. It would round F32 and BF16 to that, so those stay as they are."""
    ne, layout = weights.ne, FORMATS.get(weights.dtype.name)
    if not weights.memory.size:
        return weights
    if layout:
        codes, scales = _UNPACKERS[layout.name](weights.packed().reshape(-1, weights.dtype.block_bytes))
        tiles, dtype = _pack(layout, _in_tiles(codes, ne), _in_tiles(scales, ne)), weights.dtype
    elif weights.dtype.name == "f16" and weights.contiguous and ne[0] % 32 == 0 and ne[1] > 1:
        halves = np.frombuffer(weights.packed(), np.float16).reshape(-1, 32)
        pairs = _in_tiles(halves, ne).reshape(-1, 32, 16, 2).swapaxes(1, 2)
        tiles, dtype = np.ascontiguousarray(pairs).reshape(-1, 1024).view(np.uint8), weights.dtype
    else:
        return weights
    rows_padded = ne[1] + -ne[1] % 32
    row = tiles.size // (rows_padded * ne[2] * ne[3])
    nb = (dtype.block_bytes, row, row * rows_padded, row * rows_padded * ne[2])
    return Operand(
        dtype, ne, nb, tiles.reshape(-1), pinned_abi()["HTP_TENSOR_WEIGHT"] | pinned_abi()["HTP_TENSOR_TILED"]
    )
