import os
import re
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from harness import ABI, OK

from kernelgen import KernelError
from kernelgen.run.batch import Batch, WireBuffer
from kernelgen.run.link import Disturbance, SharedBuffer
from kernelgen.run.session import Method, Session


def test_hwinfo_describes_the_chip(client):
    assert struct.unpack("<3I4xQ", client.session.call(Method.HWINFO, result_bytes=24)) == (8, 6, 1, 8 << 20)


def test_a_start_without_a_stop_is_refused(client):
    with pytest.raises(KernelError, match="started and never stopped"):
        client.session.start(2)
    client.assert_serves()


@pytest.mark.parametrize(
    ("method", "arguments"),
    [(Method.START, b"short"), (Method.START, bytes(56)), (Method.STOP, b"extra"), (Method.MMAP, b"")],
)
def test_a_call_with_the_wrong_arguments_is_refused(client, method, arguments):
    with pytest.raises(KernelError, match=r"wrong arguments.*fits only llama.cpp"):
        client.session.call(method, arguments)
    client.assert_serves()


@pytest.mark.parametrize("luck", [Disturbance.FAIL_POWER, Disturbance.FAIL_THREAD, Disturbance.FAIL_VTCM])
def test_a_failed_start_leaves_nothing_behind(client, luck):
    client.session.stop()
    regions = client.link.take_counts()["regions"]
    client.link.disturb(luck)
    with pytest.raises(KernelError, match="start failed"):
        client.session.start(3)
    assert client.link.take_counts()["regions"] == regions
    client.session.start(3)
    client.assert_serves()


def test_a_queue_that_insists_on_callbacks_is_served(client):
    client.session.stop()
    client.link.disturb(Disturbance.NEED_CALLBACKS)
    client.session.start(3)
    client.assert_serves()
    client.assert_serves()
    client.session.stop()


def test_mappings_are_reused_and_the_oldest_is_evicted(client):
    client.session.stop()
    client.session.start(1, max_vmem=2 << 20)
    a, b, c = buffers = [SharedBuffer(1 << 20) for _ in range(3)]
    for buffer in buffers:
        client.link.share(buffer)

    def mappings_after(buffer):
        assert client.session.submit(Batch([WireBuffer(buffer.fd, buffer.size)]))["status"] == OK
        return client.link.take_counts()["mappings_made"]

    assert [mappings_after(buffer) for buffer in (a, b, a, c, a, b)] == [1, 2, 2, 3, 3, 4]
    client.session.call(Method.MMAP, struct.pack("<I4xQ", c.fd, c.size))
    assert mappings_after(c) == 5
    for buffer in buffers:
        client.session.release(buffer)


def test_a_mapping_that_fails_beside_older_ones_is_tried_again_without_them(client):
    client.assert_serves()
    client.link.share(more := SharedBuffer(1 << 20))
    client.link.disturb(Disturbance.FAIL_MAPPING)
    batch = replace(client.batch, buffers=[*client.batch.buffers, WireBuffer(more.fd, more.size)])
    assert client.session.submit(batch)["status"] == OK
    assert client.link.take_counts()["mappings_made"] == 3
    client.session.release(more)


def test_profile_records_and_traces_are_filled(client):
    client.session.set_profiler(ABI["HTP_PROF_TRACE"])
    response, end = client.session.submit(client.batch, n_traces=6), len(client.batch.block())
    memory, layout = client.session.block.memory, ABI.record("htp_prof_desc")
    record = np.frombuffer(memory, layout, 1, end - layout.itemsize)[0]
    assert record["opcode"] == ABI["HTP_OP_FLASH_ATTN_EXT"]
    assert 0 < record["usecs"] <= response["usecs"]
    assert record["cycles_start"] != record["cycles_stop"]
    assert list(response["n_traces"][:5]) == [2, 2, 2, 6, 0]
    events = np.frombuffer(memory, ABI.record("htp_trace_desc"), 24, end).reshape(4, 6)
    assert list(events["id"][:, 0]) == [ABI["HTP_TRACE_EVT_HVX_COMP"]] * 3 + [ABI["HTP_TRACE_EVT_HMX_COMP"]]
    assert list(events["info"][0, :2]) == [0, 0x8000]
    client.session.set_profiler(ABI["HTP_PROF_PMU"], range(8))
    client.assert_serves()


@pytest.mark.skipif("KERNELGEN_SANITIZE" in os.environ, reason="a sanitizer keeps memory of its own")
def test_memory_threads_and_files_stay_flat(client):
    process = Path(f"/proc/{client.link.process.pid}")
    tensors = [replace(t, ne=(t.ne[0], 1, *t.ne[2:])) for t in client.batch.tensors[:3]]
    out = client.batch.tensors[-1]
    tensors.append(replace(out, ne=(*out.ne[:2], 1, 1)))
    small = replace(client.batch, tensors=tensors, ops=[replace(client.batch.ops[0], sources=[0, 1, 2], targets=[3])])

    def footprint_after(cycles, batches):
        for _ in range(cycles):
            client.session.close()
            client.session = Session(client.link)
            client.session.start(3)
            assert all(client.session.submit(small)["status"] == OK for _ in range(batches))
        kib = int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])
        return kib, (
            *(len(list((process / name).iterdir())) for name in ("task", "fd")),
            client.link.take_counts()["regions"],
        )

    (kib_before, before), (kib_after, after) = footprint_after(3, 10), footprint_after(100, 100)
    assert after == before
    assert kib_after - kib_before < 256
    client.device.session = client.session
