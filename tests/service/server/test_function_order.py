"""Functions, formulas and loops over ZeroMQ, where a peer's calls keep their order."""

import numpy as np
import pytest

from harness import PATIENCE_S, error_codes, wait_until
from kept_functions import adding, put, through

DOUBLING = "acc = acc * 2 % 1000003"
INCREMENT = {"op": "add", "a": "acc", "b": 1, "out": "acc"}
READ = {"op": "copy", "x": "acc"}


def define(name, definition, **more):
    return {"op": "function_put", "name": name, **definition, **more}


def values(peer, calls):
    """Sends all before it reads. Gives each call's integer, or its error's code, or None."""
    for index, call in enumerate(calls):
        peer.send({**call, "id": index})
    outcomes = {}
    for _ in calls:
        reply, parts = peer.receive()
        value = int(np.frombuffer(parts[0], np.int64)[0]) if parts else None
        outcomes[reply["id"]] = reply["error"]["code"] if "error" in reply else value
    return [outcomes[index] for index in range(len(calls))]


def test_function_stands_where_op_would(client, connect):
    put(client, "f", adding(1))
    peer = connect()
    peer.send({"function": "f", "x": {"dtype": "int8", "shape": [2], "part": 0}}, b"\1\2")
    assert peer.receive()[1] == [b"\2\3"]
    calls = [
        {"function": ["f"], "op": None, "x": 1},
        {"op": "function_call", "function": "f", "x": 1},
        {"function": "g", "x": 1},
        {"function": 7, "x": 1},
        {"op": "negative", "function": "f", "x": 1},
        {"x": 1},
    ]
    assert values(peer, calls) == [2, 2, "not_found", *["invalid_argument"] * 3]


@pytest.mark.parametrize(
    "doubling",
    [
        {"op": "run", "steps": [DOUBLING]},
        {"op": "run", "steps": ["$a = acc * 2 % 1000003", "acc = $a"]},
        {"op": "eval", "formula": "acc * 2 % 1000003", "out": "acc"},
        {"op": "eval", "formula": "$a * 2 % 1000003", "a": "acc", "out": "acc"},
        {"op": "eval", "formula": "doubled()", "out": "acc"},
        {"function": "stateful"},
        {"function": "wrapper"},
        {"function": "pure", "x": "acc", "out": "acc"},
        {"op": "run", "steps": [{"function": "stateful"}]},
        {"op": "run", "steps": [{"function": "pure", "x": "acc", "out": "acc"}]},
    ],
    ids=str,
)
def test_every_spelling_of_an_update_keeps_its_place(client, connect, doubling):
    put(client, "pure", {"inputs": ["x"], "steps": ["$x = $x * 2 % 1000003"], "return": ["$x"]})
    put(client, "doubled", {"steps": ["$y = pure(acc)"], "return": ["$y"]})
    put(client, "stateful", {"steps": [DOUBLING]})
    put(client, "wrapper", {"steps": ["stateful()"]})
    client.put("acc", 0)
    expected, acc = [], 0
    for _ in range(60):
        acc = (acc + 1) * 2 % 1000003
        expected += [None, None, acc]
    assert values(connect(), [INCREMENT, doubling, READ] * 60) == expected


@pytest.mark.parametrize(
    "reading",
    [
        {"op": "eval", "formula": "acc + 0"},
        {"op": "eval", "formula": 'array("acc") + 0'},
        {"function": "by_default"},
        {"op": "eval", "formula": "by_default()"},
        {
            "op": "run",
            "steps": [{"op": "loop", "times": 2, "steps": ["$y = acc + 0"]}],
            "return": ["$y"],
        },
    ],
    ids=str,
)
def test_every_spelling_of_a_read_keeps_its_place(client, connect, reading):
    put(client, "by_default", adding(0, defaults={"x": "acc"}))
    client.put("acc", 0)
    assert values(connect(), [INCREMENT, reading] * 60)[1::2] == list(range(1, 61))


@pytest.mark.parametrize("padding", [0, 70_000], ids=["short", "decoded by a worker"])
def test_a_call_gets_the_definition_that_was_sent_before_it(connect, padding):
    calls, expected = [{"function": "f", "x": 0}], ["not_found"]
    for i in range(40):
        calls += [
            define("f", adding(i)),
            {"function": "f", "x": 0},
            define("g", through("f", "f")),
            {"op": "run", "steps": ["$y = g(f(0))"], "return": ["$y"], "token": "t" * padding},
            {"op": "function_delete", "name": "f"},
            {"op": "eval", "formula": "g(1)"},
            {"op": "eval", "formula": "f(1)"},
        ]
        expected += [None, i, None, 3 * i, None, 2 * i + 1, "invalid_argument"]
    assert values(connect(), calls) == expected


def test_the_names_of_a_definition_in_flight_are_ordered(client, connect):
    calls = []
    for i in range(50):
        calls += [
            define("f", {"steps": [f"y{i} = full([], {i})"]}),
            {"function": "f"},
            {"op": "copy", "x": f"y{i}"},
        ]
    assert values(connect(), calls)[2::3] == list(range(50))


def test_get_sees_the_put_before_it(connect):
    calls = [
        call
        for i in range(50)
        for call in (define("f", adding(i)), {"op": "function_get", "name": "f"})
    ]
    replies = connect().exchange(calls)[1::2]
    assert [reply["result"]["steps"] for reply in replies] == [
        adding(i)["steps"] for i in range(50)
    ]


def test_a_cancelled_definition_releases_the_calls_behind_it(client, connect):
    put(client, "f", adding(1))
    calls = [
        {"op": "sum", "x": "absent", "chain": "c"},
        define("f", adding(2), chain="c"),
        {"function": "f", "x": 0},
        define("f", adding("+")),
        {"function": "f", "x": 0},
    ]
    assert values(connect(), calls) == ["not_found", "cancelled", 1, "invalid_argument", 1]


def test_a_waiting_definition_holds_back_no_other_function(start_server, connect):
    server = start_server(group_wait="1h")
    put(server.client, "other", adding(1))
    server.client.call("group_create", group="g", devices=[0])
    peer = connect(to=server)
    peer.send({"op": "recv", "group": "g", "peer": 0, "chain": "c", "id": "recv"})
    peer.send(define("f", adding(2), chain="c", id="put"))
    peer.send({"function": "other", "x": 0, "id": "other"})
    peer.send({"function": "f", "x": 0, "id": "f"})
    assert peer.receive()[0]["id"] == "other"
    server.client.call("send", group="g", peer=0, x=[1])
    replies = [peer.receive()[0] for _ in range(3)]
    assert [reply["id"] for reply in replies] == ["recv", "put", "f"]
    assert error_codes(replies) == [None] * 3


def test_a_peer_may_leave_while_its_calls_are_held(start_server, connect):
    server = start_server()
    peer = connect(to=server)
    for i in range(300):
        peer.send(define("f", adding(i)))
        peer.send({"function": "f", "x": 0})
    peer.receive()
    peer.socket.close(linger=0)
    idle = b'arrayd_connections{transport="zmq"} 0\n'
    assert wait_until(lambda: idle in server.http("GET", "/metrics").body, PATIENCE_S)
    server.clear()
    assert wait_until(lambda: server.host_bytes() == 0)
