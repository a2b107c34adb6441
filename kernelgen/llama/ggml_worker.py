"""Runs ggml functions on llama.cpp's Hexagon backend. It is a process of its own, since the host
reads its settings once, and aborts on any error."""

import ctypes
import json
import os
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WEIGHTS = 1  # GGML_BACKEND_BUFFER_USAGE_WEIGHTS


@dataclass(frozen=True)
class View:
    type: int
    ne: tuple[int, ...]
    nb: tuple[int, ...]
    elements: int  # In `memory`.
    memory: bytes
    contiguous: bool
    is_weight: bool
    dense_axis: int  # Its elements have no gaps. A view can be made only with this axis first.


class Earlier:
    """Stands for the result of the last step that had one."""


Argument = View | Earlier | int | float | tuple[int, ...] | None


@dataclass(frozen=True)
class Step:
    """A call of a ggml function. A float argument goes as a C float."""

    function: str
    arguments: tuple[Argument, ...]
    has_result: bool = True  # Or else it changes its first argument, and takes no context.


class _InitParams(ctypes.Structure):
    _fields_ = (("bytes", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool))


class _Ggml:
    def __init__(self, folder: Path) -> None:
        ctypes.CDLL(str(folder / "libggml-base.so"), ctypes.RTLD_GLOBAL)
        self.library = ctypes.CDLL(str(folder / "libggml-hexagon.so"))
        device = self.call("backend_reg_dev_get", self.call("backend_hexagon_reg"), c_size_t(0))
        self.backend = self.call("backend_dev_init", device, None)
        self.take_counts = ctypes.CDLL("libcdsprpc.so").kernelgen_take_counts
        self.take_counts.restype = c_char_p

    def call(self, name: str, *arguments: object, returns: Any = c_void_p) -> Any:
        function = getattr(self.library, f"ggml_{name}")
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def run(self, steps: Sequence[Step]) -> tuple[bytes, dict[str, Any]] | None:
        """None if the host does not send this op to the NPU."""
        contexts = [self.call("init", _InitParams(1 << 22, None, True)) for _ in range(2)]
        stored: list[tuple[c_void_p, bytes]] = []
        result = c_void_p()

        def convert(value: Argument) -> object:
            if isinstance(value, Earlier):
                return result
            if isinstance(value, View):
                return self._tensor(contexts[value.is_weight], value, stored)
            if isinstance(value, tuple):
                return ctypes.cast((c_int * len(value))(*value), POINTER(c_int))
            return None if value is None else c_float(value) if isinstance(value, float) else c_int64(value)

        for step in steps:
            if step.has_result:
                result = self.call(step.function, contexts[0], *map(convert, step.arguments))
            else:
                self.call(step.function, *map(convert, step.arguments))
        buffers = [self.call("backend_alloc_ctx_tensors", context, self.backend) for context in reversed(contexts)]
        try:
            if buffers[0]:
                self.call("backend_buffer_set_usage", buffers[0], WEIGHTS)
            for tensor, memory in stored:
                self.call("backend_tensor_set", tensor, memory, c_size_t(0), c_size_t(len(memory)))
            return self._compute(contexts[0], result)
        finally:
            for buffer, context in zip(buffers, contexts, strict=True):
                self.call("backend_buffer_free", buffer)
                self.call("free", context)

    def _tensor(self, context: c_void_p, view: View, stored: list[tuple[c_void_p, bytes]]) -> Any:
        ne = [c_int64(n) for n in view.ne]
        whole = ne if view.contiguous else [c_int64(n) for n in (view.elements, 1, 1, 1)]
        tensor = self.call("new_tensor_4d", context, view.type, *whole)
        stored.append((tensor, view.memory))
        if view.contiguous:
            return tensor
        axes = [view.dense_axis, *(0 if axis == view.dense_axis else axis for axis in (1, 2, 3))]
        strides = [c_size_t(view.nb[axis]) for axis in axes[1:]]
        tensor = self.call("view_4d", context, tensor, *(ne[axis] for axis in axes), *strides, c_size_t(0))
        return self.call("permute", context, tensor, *axes) if view.dense_axis else tensor

    def _compute(self, context: c_void_p, result: c_void_p) -> tuple[bytes, dict[str, Any]] | None:
        if not self.call("backend_supports_op", self.backend, result, returns=c_bool):
            return None
        graph = self.call("new_graph", context)
        self.call("build_forward_expand", graph, result)
        self.take_counts()
        self.call("backend_graph_compute", self.backend, graph)
        counts = json.loads(self.take_counts())
        out = ctypes.create_string_buffer(self.call("nbytes", result, returns=c_size_t))
        self.call("backend_tensor_get", result, out, c_size_t(0), c_size_t(len(out)))
        return out.raw, counts


def serve(folder: Path) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    ggml = _Ggml(folder)
    with suppress(EOFError):
        while True:
            pickle.dump(ggml.run(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
