"""The HTTP transport: framing, raw bytes, ranges, guards and clients that vanish."""

import contextlib
import http.client
import json
import socket
import time

import numpy as np
import pytest

from harness import PATIENCE_S, Response, strict_json, wait_until
from oracle import assert_same
from samples import from_npy, sample, to_npy

VALUES = np.arange(24, dtype=np.int16).reshape(4, 6)
PART = {"dtype": "int16", "shape": [4, 6], "part": 0}


def post_parts(server, op, call, data, header_length=None):
    header = json.dumps(call).encode()
    length = len(header) if header_length is None else header_length
    return server.http(
        "POST", f"/v1/ops/{op}", header + data, {"Arrayd-Header-Length": str(length)}
    )


def chunks(data, size):
    return (data[start : start + size] for start in range(0, len(data), size))


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_health(server, path):
    assert server.http("GET", path).status == 200


@pytest.mark.parametrize("path", ["/v1/nothing", "/v2/ops/fft", "/v1/ops/", "/v1/ops/fft/more"])
def test_unknown_route(server, path):
    server.http("POST", path, {"x": [1]}).error("not_found")


@pytest.mark.parametrize("content_type", ["application/json", "text/plain", "image/png"])
def test_content_type_is_not_trusted(server, content_type):
    headers = {"Content-Type": content_type}
    assert server.http("POST", "/v1/ops/sum", {"x": [1, 2]}, headers).json()["result"]["data"] == 3
    assert from_npy(server.http("POST", "/v1/ops/sum", to_npy([1, 2]), headers).body) == 3


@pytest.mark.parametrize("order", ["C", "F"])
def test_raw_bytes(server, client, order):
    data = VALUES.tobytes(order)
    server.http("PUT", f"/v1/arrays/x?dtype=int16&shape=4,6&order={order}", data).json()
    assert_same(client.get("x"), VALUES)
    assert server.http("GET", f"/v1/arrays/x?format=raw&order={order}").body == data


def test_raw_bytes_that_look_like_a_file(server, client):
    data = to_npy(VALUES)
    server.http("PUT", f"/v1/arrays/x?dtype=uint8&shape={len(data)}", data).json()
    assert client.get("x").tobytes() == data


@pytest.mark.parametrize(
    "query",
    ["int16&shape=23", "int16&shape=25", "int17&shape=24", "int16&shape=-24", "int16&shape=4;6"],
)
def test_raw_bytes_that_do_not_match(server, client, query):
    response = server.http("PUT", f"/v1/arrays/x?dtype={query}", VALUES.tobytes())
    response.error("invalid_argument", "invalid_format")
    assert client.list() == []


def test_parts_in_the_request_and_the_reply(server):
    call = {"a": {**PART, "part": 1, "order": "F"}, "b": {"dtype": "int8", "shape": [], "part": 0}}
    response = post_parts(server, "add", call, b"\5" + VALUES.tobytes("F"))
    length = int(response.headers["Arrayd-Header-Length"])
    assert strict_json(response.body[:length])["result"] == PART
    assert response.body[length:] == (VALUES + 5).tobytes()


@pytest.mark.parametrize(
    ("x", "size", "header_length"),
    [
        (PART, 47, None),
        (PART, 49, None),
        (PART, 0, None),
        ({**PART, "part": 1}, 48, None),
        ({**PART, "part": -1}, 48, None),
        ({**PART, "shape": [2**32, 2**32]}, 0, None),
        ([1], 48, None),
        (PART, 48, 5),
        (PART, 48, 1000),
        (PART, 48, -1),
        (PART, 48, "many"),
    ],
)
def test_parts_that_do_not_match(server, client, x, size, header_length):
    response = post_parts(server, "copy", {"x": x, "out": "y"}, bytes(size), header_length)
    response.error("invalid_argument", "invalid_format", "too_large")
    assert client.list() == []


@pytest.mark.parametrize(("length", "chunk_size"), [(5, 1), (1000, 77), (1_000_000, 65_537)])
def test_chunked_file(server, client, rng, length, chunk_size):
    x = sample(rng, length)
    server.http("PUT", "/v1/arrays/x", chunks(to_npy(x), chunk_size)).json()
    assert_same(client.get("x"), x)
    response = server.http("POST", "/v1/ops/negative", chunks(to_npy(x), chunk_size))
    assert_same(from_npy(response.body), -x)


def test_chunked_json_raw_bytes_and_parts(server, client):
    server.http("PUT", "/v1/arrays/json", chunks(b"[1, 2, 3]", 2)).json()
    assert_same(client.get("json"), [1, 2, 3])
    server.http("PUT", "/v1/arrays/raw?dtype=int16&shape=4,6", chunks(VALUES.tobytes(), 5)).json()
    assert_same(client.get("raw"), VALUES)
    header = json.dumps({"x": PART, "out": "part"}).encode()
    headers = {"Arrayd-Header-Length": str(len(header))}
    server.http("POST", "/v1/ops/put", chunks(header + VALUES.tobytes(), 7), headers).json()
    assert_same(client.get("part"), VALUES)


@pytest.mark.parametrize(
    "body", [to_npy(VALUES)[:-1], to_npy(VALUES) + b"\0"], ids=["short", "long"]
)
def test_chunked_file_of_the_wrong_length(server, client, body):
    server.http("PUT", "/v1/arrays/x", chunks(body, 50)).error("invalid_format")
    assert client.list() == []


@pytest.mark.parametrize("form", ["npy", "raw"])
@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("0-0", slice(0, 1)),
        ("3-200", slice(3, 201)),
        ("301-", slice(301, None)),
        ("-7", slice(-7, None)),
        ("500-99999", slice(500, None)),
    ],
)
def test_range(server, client, form, text, span):
    client.put("x", np.arange(100.0))
    path = f"/v1/arrays/x?format={form}"
    whole = server.http("GET", path).body
    response = server.http("GET", path, headers={"Range": f"bytes={text}"})
    start, stop, _ = span.indices(len(whole))
    assert (response.status, response.body) == (206, whole[span])
    assert response.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{len(whole)}"


def test_range_past_the_end(server, client):
    client.put("x", VALUES)
    response = server.http("GET", "/v1/arrays/x?format=raw", headers={"Range": "bytes=48-"})
    assert response.status in (400, 416)


def test_if_match_notices_a_replaced_array(server, client):
    client.put("x", VALUES)
    tag = server.http("GET", "/v1/arrays/x").headers["ETag"]
    assert server.http("GET", "/v1/arrays/x", headers={"If-Match": tag}).status == 200
    client.put("x", VALUES)
    server.http("GET", "/v1/arrays/x", headers={"If-Match": tag}).error("conflict")
    assert server.http("GET", "/v1/arrays/x").headers["ETag"] != tag


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": "null"},
        {"Host": "elsewhere.invalid"},
        {"Host": "localhost.elsewhere.invalid"},
    ],
)
def test_foreign_origin_or_host(server, client, headers):
    server.http("PUT", "/v1/arrays/x", "[1]", headers).error("forbidden")
    assert client.list() == []


def test_own_origin(server):
    assert server.http("GET", "/v1/arrays", headers={"Origin": server.url}).status == 200


def test_abandoned_uploads_leave_nothing(server, client):
    body = to_npy(np.zeros(10_000_000, np.uint8))
    for _ in range(20):
        with server.begin("PUT", "/v1/arrays/x", len(body)) as peer:
            peer.sendall(body[:5_000_000])
    assert wait_until(lambda: server.bytes_held() == 0)
    assert client.list() == []


def test_abandoned_download_leaves_nothing(server, client):
    client.put("x", np.zeros(40_000_000, np.uint8))
    with server.begin("GET", "/v1/arrays/x") as peer:
        assert peer.recv(4096).startswith(b"HTTP/1.1 200")
    client.delete("x")
    assert wait_until(lambda: server.bytes_held() == 0)


def test_download_survives_deletion_and_delays_nobody(server, client):
    x = np.arange(5_000_000)
    client.put("x", x)
    peer = server.begin("GET", "/v1/arrays/x?format=raw")
    with contextlib.closing(peer), peer.makefile("rb") as reply:
        while reply.readline().strip():
            pass
        client.delete("x")
        assert client.call("sum", x=np.ones(x.size, np.int64)) == x.size
        assert_same(np.frombuffer(reply.read(x.nbytes), x.dtype), x)


def test_wrong_method_names_the_right_ones(server):
    response = server.http("POST", "/v1/arrays/x", "[1]")
    assert (response.status, response.headers["Allow"]) == (405, "PUT, GET, DELETE")
    assert "PUT" in strict_json(response.body)["error"]["message"]


def test_head(server, client):
    client.put("x", np.zeros(1_000_000))
    response = server.http("HEAD", "/v1/arrays/x?format=raw")
    assert (response.headers["Content-Length"], response.body) == ("8000000", b"")


def test_query_adds_to_a_json_call(server, client):
    server.http("POST", "/v1/ops/negative?out=7", {"x": [1]}).json()
    assert_same(client.get("7"), [-1])
    assert server.http("POST", "/v1/ops/info?name=7").json()["result"] == client.info("7")


def test_escaped_nul_does_not_shorten_a_name(server, client):
    client.put("x", [1])
    server.http("DELETE", "/v1/arrays/x%00y").error("invalid_argument")
    assert len(client.list()) == 1


def test_if_range_restarts_the_download_of_a_replaced_array(server, client):
    tag = f'"{client.put("x", VALUES)["version"]}"'
    headers = {"Range": "bytes=4-", "If-Range": tag}
    assert server.http("GET", "/v1/arrays/x", headers=headers).status == 206
    client.put("x", VALUES)
    assert server.http("GET", "/v1/arrays/x", headers=headers).status == 200


def test_range_of_a_streamed_reply(server, client, rng):
    client.put("x", sample(rng, 1_000_000))
    whole = server.http("GET", "/v1/arrays/x").body
    part = server.http("GET", "/v1/arrays/x", headers={"Range": "bytes=101-3000000"}).body
    assert part == whole[101:3_000_001]


def test_large_empty_and_small_parts_together(client, rng):
    arrays = [sample(rng, length) for length in (0, 300_000, 0, 5, 100_000, 0)]
    assert_same(client.call("concatenate", arrays=arrays), np.concatenate(arrays))
    assert client.call("concatenate", arrays=arrays, dry_run=True)["shape"] == [400_005]


def test_limits_name_their_flags(start_server):
    limits = {"json_size": 2000, "json_depth": 3, "json_elements": 4, "npy_header": 64, "parts": 1}
    limited = start_server(**{f"max_{name}": value for name, value in limits.items()})
    refusals = {
        "json-size": limited.http("POST", "/v1/ops/sum", chunks(b" " * 2000 + b"{}", 300)),
        "json-depth": limited.http("POST", "/v1/ops/sum", {"x": [[[1]]]}),
        "json-elements": limited.http("POST", "/v1/ops/copy", {"x": [1] * 5}),
        "npy-header": limited.http("POST", "/v1/ops/sum", to_npy([1])),
        "parts": post_parts(limited, "add", {"a": PART, "b": {**PART, "part": 1}}, bytes(96)),
    }
    for name, response in refusals.items():
        assert f"--max-{name}" in response.error("too_large")["message"]


TEBIBYTE_NPY = to_npy(np.uint8([1])).replace(b"(1,), }" + b" " * 12, b"(%d,), }" % (1 << 40))


@pytest.mark.parametrize(
    ("start", "code", "flag"),
    [
        (b"[" + b"1," * 1000, "too_large", "--max-json-size"),
        (TEBIBYTE_NPY, "out_of_memory", "--host-memory"),
    ],
    ids=["json", "npy"],
)
def test_a_long_body_is_refused_at_its_start(server, start, code, flag):
    with server.begin("PUT", "/v1/arrays/x", 128 + (1 << 40)) as peer:
        peer.sendall(start)
        with http.client.HTTPResponse(peer) as reply:
            reply.begin()
            refused = Response(reply.status, reply.headers, reply.read())
    assert flag in refused.error(code)["message"]
    assert refused.headers["X-Request-Id"] in server.log()


@pytest.mark.parametrize("limit", ["connections", "queued"])
def test_a_stalled_upload_holds_its_place_until_the_timeout(start_server, limit):
    limited = start_server(stall_timeout="2s", **{f"max_{limit}": 1})
    with limited.begin("PUT", "/v1/arrays/x", 100, "Expect: 100-continue\r\n") as stalled:
        assert stalled.recv(100).startswith(b"HTTP/1.1 100")
        response = limited.http("GET", "/v1/arrays")
        assert response.status == 429
        assert f"--max-{limit}" in strict_json(response.body)["error"]["message"]
        assert response.headers["Retry-After"]
        assert stalled.recv(1) == b""
    assert wait_until(lambda: "--stall-timeout" in limited.log())
    assert wait_until(lambda: limited.http("GET", "/v1/arrays").status == 200)


@pytest.mark.parametrize("busy_poll", ["0", "100ms"])
def test_a_brisk_client_may_pipeline_and_close(start_server, busy_poll):
    """Pipelined requests wait in the server's buffer, where polling the socket cannot see them."""
    polling = start_server(busy_poll=busy_poll)
    head = b"POST /v1/ops/sum HTTP/1.1\r\nHost: localhost\r\nContent-Length: 11\r\n"
    with (
        socket.create_connection(("127.0.0.1", polling.port), PATIENCE_S) as peer,
        peer.makefile("rb") as replies,
    ):
        for depth in [1] * 8 + [3] + [1] * 8:
            time.sleep(0.001)
            peer.sendall(b"".join(head + b'\r\n{"x":[%d,1]}' % i for i in range(depth)))
            for i in range(depth):
                assert replies.readline().startswith(b"HTTP/1.1 200")
                length = int(http.client.parse_headers(replies)["Content-Length"])
                assert strict_json(replies.read(length))["result"]["data"] == i + 1
        peer.sendall(head + b'Connection: close\r\n\r\n{"x":[7,1]}')
        assert strict_json(replies.read().partition(b"\r\n\r\n")[2])["result"]["data"] == 8


def test_json_counts_against_the_host_budget(start_server):
    limited = start_server(host_memory="4MiB")
    error = limited.http("POST", "/v1/ops/sum", {"x": [1] * 100_000}).error("out_of_memory")
    assert "--host-memory" in error["message"]
    for _ in range(5):
        assert limited.client.call("sum", x=[1] * 10_000) == 10_000


def test_stopping_in_the_middle_of_transfers(start_server):
    stopping = start_server()
    body = to_npy(np.zeros(20_000_000, np.uint8))
    stopping.http("PUT", "/v1/arrays/x", body).json()
    with (
        stopping.begin("PUT", "/v1/arrays/y", len(body)) as upload,
        stopping.begin("GET", "/v1/arrays/x") as download,
    ):
        upload.sendall(body[:10_000_000])
        assert download.recv(1)
        stopping.stop()
