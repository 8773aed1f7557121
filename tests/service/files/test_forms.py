"""Multipart forms as bodies."""

import numpy as np
import pytest

from bundles import BOUNDARY, FORM_TYPE, from_npz, to_form, to_npz
from harness import names
from oracle import assert_close, assert_same
from samples import from_npy, sample, to_npy

X = np.arange(6.0)
GOOD = to_form(x=to_npy(X), axis="0")


def post(server, op, **fields):
    return server.http("POST", f"/v1/ops/{op}", to_form(**fields), FORM_TYPE)


def test_curl(client, shell, tmp_path, rng):
    a, b = np.triu(sample(rng, (200, 200))) + 50 * np.eye(200), sample(rng, 200)
    np.save(tmp_path / "a.npy", np.asfortranarray(a))
    np.save(tmp_path / "b.npy", b)
    solved = shell("curl -f localhost:7070/v1/ops/solve -F a=@a.npy -F b=@b.npy")
    assert_close(from_npy(solved), np.linalg.solve(a, b))
    shell("curl -f -X PUT localhost:7070/v1/arrays/a -F file=@a.npy -F device=host")
    assert client.info("a")["device"] == "host"
    assert_same(client.get("a"), a)


def test_fields_are_arguments(server, client):
    grid = X.reshape(2, 3)
    summed = post(server, "sum", x=to_npy(grid), axis="0,1", keepdims="true", unchosen=b"")
    assert_same(from_npy(summed.body), [[15.0]])
    client.put("grid", grid)
    assert_same(from_npy(post(server, "add", a="grid", b=b"[1, 2, 3]").body), grid + X[1:4])
    value = post(server, "eval", formula="$p + $q * $r", any=to_npz(p=X, q=X), r="2", format="npz")
    assert_same(from_npz(value.body)["result"], 3 * X)
    assert post(server, "negative", x=to_npy(X), out="y").json()["result"]["name"] == "y"


def test_a_piece_of_an_upload(server, client, rng):
    x = sample(rng, 100_000)
    upload = client.call("upload_begin", dtype=x.dtype, shape=x.shape)["upload"]
    post(server, "upload_write", x=to_npy(x), upload=upload, offset="0").json()
    client.call("upload_commit", upload=upload, out="x")
    assert_same(client.get("x"), x)


@pytest.mark.parametrize("step", [1, 7, 100])
def test_it_may_arrive_in_any_pieces(server, step):
    x = np.frombuffer(f"\r\n--{BOUNDARY[:-1]}\r\n\r\n--\r".encode() * 3, np.uint8)
    body = to_form(device="0", x=to_npy(x), transfer="")
    pieces = (body[at : at + step] for at in range(0, len(body), step))
    assert_same(from_npy(server.http("POST", "/v1/ops/copy", pieces, FORM_TYPE).body), x)


def test_a_put_takes_its_one_file(server, client):
    def put(**fields):
        return server.http("PUT", "/v1/arrays/m", to_form(**fields), FORM_TYPE)

    assert "has 2" in put(a=to_npy(X), b=to_npy(X)).error("invalid_argument")["message"]
    assert "has 0" in put(ttl="5").error("invalid_argument")["message"]
    assert put(file=to_npz(a=X, b=X)).json() == {"arrays": client.list()}
    assert put(file=b"[1, 2]").json()["shape"] == [2]
    assert names(client) == ["m", "m.a", "m.b"]


def test_every_truncation_is_refused(server, client):
    for length in range(1, len(GOOD) - len("-\r\n"), 3):
        server.http("POST", "/v1/ops/sum?out=y", GOOD[:length], FORM_TYPE).error("invalid_format")
    assert names(client) == []


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        (GOOD, {}, "Content-Type"),
        (GOOD, {"Content-Type": "multipart/form-data"}, "boundary"),
        (GOOD, {"Content-Type": "multipart/form-data; boundary=other"}, "boundary"),
        (GOOD.replace(b' name="axis"', b""), FORM_TYPE, "no name"),
        (to_form(x=to_npy(X)[:-1]), FORM_TYPE, 'field "x": the .npy header calls for 48'),
        (to_form(x=b"a,b\n1,2\n3,4\n"), FORM_TYPE, "CSV"),
        (to_form(x="1\0002"), FORM_TYPE, 'field "x"'),
    ],
    ids=range(7),
)
def test_mistakes_are_named(server, body, headers, cause):
    error = server.http("POST", "/v1/ops/sum", body, headers).error("invalid_format")
    assert cause in error["message"]


def test_a_mislabelled_body_is_no_form(server):
    assert from_npy(server.http("POST", "/v1/ops/sum", to_npy(X), FORM_TYPE).body) == 15


def test_limits(start_server):
    server = start_server(max_parts=2, host_memory="1MiB")
    assert "--max-parts" in post(server, "sum", a="", b="", c="").error("too_large")["message"]
    large = to_form(x=to_npy(np.zeros(1 << 18)))
    for body in (large, iter([large])):
        server.http("POST", "/v1/ops/sum", body, FORM_TYPE).error("out_of_memory")
    assert server.host_bytes() == 0
