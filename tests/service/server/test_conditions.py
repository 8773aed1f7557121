"""Conditional requests, entity tags, and header fields that change what a body means."""

import contextlib
import http.client
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import PATIENCE_S, strict_json
from oracle import assert_same
from samples import to_npy

PATH = "/v1/arrays/x"
VALUES = np.arange(24, dtype=np.int16).reshape(4, 6)
JSON = {"Accept": "application/json"}
REPRESENTATIONS = [
    ("", {}),
    ("", JSON),
    ("?format=raw", {}),
    ("?order=F", {}),
    ("?format=raw&order=F", {}),
    ("?format=raw&offset=2&length=8", {}),
    ("?format=raw&offset=4&length=8", {}),
]


def failed_version(response):
    error = strict_json(response.body)["error"]
    assert (response.status, error["code"]) == (412, "conflict"), error
    return error["details"]["version"]


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
@pytest.mark.parametrize(
    ("field", "value", "holds"),
    [
        ("If-None-Match", "*", False),
        ("If-None-Match", '"*"', False),
        ("If-None-Match", '"1", W/"{}"', False),
        ("If-None-Match", '"{}-json"', False),
        ("If-None-Match", '"1", "other"', True),
        ("If-Match", "*", True),
        ("If-Match", "{}", True),
        ("If-Match", '"1", "{}-raw"', True),
        ("If-Match", '"1"', False),
        ("If-Match", 'W/"{}"', False),
        ("If-Match", "nonsense", False),
    ],
)
def test_write_of_a_name_that_exists(server, client, method, field, value, holds):
    info = client.put("x", VALUES)
    response = server.http(method, PATH, "[7]", {field: value.format(info["version"])})
    if not holds:
        assert failed_version(response) == info["version"]
        assert client.list() == [info]
    elif method == "PUT":
        assert response.json() == client.info("x")
        assert_same(client.get("x"), [7])
    else:
        assert (response.json(), client.list()) == ({"deleted": "x"}, [])


def test_write_of_a_name_that_is_absent(server, client):
    for tag in ("*", '"0"', '"1"'):
        assert failed_version(server.http("PUT", PATH, "[7]", {"If-Match": tag})) == 0
        server.http("DELETE", PATH, headers={"If-Match": tag}).error("not_found")
    assert server.http("PUT", PATH, "[7]", {"If-None-Match": "*"}).json() == client.info("x")


@pytest.mark.parametrize("length", [3, 100_000], ids=["small", "streamed"])
@pytest.mark.parametrize(
    ("field", "status"), [("If-None-Match: *", b"412"), ("If-Match: *", b"200")]
)
def test_condition_is_decided_when_the_body_has_arrived(server, client, length, field, status):
    if status == b"200":
        client.put("x", [1])
    body = to_npy(np.zeros(length))
    with server.begin("PUT", PATH, len(body), f"{field}\r\nExpect: 100-continue\r\n") as peer:
        assert peer.recv(100).startswith(b"HTTP/1.1 100")
        client.put("x", [2])
        peer.sendall(body)
        assert peer.recv(12) == b"HTTP/1.1 " + status
    assert_same(client.get("x"), np.zeros(length) if status == b"200" else [2])


def test_a_failed_condition_spares_the_upload(server, client):
    version = client.put("x", [1])["version"]
    fields = f'If-None-Match: "1"\r\nIf-None-Match: "{version}"\r\nExpect: 100-continue\r\n'
    with server.begin("PUT", PATH, 1 << 30, fields) as peer:
        assert peer.recv(12) == b"HTTP/1.1 412"


def test_writers_that_race(server, client):
    def race(headers):
        body = to_npy(np.ones(20_000))
        with ThreadPoolExecutor(6) as threads:
            replies = threads.map(lambda _: server.http("PUT", PATH, body, headers), range(24))
            return sorted(reply.status for reply in replies)

    assert race({"If-None-Match": "*"}) == [200] + [412] * 23
    assert race({"If-Match": f'"{client.info("x")["version"]}"'}) == [200] + [412] * 23
    assert race({"If-Match": "*"}) == [200] * 24
    assert_same(client.get("x"), np.ones(20_000))


@pytest.mark.parametrize(
    ("route", "field", "value", "code"),
    [
        (f"PUT {PATH}", "Content-Range", "bytes 0-2/100", "invalid_format"),
        (f"PUT {PATH}", "Range", "bytes=0-2", "invalid_argument"),
        (f"PUT {PATH}", "Content-Encoding", "identity, gzip", "invalid_format"),
        (f"PUT {PATH}", "Content-Transfer-Encoding", "base64", "invalid_format"),
        (f"PUT {PATH}", "Transfer-Encoding", "gzip, chunked", "invalid_format"),
        (f"PUT {PATH}", "If-None-Match", "x.npy", "invalid_argument"),
        (f"PUT {PATH}", "If-Unmodified-Since", "Sat, 01 Jan 2000 00:00:00 GMT", "unsupported"),
        (f"DELETE {PATH}", "If-Unmodified-Since", "Sat, 01 Jan 2000 00:00:00 GMT", "unsupported"),
        ("POST /v1/ops/put?out=x", "Content-Range", "bytes 0-2/100", "invalid_format"),
        ("POST /v1/ops/put?out=x", "If-None-Match", "*", "unsupported"),
        ("POST /v1/ops/negative?out=x", "If-Match", '"1"', "unsupported"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused(server, client, route, field, value, code):
    info = client.put("x", VALUES)
    assert field in server.http(*route.split(), to_npy([1]), {field: value}).error(code)["message"]
    assert client.list() == [info]


def test_a_condition_is_given_once(server):
    response = server.http("PUT", PATH + '?if_version={"x":0}', "[1]", {"If-None-Match": "*"})
    assert response.error("invalid_argument")["param"] == "if_version"


def test_a_tag_stands_for_one_representation(server, client):
    version = client.put("x", VALUES)["version"]
    wholes = [server.http("GET", PATH + query, headers=fields) for query, fields in REPRESENTATIONS]
    assert wholes[0].headers["ETag"] == f'"{version}"'
    for (query, fields), whole in zip(REPRESENTATIONS, wholes, strict=True):
        for other in wholes:
            tag = other.headers["ETag"]
            resumed, cached, matched = (
                server.http("GET", PATH + query, headers=fields | condition)
                for condition in (
                    {"If-Range": tag, "Range": "bytes=4-"},
                    {"If-None-Match": tag},
                    {"If-Match": tag},
                )
            )
            same, afresh = other is whole, (200, whole.body)
            assert (resumed.status, resumed.body) == ((206, whole.body[4:]) if same else afresh)
            assert (cached.status, cached.body) == ((304, b"") if same else afresh)
            assert (matched.status, matched.body) == afresh
            assert cached.headers["ETag"] == whole.headers["ETag"]
            assert cached.headers["Vary"] == resumed.headers["Vary"] == "Accept"


@pytest.mark.parametrize("value", ["*", 'W/"{}"', "Sat, 01 Jan 2000 00:00:00 GMT"])
def test_only_a_strong_tag_resumes(server, client, value):
    headers = {"If-Range": value.format(client.put("x", VALUES)["version"]), "Range": "bytes=4-"}
    assert server.http("GET", PATH, headers=headers).status == 200


@pytest.mark.parametrize("length", [3, 100_000], ids=["small", "streamed"])
def test_not_modified_has_the_length_but_no_body(server, client, length):
    client.put("x", np.zeros(length))
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_S)
    with contextlib.closing(connection):
        for status, headers in [(304, {"If-None-Match": "*"}), (200, {})]:
            connection.request("GET", f"{PATH}?format=raw", headers=headers)
            reply = connection.getresponse()
            assert (reply.status, reply.headers["Content-Length"]) == (status, str(8 * length))
            assert reply.read() == bytes(8 * length if status == 200 else 0)


@pytest.mark.parametrize("path", [PATH, f"{PATH}/info"])
def test_conditional_read(server, client, path):
    tag = f'"{client.put("x", VALUES)["version"]}"'
    assert server.http("GET", path, headers={"If-None-Match": tag}).status == 304
    assert server.http("GET", path, headers={"If-Match": tag}).status == 200
    client.put("x", VALUES)
    assert server.http("GET", path, headers={"If-None-Match": tag}).status == 200
    server.http("GET", path, headers={"If-Match": tag}).error("conflict")
