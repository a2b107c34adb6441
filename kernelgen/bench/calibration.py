"""Runs llama.cpp's kernels at the shapes of published device figures: python -m kernelgen.bench.calibration"""

import os

import numpy as np

import kernelgen
from kernelgen.arch import ARCHS
from kernelgen.terminal import table
from kernelgen.timing import parameters
from kernelgen.verify.attention import Shape
from kernelgen.verify.matmul import Product
from kernelgen.verify.rope import Rotation

_MHZ = parameters(ARCHS["v79"])["core_mhz"]

# The op, its case, the published cycles, and their source.
PUBLISHED = (
    ("mul_mat", Product(6144, 2048, 742), 1_883_599, "llama.cpp PR 26501"),
    ("flash_attn_ext", Shape(1, 4096, 32, 8), 2_211_016, "llama.cpp PR 29210"),
    (
        "rope_multi",
        Rotation((1, 512, 12, 128), {"mode": 8, "sections": (16, 24, 24, 0)}),
        101 * _MHZ,
        "llama.cpp PR 28628",
    ),
)


def main() -> None:
    os.environ["GGML_HEXAGON_FA_SELECT"] = "1"  # HVX, which the figure for attention fits. HMX takes a third as long.
    npu, rows = kernelgen.load(on="sim", library="llama.cpp"), []
    for op, case, published, source in PUBLISHED:
        problem = case(np.random.default_rng(0))
        npu.run(op, *problem.tensors, **problem.keywords)
        modelled = npu.stats.cycles or 0
        rows.append((op, source, f"{published:,.0f}", f"{modelled:,}", f"{modelled / published - 1:+.0%}"))
    print(table(("op", "source", "published cycles", "modelled", "difference"), rows, right=(2, 3, 4)))


if __name__ == "__main__":
    main()
