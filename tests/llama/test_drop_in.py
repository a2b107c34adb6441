"""llama.cpp's own host and tests, on our library."""

import os
import re
import shutil

import pytest
from harness import kernelgen

from kernelgen.abi import pinned_abi
from kernelgen.abi.read import BACKEND, read_abi
from kernelgen.errors import UsageError
from kernelgen.llama.source import find_source

pytestmark = pytest.mark.slow

WEIGHTS = "type_a=(f32|f16|bf16|q4_0|q4_1|q5_0|q5_1|q8_0|iq4_nl|mxfp4|q4_K|q5_K|q6_K),type_b=f32"


def backend_ops(op, parameters, *options, **environment):
    """Returns the number of cases that ran, all of which must pass."""
    done = kernelgen(
        "llama",
        *options,
        "test-backend-ops",
        "test",
        "-b",
        "HTP0",
        "-o",
        op,
        "-p",
        parameters,
        env=os.environ | environment,
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    passed, total = map(int, re.search(r"(\d+)/(\d+) tests passed", done.stdout).groups())
    assert passed == total
    return total


def test_a_sample_of_attention_passes():
    assert backend_ops("FLASH_ATTN_EXT", r"kv=113,nb=(1|35|75),|hsk=(40|576),.*nb=3,") > 100


@pytest.mark.parametrize(
    ("ops", "parameters"),
    [
        ("ADD,SUB,MUL,DIV,SCALE,ADD_ID", r"ne=\[10,5,|n_embd=32,"),
        ("RMS_NORM,RMS_NORM_MUL_ADD,SOFT_MAX,ROPE,ARGSORT", r"ne(_a)?=\[(16|64|80|128),"),
        ("SWIGLU,SWIGLU_OAI,GEGLU,SILU,GELU", r"ne_a=\[(5|128),"),
        ("GET_ROWS,SET_ROWS,CPY,CONT", r"^(?!type=q[12]_0).*(n=256,|=\[(10|256),)"),
        ("MUL_MAT", rf"{WEIGHTS},m=16,n=(1|4|9),k=256,"),
        ("MUL_MAT_HADAMARD", "type_a=f"),
        ("MUL_MAT_ID", rf"{WEIGHTS},n_mats=4,n_used=2,"),
    ],
)
def test_a_sample_of_the_other_ops_passes(ops, parameters):
    assert backend_ops(ops, parameters) > 10


@pytest.mark.parametrize(
    ("ops", "parameters"),
    [
        ("FLASH_ATTN_EXT", r"hsk=64,.*kv=113,nb=(1|75),.*logit_softcap=0\.0"),
        ("MUL_MAT", r"type_a=(f16|q4_0|q8_0),type_b=f32,m=16,n=(1|9),k=256,"),
        ("SOFT_MAX,RMS_NORM,ROPE", r"ne(_a)?=\[(16|64),"),
    ],
)
def test_llama_cpps_own_kernels_pass_on_our_simulator(ops, parameters):
    assert backend_ops(ops, parameters, "--on", "sim", "--library", "llama.cpp") > 5


@pytest.mark.parametrize(("arch", "setting"), [("v73", "NHMX=0"), ("v79", "PROFILE=3"), ("v81", "VTCM_SIZE=1M")])
def test_other_chips_and_host_settings(arch, setting):
    name, value = setting.split("=")
    assert (
        backend_ops("FLASH_ATTN_EXT", r"hsk=64,.*kv=113,nb=3,", "--arch", arch, **{f"GGML_HEXAGON_{name}": value}) > 0
    )


def test_the_checked_in_table_is_the_pinned_sources():
    assert read_abi(find_source()) == pinned_abi()


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(find_source() / BACKEND, tmp_path / BACKEND)
    return tmp_path


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("htp-ops.h", "HTP_OP_ROPE,", "HTP_OP_NEW, HTP_OP_ROPE,", "HTP_OP_ROPE: 29 here, 30 there"),
        ("htp-ops.h", "uint16_t bi;", "uint32_t bi;", "htp_tensor.bi: uint16_t at byte 20 here, uint32_t"),
        ("htp_iface.idl", "munmap(in uint32 fd", "munmap(in uint64 fd", "method munmap"),
    ],
)
def test_a_checkout_with_another_abi_is_refused(checkout, file, old, new, named):
    path = checkout / BACKEND / "htp" / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UsageError, match=named):
        find_source(checkout)
    done = kernelgen("abi", checkout)
    assert done.returncode == 1
    assert named in done.stdout


def test_a_checkout_with_other_fusions_gets_a_warning(checkout, capsys):
    with (checkout / BACKEND / "htp-fusion.cpp").open("a") as file:
        file.write("int another;\n")
    assert find_source(checkout) == checkout
    assert "warning: htp-fusion.cpp changed" in capsys.readouterr().err
