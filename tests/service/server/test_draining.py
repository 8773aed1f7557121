"""What SIGTERM lets finish, and what it cancels. `stop` requires exit status 0."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import ON_GPU, PATIENCE_S, command_line, logical_devices, strict_json, wait_until

RECV = {"group": "g", "rank": 0, "peer": 1}  # waits for ever, since nobody sends


@pytest.fixture
def start(start_server):
    def start_with_group(drain_timeout="1h"):
        started = start_server(
            devices=logical_devices(2), drain_timeout=drain_timeout, group_wait="1h"
        )
        started.client.call("group_create", group="g", devices=[0, 1])
        return started

    return start_with_group


def wait_for_calls(server, count):
    line = f"\narrayd_queued_calls {count}\n".encode()
    assert wait_until(lambda: line in server.http("GET", "/metrics").body)


def begin_to_drain(server):
    server.send_signal(signal.SIGTERM)
    assert wait_until(lambda: server.http("GET", "/readyz").status == 503)


def exits(server):
    return wait_until(lambda: not server.alive(), PATIENCE_S)


def test_transfers_finish_and_new_calls_are_refused(start, connect):
    server = start()  # its client keeps an idle connection open throughout
    x = np.ones(20_000_000, np.uint8)
    server.client.put("x", x)
    with (
        server.begin("POST", "/v1/ops/sum", 11) as call,
        server.begin("GET", "/v1/arrays/x?format=raw") as download,
    ):
        wait_for_calls(server, 2)
        begin_to_drain(server)
        assert server.http("GET", "/healthz").status == 200
        assert "stopping" in server.http("GET", "/v1/arrays").error("overloaded")["message"]
        assert connect(to=server).exchange([{"op": "list"}])[0]["error"]["code"] == "overloaded"

        call.sendall(b'{"x":[1,2]}')
        assert call.recv(12) == b"HTTP/1.1 200"
        with download.makefile("rb") as reply:
            assert reply.read().endswith(x.tobytes())
    assert exits(server)


def test_unread_zmq_replies_are_delivered(start, connect):
    server = start()
    peer = connect(to=server, rcvhwm=1)
    for _ in range(40):
        peer.send({"op": "full", "shape": [100_000], "value": 1.0})
    line = b'arrayd_calls_total{op="full"} 40'
    assert wait_until(lambda: line in server.http("GET", "/metrics").body, PATIENCE_S)
    begin_to_drain(server)
    assert [len(peer.receive()[1][0]) for _ in range(40)] == [800_000] * 40
    assert exits(server)


def test_a_job_holds_the_server_and_can_be_asked_about(start):
    server = start()
    job = strict_json(server.http("POST", "/v1/ops/recv", {**RECV, "async": True}).body)["job"]
    begin_to_drain(server)
    assert server.http("GET", f"/v1/jobs/{job}").json()["state"] in ("queued", "running")
    assert server.http("DELETE", f"/v1/jobs/{job}").status == 200
    assert exits(server)


def test_a_job_that_ends_during_the_drain_can_be_fetched(start):
    server = start()
    body = json.dumps({"group": "g", "rank": 1, "peer": 0, "x": [1, 2]}).encode()
    job = server.client.submit("recv", **RECV)
    with server.begin("POST", "/v1/ops/send", len(body)) as sender:
        wait_for_calls(server, 1)
        begin_to_drain(server)
        sender.sendall(body)
        assert sender.recv(12) == b"HTTP/1.1 200"
    assert wait_until(lambda: b"\narrayd_jobs 0\n" in server.http("GET", "/metrics").body)
    assert not wait_until(lambda: not server.alive(), 0.3)
    assert job.wait().tolist() == [1, 2]


def test_a_job_is_seen_to_be_cancelled(start):
    server = start("50ms")
    path = f"/v1/jobs/{server.client.submit('recv', **RECV).id}"
    server.send_signal(signal.SIGTERM)
    assert wait_until(lambda: server.http("GET", path).json()["state"] == "cancelled")


@pytest.mark.slow
@pytest.mark.skipif(ON_GPU, reason="a GPU finishes the product too soon")
@pytest.mark.parametrize("is_job", [False, True])
def test_a_call_that_cannot_be_stopped_is_left_behind(start_server, is_job):
    def memory_in_use():
        return server.client.devices()[0]["memory"]["used"]

    server = start_server(drain_timeout="1s", env={"OPENBLAS_NUM_THREADS": "1"})
    size = server.client.call("full", shape=[6000, 6000], value=1, dtype="int64", out="a")["nbytes"]
    body = json.dumps({"a": "a", "b": "a", "async": is_job}).encode()
    with server.begin("POST", "/v1/ops/matmul", len(body)) as call:
        call.sendall(body)
        assert wait_until(lambda: memory_in_use() >= 2 * size)
        begin_to_drain(server)
        server.send_signal(signal.SIGTERM)
        assert server.exit_status() == 0
    assert "could not be stopped" in server.log()


def test_a_signal_ends_a_slow_start(tmp_path):
    os.mkfifo(tmp_path / "tokens")
    command = command_line(tokens=tmp_path / "tokens")
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE) as process,
        (tmp_path / "tokens").open("w"),  # the server is now waiting to read it
    ):
        process.terminate()
        assert b"before the start" in process.communicate(timeout=PATIENCE_S)[1]
    assert process.returncode == 0


@pytest.mark.parametrize(("drain_timeout", "twice"), [("50ms", False), ("1h", True)])
def test_what_is_left_is_cancelled(start, connect, drain_timeout, twice):
    server = start(drain_timeout)
    for group in "hi":
        server.client.call("group_create", group=group, devices=[0, 1])
    assert server.http("POST", "/v1/ops/recv", {**RECV, "group": "h", "async": True}).status == 202
    peer = connect(to=server)
    peer.send({"op": "recv", **RECV, "group": "i"})
    body = json.dumps(RECV).encode()
    with server.begin("POST", "/v1/ops/recv", len(body)) as call:
        call.sendall(body)
        wait_for_calls(server, 2)
        if twice:
            begin_to_drain(server)
        server.send_signal(signal.SIGTERM)
        assert call.recv(12) == b"HTTP/1.1 499"
    assert peer.receive()[0]["error"]["code"] == "cancelled"
    assert exits(server)
    assert "--drain-timeout" in server.log()


def test_no_library_thread_can_take_a_signal(start_server):
    server = start_server(env={"OPENBLAS_NUM_THREADS": "2"})
    tasks = Path(f"/proc/{server.pid()}/task")
    statuses = [
        (task / "status").read_text() for task in tasks.iterdir() if task.name != tasks.parent.name
    ]
    masks = [int(mask, 16) for mask in re.findall(r"SigBlk:\s*(\w+)", "".join(statuses))]
    if not masks:
        pytest.skip("this system does not show signal masks")
    assert all(mask >> (signal.SIGTERM - 1) & 1 for mask in masks)
