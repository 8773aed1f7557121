"""Readers that stall, senders that flood and clients that vanish, beside one that behaves."""

import contextlib
import json

import numpy as np
import pytest
import zmq

from harness import PATIENCE_S, logical_devices, wait_until
from oracle import assert_same
from samples import sample_bits

MORE_THAN_THE_RING = 40


def test_stalled_transfers_hold_no_part_of_the_ring(server, client, rng):
    x = sample_bits(rng, 12_000_000, "uint8")
    client.put("x", x)
    baseline = server.host_bytes()
    with contextlib.ExitStack() as stack:
        readers, writers = [], []
        for i in range(MORE_THAN_THE_RING):
            readers.append(stack.enter_context(server.begin("GET", "/v1/arrays/x?format=raw")))
            path = f"/v1/arrays/w{i}?dtype=uint8&shape=200000"
            writers.append(stack.enter_context(server.begin("PUT", path, 200_000)))
            writers[-1].sendall(x[i : i + 70_001])
        client.put("y", x[::-1])
        assert_same(client.get("y"), x[::-1])

        # What the stalled ones had gathered or read ahead has been displaced by now.
        writers[0].sendall(x[70_001:200_000])
        assert writers[0].recv(12) == b"HTTP/1.1 200"
        assert_same(client.get("w0"), x[:200_000])
        client.delete("x")
        with readers[0].makefile("rb") as reply:
            while reply.readline().strip():
                pass
            assert reply.read(x.size) == x.tobytes()
    assert wait_until(lambda: server.bytes_held() == x.size + 200_000)
    assert server.host_bytes() == baseline


def test_a_flood_that_vanishes_costs_others_nothing(start_server):
    server = start_server(window_calls=500, max_queued=600)
    x = np.ones(1024, np.complex64)
    header = json.dumps({"op": "fft", "x": {"dtype": "complex64", "shape": [1024], "part": 0}})
    with zmq.Context() as context, context.socket(zmq.DEALER) as flooder:
        flooder.linger, flooder.rcvhwm, flooder.sndtimeo = 0, 1, PATIENCE_S * 1000
        flooder.connect(server.endpoint)
        for i in range(8000):
            flooder.send_multipart([header.encode(), x])
            if i % 200 == 0:
                assert server.client.call("fft", x=x)[0] == 1024
    assert wait_until(lambda: server.bytes_held() == server.host_bytes() == 0)


@pytest.mark.huge
def test_a_4_gib_upload_does_not_pass_through_main_memory(start_server):
    server = start_server(devices=logical_devices(1), device_memory="6GiB")
    block = np.arange(1 << 21)
    server.client.put("warm", block)
    before = server.peak_resident_bytes()
    path = f"/v1/arrays/x?dtype=int64&shape=256,{block.size}"
    info = server.http("PUT", path, ((block + i).tobytes() for i in range(256))).json()
    assert server.peak_resident_bytes() - before < 256 << 20
    assert (info["nbytes"], info["device"]) == (4 << 30, 0)
    assert_same(server.client.call("sum", x="x", axis=1), block.sum() + np.arange(256) * block.size)
