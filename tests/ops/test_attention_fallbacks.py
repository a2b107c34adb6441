"""The choice between HMX and HVX, and the errors."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from harness import assert_solves, image, npu_for, spec_of

import kernelgen
from kernelgen.references.attention import flash_attn_ext
from kernelgen.run.call import bind
from kernelgen.run.device import Device
from kernelgen.run.images import build_image
from kernelgen.run.link import Quirk
from kernelgen.run.npu import Npu
from kernelgen.spec.options import with_sizes
from kernelgen.target.arch import ARCHS
from kernelgen.verify.attention import MLA, Shape
from kernelgen.verify.case import exact, nmse

OP = "flash_attn_ext"
PRECISIONS = pytest.mark.parametrize("precision", ["plain", "compensated"])


def operands(rng, rows=32, keys=256):
    return [rng.normal(size=(2, n, 64)).astype(t) for n, t in ((rows, np.float32), *[(keys, ml_dtypes.bfloat16)] * 2)]


def calls(npu):
    return npu.stats.hmx_calls, npu.stats.hvx_calls, npu.stats.fallbacks


def test_auto_takes_hvx_for_few_rows_or_a_short_history(rng):
    with npu_for(OP) as npu:
        for rows, keys, wanted in ((1, 4096, (0, 1, 0)), (32, 32, (0, 2, 0)), (32, 256, (1, 2, 0))):
            npu.run(OP, *operands(rng, rows, keys), precision="compensated")
            assert (calls(npu), npu.stats.hmx_tiles > 0) == (wanted, wanted[0] > 0)


@PRECISIONS
@pytest.mark.parametrize("which", range(3), ids=list("QKV"))
def test_a_value_beyond_fp16_falls_back_or_is_an_error(rng, precision, which):
    tensors = operands(rng)
    tensors[which][1, 17, 5] = -1e5
    with npu_for(OP) as npu:
        got = npu.run(OP, *tensors, scale=1e-3, precision=precision)
        assert nmse(got, flash_attn_ext(*map(exact, tensors), scale=1e-3)) < 1e-9
        assert calls(npu) == (0, 1, 1)
        with pytest.raises(kernelgen.KernelError, match="outside fp16's finite range"):
            npu.run(OP, *tensors, precision=precision, backend="hmx")


@pytest.mark.parametrize("sign", [1, -1])
def test_scores_beyond_fp16_fall_back_only_in_plain_precision(rng, sign):
    q, k, v = operands(rng)
    q[..., 0], k[..., 0] = 256, sign * 256 * (1 + np.arange(256) % 2)
    with npu_for(OP) as npu:
        for precision, wanted in (("plain", (0, 1, 1)), ("compensated", (1, 1, 1))):
            assert (
                nmse(
                    npu.run(OP, q, k, v, scale=2, precision=precision),
                    flash_attn_ext(exact(q), exact(k), exact(v), scale=2),
                )
                < 1e-2
            )
            assert calls(npu) == wanted


@PRECISIONS
def test_a_result_that_is_not_finite_is_an_error_unless_an_input_is_not(rng, precision):
    q, k, v = operands(rng)
    with npu_for(OP) as npu:
        for tensors, keywords in (
            ((q * 1e30, k * k.dtype.type(1e30), v), {}),
            ((q, k, v + v.dtype.type(1e6)), {"dtype": "f16"}),
        ):
            with pytest.raises(kernelgen.KernelError, match="not finite, although"):
                npu.run(OP, *tensors, precision=precision, **keywords)
        v[0, 3, 3] = np.nan
        assert np.isnan(npu.run(OP, q, k, v, precision=precision)[:, 0, 3]).all()


def without_hmx(cause):
    quirks = Quirk.WRONG_FP16_HMX if cause == "wrong" else Quirk.NONE
    device = Device(replace(image(), quirks=quirks), 2, 8 << 20, hmx=cause != "missing")
    if cause == "wrong":
        assert "failed its known-answer probe" in device.link.take_log()
    return device


@pytest.mark.parametrize("cause", ["missing", "wrong"])
def test_without_hmx_auto_falls_back_each_time_and_hmx_is_an_error(rng, cause):
    device, problem = without_hmx(cause), MLA(rng)
    for _ in range(2):
        (result,), counts = device.run(bind(spec_of(OP), problem.tensors, problem.keywords))
        assert nmse(result.view(np.float32), problem.want) <= 1e-9
        assert (counts["hmx_tiles"], counts["hvx_calls"], counts["fallbacks"]) == (0, 1, 1)
    with pytest.raises(kernelgen.KernelError, match="HMX is not available"):
        device.run(bind(spec_of(OP), problem.tensors, problem.keywords | {"backend": "hmx"}))
    device.close()


@pytest.mark.parametrize("keys", [256, 32768])
def test_compensated_on_hmx_at_the_model_shape(rng, keys):
    with npu_for(OP) as npu:
        assert_solves(npu, OP, replace(MLA, rows=8, keys=keys, heads=2, kv_heads=2, backend="hmx")(rng))


def test_the_absorbed_form_whose_v_is_a_view_of_k(rng):
    q, k = rng.normal(size=(16, 3, 576)).astype(np.float32), rng.normal(size=(1, 300, 576)).astype(np.float16)
    with npu_for(OP) as npu:
        got = npu.run(OP, q, k, k[..., :512], scale=0.0625, precision="compensated")
        assert nmse(got, flash_attn_ext(exact(q), exact(k), exact(k[..., :512]), scale=0.0625)) < 1e-9
        assert calls(npu) == (1, 0, 0)


def test_the_build_option_compensates_only_the_head_sizes_of_mla(rng):
    specs = [with_sizes(spec_of(OP), {"FOR_MLA": 1})]
    with Npu(specs, build_image(specs, ARCHS["v79"], "emu"), 2, 8 << 20) as npu:
        for shape, is_compensated in ((Shape(dk=192, dv=128), True), (Shape(dk=128, dv=128), False)):
            problem = shape(rng)
            assert (nmse(npu.run(OP, *problem.tensors, **problem.keywords), problem.want) < 1e-9) == is_compensated
