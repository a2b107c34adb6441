"""A device whose batches llama.cpp's own host code plans, as llama.cpp's library needs."""

import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from typing import IO, Any, cast

import numpy as np

from kernelgen.abi import pinned_abi
from kernelgen.dtypes import Array
from kernelgen.errors import KernelError
from kernelgen.llama.environment import host_environment
from kernelgen.llama.ggml_worker import Argument, Request, View
from kernelgen.llama.source import find_source
from kernelgen.llama.tools import build_target
from kernelgen.run.call import Call
from kernelgen.run.link import DeviceLostError, Image
from kernelgen.run.tensors import Operand

_WORKER = "import sys, pathlib, kernelgen.llama.ggml_worker as w; w.serve(pathlib.Path(sys.argv[1]))"


@cache
def _header_text() -> str:
    return re.sub(r"//.*", "", (find_source() / "ggml/include/ggml.h").read_text())


def _parameters(op: str) -> list[tuple[str, str]]:
    """The C type and the name of each parameter after the context."""
    declaration = re.search(rf"\bggml_{op}\(([^)]*)\)", _header_text())
    if not declaration:
        raise KernelError(f"{op}: ggml has no function of this name")
    parts = (re.fullmatch(r"\s*(.*?)\s*(\w+)\s*(\[\w*\])?\s*", text, re.S) for text in declaration[1].split(",")[1:])
    return [(part[1] + (part[3] or ""), part[2]) for part in parts if part]


def _view(operand: Operand, is_weight: bool) -> View:
    elements = operand.memory.size // operand.dtype.block_bytes * operand.dtype.block_elements
    number = pinned_abi()[operand.dtype.constant]
    return View(number, operand.ne, operand.nb, elements, operand.memory.tobytes(), operand.contiguous, is_weight)


def _request(call: Call) -> Request:
    spec = call.spec
    views = [
        _view(operand, t.weights) if operand else None
        for t, operand in zip(spec.inputs, call.inputs.values(), strict=True)
    ]
    positional: Iterator[View | None] = (v for t, v in zip(spec.inputs, views, strict=True) if not t.keyword)
    words = {name: np.int32(word) for name, word in call.scalars.items()}
    scalars = {s.name: words[s.name].view(np.float32 if s.type == "f32" else np.int32).item() for s in spec.scalars}

    def argument(c_type: str, name: str) -> Argument:
        if "[" in c_type:
            return tuple(int(value) for key, value in scalars.items() if key.startswith(name))
        return next(positional, None) if "ggml_tensor" in c_type else scalars.get(name, 0)

    setter = spec.name if f"{spec.name}_add_" in _header_text() else spec.name.removesuffix("_ext")
    later = [(f"{setter}_add_{t.name}", v) for t, v in zip(spec.inputs, views, strict=True) if t.keyword and v]
    return Request(
        spec.name, tuple((c_type, argument(c_type, name)) for c_type, name in _parameters(spec.name)), tuple(later)
    )


class HostedDevice:
    def __init__(self, image: Image, workers: int, vtcm: int) -> None:
        settings = {"GGML_HEXAGON_NHVX": str(workers), "GGML_HEXAGON_VTCM_SIZE": f"{vtcm // 1024}K"}
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-c", _WORKER, build_target(find_source(), "ggml-hexagon")],
            env=host_environment(image) | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def run(self, call: Call) -> tuple[Array, dict[str, Any]]:
        out = call.spec.output
        if call.dtype != out.dtypes[0] and not (out.same_dtype_as or out.like):
            raise KernelError(f"{call.spec.name}: ggml has no result of type {call.dtype.name}")
        requests, answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        try:
            pickle.dump(_request(call), requests)
            requests.flush()
            answer = pickle.load(answers)
        except (EOFError, BrokenPipeError):
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").splitlines()[-4:]
            raise DeviceLostError("\n".join([f"{call.spec.name}: llama.cpp gave up:", *last_words])) from None
        if answer is None:
            raise KernelError(f"{call.spec.name}: llama.cpp's host does not send this case to the NPU")
        return np.frombuffer(answer[0], np.uint8).copy(), answer[1]
