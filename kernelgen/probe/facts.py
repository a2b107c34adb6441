"""What the emulator takes for granted about a chip, and whether it is so."""

from dataclasses import dataclass

import numpy as np

from kernelgen.errors import DeviceLostError, KernelError
from kernelgen.probe.library import FINDINGS_BYTES, LackingError, Library, own_process
from kernelgen.target.dtypes import Array

_FALLS_BACK, _EITHER = "the library finds that out, and does without", "the library is right either way"


@dataclass(frozen=True)
class Fact:
    name: str
    question: str
    kernel: str
    emulated: bool
    otherwise: str | None = None  # Why the other answer does no harm. None if the library relies on this one.
    argument: int = 0
    may_fault: bool = False  # A crash is then its way to say no.


FACTS = (
    Fact("qfloat", "qfloat rounds as the emulator's does", "qfloat_arithmetic", True),
    Fact("hmx", "HMX is granted", "hmx_is_granted", True, _FALLS_BACK),
    Fact("fp16", "HMX gives the known answers in fp16", "hmx_multiplies_fp16", True, _FALLS_BACK),
    Fact("integers", "HMX gives the known answers in integers", "hmx_multiplies_integers", True, _FALLS_BACK),
    Fact("bias_banks", "HMX has four banks of bias", "hmx_has_bias_banks", True, _FALLS_BACK),
    Fact("reloads", "HMX may load a tile that it has just stored", "hmx_reloads_results", True, _FALLS_BACK),
    Fact("subnormals", "HMX keeps subnormal operands", "hmx_keeps_subnormals", True),
    Fact("infinities", "HMX has infinities", "hmx_has_infinities", False, _EITHER),
    Fact("small_pages", "an HMX run may cross a boundary of 64 KiB", "hmx_crosses_boundary", True, None, 1 << 16, True),
    Fact("large_pages", "or one of 256 KiB", "hmx_crosses_boundary", False, _EITHER, 1 << 18, True),
    Fact("dma_order", "a DMA transfer waits for the one before", "dma_keeps_order", False, _EITHER, may_fault=True),
    Fact("done_bits", "DMA transfers are marked as done in order", "dma_finishes_in_order", True),
)


@dataclass(frozen=True)
class Finding:
    fact: Fact
    answer: bool | None  # None if it could not be tried.
    detail: str = ""
    has_failed: bool = False  # Its kernel did.

    @property
    def is_harmful(self) -> bool:
        return self.has_failed or (self.answer == (not self.fact.emulated) and not self.fact.otherwise)


def _operands() -> Array:
    """Pairs of vectors: of usual sizes, with sums that cancel, of all sizes that f16 has, and special."""
    rng = np.random.default_rng(0)
    pairs = rng.standard_normal((FINDINGS_BYTES // 512, 2, 32)).astype(np.float32)
    pairs[8:10, 1] = -pairs[8:10, 0] * np.float32(1.001)
    pairs[10:14] *= np.exp2(rng.integers(-24, 15, (4, 2, 32))).astype(np.float32)
    pairs[14] = np.rint(4 * pairs[14])
    pairs[15] = np.reshape(np.meshgrid([0, -0.0, 1, 1e-40, 3e38, np.inf, -np.inf, np.nan], [0, 1, -2, np.inf]), (2, 32))
    return pairs


def _compare_qfloat(fact: Fact, library: Library, reference: Library) -> Finding:
    operands, results = _operands(), []
    for each in (library, reference):
        with own_process(each) as process:
            results.append(process.run(fact.kernel, data=operands.tobytes()).reshape(2, -1, 2, 32))
    names, words = (("a * b", "a + b"), ("f16 of a and b", "a * b + a")), operands.view(np.uint32)
    different = np.argwhere(results[0] != results[1])
    lines = [
        f"{names[half][which]} of {words[i, 0, lane]:08x} and {words[i, 1, lane]:08x} is "
        f"{results[0][half, i, which, lane]:08x}, not {results[1][half, i, which, lane]:08x}"
        for half, i, which, lane in different
    ]
    return Finding(
        fact, not lines, "\n".join([f"{len(lines)} of {results[0].size} results differ", *lines] if lines else [])
    )


def try_fact(fact: Fact, library: Library, reference: Library) -> Finding:
    """`reference` is the same library on the simulator."""
    try:
        if fact.name == "qfloat":
            return _compare_qfloat(fact, library, reference)
        with own_process(library, hmx=fact.kernel.startswith("hmx")) as process:
            try:
                return Finding(fact, bool(process.run(fact.kernel, fact.argument)[0]))
            except DeviceLostError as error:
                return Finding(fact, False if fact.may_fault else None, str(error), not fact.may_fault)
    except LackingError:
        return Finding(fact, None)
    except KernelError as error:
        return Finding(fact, None, str(error), has_failed=True)
