import numpy as np
import pytest
from harness import assert_solves, npu_for

import kernelgen
from kernelgen.verify.attention import Shape

OP = "flash_attn_ext"
Q, K = np.ones((4, 5, 64), np.float32), np.ones((2, 9, 64), np.float16)


@pytest.fixture(scope="module")
def npu():
    return kernelgen.load()


@pytest.mark.parametrize(
    ("tensors", "keywords", "cause"),
    [
        ((Q, K[..., :40], K), {}, "k has 40 along DK, which must be 64"),
        ((Q, K, K[:, :8]), {}, "v has 8 along S, which must be 9"),
        ((Q[:3], K, K), {}, r"H % HKV == 0 \(HKV = 2, H = 3\)"),
        ((Q, K, K, np.zeros((5, 8), np.float16)), {}, "MS >= S"),
        ((Q, K, K), {"sinks": np.zeros(3, np.float32)}, "sinks has 3 along H"),
        ((Q, K.astype(np.float32), K), {}, "k has the unsupported dtype f32"),
        ((Q.astype(np.float64), K, K), {}, "q has the unsupported dtype float64"),
        ((Q, K, K), {"dtype": np.int32}, "dtype cannot be i32"),
        ((Q, K), {}, "the tensor v is missing"),
        ((Q, K, K, None, None), {}, "5 were given"),
        ((Q.tolist(), K, K), {}, "must be a numpy array"),
        ((Q[None, None], K, K), {}, "5 axes"),
        ((Q, K, K), {"scal": 1}, 'Did you mean "scale"'),
        ((Q, K, K), {"scale": "1"}, "scale must be a number"),
        ((Q, K, K), {"backend": "gpu"}, "unknown choice"),
    ],
)
def test_a_refusal_names_its_cause_and_the_next_call_works(npu, tensors, keywords, cause, rng):
    with pytest.raises(kernelgen.KernelError, match=cause):
        npu.run(OP, *tensors, **keywords)
    assert_solves(npu, OP, Shape()(rng))


def test_too_little_vtcm_is_refused_and_a_smaller_call_works(rng):
    npu, large = kernelgen.load(vtcm=128 << 10), Shape(dk=576, dv=576)(rng)
    with pytest.raises(kernelgen.KernelError, match=r"needs \d+ KiB of VTCM, and 128 KiB was granted"):
        npu.run(OP, *large.tensors)
    assert_solves(npu, OP, Shape()(rng))


def test_an_unknown_op_gets_a_suggestion(npu):
    with pytest.raises(kernelgen.KernelError, match='Did you mean "flash_attn_ext"'):
        npu.run("flash_attn", Q, K, K)


def test_the_result_has_the_rank_of_the_largest_input_and_is_new(npu):
    assert npu.run(OP, Q[None], K, K).shape == (1, 5, 4, 64)
    assert npu.run(OP, Q[:, :0], K, K).shape == (0, 4, 64)
    first = npu.run(OP, Q, K, K, dtype="f16")
    npu.run(OP, Q, K, 2 * K)
    assert (first.shape, first.dtype, first.min(), first.max()) == ((5, 4, 64), np.float16, 1, 1)


def test_reversed_gapped_and_broadcast_views_work(npu, rng):
    q, k, v, mask = Shape()(rng).tensors
    views = (np.repeat(q, 2, axis=-1)[..., ::2], k[:, :, ::-1], np.broadcast_to(v[:, :1], v.shape), mask)
    assert (npu.run(OP, *views) == npu.run(OP, *(view.copy() for view in views))).all()


@pytest.mark.parametrize("arch", ["v73", "v79"])
def test_strides_beyond_a_dma_descriptor_work(arch, rng):
    problem = Shape(rows=3, keys=3, heads=1, kv_heads=1)(rng)
    q, k, v, mask = problem.tensors
    sparse = np.zeros((1, 1, 3, 9 << 20), np.float16)[..., :64]
    sparse[...] = k
    with npu_for(OP, arch) as npu:
        assert (npu.run(OP, q, sparse, v, mask) == npu.run(OP, q, k, v, mask)).all()


def test_a_lost_device_is_replaced(rng):
    with npu_for(OP) as npu:
        npu.run(OP, Q, K, K)
        npu._devices[0].link.process.kill()
        with pytest.raises(kernelgen.KernelError, match="process ended"):
            npu.run(OP, Q, K, K)
        assert_solves(npu, OP, Shape()(rng))


@pytest.mark.parametrize("arguments", [{"arch": "v85"}, {"on": "gpu"}, {"threads": 0}, {"vtcm": -1}, {"vtcm": 1.5}])
def test_load_refuses_bad_arguments(arguments):
    with pytest.raises(ValueError, match=str(next(iter(arguments.values())))):
        kernelgen.load(**arguments)
