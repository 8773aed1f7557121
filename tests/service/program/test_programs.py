"""Programs: results, atomicity, errors and memory."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oracle import assert_same
from samples import step

FAILING_STEPS = {
    "unknown-op": (step("no_such_op", "$t", x=[1]), "not_found"),
    "missing-array": (step("abs", "$t", x="absent"), "not_found"),
    "unknown-key": (step("sum", "$t", x="$a", axes=0), "invalid_argument"),
    "wrong-shape": (step("add", "$t", a="$a", b=[1, 2, 3]), "invalid_argument"),
    "undefined-temporary": (step("abs", "$t", x="$later"), "invalid_argument"),
    "index-out-of-range": (step("take", "$t", x="$a", indices=[2]), "invalid_argument"),
    "bad-offsets": (
        step("segment_reduce", "$t", x="$a", offsets=[0, 3], reducer="sum"),
        "invalid_argument",
    ),
    "indefinite": (step("cholesky", "$t", x=[[-1.0]]), "not_positive_definite"),
    "too-large": (step("full", "huge", shape=[1 << 40], value=0.0), "out_of_memory"),
}


def test_returns_temporaries_and_names_and_keeps_only_names(client):
    client.put("x", [1, 2, 3])
    steps = [step("square", "$s", x="x"), step("sum", "total", x="$s"), step("abs", "$u", x="x")]
    reply = client.request("run", steps=steps, **{"return": ["$s", "total"]})
    assert set(reply.result) == {"$s", "total"}
    assert_same(reply.result["$s"], [1, 4, 9])
    assert_same(reply.result["total"], 14)
    assert reply.kept == {"total": client.info("total")}
    assert {info["name"] for info in client.list()} == {"x", "total"}


def test_program_in_plain_json(server):
    program = {"steps": [step("negative", "$y", x=[1, 2])], "return": ["$y"]}
    result = server.http("POST", "/v1/ops/run", program).json()["result"]
    assert result == {"$y": {"dtype": "int64", "shape": [2], "data": [-1, -2]}}


def test_later_steps_see_earlier_named_outputs(client):
    client.put("x", [1, 2])
    steps = [
        step("copy", "$old", x="x"),
        step("add", "x", a="x", b=10),
        step("add", "y", a="x", b="$old"),
    ]
    assert client.run(steps) == {}
    assert_same(client.get("x"), [11, 12])
    assert_same(client.get("y"), [12, 14])


def test_a_temporary_can_be_overwritten(client):
    steps = [
        step("negative", "$t", x=[1, 2]),
        step("multiply", "$u", a="$t", b=2),
        step("add", "$t", a="$t", b=10),
        step("add", "$t", a="$t", b="$u"),
    ]
    assert_same(client.run(steps, ["$t"])["$t"], [7, 4])


def test_lengths_that_depend_on_data(client, refuse):
    steps = [
        step("greater", "$mask", a="x", b=0),
        step("compress", "$positive", x="x", condition="$mask"),
        step("multiply", "y", a="$positive", b=[10, 100]),
    ]
    client.put("x", [1, -2, 3])
    assert_same(client.run(steps, ["y"])["y"], [10, 300])
    client.put("x", [1, 2, 3])
    assert refuse("run", {"steps": steps}).details["step"] == 2


def test_step_with_several_results(client):
    lists = {"x": [1, 2, 3], "offsets": [0, 2, 3], "mask": [True, False, True]}
    steps = [
        step("segment_filter", {"values": "$v", "offsets": "kept"}, **lists),
        step("segment_reduce", "$sums", x="$v", offsets="kept", reducer="sum"),
    ]
    assert_same(client.run(steps, ["$sums"])["$sums"], [1, 3])
    assert_same(client.get("kept"), [0, 1, 2])


@pytest.mark.parametrize("case", FAILING_STEPS)
def test_failed_program_names_the_step_and_publishes_nothing(client, refuse, case):
    failing, code = FAILING_STEPS[case]
    client.put("old", [1.0, 2.0])
    steps = [
        step("negative", "$a", x="old"),
        step("add", "old", a="$a", b=1),
        step("abs", "new", x="$a"),
        failing,
        step("abs", "$later", x="$a"),
    ]
    error = refuse("run", {"steps": steps, "return": [failing["out"]]}, code=code)
    if code != "out_of_memory":  # memory is reserved for the program as a whole
        assert error.details["step"] == 3
        assert "step 3" in error.message
    assert_same(client.get("old"), [1.0, 2.0])


def test_checked_before_any_step_runs(refuse):
    steps = [step("cholesky", "$l", x=[[-1.0]]), step("sum", "s", x="$l", axis=5)]
    assert refuse("run", {"steps": steps}).details["step"] == 1


@pytest.mark.parametrize(
    "args",
    [
        {},
        {"steps": "fft"},
        {"steps": [5]},
        {"steps": [{"x": [1], "out": "$y"}]},
        {"steps": [step("abs", "$y", x=[1])], "return": ["$z"]},
        {"steps": [step("run", "$y", steps=[])]},
    ],
)
def test_malformed_program(refuse, args):
    refuse("run", args)


def test_too_many_steps(server):
    steps = [step("abs", "$t", x=1)] * 10_001
    server.http("POST", "/v1/ops/run", {"steps": steps}).error("too_large", "invalid_argument")


def test_outputs_are_published_together_and_read_together(client):
    def publish(value):
        client.run([step("full", name, shape=[1000], value=value) for name in ("a", "b")])

    def keep_publishing():
        value = 0
        while not done.is_set():
            publish(value := value + 1)

    done = threading.Event()
    publish(0)
    with ThreadPoolExecutor(1) as threads:
        writer = threads.submit(keep_publishing)
        try:
            steps = [step("max", "$a", x="a"), step("subtract", "$gap", a="b", b="$a")]
            gaps = [client.run(steps, ["$gap"])["$gap"] for _ in range(100)]
        finally:
            done.set()
    writer.result()
    assert not np.any(gaps)


def test_temporaries_are_freed_at_last_use(client):
    nbytes = client.put("x", np.zeros(500_000))["nbytes"]
    # Running sums do not fuse, so each of these is a real array.
    steps = [step("cumsum", f"$t{i}", x=f"$t{i - 1}" if i else "x") for i in range(12)]
    reply = client.request("run", steps=[*steps, step("max", "m", x="$t11")])
    assert nbytes <= reply.stats["peak_device_bytes"] < 3.5 * nbytes


def test_dry_run(client):
    client.put("x", np.ones((100, 1000), np.float32))
    before = client.list()
    program = {
        "steps": [step("cumsum", "$c", x="x", axis=1), step("sum", "y", x="$c", axis=0)],
        "return": ["$c", "y"],
    }
    dry = client.request("run", dry_run=True, **program)
    assert dry.result == {
        "$c": {"dtype": "float32", "shape": [100, 1000], "nbytes": 400_000},
        "y": {"dtype": "float32", "shape": [1000], "nbytes": 4000},
    }
    assert client.list() == before
    real = client.request("run", **program)
    assert 404_000 <= real.stats["peak_device_bytes"] <= dry.stats["peak_device_bytes"]
