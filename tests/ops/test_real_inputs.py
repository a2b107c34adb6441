"""Inputs of the kinds that real models produce, each with its right value, on every architecture."""

import ml_dtypes
import numpy as np
import pytest
from harness import OTHER_CHIPS

import kernelgen
from kernelgen.references.attention import flash_attn_ext
from kernelgen.run.tensors import Quantized
from kernelgen.verify.case import exact, random_stored

F16, F32, INF = np.float16, np.float32, np.inf
BACKENDS = pytest.mark.parametrize("backend", ["auto", "hmx", "hvx"])


@pytest.fixture(scope="module", params=["v79", *OTHER_CHIPS])
def npu(request):
    with kernelgen.load(request.param, "emu" if request.param == "v79" else "sim") as loaded:
        yield loaded


def worst_row(got, want):
    return (((got - want) ** 2).sum(-1) / (want**2).sum(-1)).max()


def product_error(npu, w, x, **keywords):
    return worst_row(npu.run("mul_mat", w, x, **keywords), x.astype(float) @ w.astype(float).T)


def attention_error(npu, q, k, v, **keywords):
    tensors = (q.astype(F32), k.astype(F16), v.astype(F16))
    want = flash_attn_ext(*(t.astype(float) for t in tensors), scale=1 / 8)
    return worst_row(npu.run("flash_attn_ext", *tensors, scale=1 / 8, **keywords), want)


@BACKENDS
def test_a_small_result_does_not_overflow_on_the_way(npu, backend):
    got = npu.run("mul_mat", np.full((32, 1024), 100, F16), np.full((3, 1024), 1 / 1024, F32), backend=backend)
    np.testing.assert_allclose(got, 100, rtol=1e-6)


@BACKENDS
@pytest.mark.parametrize("rows", [1, 40])
def test_an_outlier_with_zero_weights_does_not_drown_its_row(npu, rng, backend, rows):
    w, x = rng.standard_normal((64, 512)).astype(F16), 1e-2 * rng.standard_normal((rows, 512), F32)
    w[:, 7], x[:, 7] = 0, 1e4
    assert product_error(npu, w, x, backend=backend) < 1e-5


def test_nor_in_a_convolution(npu, rng):
    w, x = rng.standard_normal((32, 64, 1, 1)).astype(F16), 1e-2 * rng.standard_normal((1, 64, 8, 40), F32)
    w[:, 7], x[:, 7] = 0, 1e4
    want = np.einsum("oc,nchw->nohw", w[..., 0, 0].astype(float), x.astype(float))
    assert worst_row(npu.run("conv_2d_direct", w, x), want) < 1e-5


@BACKENDS
@pytest.mark.parametrize("rows", [1, 8])
def test_float_weights_are_not_cut_to_fp16(npu, rng, backend, rows):
    w, x = rng.standard_normal((32, 64), F32), rng.standard_normal((rows, 64), F32)
    assert product_error(npu, 1e-6 * w, x, backend=backend) < 1e-5
    w[3, 5] = 1e5
    assert product_error(npu, w.astype(ml_dtypes.bfloat16), x, backend=backend) < 1e-5
    got = npu.run("mul_mat", np.array([[0, 1]], F32), np.array([[1000, 1e-5]] * rows, F32), backend=backend)
    np.testing.assert_allclose(got, 1e-5, rtol=1e-3)


def test_results_with_a_common_offset_keep_their_differences(npu, rng):
    w, x = rng.standard_normal((128, 256)).astype(F16), rng.standard_normal((40, 256)).astype(F16).astype(F32)
    w[:, 0], x[:, 0] = 64, 32
    got, want = npu.run("mul_mat", w, x), x.astype(float) @ w.astype(float).T
    assert worst_row(got - got.mean(-1, keepdims=True), want - want.mean(-1, keepdims=True)) < 1e-6


@BACKENDS
def test_large_scores(npu, rng, backend):
    q, k, v = (rng.standard_normal((1, 2, n, 64)) for n in (40, 300, 300))
    q[..., 0], k[..., 0] = 125, 128
    assert attention_error(npu, q, k, v, backend=backend) < 1e-5


@BACKENDS
def test_faint_weights(npu, rng, backend):
    q, k, v = np.zeros((1, 1, 40, 64)), np.zeros((1, 1, 512, 64)), 1 + 0.1 * rng.standard_normal((1, 1, 512, 64))
    q[..., 0], k[..., 1:, 0] = 8, -13.5
    v[..., 0, :] *= 0.01
    assert attention_error(npu, q, k, v, backend=backend) < 1e-5


@BACKENDS
def test_small_values(npu, rng, backend):
    q, k, v = (rng.standard_normal((1, 2, n, 64)) for n in (40, 300, 300))
    assert attention_error(npu, q, k, 1e-5 * v, backend=backend) < 1e-5


@pytest.mark.parametrize("queries", [2, 64])
def test_an_infinite_value_reaches_only_the_queries_that_see_its_key(npu, rng, queries):
    q, (k, v) = rng.standard_normal((1, 1, queries, 64), F32), rng.standard_normal((2, 1, 1, 128, 64)).astype(F16)
    mask = np.zeros((queries, 128), F16)
    mask[1:, 9] = -INF
    want = flash_attn_ext(*(t.astype(float) for t in (q, k, v, mask)), scale=1 / 8)
    v[..., 9, 3] = INF
    got = npu.run("flash_attn_ext", q, k, v, mask, scale=1 / 8)
    assert worst_row(got[:, 1:], want[:, 1:]) < 1e-5
    assert np.argwhere(~np.isfinite(got)).tolist() == [[0, 0, 0, 3]]


@pytest.mark.parametrize("queries", [1, 64])
def test_queries_of_nan_give_nan(npu, rng, queries):
    k = rng.standard_normal((1, 1, 128, 64)).astype(F16)
    assert np.isnan(npu.run("flash_attn_ext", np.full((1, 1, queries, 64), np.nan, F32), k, k)).all()


def test_a_nan_in_a_scan_spoils_no_earlier_token(npu, rng):
    q, k, v = (rng.standard_normal((1, 64, 1, 64), F32) / 8 for _ in range(3))
    rest = (np.full((1, 64, 1, 1), -0.1, F32), np.full((1, 64, 1, 1), 0.5, F32), np.zeros((1, 1, 64, 64), F32))
    clean = npu.run("gated_delta_net", q, k, v, *rest).reshape(-1, 64)
    v[0, 31] = np.nan
    got = npu.run("gated_delta_net", q, k, v, *rest).reshape(-1, 64)
    assert worst_row(got[:31], clean[:31]) < 1e-10
    assert np.isnan(got[31:64]).all()
    sums = npu.run("cumsum", np.where(np.arange(64) == 31, np.nan, 1).astype(F32))
    np.testing.assert_array_equal(sums, np.where(np.arange(64) < 31, np.arange(1, 65), np.nan))


def test_quotients_that_f32_holds_are_exact(npu):
    whole = np.arange(1, 2000, dtype=F32)
    for factor in (1, 7, -1000):
        np.testing.assert_array_equal(npu.run("div", factor * whole, whole), factor)


def test_whole_numbers_stay_whole(npu):
    slots = npu.run("scale_bias", np.arange(4, dtype=F32), s=-1, b=3)
    assert npu.run("cpy", slots, np.zeros(4, np.int32)).tolist() == [3, 2, 1, 0]
    assert not npu.run("norm", np.full((2, 100), 1000, F32), eps=1e-5).any()


def test_two_masks_add_up_to_a_mask(npu):
    a, b = np.array([-INF, -INF, 0, INF], F32), np.array([-INF, 0, 0, -INF], F32)
    np.testing.assert_array_equal(npu.run("add", a, b), [-INF, -INF, 0, np.nan])


def test_hidden_keys_get_no_weight(npu):
    got = npu.run("soft_max_ext", np.zeros((1, 4), F32), np.array([[-INF, -INF, -3.4e38, -3.4e38]], F32))
    np.testing.assert_allclose(got, [[0, 0, 0.5, 0.5]], rtol=1e-6)


def test_sums_of_nothing_are_zeros(npu):
    assert npu.run("sum_rows", np.zeros((2, 0), F32)).tolist() == [[0], [0]]
    assert npu.run("sum", np.zeros((2, 0), F32)).ravel().tolist() == [0]


@pytest.mark.slow
def test_a_table_of_more_than_2_to_the_31_elements(rng):
    last = random_stored((2, 8960), "q1_0", rng)
    table = np.zeros((262144, last.data.shape[-1]), np.uint8)
    table[-2:] = last.data
    got = kernelgen.load().run("get_rows", Quantized(table, "q1_0"), np.array([262142, 262143], np.int32))
    np.testing.assert_array_equal(got, exact(last))
