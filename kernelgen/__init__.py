"""Generates, builds and verifies kernels for Qualcomm's Hexagon NPU."""

from kernelgen.api import load
from kernelgen.errors import DeviceError, KernelError, SpecError
from kernelgen.run.tensors import Quantized

__all__ = ["DeviceError", "KernelError", "Quantized", "SpecError", "load"]
