"""Calls stay right across a fork, and after an exception that cuts one short."""

import multiprocessing
import signal

import numpy as np
import pytest
from harness import npu_for

_shared = {}


def _double(number):
    x = np.full(4096, number, np.float32)
    return [float(_shared["npu"].run("add", x, x).mean()) for _ in range(20)]


def test_forked_children_have_devices_of_their_own():
    with npu_for("add") as _shared["npu"]:
        assert _double(1) == [2] * 20
        with multiprocessing.get_context("fork").Pool(3) as pool:
            assert pool.map_async(_double, range(9)).get(120) == [[2 * number] * 20 for number in range(9)]
        assert _double(5) == [10] * 20


@pytest.mark.parametrize("kind", [TimeoutError, RuntimeError, SystemExit])
def test_a_call_that_a_signal_handler_ends_spoils_no_later_one(kind, monkeypatch):
    def handler(*_):
        raise kind

    x = np.ones(1 << 20, np.float32)
    with npu_for("add") as npu:
        npu.run("add", x, x)
        session, before = npu._devices[0].session, signal.signal(signal.SIGUSR1, handler)
        send = session.send
        monkeypatch.setattr(session, "send", lambda *batch: (send(*batch), signal.raise_signal(signal.SIGUSR1)))
        try:
            with pytest.raises(kind):
                npu.run("add", x, x)
        finally:
            signal.signal(signal.SIGUSR1, before)
        for factor in (2, 3):
            assert (npu.run("add", factor * x, x) == factor + 1).all()
