"""get and info with `after`, on both transports."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import error_codes, wait_until
from metrics import metric
from oracle import assert_same
from samples import from_npy


def watched_by(server, count, headers=None):
    return wait_until(lambda: metric(server, "watchers", headers) == count)


def watch(name, after=0, **more):
    return {"op": "info", "name": name, "after": after, "id": name, **more}


@pytest.fixture
def later():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


def test_one_write_wakes_every_watcher_of_its_name_and_no_other(server, client, connect, later):
    old = client.put("x", [1])["version"]
    download = later(server.http, "GET", f"/v1/arrays/x?after={old}")
    info = later(server.http, "GET", f"/v1/arrays/x/info?after={old}")
    values = later(client.get, "x", after=old)
    peer = connect()
    peer.send({"op": "get", "name": "x", "after": old})
    assert watched_by(server, 4)
    client.put("other", [1])
    assert metric(server, "watchers") == 4

    new = client.put("x", np.int8([2, 3]))

    assert info.result().json() == new
    assert download.result().headers["ETag"] == f'"{new["version"]}"'
    assert_same(from_npy(download.result().body), np.int8([2, 3]))
    assert_same(values.result(), np.int8([2, 3]))
    reply, parts = peer.receive()
    assert (reply["version"], parts) == (new["version"], [b"\2\3"])
    assert metric(server, "watchers") == 0


def test_another_version_answers_at_once(client, connect, refuse):
    info = client.put("x", [1])
    assert client.info("x", after=0) == client.info("x", after=info["version"] + 1) == info
    assert connect().exchange([watch("x")])[0]["result"] == info
    refuse("info", {"name": "absent", "after": 5}, "name", "not_found")


def test_deleting_and_expiry_end_a_wait(server, client, connect):
    peer = connect()
    peer.send(watch("x", client.put("x", [1])["version"]))
    assert watched_by(server, 1)
    client.delete("x")
    assert error_codes([peer.receive()[0]]) == ["not_found"]
    with pytest.raises(arrayd.NotFoundError):
        client.info("x", after=client.put("x", [1], ttl=0.05)["version"])


def test_time_runs_out(server, client, connect, refuse):
    version = client.put("x", [1])["version"]
    error = refuse(
        "get", {"name": "x", "after": version, "timeout_ms": 20}, "timeout_ms", "timeout"
    )
    assert error.details == {"version": version}
    peer = connect()
    peer.send(watch("slow", timeout_ms=300))
    peer.send(watch("quick", timeout_ms=10))
    replies = [peer.receive()[0] for _ in range(2)]
    assert error_codes(replies) == ["timeout"] * 2
    assert [reply["id"] for reply in replies] == ["quick", "slow"]
    for path in ("x", "x/info"):
        url = f"/v1/arrays/{path}?after={version}&timeout_ms=10"
        server.http("GET", url).error("timeout")
        assert server.http("GET", url, headers={"If-None-Match": f'"{version}"'}).status == 304


@pytest.mark.parametrize("bad", [{"after": -1}, {"after": "x"}, {"timeout_ms": 0}, {"odd": 1}])
def test_a_mistake_is_refused_without_waiting(connect, refuse, bad):
    refuse("info", {"name": "x", "after": 0, **bad}, *bad)
    assert error_codes(connect().exchange([watch("x", **bad)])) == ["invalid_argument"]


def test_watchers_take_no_worker_and_their_peer_can_wake_them(server, connect):
    peer = connect()
    for _ in range(200):
        peer.send(watch("x"))
    assert watched_by(server, 200)
    peer.send({"op": "sum", "x": [1, 2], "id": "sum"})
    assert peer.receive()[0]["id"] == "sum"
    peer.send({"op": "put", "x": [1], "out": "x"})
    assert len({peer.receive()[0]["result"]["version"] for _ in range(201)}) == 1


def test_a_watcher_follows_earlier_writes_and_holds_back_its_chain(server, client, connect):
    old = client.put("x", [1])["version"]
    peer = connect()
    calls = [{"op": "put", "x": [2], "out": "x"}, watch("x", old), {"op": "delete", "name": "x"}]
    put, seen, _ = peer.exchange(calls)
    assert seen["result"] == put["result"]

    peer.send(watch("go", chain="c"))
    peer.send({"op": "copy", "x": "go", "out": "copied", "chain": "c"})
    assert watched_by(server, 1)
    client.put("go", [7])
    assert [peer.receive()[0]["result"]["name"] for _ in range(2)] == ["go", "copied"]


def test_followers_reach_the_last_of_many_writes(server, client, connect, later):
    def follow(ask):
        version = size = 0
        while size < 100:
            info = ask(version)
            assert info["version"] > version
            version, (size,) = info["version"], info["shape"]
        return version

    peer = connect()
    followers = [
        later(follow, lambda version: client.info("x", after=version)),
        later(follow, lambda version: peer.exchange([watch("x", version)])[0]["result"]),
    ]
    last = [client.put("x", np.zeros(size)) for size in range(1, 101)][-1]
    assert [follower.result() for follower in followers] == [last["version"]] * 2


def test_a_client_that_leaves_is_forgotten(server, connect):
    leaving, staying = connect(), connect()
    leaving.send(watch("x"))
    staying.send(watch("x"))
    with server.begin("GET", "/v1/arrays/x?after=0"):
        assert watched_by(server, 3)
    leaving.socket.close(0)
    assert watched_by(server, 1)
    server.client.put("x", [1])
    assert staying.receive()[0]["result"]["name"] == "x"


def test_namespaces_share_the_limit_and_stopping_releases_all(
    start_server, connect, later, tmp_path
):
    (tmp_path / "tokens").write_text("a red read\nb blue write")
    server = start_server(tokens=tmp_path / "tokens", max_watchers=2, drain_timeout="1h")
    red, blue = ({"Authorization": f"Bearer {token}"} for token in "ab")
    peer = connect(to=server)
    peer.send(watch("x", token="a"))
    over_http = later(server.http, "GET", "/v1/arrays/x?after=0", headers=red)
    assert watched_by(server, 2, red)
    refused = server.http("GET", "/v1/arrays/x?after=0", headers=red).error("overloaded")
    assert "--max-watchers" in refused["message"]
    assert error_codes(peer.exchange([watch("x", token="a")])) == ["overloaded"]

    own = later(server.http, "GET", "/v1/arrays/x/info?after=0", headers=blue)
    assert watched_by(server, 3, red)
    assert server.http("PUT", "/v1/arrays/x", "1", blue).json() == own.result().json()
    assert metric(server, "watchers", red) == 2

    server.send_signal(signal.SIGTERM)
    over_http.result().error("cancelled")
    assert error_codes([peer.receive()[0]]) == ["cancelled"]
    assert server.exit_status() == 0
