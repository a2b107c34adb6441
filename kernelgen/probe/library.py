"""Builds the probe's kernels into a library, and runs them."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernelgen.render import generate
from kernelgen.render.tree import SourceTree
from kernelgen.run.batch import Batch, WireBuffer, WireOp, WireTensor
from kernelgen.run.device import Device
from kernelgen.run.images import Target
from kernelgen.run.link import Image, RefusedError, SharedBuffer
from kernelgen.target.abi import pinned_abi
from kernelgen.target.dtypes import Array

FINDINGS_BYTES, TENSOR_BYTES = 8192, 8 << 20  # The first is as in kernels/probe.h.
_KERNELS = Path(__file__).with_name("kernels")
_FIRST_OPCODE = 0x1000
_MAIN = """#include "probe/probe.h"
probe_kernel {names};
static probe_kernel *const kernels[] = {{{names}}};
status dispatch(const struct op *op) {{ return run_probe(op, kernels[op->opcode - {first}]); }}
"""


class LackingError(Exception):
    """The chip lacks what a kernel would try."""


@dataclass(frozen=True)
class Library:
    image: Image
    kernels: tuple[str, ...]


def build_library(target: Target, *sources: str, hoped_for: frozenset[str] = frozenset()) -> Library:
    own = {f"probe/{name}": (_KERNELS / name).read_text() for name in ("probe.h", "probe.c", *sources)}
    kernels = tuple(re.findall(r"^bool (\w+)\(", "".join(own.values()), re.MULTILINE))
    own["main.c"] = _MAIN.format(names=", ".join(kernels), first=_FIRST_OPCODE)
    return Library(target.image(SourceTree(generate([], target.arch).files | own, hoped_for=hoped_for)), kernels)


@dataclass(frozen=True)
class Process:
    library: Library
    device: Device
    memory: SharedBuffer

    def run(self, kernel: str, argument: int = 0, turns: int = 0, data: bytes = b"") -> Array:
        """Returns the findings, as words."""
        abi, link, size = pinned_abi(), self.device.link, TENSOR_BYTES
        self.memory.memory[:FINDINGS_BYTES] = data.ljust(FINDINGS_BYTES, b"\0")
        link.upload(self.memory, 0, FINDINGS_BYTES)
        tensor = WireTensor(0, 0, size, abi["HTP_TYPE_I32"], (size // 4, 1, 1, 1), (4, size, size, size))
        op = WireOp(_FIRST_OPCODE + self.library.kernels.index(kernel), [0], [], [argument, turns])
        status = self.device.session.submit(Batch([WireBuffer(link.fd_of(self.memory), size)], [tensor], [op]))[
            "status"
        ]
        if status == abi["HTP_STATUS_NO_SUPPORT"]:
            raise LackingError
        if status != abi["HTP_STATUS_OK"]:
            raise RefusedError(link.take_log() or f"the library answered with status {status}")
        link.download(self.memory, 0, FINDINGS_BYTES)
        return np.frombuffer(self.memory.memory, np.uint32, FINDINGS_BYTES // 4).copy()


@contextmanager
def own_process(library: Library, hmx: bool = False) -> Iterator[Process]:
    """Without `hmx`, the session leaves that alone, so that nothing of it can spoil another finding."""
    image = library.image
    with (
        closing(Device(image, image.arch.hvx_units, image.arch.vtcm_bytes, hmx)) as device,
        closing(SharedBuffer(TENSOR_BYTES)) as memory,
    ):
        device.link.share(memory)
        yield Process(library, device, memory)
