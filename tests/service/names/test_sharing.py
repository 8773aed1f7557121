"""Whatever one namespace makes the server hold, the others still have their share."""

import contextlib
import json
import signal

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, error_codes, logical_devices, wait_until
from oracle import assert_same
from samples import step

MIB = 1 << 20
TOKENS = "red red admin\nreader red read\ncapped red write 1MiB\nblue blue admin\n"
SMALL = {"device_memory": "8MiB", "host_memory": "8MiB"}
ONE_MIB = {"shape": [MIB], "dtype": "uint8", "value": 1}


@pytest.fixture
def start(start_server, tmp_path):
    """Starts a server with tokens. `server.of(token)` is a client."""
    with contextlib.ExitStack() as clients:

        def start_with_tokens(tokens=TOKENS, **flags):
            (tmp_path / "tokens").write_text(tokens)
            server = start_server(
                tokens=tmp_path / "tokens", devices=logical_devices(1), group_wait="1h", **flags
            )
            server.of = lambda token: clients.enter_context(
                arrayd.connect(server.url, token=token, timeout=PATIENCE_S)
            )
            return server

        yield start_with_tokens


def post(server, token, op, **args):
    return server.http("POST", f"/v1/ops/{op}", args, {"Authorization": f"Bearer {token}"})


def submit(server, token, op, **args):
    response = post(server, token, op, **args, **{"async": True})
    assert response.status == 202, response.body
    return json.loads(response.body)["job"]


def finished(client, job):
    """Its state. A job's reply is fetched only when it has no large data."""
    listed = lambda: {item["id"]: item["state"] for item in client.call("jobs")["jobs"]}  # noqa: E731
    assert wait_until(lambda: listed()[job] not in ("queued", "running"), PATIENCE_S)
    return listed()[job]


def endless(client, group):
    """The arguments of a `recv` that nobody sends to."""
    client.call("group_create", group=group, devices=[0])
    return {"group": group, "peer": 0}


def assert_has_room(client):
    """Half of each of the SMALL budgets."""
    x = np.arange(2 * MIB, dtype=np.uint8)
    for name in "abcd":
        client.put(name, x)
    assert client.call("max", x="a") == 255
    for name in "abcd":
        client.delete(name)


def test_unfinished_jobs(start):
    server = start(max_jobs=4, job_workers=1)
    for token, count in [("red", 4), ("blue", 2)]:
        jobs = [submit(server, token, "recv", **endless(server.of(token), "g"))]
        jobs += [submit(server, token, "abs", x=i) for i in range(count - 1)]
        refusal = post(server, token, "abs", x=1, **{"async": True}).error("overloaded")
        assert "--max-jobs" in refusal["message"]
    blue = server.of("blue")
    blue.call("job_cancel", id=jobs[0])
    assert finished(blue, jobs[1]) == "done"


def test_a_queued_job_times_out(start):
    server = start(job_workers=1)
    red = server.of("red")
    submit(server, "red", "recv", **endless(red, "g"))
    jobs = [submit(server, "red", "abs", x=1, timeout_ms=ms) for ms in (10**6, 30, 10**7, 1, 20)]
    assert [finished(red, jobs[i]) for i in (1, 3, 4)] == ["failed"] * 3
    assert red.call("job", id=jobs[1])["reply"]["error"]["code"] == "timeout"
    assert [red.call("job", id=jobs[i])["state"] for i in (0, 2)] == ["queued"] * 2


def test_a_namespace_evicts_only_its_own_results(start):
    server = start(jobs_kept=4)
    clients = {token: server.of(token) for token in ("reader", "blue")}

    def finish(token, count):
        jobs = []
        for value in range(count):
            jobs.append(submit(server, token, "abs", x=value))
            assert finished(clients[token], jobs[-1]) == "done"
        return jobs

    def kept(token):
        return [job["id"] for job in clients[token].call("jobs")["jobs"]][::-1]

    unread = finish("blue", 1)
    flood = finish("reader", 10)
    assert (kept("blue"), kept("reader")) == (unread, flood[-3:])
    later = finish("blue", 5)
    assert (kept("blue"), kept("reader")) == (later[-2:], flood[-3:])


@pytest.mark.parametrize("token", ["reader", "red"])
def test_the_results_of_jobs(start, token):
    server = start(**SMALL)
    client, blue = server.of(token), server.of("blue")
    jobs = [submit(server, token, "full", **ONE_MIB) for _ in range(20)]
    states = [finished(client, job) for job in jobs]
    assert states.count("done") == 1
    failed = client.call("job", id=jobs[states.index("failed")])
    assert "--job-memory" in failed["reply"]["error"]["message"]
    assert_has_room(blue)
    assert blue.submit("full", shape=[MIB // 2], dtype="uint8", value=1).wait().all()

    client.call("job_cancel", id=jobs[states.index("done")])
    assert client.submit("full", **ONE_MIB).wait().all()


def test_the_arguments_of_jobs(start):
    server = start(**SMALL, job_workers=1)
    submit(server, "red", "recv", **endless(server.of("red"), "g"))
    reader = server.of("reader")
    reader.submit("sum", x=np.ones(MIB, np.uint8))
    with pytest.raises(arrayd.Error, match=r"overloaded.*--job-memory"):
        reader.submit("sum", x=np.ones(MIB, np.uint8))
    with pytest.raises(arrayd.Error, match=r"too_large.*--job-memory"):
        reader.submit("sum", x=np.ones(3 * MIB, np.uint8))
    assert_has_room(server.of("blue"))


def test_a_job_whose_reply_has_no_room_keeps_nothing(start):
    red = start(job_memory="64KiB").of("red")
    steps = [step("abs", "y", x=1), step("full", "$big", **ONE_MIB)]
    with pytest.raises(arrayd.Error, match="--job-memory"):
        red.submit("run", steps=steps, **{"return": ["$big"]}).wait()
    assert red.list() == []


def test_the_only_namespace_has_all_the_memory_but_not_its_readers(start):
    server = start("red red write\nreader red read\n", **SMALL)
    args = {**ONE_MIB, "shape": [3 * MIB]}
    assert server.of("red").submit("full", **args).wait().all()
    with pytest.raises(arrayd.Error, match="--job-memory"):
        server.of("reader").submit("full", **args).wait()


def test_threads_for_timeouts(start):
    """Each long call runs on a thread of its own until it is cancelled."""
    server = start(max_timed_calls=2)
    red = server.of("red")
    red.call("full", shape=[1 << 20, 2], value=1.0, out="x")
    red.call("full", shape=[1 << 20], value=1.0, out="v")
    args = {"x": "x", "y": "x", "v": "v", "kernel": {"name": "gaussian", "sigma": 1}}
    body = json.dumps({**args, "max_device_memory": 1 << 17, "timeout_ms": 10**6}).encode()
    with contextlib.ExitStack() as peers:
        for _ in range(2):
            fields = "Authorization: Bearer red\r\n"
            peer = server.begin("POST", "/v1/ops/kernel_matvec", len(body), fields)
            peers.enter_context(peer).sendall(body)
        assert wait_until(lambda: red.devices()[0]["queued"] == 2, PATIENCE_S)
        refusal = post(server, "red", "abs", x=1, timeout_ms=10**6).error("overloaded")
        assert "--max-timed-calls" in refusal["message"]
        assert server.of("blue").call("abs", x=-1, timeout_ms=10**6) == 1
    assert wait_until(lambda: post(server, "red", "abs", x=1, timeout_ms=10**6).status == 200)


def test_uploads(start):
    server = start(max_uploads=4)
    for token, count in [("red", 4), ("blue", 2)]:
        for _ in range(count):
            begun = post(server, token, "upload_begin", dtype="uint8", shape=[1]).json()
        refusal = post(server, token, "upload_begin", dtype="uint8", shape=[1]).error("overloaded")
        assert "--max-uploads" in refusal["message"]
    post(server, "red", "upload_abort", upload=begun["result"]["upload"]).error("not_found")
    post(server, "blue", "upload_abort", upload=begun["result"]["upload"]).json()
    post(server, "blue", "upload_begin", dtype="uint8", shape=[1]).json()


def test_groups_are_counted_apart_and_refused_before_the_wait(start):
    server = start(max_groups=1)
    for token in ("red", "blue"):
        client = server.of(token)
        client.call("group_create", group="g", devices=[0])
        with pytest.raises(arrayd.Error, match="--max-groups"):
            client.call("group_join", group="h", unique_id="0", world_size=2, first_rank=0)
        client.call("group_create", group="g", devices=[0])


@pytest.mark.parametrize("token", ["reader", "capped"])
def test_unread_zmq_replies(start, connect, token):
    server = start(**SMALL)
    blue = server.of("blue")
    peers = [connect(to=server, rcvhwm=1, rcvbuf=4096) for _ in range(2)]
    for peer in peers:
        for _ in range(12):
            peer.send({"op": "full", **ONE_MIB, "token": token})
    metrics = lambda: server.http("GET", "/metrics", None, {"Authorization": "Bearer blue"}).body  # noqa: E731
    assert wait_until(lambda: b'arrayd_calls_total{op="full"} 24' in metrics(), PATIENCE_S)
    assert_has_room(blue)

    errors = [peer.receive()[0].get("error") for peer in peers for _ in range(12)]
    assert any(errors)
    assert all("--transit-memory" in error["message"] for error in errors if error)
    assert wait_until(lambda: blue.call("devices")["host"]["used"] == 0)
    call = {"op": "full", **ONE_MIB, "shape": [3 * MIB], "token": token}
    assert error_codes(peers[0].exchange([call])) == [None]


@pytest.mark.parametrize("token", ["reader", "capped"])
@pytest.mark.parametrize("form", ["parts", "json"])
def test_stalled_http_bodies(start, token, form):
    server = start(**SMALL)
    blue = server.of("blue")
    fields = f"Authorization: Bearer {token}\r\n"
    if form == "json":
        body = b" " * MIB
    else:
        header = json.dumps({"x": {"dtype": "uint8", "shape": [MIB], "part": 0}}).encode()
        body = header + bytes(MIB)
        fields += f"Arrayd-Header-Length: {len(header)}\r\n"
    with contextlib.ExitStack() as peers:
        for _ in range(20):
            peer = peers.enter_context(server.begin("POST", "/v1/ops/sum", len(body), fields))
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                peer.sendall(body[:-1])
        assert_has_room(blue)
    client = server.of(token)
    with pytest.raises(arrayd.Error, match="--transit-memory"):
        client.call("sum", x=np.ones(5 * MIB, np.uint8))

    def is_served():
        with contextlib.suppress(arrayd.Error):
            return client.call("max", x=np.ones(4 * MIB - 1000, np.uint8)) == 1

    assert wait_until(is_served)


def test_http_replies(start):
    server = start(transit_memory="512KiB")
    steps = [step("abs", "y", x=1), step("full", "$big", **{**ONE_MIB, "shape": [2 * MIB]})]
    for keys in ({}, {"timeout_ms": 10**6}):
        with pytest.raises(arrayd.Error, match="--transit-memory"):
            server.of("capped").call("run", steps=steps, **keys, **{"return": ["$big"]})
    with pytest.raises(arrayd.Error, match="--transit-memory"):
        server.of("reader").call("full", **ONE_MIB)
    assert server.of("red").list() == []
    assert server.of("capped").call("full", **ONE_MIB).all()
    server.of("red").put("x", server.of("red").call("full", **ONE_MIB))
    assert_same(server.of("reader").get("x"), np.ones(MIB, np.uint8))


def test_arrays_that_a_rank_sends_to_itself(start):
    server = start(transit_memory="2MiB")
    red, reader = server.of("red"), server.of("reader")
    pair = endless(red, "g")
    red.call("full", **ONE_MIB, out="x")
    for make_room in (lambda: red.call("recv", **pair), lambda: endless(red, "g")):
        for _ in range(2):
            reader.call("send", x="x", **pair)
        with pytest.raises(arrayd.Error, match="--transit-memory"):
            reader.call("send", x="x", **pair)
        for _ in range(2):
            make_room()
    reader.call("send", x="x", **pair)


def test_failed_chains(start, connect):
    peer = connect(to=start(chains_kept=4))

    def codes(token, chains, x):
        calls = [{"op": "sum", "x": x, "chain": chain, "token": token} for chain in chains]
        return [error_codes(peer.exchange([call]))[0] for call in calls]

    codes("blue", "a", "absent")
    codes("red", "abcdef", "absent")
    assert codes("blue", "a", 1) == ["cancelled"]
    assert codes("red", "abcdef", 1) == [None] * 3 + ["cancelled"] * 3


def test_plans_show_shapes_only_to_admins_and_to_the_only_namespace(start, tmp_path):
    server = start()
    server.of("blue").call("fft", x=np.ones(1234, np.complex64), out="y")
    shapes = lambda token: [  # noqa: E731
        plan["shape"] for plan in server.of(token).call("plans", device=0)["plans"]
    ]
    assert (shapes("red"), shapes("reader"), shapes("capped")) == ([[1234]], [], [])
    assert server.of("reader").call("plans", device=0)["curr_size"] == 1
    for path in ("/metrics", "/v1/devices", "/v1/arrays", "/v1/jobs"):
        body = server.http("GET", path, None, {"Authorization": "Bearer reader"}).body
        assert b"blue" not in body
        assert b"[1234]" not in body

    (tmp_path / "tokens").write_text("reader blue read")
    server.send_signal(signal.SIGHUP)
    assert wait_until(lambda: shapes("reader") == [[1234]])


def test_many_namespaces(start, tmp_path):
    count = 20_000
    server = start("".join(f"t{i} n{i} write\n" for i in range(count)))
    last = server.of(f"t{count - 1}")
    last.call("abs", x=-1, out="brief", ttl=0.01)
    last.put("x", [1, 2])
    (tmp_path / "tokens").write_text("".join(f"u{i} n{i} write\n" for i in range(count + 1)))
    server.send_signal(signal.SIGHUP)
    assert wait_until(lambda: f"for {count + 1} namespaces" in server.log(), PATIENCE_S)
    assert_same(server.of(f"u{count - 1}").get("x"), [1, 2])
    assert server.of(f"u{count}").list() == []
    assert wait_until(lambda: server.of("u0").devices()[0]["memory"]["arrays"] == 16)
