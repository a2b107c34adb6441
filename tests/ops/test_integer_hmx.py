"""Products on integer HMX: when they are taken, when weights are refined, and on which chips."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from harness import OTHER_CHIPS, ROOT, assert_solves, image, npu_for, spec_of

from kernelgen import KernelError, SpecError
from kernelgen.catalogue import load_specs, select
from kernelgen.run.images import build_image
from kernelgen.run.link import Quirk
from kernelgen.run.npu import Npu
from kernelgen.target.arch import ARCHS
from kernelgen.verify import cases_of, verify
from kernelgen.verify.case import exact, stored
from kernelgen.verify.matmul import Product

M, K, N = 1024, 1536, 256
MULTIPLIES = M * K * N // 32**3


@pytest.fixture(scope="module")
def npu():
    with npu_for("mul_mat") as loaded:
        yield loaded


def cost_and_error(npu, w, x, **keywords):
    """HMX's multiplies for each one in fp16, and the worst row's NMSE."""
    got, want = npu.run("mul_mat", w, x, **keywords), x.astype(float) @ exact(w).T
    return npu.stats.hmx_tiles / MULTIPLIES, (((got - want) ** 2).sum(-1) / (want**2).sum(-1)).max()


def operands(rng, w_type="q4_0", alter=None):
    w, x = rng.standard_normal((M, K)), rng.standard_normal((N, K), np.float32)
    if alter:
        alter(w, x)
    return stored(w, w_type), x


def test_the_default_keeps_its_bound_and_integers_take_two_multiplies(npu, rng):
    w, x = operands(rng)
    assert cost_and_error(npu, w, x) == (1, pytest.approx(0, abs=1e-6))
    assert cost_and_error(npu, w, x, precision="integer") == (2, pytest.approx(7e-5, abs=3e-5))


def test_a_format_of_many_bits_stays_in_fp16(npu, rng):
    assert cost_and_error(npu, *operands(rng, "q8_0"), precision="integer") == (1, pytest.approx(0, abs=1e-6))


def test_only_the_weights_beside_an_outlier_are_refined(npu, rng):
    def outlier(w, _):
        w[70, 3] = 200

    cost, error = cost_and_error(npu, *operands(rng, alter=outlier), precision="integer")
    assert cost == 2 + 2 * 64 / M
    assert error < 1e-4


def test_only_the_rows_beside_a_flat_one_are_refined(npu, rng):
    def offset(_, x):
        x[40] += 100

    assert cost_and_error(npu, *operands(rng, alter=offset), precision="integer")[0] == pytest.approx(2 + 2 * 32 / N)


@pytest.mark.parametrize("w_type", ["q4_0", "q4_1", "q8_0"])
def test_decode_keeps_small_activations_beside_large_ones(npu, rng, w_type):
    def large_channels(w, x):
        w[:, ::32], x[:, ::32] = 0, 100

    w, x = operands(rng, w_type, large_channels)
    assert cost_and_error(npu, w, x[:1]) == (0, pytest.approx(0, abs=2e-6))


@pytest.mark.parametrize("quirk", [Quirk.WRONG_INTEGER_HMX, Quirk.ONE_BIAS_BANK])
def test_a_chip_that_disagrees_stays_in_fp16(rng, quirk):
    with Npu([spec_of("mul_mat")], replace(image("mul_mat"), quirks=quirk), 6, 8 << 20) as npu:
        assert cost_and_error(npu, *operands(rng), precision="integer") == (1, pytest.approx(0, abs=1e-6))


def test_without_fp16_quantised_products_keep_the_bound_in_integers_and_others_take_hvx(rng):
    with Npu([spec_of("mul_mat")], image("mul_mat").on_lesser_chip("integer"), 4, 4 << 20) as npu:
        assert cost_and_error(npu, *operands(rng)) == (4, pytest.approx(0, abs=1e-7))
        assert cost_and_error(npu, *operands(rng), precision="integer")[0] == 2
        assert_solves(npu, "mul_mat", Product(64, 96, 40, "f16")(rng))
        assert npu.stats.hmx_tiles == 0


@pytest.mark.slow
@pytest.mark.parametrize("op", ["mul_mat", "mul_mat_id"])
def test_every_case_holds_without_fp16(op):
    lesser, spec = image(op).on_lesser_chip("integer", 4 << 20), spec_of(op)
    results = list(verify(lesser, [spec], [(spec, case) for case in cases_of(spec)]))
    assert [result for result in results if not result.passed] == []
    assert not any(result.skipped for result in results if "q4_0" in result.case or "integer:" in result.case)


@cache
def int8_linear(arch):
    specs = select(load_specs(ROOT / "examples/specs"), ["int8_linear"])
    return Npu(specs, build_image(specs, ARCHS[arch], "emu"), 4, 8 << 20)


def sums_of(npu, w, x, **keywords):
    ones = np.ones(len(w), np.float32), np.ones((len(x), 1), np.float32)
    return npu.run("int8_linear", w, x, *ones, **keywords)[1]


@pytest.mark.parametrize("arch", ["v79", *OTHER_CHIPS[:1]])
@pytest.mark.parametrize("backend", ["hmx", "hvx"])
def test_products_of_bytes_are_exact_up_to_the_longest_row(rng, arch, backend):
    npu = int8_linear(arch)
    w, x = (rng.integers(-128, 128, (rows, 131071), np.int8) for rows in (33, 5))
    w[:2], x[:2] = [[-128], [127]], [[-128], [127]]
    np.testing.assert_array_equal(sums_of(npu, w, x, backend=backend), x.astype(np.int64) @ w.astype(np.int64).T)
    assert (npu.stats.hmx_tiles > 0) == (backend == "hmx")
    with pytest.raises(KernelError, match="K <= 131071"):
        sums_of(npu, np.zeros((1, 131072), np.int8), np.zeros((1, 131072), np.int8))


def test_bytes_take_one_multiply(rng):
    npu = int8_linear("v79")
    sums_of(npu, np.ones((M, K), np.int8), np.ones((N, K), np.int8))
    assert npu.stats.hmx_tiles == MULTIPLIES


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("dot(x, w)", "dot(2 * x, w)", "must be a tensor of i8 alone"),
        ('["N", "K"], dtype = "i8"', '["N", "K"], dtype = "f32"', "must be a tensor of i8 alone"),
        ('["M", "K"], dtype = "i8"', '["M", "K"], dtype = ["i8", "f16"]', "i8 must be their only type"),
    ],
)
def test_bytes_meet_only_bytes(tmp_path, old, new, cause):
    (tmp_path / "int8_linear.toml").write_text((ROOT / "examples/specs/int8_linear.toml").read_text().replace(old, new))
    with pytest.raises(SpecError, match=cause):
        load_specs(tmp_path)
