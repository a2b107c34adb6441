"""The architectures, one row each."""

from dataclasses import dataclass, field, replace

from kernelgen.errors import UsageError


@dataclass(frozen=True)
class Arch:
    version: int
    threads: int
    hvx_units: int
    dma_field_bits: int = 24
    has_mmap2: bool = True
    hmx_has_clock: bool = True
    hmx_has_bias_banks: bool = True  # Four, and else one.
    extended_qfloat: bool = True  # It rounds to even and has extra bits, and IEEE HVX is gone.
    protects_bus_corners: bool = True  # The highest must be unlocked.
    wide_addresses: bool = False
    own_timing: tuple[tuple[str, float], ...] = field(default=(), repr=False)  # From a file. No build depends on it.
    vtcm_bytes: int = 8 << 20

    @property
    def name(self) -> str:
        return f"v{self.version}"

    @property
    def backends_library(self) -> str:
        """The name under which our ggml backend loads it, so that llama.cpp's own may lie beside it."""
        return f"libkernelgen-{self.name}.so"

    @property
    def library(self) -> str:
        return f"libggml-htp-{self.name}.so"


_V75 = Arch(75, 6, 4, extended_qfloat=False, protects_bus_corners=False)
ARCHS = {
    arch.name: arch
    for arch in (
        replace(_V75, version=73, dma_field_bits=16, has_mmap2=False, hmx_has_clock=False, hmx_has_bias_banks=False),
        _V75,
        Arch(79, 8, 6),
        Arch(81, 10, 8, wide_addresses=True),
    )
}


def find_arch(name: str) -> Arch:
    if name not in ARCHS:
        raise UsageError(f'unknown architecture "{name}". Choose from: {", ".join(ARCHS)}.')
    return ARCHS[name]
