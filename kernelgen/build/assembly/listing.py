"""Splits a listing into labels, directives and packets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Label:
    name: str


@dataclass(frozen=True)
class Directive:
    text: str


@dataclass(frozen=True)
class Packet:
    instructions: tuple[str, ...]
    suffix: str = ""  # Such as :endloop0.
    spills: bool = False  # A vector register, or reloads one.
    annotation: bool = False  # A comment for the simulator, which is not in the library.


# The words of templates/runtime/hmx_instructions.h, with Rs and Rt left open.
_HMX_WORDS = {
    0xA6E00013: "mxclracc.hf",
    0x920003FE: "bias = mxmem2({})",
    0x920000E2: "activation.hf = mxmem({},{}):deep",
    0x920020EF: "weight.hf = mxmem({},{})",
    0xA6E02004: "mxmem({},{}):after.hf = acc",
    0xA6E00011: "mxclracc",
    0x920000E0: "activation.ub = mxmem({},{}):deep",
    0x920020E8: "weight.b = mxmem({},{}):deep",
    0xA6E01710: "cvt.ub = acc({})",
    0xA6E00018: "mxmem({},{}) = cvt",
}
_PARSE_BITS = 0xC000


def _hmx(word: str) -> str:
    fields = re.fullmatch(r"\s*(0x\w+)(?: \| \.Lnumber_(r\d+) << 16)?(?: \| \.Lnumber_(r\d+) << 8)?\s*", word)
    form = fields and _HMX_WORDS.get(int(fields[1], 16) & ~_PARSE_BITS)
    return form.format(fields[2], fields[3]) if fields and form else f".word {word}"


def parse_listing(text: str) -> Iterator[Label | Directive | Packet]:
    inline, inside = False, None
    for raw in text.split("\n"):
        line = raw.strip()
        if line.startswith("//"):
            inline = line == "//# InlineAsm Start" or (inline and line != "//# InlineAsm End")
            if line.startswith(("// vtcm_", "// group_phase", "// kernel_begins")):
                yield Packet((line[3:],), annotation=True)
            continue
        line, _, comment = line.partition("//") if '"' not in line else (line, "", "")
        line = line.strip()
        if line.startswith("{"):
            inside, line = list[str](), line[1:]
        if inside is not None:
            body, closed, suffix = line.partition("}")
            inside += filter(None, map(str.strip, body.split(";")))
            if closed:
                yield Packet(tuple(inside), suffix.strip(), bool(re.search(r"(128|256)-byte Folded", comment)))
                inside = None
        elif line.endswith(":"):
            yield Label(line[:-1])
        elif inline and line.startswith(".word"):
            yield Packet(tuple(map(_hmx, line[5:].split(","))))
        elif line.startswith(".") or (line and not inline):
            yield Directive(line)
        elif line:
            yield Packet((line,))


def functions(text: str) -> Iterator[tuple[str, list[Label | Packet]]]:
    name, body = "", list[Label | Packet]()
    for item in parse_listing(text):
        if isinstance(item, Label) and not item.name.startswith(".L"):
            if any(isinstance(part, Packet) for part in body):
                yield name, body
            name, body = item.name, []
        elif not isinstance(item, Directive):
            body.append(item)
    if any(isinstance(part, Packet) for part in body):
        yield name, body
