"""--max-connections: probes get past it, and namespaces share it."""

import contextlib
import http.client
import socket

import pytest

from harness import PATIENCE_S, wait_until

PROBES = ["/healthz", "/readyz"]


@pytest.fixture
def held():
    with contextlib.ExitStack() as stack:
        yield stack


def hold_silently(held, server, count):
    address = ("127.0.0.1", server.port)
    return [held.enter_context(socket.create_connection(address, PATIENCE_S)) for _ in range(count)]


def hold_for(held, server, token):
    """The status of a call on a new connection, which stays open."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_S)
    held.callback(connection.close)
    connection.request("GET", "/v1/arrays", headers={"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    assert response.status == 200 or b"--max-connections" in response.read()
    return response.status


@pytest.mark.parametrize("limit", ["connections", "queued"])
def test_probes_are_answered_at_a_limit(start_server, limit):
    full = start_server(**{f"max_{limit}": 1})
    with full.begin("PUT", "/v1/arrays/x", 100, "Expect: 100-continue\r\n") as stalled:
        assert stalled.recv(100).startswith(b"HTTP/1.1 100")
        assert f"--max-{limit}" in full.http("GET", "/v1/arrays").error("overloaded")["message"]
        assert [full.http("GET", path).json() for path in PROBES] == [{"status": "ok"}] * 2


def test_silent_connections_beyond_the_limit_make_way(start_server, held):
    full = start_server(max_connections=2)
    peers = hold_silently(held, full, 2 + 64 + 100)
    assert [peer.recv(1) for peer in peers[2:102]] == [b""] * 100
    for path in PROBES:
        response = full.http("GET", path)
        assert (response.status, response.headers["Connection"]) == (200, "close")
    full.http("GET", "/").error("overloaded")

    peers[0].sendall(b"GET /v1/arrays HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert peers[0].recv(12) == b"HTTP/1.1 200"
    peers[0].close()
    assert wait_until(lambda: full.http("GET", "/v1/arrays").status == 200)


@pytest.mark.parametrize("crowd", ["red", "strangers"])
def test_a_namespace_gets_its_share(start_server, tmp_path, held, crowd):
    (tmp_path / "tokens").write_text("r red write\nb blue read")
    shared = start_server(max_connections=4, tokens=tmp_path / "tokens")
    with contextlib.ExitStack() as crowding:
        if crowd == "red":
            assert [hold_for(crowding, shared, "r") for _ in range(5)] == [200] * 4 + [429]
        else:
            hold_silently(crowding, shared, 4)
        assert [hold_for(held, shared, "b") for _ in range(3)] == [200, 200, 429]
    assert wait_until(lambda: hold_for(held, shared, "b") == 200)
