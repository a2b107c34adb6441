"""Kernels on a device, over ssh and adb."""

import json
import os
import signal
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from boards import plug_in, script
from harness import assert_solves, image, kernelgen, spec_of

from kernelgen import DeviceError, KernelError, load
from kernelgen.catalogue import load_specs, with_replaced
from kernelgen.errors import UsageError
from kernelgen.run import agent, shells
from kernelgen.run.images import build_image, find_target
from kernelgen.run.link import Quirk
from kernelgen.run.npu import Npu
from kernelgen.target.arch import ARCHS
from kernelgen.verify.matmul import Product

pytestmark = pytest.mark.slow


def connect(device):
    target = find_target(None, "device", device)
    return Npu([spec_of("mul_mat")], target.build([spec_of("mul_mat")]), 6, 8 << 20)


def multiplies(npu, rng):
    assert_solves(npu, "mul_mat", Product(96, 256, 40)(rng))


def dsp_of(board):
    children = Path(f"/proc/{board.started()[0]}/task").glob("*/children")
    return int("".join(file.read_text() for file in children))


def test_verify_passes_over_ssh(board):
    board.runs(build_image(with_replaced([spec_of("mul_mat")], load_specs()), ARCHS["v79"], "emu"))
    done = kernelgen("verify", "mul_mat", "--on", "device", "--device", "ssh:board")
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    passed, _, total = done.stdout.splitlines()[-1].split()[:3]
    assert passed == total
    assert done.stdout.endswith("cases passed on ssh:board, for v79.\n")


def test_verify_over_adb_finds_a_wrong_result_and_says_how_to_repeat_it(phone):
    options = ("verify", "mul_mat", "--on", "device", "--cases", "hmx: tiny weights, f16")
    assert kernelgen(*options).returncode == 0
    phone.runs(replace(image("mul_mat"), quirks=Quirk.OTHER_QFLOAT | Quirk.HMX_FLUSHES_SUBNORMALS))
    done = kernelgen("verify", "mul_mat", "--on", "device", "--cases", "hvx: infinities")
    assert done.returncode == 1
    assert "--on device --device adb:SERIAL --cases" in done.stdout


def test_a_phone_without_fp16_skips_only_what_asks_for_it(phone):
    phone.runs(image("mul_mat").on_lesser_chip("integer", 4 << 20))
    done = kernelgen("verify", "mul_mat", "--on", "device", "--cases", "hmx: outliers", "--json")
    assert done.returncode == 0, done.stderr
    assert {r["case"].split()[-1]: bool(r["skipped"]) for r in json.loads(done.stdout)} == {
        "q4_0": False,
        "f16": True,
        "f32": True,
    }


def test_load_runs_on_a_device_and_has_only_its_times(phone, rng):
    phone.runs(build_image(load_specs(), ARCHS["v79"], "emu"))
    with load(on="device", device="adb:SERIAL") as npu:
        for size in (100, 3 << 20):  # The second outgrows the first shared buffer.
            x = rng.standard_normal(size, np.float32)
            np.testing.assert_array_equal(npu.run("neg", x), -x)
        assert npu.stats.hmx_tiles is None
        assert npu.stats.cycles is not None


def test_bench_gives_the_profilers_cycles_beside_the_models(phone):
    phone.runs(image("rms_norm", on="sim"))
    done = kernelgen("bench", "rms_norm", "--on", "device", "--cases", "1 x", "--json")
    assert done.returncode == 0, done.stderr
    usual = json.loads(done.stdout)
    phone.runs(replace(image("rms_norm", on="sim"), arch=replace(ARCHS["v79"], own_timing=(("packet_cycles", 20),))))
    slow = json.loads(kernelgen("bench", "rms_norm", "--on", "device", "--cases", "1 x", "--json").stdout)
    for one, other in zip(usual, slow, strict=True):
        assert (
            0.2 * one["modelled_cycles"] < one["measured_cycles"] <= one["modelled_cycles"] == other["modelled_cycles"]
        )
        assert other["measured_cycles"] > 2 * one["measured_cycles"]
    assert (
        "measured cycles  modelled cycles" in kernelgen("bench", "rms_norm", "--on", "device", "--cases", "1 x").stdout
    )


def test_files_are_pushed_once_by_content_and_again_if_they_are_damaged(board, rng):
    def states():
        return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in board.folder.iterdir()}

    with connect("ssh:board") as npu:
        multiplies(npu, rng)
        pushed, (library,) = states(), board.folder.glob("lib*.so")
        whole = library.read_bytes()
        assert whole == find_target(None, "device", "ssh:board").build([spec_of("mul_mat")]).library.read_bytes()
        assert board.started()[1][0] == f"ADSP_LIBRARY_PATH={board.folder}"
        npu.close()
        multiplies(npu, rng)
        assert states() == pushed
        library.write_bytes(whole[:100])
        npu.close()
        multiplies(npu, rng)
    assert (library.read_bytes(), len(states())) == (whole, 3)


def test_a_serial_stays_text(phone, rng, tmp_path):
    serial = f"a b;touch {tmp_path}/ran;$(touch {tmp_path}/ran)'"
    plug_in(phone, f"other\tdevice\n{serial}\tdevice")
    with connect(f"adb:{serial}") as npu:
        multiplies(npu, rng)
    assert (phone.root / "serial").read_text() == serial
    assert not (tmp_path / "ran").exists()


def test_a_host_is_never_an_option_of_ssh(board, tmp_path):
    with pytest.raises(DeviceError):
        connect(f"ssh:-oProxyCommand=touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("listed", "device", "cause"),
    [
        ("", "adb", "adb: there is no device"),
        ("A\tdevice\nB\tdevice", "adb", "there are 2 devices. Choose one with --device: adb:A, adb:B"),
        ("A\tdevice", "adb:B", "adb:B: there is no such device"),
        ("A\tunauthorized", "adb", "adb:A: it is not authorised"),
        ("A\tno permissions (user in plugdev group)", "adb", "udev rule"),
        ("A\toffline", "adb:A", "adb:A: it is offline"),
        ("A\tdevice", "usb", "must be adb, adb:SERIAL or ssh:HOST"),
    ],
)
def test_adb_names_why_there_is_no_device(phone, listed, device, cause):
    plug_in(phone, listed)
    for command in ("verify", "probe"):
        done = kernelgen(command, "--on", "device", "--device", device, cwd=phone.root)
        assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (2, 1, True), done.stderr


@pytest.mark.parametrize(
    ("host", "cause"),
    [("stranger", "does not accept your key"), ("unknown", "host key is unknown"), ("absent", "Connection refused")],
)
def test_ssh_names_why_there_is_no_device(board, host, cause):
    with pytest.raises(DeviceError, match=f"^ssh:{host}: .*{cause}"):
        connect(f"ssh:{host}")


def test_a_missing_tool_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DeviceError, match="adb is not installed"):
        load(on="device")


def test_a_device_that_will_not_do_says_why(phone):
    with pytest.raises(UsageError, match="its NPU is v79, and not v73"):
        load("v73", "device")
    phone.runs(image("mul_mat"), KERNELGEN_DEVICE_2=69)
    with pytest.raises(DeviceError, match="its NPU is v69"):
        load(on="device")
    phone.runs(image("mul_mat"), phone.without_driver())
    with pytest.raises(DeviceError, match=r"there is no NPU: libcdsprpc\.so"):
        load(on="device")
    phone.runs(image("mul_mat"), before="echo 'cannot link executable' >&2; exit 1")
    with pytest.raises(DeviceError, match=r"the agent does not start \(status 1\)\ncannot link executable"):
        load(on="device")
    script(phone.root / "bin/uname", "echo x86_64")
    with pytest.raises(DeviceError, match="not an arm64 machine, but x86_64"):
        load(on="device")


def test_a_library_that_does_not_load(phone, rng):
    phone.runs(replace(image("mul_mat"), library=phone.root / "nothing.so"))
    phone.log.write_text("dlopen failed: undefined symbol\n")
    with connect("adb") as npu:
        with pytest.raises(DeviceError, match=r"(?s)the library does not load.*error 0x.*undefined symbol"):
            multiplies(npu, rng)
        phone.runs(image("mul_mat"))
        multiplies(npu, rng)


def test_a_refusal_has_the_dsps_log(board, rng):
    board.runs(image("rms_norm"))
    board.log.write_text("from the journal\n")
    with connect("ssh:board") as npu, pytest.raises(KernelError, match=r"(?s)no kernel serves.*from the journal"):
        multiplies(npu, rng)


def test_a_crash_on_the_dsp(phone, rng):
    phone.runs(replace(image("mul_mat"), quirks=Quirk.SMALL_PAGES))
    phone.log.write_text("Bad VA: 0xfe010000\n")
    with connect("adb") as npu:
        with pytest.raises(KernelError, match=r"(?s)the DSP's process has crashed.*crosses a boundary.*Bad VA"):
            assert_solves(npu, "mul_mat", Product(96, 2048, 40)(rng))
        phone.runs(image("mul_mat"))
        multiplies(npu, rng)


def test_a_dsp_that_hangs(phone, rng, monkeypatch):
    with connect("adb") as npu:
        monkeypatch.setenv("KERNELGEN_DEVICE_TIMEOUT", "4")
        multiplies(npu, rng)
        os.kill(dsp := dsp_of(phone), signal.SIGSTOP)
        with pytest.raises(KernelError, match="the DSP has not answered for 4 s"):
            multiplies(npu, rng)
        os.kill(dsp, signal.SIGKILL)
        multiplies(npu, rng)


@pytest.mark.parametrize(
    ("how", "cause"), [(signal.SIGKILL, "or the agent has ended"), (signal.SIGSTOP, "no answer for 2 s")]
)
def test_a_pulled_cable(board, rng, monkeypatch, how, cause):
    with connect("ssh:board") as npu:
        multiplies(npu, rng)
        os.kill(process := board.started()[0], how)
        with monkeypatch.context() as patch, pytest.raises(DeviceError, match=f"the connection is lost.*{cause}"):
            patch.setattr(agent, "SILENCE", 2)
            assert_solves(npu, "mul_mat", Product(4096, 4096, 1, "f16")(rng))
        if how == signal.SIGSTOP:
            os.kill(process, signal.SIGKILL)
        multiplies(npu, rng)


def test_a_slow_dsp_is_no_lost_connection(phone, rng, monkeypatch):
    with connect("adb") as npu:
        multiplies(npu, rng)
        monkeypatch.setattr(agent, "SILENCE", 3)
        os.kill(dsp := dsp_of(phone), signal.SIGSTOP)
        threading.Timer(5, os.kill, (dsp, signal.SIGCONT)).start()
        multiplies(npu, rng)


def test_a_shell_that_never_answers(phone, monkeypatch):
    script(phone.tools / "adb", "exec sleep 60")
    monkeypatch.setattr(shells, "PATIENCE", 1)
    with pytest.raises(DeviceError, match="no answer for 1 s"):
        load(on="device")
