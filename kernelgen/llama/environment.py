"""The environment in which llama.cpp's host finds a device."""

import os
from collections.abc import Sequence

from kernelgen.abi import pinned_abi
from kernelgen.llama.tools import loopback_driver
from kernelgen.run.link import Image
from kernelgen.spec.model import Spec

# What the host calls an op, where that is not its opcode less a prefix.
_HOST_NAMES = {"CPY": ("CPY", "CONT", "DUP"), "SOFTMAX": ("SOFT_MAX",)}
_FUSED = {"HADAMARD", "MUL_MAT_ADD", "MUL_MAT_NX", "MUL_MAT_ID_NX", "RMS_NORM_MUL", "RMS_NORM_MUL_ADD"}
_NO_WORK = ("NONE", "VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE")


def op_filter(specs: Sequence[Spec]) -> str:
    """A value for GGML_HEXAGON_OPFILTER, which matches every op that no spec serves."""
    opcodes = {opcode.removeprefix("UNARY_").removeprefix("GLU_") for spec in specs for opcode in spec.opcodes} - _FUSED
    served = sorted(name for opcode in opcodes for name in _HOST_NAMES.get(opcode, (opcode,)))
    return f"(?!({'|'.join([*_NO_WORK, *served])})$).*"


def host_environment(image: Image, specs: Sequence[Spec] | None) -> dict[str, str]:
    """No `specs` means a library that serves every op. What the user has set stays."""
    defaults = {"GGML_HEXAGON_VMEM": str(pinned_abi()["HTP_OP_MAX_VMEM_DEFAULT"] >> 20), "GGML_NO_BACKTRACE": "1"}
    if specs is not None:
        defaults["GGML_HEXAGON_OPFILTER"] = op_filter(specs)
    paths = [str(loopback_driver().parent), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    device = {f"KERNELGEN_DEVICE_{i}": argument for i, argument in enumerate([str(image.program), *image.arguments()])}
    return defaults | dict(os.environ) | device | {"LD_LIBRARY_PATH": os.pathsep.join(paths)}
