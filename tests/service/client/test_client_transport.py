"""The client's own HTTP, against replies in every shape that a proxy may give them."""

import contextlib
import http.client
import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, wait_until

JSON = b'{"result":{"dtype":"uint8","shape":[3],"part":0},"warnings":[]}'
BODY = JSON + bytes([1, 2, 3])
OK = b"HTTP/1.1 200 OK\r\narrayd-header-length:%d\r\n" % len(JSON)
SIZED = OK + b"content-length: %d\r\n\r\n" % len(BODY) + BODY
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
CHUNKS = b"5;a=b\r\n%s\r\n%X\r\n%s\r\n0\r\nTrailer: 1\r\n\r\n" % (BODY[:5], len(BODY) - 5, BODY[5:])


class Scripted:
    """Answers each request with `reply`, `step` bytes at a time."""

    def __init__(self, reply, step, hangs_up):
        self.reply, self.step, self.hangs_up = reply, step, hangs_up
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.requests = self.closed = self.connections = 0

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                with self.listener.accept()[0] as peer, contextlib.suppress(ConnectionError):
                    self.connections += 1
                    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.answer(peer)
                self.closed += 1

    def answer(self, peer):
        while request := peer.recv(1 << 16):
            assert re.match(rb"POST /v1/ops/\w+ HTTP/1.1\r\nHost: 127.0.0.1:\d+\r\n", request)
            self.requests += 1
            for start in range(0, len(self.reply), self.step):
                peer.sendall(self.reply[start : start + self.step])
                time.sleep(0)
            if self.hangs_up:
                return


@pytest.fixture(params=[0, 0.01], ids=["sleeping", "polling"])
def busy_poll(request):
    return request.param


@pytest.fixture
def script(busy_poll):
    with contextlib.ExitStack() as stack:

        def start(reply, step=1 << 30, hangs_up=False, timeout=PATIENCE_S):
            peer = Scripted(reply, step, hangs_up)
            stack.enter_context(peer.listener)
            thread = threading.Thread(target=peer.serve)
            thread.start()
            stack.callback(thread.join)
            stack.callback(peer.listener.shutdown, socket.SHUT_RDWR)
            url = f"127.0.0.1:{peer.listener.getsockname()[1]}"
            return peer, stack.enter_context(arrayd.connect(url, timeout, busy_poll=busy_poll))

        yield start


@pytest.mark.parametrize("step", [1, 7, 1000])
@pytest.mark.parametrize(
    ("reply", "hangs_up"),
    [
        (SIZED, False),
        (CHUNKED + CHUNKS, False),
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: a\r\n\r\n" + SIZED, False),
        (SIZED.replace(b"OK\r\n", b"OK\r\nConnection: Close\r\n"), True),
        (SIZED.replace(b"1.1", b"1.0"), True),
        (OK + b"\r\n" + BODY, True),
    ],
    ids=["sized", "chunked", "interim", "close", "old", "unsized"],
)
def test_every_framing_is_read(script, reply, hangs_up, step):
    peer, client = script(reply, step, hangs_up)
    assert [client.call("abs").tolist() for _ in range(3)] == [[1, 2, 3]] * 3
    assert (peer.requests, peer.connections) == (3, 3 if hangs_up else 1)


@pytest.mark.parametrize(
    "reply",
    [
        *(b"", SIZED[:20], SIZED[:-40], SIZED[:-1], (CHUNKED + CHUNKS)[:-30]),
        *(b"SSH-2.0\r\n\r\n", CHUNKED + b"no size\r\n", OK + b"A: " + b"a" * (2 << 20)),
        OK + b"Content-Length: %d\r\n\r\n" % len(JSON) + JSON,
    ],
    ids=range(9),
)
def test_a_broken_reply_is_a_network_failure_and_is_not_retried(script, reply):
    peer, client = script(reply, hangs_up=True)
    with pytest.raises((OSError, http.client.HTTPException)):
        client.call("abs")
    assert peer.requests == 1


def test_bytes_that_nobody_asked_for_are_not_the_next_reply(script):
    peer, client = script(SIZED + SIZED[:-3] + bytes(3))
    assert [client.call("abs").tolist() for _ in range(2)] == [[1, 2, 3]] * 2
    assert peer.connections == 2


def test_a_connection_that_was_closed_while_idle_is_replaced(script):
    peer, client = script(SIZED, hangs_up=True)
    for count in (1, 2, 3):
        assert client.call("abs").tolist() == [1, 2, 3]
        assert wait_until(lambda count=count: peer.closed == count)
        time.sleep(2 * arrayd._http._FRESH_S)


def test_a_timeout_ends_the_connection(script):
    peer, client = script(b"", timeout=0.05)
    for count in (1, 2):
        with pytest.raises(TimeoutError):
            client.call("abs")
        assert wait_until(lambda count=count: peer.closed == count)


def test_small_and_large_calls_of_several_threads(server, busy_poll):
    def work(seed):
        for length in (1, 20_000, 3, 1_000_000, 5):
            values = np.arange(seed, seed + length)
            assert np.array_equal(client.call("negative", x=values), -values)

    with arrayd.connect(server.url, busy_poll=busy_poll) as client:
        work(0)
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(work, range(3)))


@pytest.mark.parametrize(
    ("url", "options"),
    [
        ("localhost/a b", {}),
        ("localhost", {"token": "a\r\nB: c"}),
        ("localhost", {"busy_poll": -1}),
    ],
)
def test_what_would_break_a_request_is_refused(url, options):
    with pytest.raises(ValueError, match=r"address|token|busy_poll"):
        arrayd.connect(url, **options)


def test_a_stream_starts_a_job(stream, client):
    started = stream.call("negative", x=[1, 2], out="y", **{"async": True})
    assert wait_until(lambda: stream.call("job", job=started["job"])["state"] == "done")
    assert client.get("y").tolist() == [-1, -2]
    stream.call("job_cancel", job=started["job"])
