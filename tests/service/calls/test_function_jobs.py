"""Calls of functions in the background, and with deadlines."""

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, wait_until
from kept_functions import accepted, adding, call, put, weighing
from samples import from_npy, to_npy

ENDLESS = {
    "inputs": ["x"],
    "steps": [{"op": "loop", "times": 10**8, "steps": ["$x = sin($x)"]}],
    "return": ["$x"],
}


def outcome(server, job):
    def report():
        return server.http("GET", f"/v1/jobs/{job}").json()

    assert wait_until(lambda: report()["state"] not in ("queued", "running"), PATIENCE_S)
    found = report()
    server.http("DELETE", f"/v1/jobs/{job}").json()
    return found


def test_a_call_and_eval_run_as_jobs(server, client):
    put(client, "f", adding(1))
    report = outcome(server, accepted(server.http("POST", "/v1/functions/f?async", to_npy([1]))))
    assert (report["op"], report["function"]) == ("function_call", "f")
    assert report["reply"]["result"]["data"] == [2]
    assert client.submit("eval", formula="f($x) * 2", x=1).wait() == 4
    server.http("POST", "/v1/functions/g?async", {"x": 1}).error("not_found")


def test_a_deadline(server, client, connect):
    put(client, "f", adding(1))
    put(client, "endless", ENDLESS)
    assert from_npy(server.http("POST", "/v1/functions/f?timeout_ms=99999", to_npy(1)).body) == 2
    assert client.call("eval", formula="f(1)", timeout_ms=99999) == 2
    with pytest.raises(arrayd.Error, match="timeout"):
        call(client, "endless", x=np.ones(99), out="y", timeout_ms=20)
    calls = [
        {"op": "eval", "formula": "endless([1.0])", "timeout_ms": 20},
        {"function": "f", "x": 1, "timeout_ms": 99999},
    ]
    late, timely = connect().exchange(calls)
    assert (late["error"]["code"], "result" in timely) == ("timeout", True)
    assert client.list() == []


def test_a_queued_job_keeps_its_functions_as_they_were(start_server, connect):
    server = start_server(job_workers=1, group_wait="1h")
    client = server.client
    put(client, "f", adding(1))
    put(client, "heavy", weighing(1 << 20))
    client.call("group_create", group="g", devices=[0])
    client.submit("recv", group="g", peer=0)
    calls = [
        {"op": "function_call", "function": "f", "x": 1},
        {"op": "eval", "formula": "f(1)"},
        {"op": "run", "steps": ["$y = f(1)"], "return": ["$y"]},
    ]
    jobs = [
        accepted(server.http("POST", f"/v1/ops/{op}?async", dict(args)))
        for (_, op), *args in (each.items() for each in calls)
    ]
    replies = connect(to=server).exchange([{**each, "async": True} for each in calls])
    jobs += [reply["job"] for reply in replies]
    cancelled = client.submit("function_call", function="heavy")

    put(client, "f", adding(2))
    client.call("function_delete", name="f")
    client.call("function_delete", name="heavy")
    assert server.host_bytes() > 1 << 20
    assert cancelled.cancel()
    assert server.host_bytes() < 1 << 20
    client.call("send", group="g", peer=0, x=[1])
    results = [outcome(server, job)["reply"]["result"] for job in jobs]
    assert [result.get("$y", result)["data"] for result in results] == [2] * 6
