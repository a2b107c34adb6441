"""How far real models' predictions stray from exact ones, on llama.cpp's CPU backend and on the generated kernels.

Each model runs in llama-perplexity with F16 weights, with flash attention on and off. The reference is the CPU backend
with F32 weights, an F32 cache and no flash attention. It passes if our KL divergence for Pythia is at most twice the
CPU's. Pythia's large activations make it the test: SmolLM2 hardly strays on either.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gguf_models import DEVICES, Reference, model_file

from kernelgen.bench.language_models import PYTHIA, SMOLLM2
from kernelgen.terminal import table

MODELS = {"pythia": PYTHIA, "smollm2": SMOLLM2}
MOST_RATIO = 2


def divergences(
    model: str, tokens: int, chunks: int, splits: bool
) -> Iterator[tuple[str, dict[str, tuple[float, float]]]]:
    """For each setting of flash attention: by device, the mean KL and the percentage with the same top token."""
    with tempfile.TemporaryDirectory() as folder:
        reference = Reference(Path(folder) / "logits", tokens)
        reference.record(model_file(model, "F32"), chunks)

        def measure(flash: str, device: tuple[str, ...], **settings: str) -> tuple[float, float]:
            return reference.divergence("-m", model_file(model, "F16"), "-fa", flash, *device, **settings)

        for flash in ("on", "off"):
            found = {name: measure(flash, device) for name, device in DEVICES.items()}
            if splits:
                found["backend, 3 layers"] = measure(flash, (*DEVICES["backend"][:-1], "3"))
                found["backend, no MUL_MAT"] = measure(flash, DEVICES["backend"], KERNELGEN_CPU_OPS="MUL_MAT")
                found["backend, two NPUs"] = measure(flash, DEVICES["backend"], KERNELGEN_NPUS="2")
            yield flash, found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--tokens", type=int, default=512, help="in a chunk, of which the second half is scored")
    parser.add_argument("--chunks", type=int, default=1)
    parser.add_argument("--splits", action="store_true", help="also with layers or ops on the CPU, and on a group")
    args = parser.parse_args()
    rows, passed = [], True
    for name in args.models:
        for flash, by_device in divergences(MODELS[name], args.tokens, args.chunks, args.splits):
            for device, (kl, same) in by_device.items():
                rows.append((name, flash, device, f"{kl:.5f}", f"{same:.1f}%"))
                passed &= name != "pythia" or kl <= MOST_RATIO * by_device["CPU"][0]
    print(table(("model", "flash attention", "on", "KL", "same top token"), rows, right=(3, 4)))
    print("passed" if passed else "FAILED")
    return int(not passed)


if __name__ == "__main__":
    raise SystemExit(main())
