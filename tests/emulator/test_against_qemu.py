"""Each scalar and integer HVX instruction, on random operands, in our simulator and in QEMU."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import probe_image, run_probe

from kernelgen.build.assembly.listing import Packet, parse_listing
from kernelgen.build.cache import run_tool
from kernelgen.build.hexagon import clang, hexagon_library, lld
from kernelgen.catalogue import load_specs
from kernelgen.llama.library import their_listings
from kernelgen.llama.source import find_source
from kernelgen.locations import EMULATOR
from kernelgen.render import generate
from kernelgen.target.arch import ARCHS

pytestmark = pytest.mark.slow

V79, ROUNDS, RECORD = ARCHS["v79"], 12, 11 * 128

# Floats in vectors came after QEMU 7.2's v67. The steps of a division are compared by their quotient.
UNCOMPARABLE = (
    r"mem|jump|call|loop|frame|return|\.new|\.cur|\.q?[sh]?f|pc,|@|c\d\d:|dm|upmu|pause|release|sync|barrier|dc|l2"
)
UNCOMPARABLE += r"|^m\d|mx|= acc|vtcm|group_phase|kernel_begins|gather|scatter|nop|sfrecipa|sffixup|:lib|:scale"
UNCOMPARABLE += r"|\.bf|vfmv|v6mpy|>>16|vasr\(v\d+:"  # These too are later than v67.
DIVISION = (
    "r8,p0 = sfrecipa(r4,r5); r9 = sffixupd(r4,r5); r4 = sffixupn(r4,r5);"
    "r6 = ##0x3f800000; r7 = r6; r6 -= sfmpy(r8,r9):lib;"
    "r8 += sfmpy(r6,r8):lib; r2 = and(r4,##0x80000000); r7 -= sfmpy(r8,r9):lib;"
    "r2 += sfmpy(r4,r8):lib; r8 += sfmpy(r7,r8):lib; r3 = r4;"
    "r3 -= sfmpy(r2,r9):lib; r2 += sfmpy(r3,r8):lib; r4 -= sfmpy(r9,r2):lib;"
    "r2 += sfmpy(r4,r8,p0):scale; r3 = #0; p0 = r3"
)


def with_known_registers(instruction):
    """The target is r3:2, v1:0, p0 or q0, and the sources are others. What was one register stays one."""
    free = {"r": [2, 4, 6, 8], "v": [0, 2, 4, 6], "p": [0, 1, 2, 3], "q": [0, 1, 2, 3]}
    chosen = {}
    condition, rest = re.fullmatch(r"(if \(.*?\) )?(.*)", instruction).groups("")

    def rename(match):
        if match[0] not in chosen:
            chosen[match[0]] = free[match[1]].pop(0)
        return f"{match[1]}{chosen[match[0]] + 1}:{chosen[match[0]]}" if match[2] else f"{match[1]}{chosen[match[0]]}"

    rest, condition = (re.sub(r"\b([rvpq])\d+(:\d+)?", rename, text) for text in (rest, condition))
    return condition + rest


def assembly_of(signature, form):
    """A row of the table, with registers, and with each value of an immediate."""
    numbers = iter(range(10, 99, 2))
    names = {"V": "v{}", "W": "v{0}:{0}", "Q": "q{}", "R": "r{}", "D": "r{0}:{0}"}
    text = re.sub("[VWQRD]", lambda match: names[match[0]].format(next(numbers)), form)
    text = re.sub(r"(\.h)=(vmp[as])\(v12\.h", r"\1=\2(v10.h", text) if "D" in form else text
    text = re.sub(r"^\w+(\.w)?=(\w+)_with_carry(.*)", r"v10.w=\2\3:carry", text)
    text = re.sub(r"(?<![<>:])([-+&|^]?=)", r" \1 ", text).replace("if(", "if (").replace(")v", ") v")
    if signature.endswith("I"):
        values = (0, 1) if "vr" in form else (0, 3, 6)
        return [re.sub(r"r\d+\)", f"#{value})", text) for value in values]
    return [re.sub(r"(\.uh),r\d+\):sat", r"\1,#1):sat", text) if "vdmpy" in form else text]


def instructions():
    """One of each form in both libraries, and every row of the table of vector instructions."""
    found = {}
    for listing in (*hexagon_library(generate(load_specs(), V79), V79).listings, *their_listings(find_source(), V79)):
        for text in {i for p in parse_listing(listing.read_text()) if isinstance(p, Packet) for i in p.instructions}:
            form = re.sub(r"-?\d+", "0", re.sub(r"\b([rvpq])\d+:\d+", r"\1\1", text))
            if not re.search(UNCOMPARABLE, text) and not re.search(r"#[._A-Za-z]", text):
                found[form] = max(found.get(form, ""), text)
    rows = run_tool(["cc", "-E", "-P", "-x", "c", "-DHVX_OP(n,s,form,...)=s form@", EMULATOR / "core/hvx_ops.def"])
    for row in rows.split("@")[:-1]:
        for text in assembly_of(row.split()[0], "".join(re.findall('"(.*?)"', row))):
            if not re.search(UNCOMPARABLE, text):
                found[text] = text
    return [*(with_known_registers(text) for text in sorted(found.values())), DIVISION]


def exercise(texts):
    """A function that runs each instruction on ROUNDS records, and writes its targets back into them."""
    lines = [".globl exercise", "exercise:"]
    for text in texts:
        lines += [f"loop0(.L{len(lines)},#{ROUNDS})", f".L{len(lines)}:", "r1 = ##0x01010101", "r10 = add(r0,#1024)"]
        lines += [f"v{i} = vmem(r0+#{i})" for i in range(8)]
        lines += [f"v8 = vmem(r10+#1); q{i} = vand(v8,r1); r1 = add(r1,r1)" for i in range(4)]
        lines += [f"r{i + 2} = memw(r10+#{4 * i})" for i in range(8)] + [
            f"r1 = memw(r10+#{32 + 4 * i}); p{i} = r1" for i in range(4)
        ]
        lines += [text, "vmem(r0+#0) = v0; vmem(r0+#1) = v1; r1 = #-1; v8 = vand(q0,r1); vmem(r10+#2) = v8"]
        lines += ["memd(r10+#0) = r3:2; r1 = p0; memw(r10+#32) = r1", f"{{ r0 = add(r0,#{RECORD}) }} :endloop0"]
    return [part.strip() for line in [*lines, "jumpr r31"] for part in line.split(";")]


def operands(count):
    rng = np.random.default_rng(7)
    words = rng.integers(2**32, size=(count, RECORD // 4), dtype=np.uint32)
    edges = np.uint32([0, 1, 2, 7, 31, 32, 64, 127, 0x7FFF, 0x8000, 0x7F800000, 2**31 - 1, 2**31, 2**32 - 1, 2**32 - 5])
    return np.where(rng.random(words.shape) < 0.4, rng.choice(edges, words.shape), words).tobytes()


def in_qemu(lines, data, folder):
    def system_call(number, file):
        return [f"r0 = #{file}", "r1 = ##records", f"r2 = ##{len(data)}", f"r6 = #{number}", "trap0(#1)"]

    start = [".globl _start", "_start:", *system_call(63, 0), "r0 = ##records", "call exercise", *system_call(64, 1)]
    (folder / "all.s").write_text(
        "\n".join([*start, *system_call(93, 0), *lines, f".comm records,{len(data)},128", ""])
    )
    (folder / "in").write_bytes(data)
    run_tool([*clang(V79)[:2], "--target=hexagon-unknown-elf", "-mv67", "-mhvx", "-c", "all.s", "-o", "all.o"], folder)
    run_tool([*lld(), "-static", "all.o", "-o", "all"], folder)
    with (folder / "in").open("rb") as given, (folder / "out").open("wb") as results:
        subprocess.run(["qemu-hexagon", folder / "all"], stdin=given, stdout=results, check=True)
    return np.fromfile(folder / "out", np.uint8)


def in_simulator(lines, data):
    quoted = "\n".join(f'"{line}\\n"' for line in lines)
    source = f"""#include "op.h"
        void exercise(void *);
        __attribute__((used)) static void holder(void) {{ __asm__({quoted}); }}
        status dispatch(const struct op *op) {{ return exercise(chip_pointer(op->src[0]->data)), HTP_STATUS_OK; }}"""
    return run_probe(probe_image(source, on="sim"), 0, data, len(data))


def test_the_simulator_agrees_with_qemu(tmp_path):
    assert shutil.which("qemu-hexagon"), "install qemu-user"
    texts = instructions()
    lines, data = exercise(texts), operands(len(texts) * ROUNDS)
    ours, theirs = (out.reshape(len(texts), -1) for out in (in_simulator(lines, data), in_qemu(lines, data, tmp_path)))
    assert len(texts) > 550
    assert (theirs != np.frombuffer(data, np.uint8).reshape(len(texts), -1)).any(axis=1).all()
    assert [text for text, a, b in zip(texts, ours, theirs, strict=True) if (a != b).any()] == []
