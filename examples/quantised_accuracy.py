"""How far quantised models' predictions stray from those of the same weights in exact arithmetic.

Each runs in llama-perplexity on llama.cpp's CPU backend and on our backend: in prefill, and token by token. These
models are too narrow to gain from integer HMX, so prefill also runs on a chip that has no other.

It passes if our KL divergence for SmolLM2 is no more than the CPU's, and at most 0.005. Pythia's
large activations make every backend stray, and there ours may be twice the CPU's.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

from gguf_models import DEVICES, Reference, dequantised_file, model_file

from kernelgen.bench.language_models import PYTHIA, SMOLLM2
from kernelgen.terminal import table

MODELS = {"135M": SMOLLM2, "360M": SMOLLM2.replace("135M", "360M"), "pythia": PYTHIA}
FORMATS = ("Q4_0", "Q4_K_M")
MOST_KL, PYTHIAS_RATIO = 0.005, 2


def divergences(model: str, format_name: str, tokens: int, chunks: int, singly: int) -> dict[str, float]:
    quantised, found = ("-m", model_file(model, format_name), "-fa", "on"), {}
    with tempfile.TemporaryDirectory() as folder:
        reference = Reference(Path(folder) / "prefill", tokens)
        reference.record(dequantised_file(model, format_name), chunks)
        found["prefill, CPU"] = reference.divergence(*quantised, *DEVICES["CPU"])[0]
        found["ours"] = reference.divergence(*quantised, *DEVICES["backend"])[0]
        found["ours, all in integers"] = reference.divergence(*quantised, *DEVICES["backend"], hmx="integer")[0]
        reference = Reference(Path(folder) / "decode", singly)
        reference.record(dequantised_file(model, format_name), 1)
        found["token by token, CPU"] = reference.divergence(*quantised, *DEVICES["CPU"], "-ub", 1)[0]
        found["ours, token by token"] = reference.divergence(*quantised, *DEVICES["backend"], "-ub", 1)[0]
    return found


def is_close_enough(name: str, ours: float, on_cpu: float) -> bool:
    return ours <= (PYTHIAS_RATIO * on_cpu if name == "pythia" else min(on_cpu, MOST_KL))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--formats", nargs="+", default=FORMATS, choices=FORMATS)
    parser.add_argument("--tokens", type=int, default=512, help="in a prefill, of which the second half is scored")
    parser.add_argument("--chunks", type=int, default=1, help="prefills")
    parser.add_argument("--singly", type=int, default=128, help="tokens that go one by one, likewise")
    args = parser.parse_args()
    rows, passed = [], True
    for name, format_name in product(args.models, args.formats):
        kl = divergences(MODELS[name], format_name, args.tokens, args.chunks, args.singly)
        rows.append((name, format_name, *(f"{value:.5f}" for value in kl.values())))
        passed &= is_close_enough(name, max(kl["ours"], kl["ours, all in integers"]), kl["prefill, CPU"])
        passed &= is_close_enough(name, kl["ours, token by token"], kl["token by token, CPU"])
    print(table(("model", "weights", *kl), rows, right=range(2, 7)))
    print("passed" if passed else "FAILED")
    return int(not passed)


if __name__ == "__main__":
    raise SystemExit(main())
