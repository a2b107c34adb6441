"""Prints the error and the modelled cycles of attention's precisions, and of a sliding window's two forms."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import kernelgen
from kernelgen.references.attention import flash_attn_ext
from kernelgen.terminal import table
from kernelgen.verify.case import nmse

HEADS, DK, DV, ROWS, WINDOW = 16, 192, 128, 128, 512
PRECISIONS = (("plain", "hmx"), ("compensated", "hmx"), ("compensated", "hvx"))


def tensors(heads: int, dk: int, dv: int, history: int) -> list[Any]:
    """They lie in memory as [position, head, dim]."""
    rng = np.random.default_rng(0)
    shapes = ((ROWS, dk, np.float32), (history, dk, np.float16), (history, dv, np.float16))
    return [rng.standard_normal((n, heads, dim), np.float32).astype(dtype).swapaxes(0, 1) for n, dim, dtype in shapes]


def ages(history: int) -> Any:
    return np.arange(history - ROWS, history)[:, None] - np.arange(history)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, nargs="+", default=[256, 1024, 4096])
    histories = parser.parse_args().histories
    npu = kernelgen.load(on="sim", specs=Path(__file__).with_name("specs"))
    precisions, windows = [], []
    for history in histories:
        q, k, v = tensors(HEADS, DK, DV, history)
        causal = np.where(ages(history) < 0, -np.inf, 0)
        want = flash_attn_ext(q.astype(np.float64), k, v, causal, scale=DK**-0.5)
        row = [f"{history:,}"]
        for precision, backend in PRECISIONS:
            got = npu.run("flash_attn_ext", q, k, v, scale=DK**-0.5, causal=True, precision=precision, backend=backend)
            row += [f"{nmse(got, want):.0e}", f"{npu.stats.cycles:,}"]
        precisions.append(row)

        mask = np.where(ages(history) < WINDOW, causal, -np.inf).astype(np.float16)
        npu.run("sliding_window", q, k, v, scale=DK**-0.5, window=WINDOW)
        by_formula = npu.stats.cycles
        npu.run("flash_attn_ext", q, k, v, mask, scale=DK**-0.5)
        windows.append((row[0], f"{by_formula:,}", f"{npu.stats.cycles:,}"))
    header = ("history", "plain NMSE", "cycles", "compensated NMSE", "cycles", "f32 on HVX, NMSE", "cycles")
    print(table(header, precisions, right=range(7)), end="\n\n")
    print(table(("history", "window by formula", "by a mask tensor"), windows, right=range(3)))


if __name__ == "__main__":
    main()
