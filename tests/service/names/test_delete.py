"""Deleting many names in one call."""

import pytest

import arrayd
from harness import error_codes, names
from samples import step


def test_a_list_goes_and_absent_names_are_ignored(client):
    for name in "abcd":
        client.put(name, [1])
    assert client.call("delete", names=["a", "absent", "c", "a"]) == {"deleted": 2}
    assert client.call("delete", names=[]) == {"deleted": 0}
    assert names(client) == ["b", "d"]
    assert client.call("delete", names="b") == {"deleted": 1}
    assert client.call("delete", name=["d"]) == {"deleted": "d"}
    assert names(client) == []


def test_a_refused_list_removes_nothing(client, refuse):
    version = client.put("a", [1])["version"]
    for bad in (
        ["a", "no name"],
        ["a", 1],
        ["a", None],
        ["a", ["a", "b"]],
        {"a": "a"},
        ["a", "$t"],
    ):
        refuse("delete", {"names": bad}, "names")
    refuse("delete", {}, "name")
    refuse("delete", {"name": "a", "names": ["a"]}, "name")
    refuse("delete", {"names": ["a"], "if_version": {"a": version + 1}}, "if_version", "conflict")
    assert client.call("delete", names=["a"], if_version={"a": version}) == {"deleted": 1}


def test_a_list_has_a_limit_and_returns_its_room(start_server):
    client = start_server(max_arrays=2).client
    for pair in ("ab", "cd"):
        for name in pair:
            client.put(name, [1])
        with pytest.raises(arrayd.Error, match=r"too_large.*--max-arrays"):
            client.call("delete", names=[*pair] * 5001)
        assert client.call("delete", names=[*pair] * 5000) == {"deleted": 2}


def test_persisted_names_stay_deleted(start_server, tmp_path):
    server = start_server(data_dir=tmp_path)
    steps = [step("put", name, x=[1]) for name in "abc"]
    server.client.call("run", steps=steps, persist=True, ttl=1000)
    server.client.put("d", [1])
    assert server.client.call("delete", names=["a", "c", "d", "e"]) == {"deleted": 3}
    server.crash()
    assert names(start_server(data_dir=tmp_path).client) == ["b"]


def test_a_list_keeps_its_place_in_a_pipeline(client, connect):
    calls = [
        {"op": "full", "shape": [100_000], "value": 1, "out": "a"},
        {"op": "sum", "x": "a", "out": "b"},
        {"op": "delete", "names": ["a", "b"]},
        {"op": "info", "name": "b"},
    ]
    replies = connect().exchange(calls * 20)
    assert error_codes(replies) == [None, None, None, "not_found"] * 20
    assert [reply["result"] for reply in replies[2::4]] == [{"deleted": 2}] * 20
    assert names(client) == []
