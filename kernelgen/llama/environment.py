"""The environment in which llama.cpp's host finds a device."""

import os

from kernelgen.llama.tools import loopback_driver
from kernelgen.run.link import Image
from kernelgen.target.abi import pinned_abi

NO_DEVICES = ","  # As a list of the pinned host's devices.
HMX_IN_FP16 = 16  # As in runtime/identity.h.


def device_variables(image: Image) -> dict[str, str]:
    """From these the loopback driver starts a device."""
    return {f"KERNELGEN_DEVICE_{i}": argument for i, argument in enumerate([str(image.program), *image.arguments()])}


def host_environment(image: Image) -> dict[str, str]:
    """What the user has set stays."""
    defaults = {"GGML_HEXAGON_VMEM": str(pinned_abi()["HTP_OP_MAX_VMEM_DEFAULT"] >> 20), "GGML_NO_BACKTRACE": "1"}
    if os.environ.get("KERNELGEN_INTEGER_HMX") == "0":
        defaults["GGML_HEXAGON_NHMX"] = str(HMX_IN_FP16)
    paths = [str(loopback_driver().parent), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return defaults | dict(os.environ) | device_variables(image) | {"LD_LIBRARY_PATH": os.pathsep.join(paths)}
