"""Runs the attention of every layer of SmolLM2-135M-Instruct through the generated kernels.

The model runs in numpy, on the first 512 tokens of a real text. Each layer's Q, K and V go to the
HMX path, and its last token alone to the HVX path. Both are compared with float64, as is
compensated precision on HMX. Each figure is that of the worst row.
"""

import kernelgen
from kernelgen.bench.language_models import MASK, SMOLLM2, attention_layers
from kernelgen.target.dtypes import Array

BOUND, COMPENSATED_BOUND = 1e-5, 1e-9


def worst_row(got: Array, want: Array) -> float:
    return float((((got - want) ** 2).sum(-1) / (want**2).sum(-1)).max())


def main() -> int:
    npu, passed, worst = kernelgen.load(arch="v79"), True, [0.0, 0.0, 0.0]
    print("layer  prefill NMSE  HMX tiles  last token NMSE  HMX tiles  compensated NMSE")
    for number, layer in enumerate(attention_layers(SMOLLM2)):
        q, k, v, scale, want = layer.q, layer.k, layer.v, layer.scale, layer.result
        prefill = worst_row(npu.run("flash_attn_ext", q, k, v, MASK, scale=scale), want)
        prefill_tiles = npu.stats.hmx_tiles
        last = npu.run("flash_attn_ext", q[:, :, -1:], k, v, MASK[-1:], scale=scale, backend="hvx")
        decode = worst_row(last, want[:, -1:])
        decode_tiles = npu.stats.hmx_tiles
        exact = worst_row(
            npu.run("flash_attn_ext", q, k, v, scale=scale, causal=True, precision="compensated", backend="hmx"), want
        )
        print(f"{number:5}  {prefill:12.1e}  {prefill_tiles:9}  {decode:15.1e}  {decode_tiles:9}  {exact:16.1e}")
        passed &= (
            max(prefill, decode) <= BOUND and exact <= COMPENSATED_BOUND and bool(prefill_tiles) and not decode_tiles
        )
        worst = [max(pair) for pair in zip(worst, (prefill, decode, exact), strict=True)]
    print(f"worst  {worst[0]:12.1e}  {'':9}  {worst[1]:15.1e}  {'':9}  {worst[2]:16.1e}")
    print(f"{'passed' if passed else 'FAILED'}: the bounds are {BOUND} and {COMPENSATED_BOUND}")
    return int(not passed)


if __name__ == "__main__":
    raise SystemExit(main())
