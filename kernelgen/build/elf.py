"""The little of a Hexagon ELF file that the build and the simulator need."""

import struct
from dataclasses import dataclass
from pathlib import Path

from kernelgen.errors import BuildError

HEXAGON = 164
_SYMTAB, _DYNSYM = 2, 11


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    defined: bool
    weak: bool


def read_symbols(file: Path, dynamic: bool) -> list[Symbol]:
    data = file.read_bytes()
    if data[:5] != b"\x7fELF\x01" or struct.unpack_from("<H", data, 18)[0] != HEXAGON:
        raise BuildError(f"{file} is not a Hexagon ELF file")
    (table,), (entry_bytes, count) = struct.unpack_from("<I", data, 32), struct.unpack_from("<HH", data, 46)
    sections = [struct.unpack_from("<10I", data, table + i * entry_bytes) for i in range(count)]
    symbols = []
    for _, kind, _, _, offset, size, link, *_ in sections:
        if kind != (_DYNSYM if dynamic else _SYMTAB):
            continue
        for name, address, _, info, _, section in struct.iter_unpack("<IIIBBH", data[offset + 16 : offset + size]):
            start = sections[link][4] + name
            symbols.append(Symbol(data[start : data.index(0, start)].decode(), address, section != 0, info >> 4 == 2))
    return symbols
