"""Calls in the background, deadlines and cancellation."""

import contextlib
import json

import numpy as np
import pytest

import arrayd
from harness import error_codes, logical_devices, names, strict_json, wait_until
from oracle import assert_close, assert_same
from samples import sample, step

MIB = 1 << 20


def submit(server, op, **args):
    response = server.http("POST", f"/v1/ops/{op}", {**args, "async": True})
    assert response.status == 202, response.body
    return strict_json(response.body)["job"]


def state_of(server, job):
    return server.client.call("job", id=job)["state"]


def outcome(server, job):
    """The finished job, which is then forgotten."""
    assert wait_until(lambda: state_of(server, job) not in ("queued", "running"), 120)
    report = server.client.call("job", id=job)
    server.client.call("job_cancel", id=job)
    return report


@pytest.fixture
def small(start_server):
    return start_server(devices=logical_devices(2), device_memory="8MiB", job_workers=2, max_jobs=4)


def test_a_job_gives_the_reply_of_its_call(server):
    job = submit(server, "fft", x=[1, 2, 3, 4])
    assert wait_until(lambda: state_of(server, job) == "done", 120)
    report = server.http("GET", f"/v1/jobs/{job}").json()
    assert (report["id"], report["op"], report["progress"]) == (job, "fft", 1)
    assert report["reply"]["result"]["data"] == [[10, 0], [-2, 2], [-2, 0], [-2, -2]]
    assert [listed["id"] for listed in server.http("GET", "/v1/jobs").json()["jobs"]] == [job]
    assert server.http("DELETE", f"/v1/jobs/{job}").json()["state"] == "done"
    server.http("GET", f"/v1/jobs/{job}").error("not_found")


@pytest.mark.parametrize("length", [10, 300_000])
def test_a_job_keeps_its_own_copy_of_the_data(server, rng, length):
    x = sample(rng, length)
    program = {"steps": [step("negative", "y", x=x), step("abs", "$z", x="y")], "return": ["$z"]}
    header, parts = arrayd._wire.encode({**program, "async": True})
    headers = {"Arrayd-Header-Length": str(len(header))}
    response = server.http("POST", "/v1/ops/run", b"".join([header, *parts]), headers)
    reply = outcome(server, strict_json(response.body)["job"])["reply"]
    assert_same(reply["result"]["$z"], np.abs(x))
    assert reply["kept"] == {"y": server.client.info("y")}


def test_a_failed_job_gives_its_error(server):
    report = outcome(server, submit(server, "cholesky", x=[[-1.0]], out="y"))
    assert (report["state"], report["reply"]["error"]["code"]) == (
        "failed",
        "not_positive_definite",
    )
    assert outcome(server, submit(server, "sum", y=1))["reply"]["error"]["param"] == "y"
    assert server.client.list() == []


def waiting_job(server, group="g", **args):
    """A job that runs until somebody sends to it."""
    server.client.call("group_create", group=group, devices=[0])
    return submit(server, "recv", group=group, peer=0, out=f"from-{group}", **args)


def test_cancelling_running_and_queued_jobs(small):
    running = [waiting_job(small, f"g{i}") for i in range(2)]
    queued = [submit(small, "negative", x=[i], out=f"y{i}") for i in range(2)]
    assert [state_of(small, job) for job in running + queued] == ["running"] * 2 + ["queued"] * 2
    refusal = small.http("POST", "/v1/ops/abs", {"x": 1, "async": True})
    assert (refusal.status, b"--max-jobs" in refusal.body) == (429, True)

    for job in (queued[0], running[0]):
        assert small.http("DELETE", f"/v1/jobs/{job}").json()["state"] == "cancelled"
        assert outcome(small, job)["reply"]["error"]["code"] == "cancelled"
    assert outcome(small, queued[1])["state"] == "done"
    small.client.call("send", x=[5], group="g1", peer=0)
    assert outcome(small, running[1])["state"] == "done"
    assert names(small.client) == ["from-g1", "y1"]


def test_a_cancelled_job_has_published_nothing_and_a_finished_one_everything(server, client):
    steps = [step("full", "a", shape=[20_000], value=1), step("cumsum", "b", x="a")]
    for _ in range(100):
        job = submit(server, "run", steps=steps)
        client.call("job_cancel", id=job)
        with contextlib.suppress(arrayd.Error):  # one that had finished is forgotten
            if outcome(server, job)["state"] == "cancelled":
                assert wait_until(lambda: server.bytes_held() == 0)
                continue
        assert names(client) == ["a", "b"]
        server.clear()


def test_a_job_times_out(small):
    report = outcome(small, waiting_job(small, timeout_ms=50))
    assert (report["state"], report["reply"]["error"]["code"]) == ("failed", "timeout")


def test_finished_jobs_are_limited(start_server):
    server = start_server(jobs_kept=2)
    jobs = []
    for value in range(4):
        jobs.append(submit(server, "abs", x=value))
        assert wait_until(lambda: state_of(server, jobs[-1]) == "done", 120)
    listed = lambda: [job["id"] for job in server.client.call("jobs")["jobs"]]  # noqa: E731
    assert wait_until(lambda: listed() == jobs[:1:-1])


def test_finished_jobs_expire_with_their_memory(start_server):
    server = start_server(job_retention="100ms")
    submit(server, "full", shape=[MIB], value=1)
    assert wait_until(lambda: server.client.call("jobs")["jobs"] == [], 120)
    assert server.bytes_held() == 0


def test_tiled_work_reports_progress_and_can_be_cancelled(server, client):
    client.call("random", distribution="normal", shape=[400_000, 2], seed=1, out="x")
    client.call("full", shape=[400_000], value=1.0, out="v")
    args = {"x": "x", "y": "x", "v": "v", "kernel": {"name": "gaussian", "sigma": 1}}
    job = submit(server, "kernel_matvec", **args, max_device_memory=1 << 18, out="kv")
    assert wait_until(lambda: client.call("job", id=job)["progress"] > 0, 120)
    assert client.call("sum", x=[1, 2]) == 3
    report = client.call("job_cancel", id=job)
    assert (report["state"], report["progress"] < 1) == ("cancelled", True)
    outcome(server, job)
    assert names(client) == ["v", "x"]


def test_a_call_within_its_deadline(client, rng):
    x = sample(rng, 100_000, "float64")
    assert_close(client.call("fft", x=x, timeout_ms=100_000), np.fft.fft(x))
    assert client.call("abs", x=-1, out="y", timeout_ms=100_000) == client.info("y")


def test_a_late_call_is_answered_and_keeps_nothing(server, client, refuse):
    steps = [step("cumsum", "$t", x="$t" if i else "x") for i in range(2000)]
    client.call("full", shape=[2000], value=0.0, out="x")
    program = {"steps": [*steps, step("max", "y", x="$t")], "timeout_ms": 1}
    refuse("run", program, code="timeout")
    client.delete("x")
    assert wait_until(lambda: server.bytes_held() == 0, 120)
    assert client.list() == []


def test_the_server_has_a_deadline_of_its_own(start_server):
    client = start_server(call_timeout="50ms").client
    client.call("group_create", group="g", devices=[0])
    with pytest.raises(arrayd.Error, match="--call-timeout"):
        client.call("recv", group="g", peer=0)


def test_closing_the_connection_cancels_a_call(server, client):
    client.call("group_create", group="g", devices=[0])
    body = json.dumps({"group": "g", "peer": 0, "out": "y"}).encode()
    queued = lambda: sum(device["queued"] for device in client.devices())  # noqa: E731
    with server.begin("POST", "/v1/ops/recv", len(body)) as peer:
        peer.sendall(body)
        assert wait_until(lambda: queued() == 1)
    assert wait_until(lambda: queued() == 0)
    client.call("send", x=[1], group="g", peer=0)
    assert_same(client.call("recv", group="g", peer=0), [1])
    client.call("group_leave", group="g")


def test_following_a_job_over_zmq(connect):
    peer = connect()
    job = peer.exchange([{"op": "abs", "x": 1, "out": "y", "async": True}])[0]["job"]
    state = lambda: peer.exchange([{"op": "job", "job": job}])[0]["result"]["state"]  # noqa: E731
    assert wait_until(lambda: state() == "done", 120)
    peer.send({"op": "job_cancel", "id": job})
    reply, _ = peer.receive()
    assert (reply["id"], reply["result"]["state"]) == (job, "done")
    replies = peer.exchange([{"op": "job", "job": job}, {"op": "job"}])
    assert error_codes(replies) == ["not_found", "invalid_argument"]
