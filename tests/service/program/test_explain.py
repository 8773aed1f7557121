"""A dry run with `explain` lists what would be launched."""

import numpy as np
import pytest

from harness import names
from samples import step
from tight import CAP

X = {"dtype": "float32", "shape": [512, 1024]}
X_BYTES = 4 * 512 * 1024


@pytest.fixture
def explain(server):
    def tasks_of(op, to=server, **args):
        reply = to.http("POST", f"/v1/ops/{op}", {**args, "dry_run": True, "explain": True}).json()
        for task in reply["tasks"]:
            assert {"kernel", "steps", "device", "bytes"} <= set(task)
            assert set(task["steps"]) <= set(range(len(args.get("steps", [op]))))
            assert task["device"] == "host" or isinstance(task["device"], int)
        return reply["tasks"]

    return tasks_of


@pytest.mark.parametrize(
    ("op", "args", "kernel", "moved"),
    [
        ("negative", {"x": "x"}, "map", 2 * X_BYTES),
        ("sum", {"x": "x", "axis": 1}, "reduce", X_BYTES + 4 * 512),
        ("fft", {"x": "z"}, "fft", 4 * X_BYTES),
        ("matmul", {"a": "x", "b": "tall"}, "gemm", 2 * X_BYTES + 4 * 512 * 512),
    ],
)
def test_one_operation(client, explain, op, args, kernel, moved):
    client.put("x", np.ones((512, 1024), np.float32), 0)
    client.put("tall", np.ones((1024, 512), np.float32), 0)
    client.put("z", np.ones((512, 1024), np.complex64), 0)
    [task] = explain(op, **args, out="y")
    assert (task["kernel"], task["steps"], task["device"]) == (kernel, [0], 0)
    assert task["bytes"] == pytest.approx(moved, rel=0.01)
    assert "y" not in names(client)


def test_fused_steps_share_a_task_and_unused_ones_have_none(client, explain, plans):
    client.put("z", np.ones((64, 256), np.complex64), 0)
    steps = [
        step("cumsum", "$unused", x="z"),
        step("fft", "$f", x="z"),
        step("abs", "$m", x="$f"),
        step("square", "$p", x="$m"),
        step("sum", "y", x="$p", axis=1),
    ]
    tasks = [(task["kernel"], task["steps"]) for task in explain("run", steps=steps)]
    assert tasks == [("fft", [1]), ("reduce", [2, 3, 4])]
    assert plans()["curr_size"] == 0


def test_operands_without_data(explain):
    tasks = explain("sum", x=X)
    assert [task["kernel"] for task in tasks if task["kernel"] != "copy"] == ["reduce"]


def test_devices_and_copies(explain, pool, request):
    pool.put("x", np.ones((512, 1024), np.float32), 1)
    steps = [step("cumsum", "$c", x="x", axis=1), step("sum", "y", x="$c", device=2)]
    tasks = explain("run", to=request.getfixturevalue("pool_server"), steps=steps)
    assert (tasks[0]["steps"], tasks[0]["device"]) == ([0], 1)
    assert (tasks[-1]["kernel"], tasks[-1]["device"]) == ("reduce", 2)
    assert [task["bytes"] >= X_BYTES for task in tasks if task["kernel"] == "copy"] == [True]


def test_streamed_work(client, explain):
    client.put("x", np.ones((512, 1024), np.float32), "host")
    tasks = explain("sum", x="x", max_device_memory=CAP)
    assert "tiles" in [task["kernel"] for task in tasks]
    assert sum(task["bytes"] for task in tasks) >= X_BYTES


def test_tasks_come_only_when_asked_for(server, connect):
    call = {"x": [1, 2], "dry_run": True}
    plain = server.http("POST", "/v1/ops/sum", call).json()
    explained = server.http("POST", "/v1/ops/sum?explain", call).json()
    assert "tasks" not in plain
    assert explained["result"] == plain["result"]
    assert explained["stats"]["peak_device_bytes"] == plain["stats"]["peak_device_bytes"]
    [over_zmq] = connect().exchange([{"op": "sum", **call, "explain": True}])
    assert over_zmq["tasks"] == explained["tasks"] != []


@pytest.mark.parametrize("keys", [{}, {"dry_run": False}])
def test_explain_needs_a_dry_run(refuse, keys):
    calls = {"abs": {"x": [1], "out": "y"}, "run": {"steps": [step("abs", "y", x=[1])]}}
    for op, args in calls.items():
        message = refuse(op, {**args, **keys, "explain": True}).message
        assert "dry_run" in message
        assert "has no argument" not in message
