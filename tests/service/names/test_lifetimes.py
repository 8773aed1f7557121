"""Conditions on versions, and names that expire."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import names, wait_until
from oracle import assert_same
from samples import step


def test_if_version(client, refuse):
    first = client.call("put", x=[1], out="x", if_version={"x": 0})["version"]
    error = refuse("put", {"x": [2], "out": "x", "if_version": {"x": 0}}, code="conflict")
    assert (error.param, error.details) == ("if_version", {"version": first})
    second = client.call("negative", x="x", out="x", if_version={"x": first, "other": 0})["version"]
    stale = {"if_version": {"x": first}}
    refuse("sum", {"x": "x", **stale}, code="conflict")
    refuse("run", {"steps": [step("abs", "y", x=1)], **stale}, code="conflict")
    refuse("delete", {"name": "x", **stale}, code="conflict")
    client.call("delete", name="x", if_version={"x": second})


def test_no_conditional_update_is_lost(client):
    client.put("n", [0])

    def increment(_):
        while True:
            version = client.info("n")["version"]
            try:
                return client.call("add", a="n", b=1, out="n", if_version={"n": version})
            except arrayd.Error as error:
                if error.code != "conflict":
                    raise

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(increment, range(120)))
    assert_same(client.get("n"), [120])


def test_a_name_expires_with_its_memory(server, client):
    lasting = server.http("PUT", "/v1/arrays/lasting?ttl=1000", "[1]").json()
    assert lasting["expires_at"] == pytest.approx(time.time() + 1000, abs=60)
    client.run([step("full", name, shape=[1000], value=1) for name in "ab"])
    client.call("run", steps=[step("abs", name, x=name) for name in "ab"], ttl=0.05)
    assert wait_until(lambda: client.list() == [lasting])
    with pytest.raises(arrayd.Error, match="not_found"):
        client.get("a")
    assert wait_until(lambda: server.bytes_held() == lasting["nbytes"])
    client.call("put", x=[1], out="a", if_version={"a": 0})


def test_writing_a_name_replaces_its_ttl(client):
    client.call("put", x=[1], out="x", ttl=0.2)
    kept = client.put("x", [2])
    client.call("put", x=[1], out="witness", ttl=0.3)
    assert wait_until(lambda: client.list() == [kept])


def test_renew(client):
    for name in ("t.a", "t.b", "u"):
        client.call("put", x=[1], out=name, ttl=1000)
    client.put("t.forever", [1])
    assert client.call("renew", prefix="t.", ttl=0.05) == {"renewed": 2}
    assert wait_until(lambda: names(client) == ["t.forever", "u"])


def test_a_committed_upload_takes_the_same_keys(client, refuse):
    upload = client.call("upload_begin", dtype="int8", shape=[2])["upload"]
    client.call("upload_write", upload=upload, offset=0, x=np.int8([1, 2]))
    refuse("upload_commit", {"upload": upload, "out": "x", "if_version": {"x": 5}}, code="conflict")
    assert "expires_at" in client.call("upload_commit", upload=upload, out="x", ttl=1000)


@pytest.mark.parametrize(
    ("args", "param"),
    [
        ({"ttl": 0}, "ttl"),
        ({"ttl": -1}, "ttl"),
        ({"ttl": np.nan}, "ttl"),
        ({"ttl": 5, "out": None}, "ttl"),
        ({"if_version": 3}, "if_version"),
        ({"if_version": {"x": -1}}, "if_version"),
        ({"if_version": {"no good": 0}}, "if_version"),
        ({"async": "soon"}, "async"),
        ({"timeout_ms": 0}, "timeout_ms"),
    ],
)
def test_bad_input(refuse, args, param):
    refuse("abs", {"x": 1, "out": "y", **args}, param)


def test_persist_needs_a_directory(refuse):
    error = refuse("abs", {"x": 1, "out": "y", "persist": True}, "persist", code="unsupported")
    assert "--data-dir" in error.message


def test_the_number_of_arrays_is_limited(start_server):
    client = start_server(max_arrays=2).client
    for name in "aba":
        client.put(name, [1])
    with pytest.raises(arrayd.Error, match="--max-arrays"):
        client.run([step("abs", name, x=2) for name in "ac"])
    client.delete("b")
    client.put("c", [1])
    assert [client.get(name)[0] for name in "ac"] == [1, 1]
