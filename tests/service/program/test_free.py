"""`free`: names that go with the call that last reads them."""

import pytest

import arrayd
from harness import names
from oracle import assert_same
from samples import step


@pytest.mark.parametrize("extra", [{}, {"timeout_ms": 60_000}], ids=["plain", "timed"])
def test_inputs_are_read_first(client, stream, extra):
    for caller in (client, stream):
        client.put("x", [1, 2])
        client.put("unused", 0)
        assert_same(
            caller.call("negative", x="x", free=["x", "unused", "absent"], **extra), [-1, -2]
        )
        assert names(client) == []


def test_programs_and_jobs(client):
    client.put("x", [1, 2])
    client.call("run", steps=[step("square", "y", x="x")], free="x")
    client.submit("add", a="y", b=1, out="y", free=["y"]).wait()
    assert names(client) == ["y"]
    assert_same(client.get("y"), [2, 5])


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("cholesky", {"x": "x"}),
        ("abs", {"x": "absent"}),
        ("abs", {"x": "x", "no_such_key": 1}),
        ("run", {"steps": 5}),
        ("run", {"steps": [step("no_such_op", "$t")]}),
    ],
)
def test_a_call_that_fails_frees_them_too(client, op, args):
    client.put("x", [[-1.0]])
    with pytest.raises(arrayd.Error):
        client.call(op, **args, free=["x"])
    assert names(client) == []


def test_a_dry_run_or_a_bad_list_frees_nothing(client, refuse):
    client.put("x", [1])
    client.call("abs", x="x", free=["x"], dry_run=True)
    refuse("abs", {"x": "absent", "free": ["x"], "dry_run": True}, code="not_found")
    refuse("abs", {"x": "x", "free": ["x", "not a name"]}, "free")
    refuse("run", {"steps": [step("abs", "$y", x="x", free=["x"])]}, "free")
    assert names(client) == ["x"]
