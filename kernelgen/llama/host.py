"""A device whose batches llama.cpp's own host code plans, as llama.cpp's library needs."""

import pickle
import subprocess
import sys
import tempfile
from typing import IO, Any, cast

import numpy as np

from kernelgen.errors import DeviceLostError
from kernelgen.llama.environment import host_environment
from kernelgen.llama.graphs import steps_of
from kernelgen.llama.source import find_source
from kernelgen.llama.tools import build_target
from kernelgen.run.call import Call
from kernelgen.run.link import Image, RefusedError
from kernelgen.target.dtypes import Array

_WORKER = "import sys, pathlib, kernelgen.llama.ggml_worker as w; w.serve(pathlib.Path(sys.argv[1]))"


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

    def run(self, call: Call) -> tuple[list[Array], dict[str, Any]]:
        out = call.spec.output
        if call.out.dtype != out.dtypes[0] and not (out.same_dtype_as or out.like):
            raise RefusedError(f"{call.spec.name}: ggml has no result of type {call.out.dtype.name}")
        requests, answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        try:
            pickle.dump(steps_of(call), requests)
            requests.flush()
            answer = pickle.load(answers)
        except (EOFError, BrokenPipeError):
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").splitlines()[-4:]
            raise DeviceLostError("\n".join([f"{call.spec.name}: llama.cpp gave up:", *last_words])) from None
        if answer is None:
            raise RefusedError(f"{call.spec.name}: llama.cpp's host does not send this case to the NPU")
        return [np.frombuffer(answer[0], np.uint8).copy()], answer[1]
