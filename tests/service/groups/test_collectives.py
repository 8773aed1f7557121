"""Collectives and point-to-point calls between the devices of one server."""

import functools

import numpy as np
import pytest

import arrayd
from oracle import assert_same
from ranks import (
    check_every_dtype,
    check_every_shape,
    check_nan_wins,
    check_unequal_lengths,
    codes,
    together,
)
from samples import DTYPES


@pytest.fixture(params=[[2, 0, 1], [1, 2], [0]], ids=["three", "two", "one"])
def ranks(request, pool):
    return functools.partial(pool.call, devices=request.param), len(request.param)


@pytest.fixture
def group(pool):
    pool.call("group_create", group="g", devices=[2, 0, 1])
    yield {"group": "g"}
    pool.call("group_leave", group="g")


def test_every_shape(ranks, rng):
    call, size = ranks
    check_every_shape(call, rng, size)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(pool, rng, dtype):
    check_every_dtype(functools.partial(pool.call, devices=[0, 1, 2]), rng, 3, [dtype])


def test_nan_wins(ranks):
    check_nan_wins(*ranks)


def test_ranks_are_the_devices_that_hold_the_arrays(pool):
    pool.put("a", [1, 2], device=2)
    pool.put("b", [10, 20], device=0)
    reply = pool.request("all_gather", x=["a", "b"], out=["ga", "gb"])
    assert [(info["name"], info["device"]) for info in reply.result] == [("ga", 2), ("gb", 0)]
    assert reply.warnings == []
    assert_same(pool.get("gb"), [[1, 2], [10, 20]])


def test_a_rank_without_a_result_writes_no_name(pool):
    result = pool.call("reduce", x=[[1], [2]], devices=[0, 1], root=1, out=["a", "b"])
    assert result == [None, pool.info("b")] == [None, *pool.list()]


def test_an_array_on_the_wrong_device(pool, group):
    pool.put("a", [1], device=0)
    reply = pool.request("all_reduce", x=["a"] * 3, **group)
    assert_same(reply.result[0], [3])
    assert [warning["code"] for warning in reply.warnings] == ["implicit_transfer"]
    with pytest.raises(arrayd.Error, match="device_mismatch"):
        pool.call("all_reduce", x=["a"] * 3, transfer=False, **group)


def test_barrier(pool, group):
    assert pool.call("barrier") is pool.call("barrier", **group) is None


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("all_reduce", {"x": [np.ones(409_600), np.ones(409_598)]}, "x"),
        ("all_reduce", {"x": [np.ones(2), np.ones(2, np.float32)]}, "x"),
        ("all_reduce", {"x": [[1], None]}, "x"),
        ("all_reduce", {"x": [[1]]}, "x"),
        ("all_reduce", {"x": [[1], [1]], "devices": None}, "x"),
        ("all_reduce", {"x": [[1], [1]], "devices": [0, 0]}, "devices"),
        ("all_reduce", {"x": [[1], [1]], "out": ["a"]}, "out"),
        ("all_reduce", {"x": [[1], [1]], "out": ["a", "a"]}, "out"),
        ("all_reduce", {"x": [[1], [1]], "dry_run": True}, "dry_run"),
        ("all_reduce", {"x": [np.complex64(1j)] * 2, "reducer": "max"}, "reducer"),
        ("broadcast", {"x": [[1], None], "root": 1}, "x"),
        ("broadcast", {"x": [[1], [1]], "root": 2}, "root"),
        ("scatter", {"x": [[1, 2, 3], None]}, "x"),
        ("all_to_all", {"x": [1, 2]}, "x"),
        ("all_gather", {"x": [[1], [1, 2]]}, "x"),
        ("all_gather", {"x": [[[1]], [[1, 2]]], "axis": 0}, "x"),
        ("all_gather", {"x": [[1], [1, 2]], "axis": 1}, "axis"),
        ("reduce_scatter", {"x": [[1], [1, 2]], "axis": 0}, "x"),
        ("all_gather", {"x": [np.ones((1,) * 16)] * 2}, "x"),
    ],
)
def test_bad_input(pool, op, args, param):
    with pytest.raises(arrayd.Error) as caught:
        pool.call(op, **{"devices": [0, 1], **args})
    assert (caught.value.code, caught.value.param) == ("invalid_argument", param)
    assert pool.list() == []


def test_unequal_lengths(pool, rng):
    check_unequal_lengths(functools.partial(pool.call, devices=[2, 0, 1]), rng, 3)


@pytest.mark.filterwarnings("ignore:implicit_transfer")  # the group has its own order
@pytest.mark.parametrize("named", [False, True])
def test_collectives_are_steps(pool, group, named):
    for rank in range(3):
        pool.put(f"x{rank}", np.full(4, rank + 1.0), device=rank)
    carried = ["$a", "$b", "$c"]
    average = {"op": "all_reduce", "x": carried, "out": carried, **(group if named else {})}
    steps = [
        *["$a = x0", "$b = x1 * 2", "$c = x2"],
        {"op": "loop", "times": 3, "steps": [average, "$a = $a + 1"]},
        {"op": "barrier"},
        {"op": "gather", "x": carried, "axis": 0, "root": 1, "out": [None, "all", None]},
    ]
    pool.functions.put("f", steps)
    for call in (lambda: pool.run(steps), pool.functions["f"].call, pool.functions["f"].call):
        call()
        assert_same(pool.get("all"), np.repeat([77.0, 76, 76], 4))
        pool.delete("all")


def test_what_cannot_be_a_step(pool, group, refuse):
    refuse("run", {"steps": [{"op": "recv", "peer": 0, "group": "g", "out": "$t"}]}, "op")
    refuse("run", {"steps": [{"op": "barrier"}], "dry_run": True}, "dry_run")
    with pytest.raises(arrayd.InvalidArgumentError, match="one group"):
        pool.run([{"op": "barrier", **group}, {"op": "barrier", "group": "other"}])
    with pytest.raises(arrayd.InvalidArgumentError, match="received nothing"):
        pool.run([{"op": "gather", "x": [1, 2], "devices": [0, 1], "out": ["$a", "$b"]}, "c = $b"])


def test_send_and_recv(pool, group):
    x = np.arange(300_000, dtype=np.int16).reshape(3, -1)
    sent, info = together(
        (pool, "send", {"x": x, "rank": 1, "peer": 0, **group}),
        (pool, "recv", {"rank": 0, "peer": 1, "out": "y", **group}),
    )
    assert (sent, info["device"]) == (None, 2)
    assert_same(pool.get("y"), x)


def test_send_recv_swaps_unlike_arrays(pool, group):
    first, second = together(
        (pool, "send_recv", {"x": [1.5], "rank": 0, "peer": 2, **group}),
        (pool, "send_recv", {"x": [[True, False]], "rank": 2, "peer": 0, **group}),
    )
    assert_same(first, [[True, False]])
    assert_same(second, [1.5])


def test_a_rank_sends_to_itself(pool, group):
    itself = {"rank": 1, "peer": 1, **group}
    assert_same(pool.call("send_recv", x=[7], **itself), [7])
    for value in (1, 2):
        pool.call("send", x=[value], **itself)
    with pytest.raises(arrayd.Error, match="tag"):
        pool.call("recv", tag="other", **itself)
    assert [pool.call("recv", **itself)[0] for _ in range(2)] == [1, 2]
    with pytest.raises(arrayd.Error, match="timeout"):
        pool.call("recv", timeout_ms=20, **itself)
    pool.call("send", x=[3], **itself)  # leaving the group must free it


def test_a_pair_that_disagrees_leaves_the_group_usable(pool, group):
    send = (pool, "send", {"x": [1], "rank": 0, "peer": 1, **group})
    other = {"rank": 1, "peer": 0, **group}
    assert codes(together(send, (pool, "send", {"x": [1], **other}))) == ["invalid_argument"] * 2
    assert codes(together(send, (pool, "recv", {"tag": "t", **other}))) == ["invalid_argument"] * 2
    assert codes(together(send, (pool, "recv", other))) == [None, None]


def test_a_missing_peer_breaks_the_group_until_it_is_made_again(pool, group):
    for _ in range(2):
        with pytest.raises(arrayd.Error, match="collective_failed"):
            pool.call("recv", rank=0, peer=1, timeout_ms=20, **group)
    assert [listed["broken"] for listed in pool.call("group_list")["groups"]] == [True]
    assert not pool.call("group_create", **group)["broken"]
    assert pool.call("barrier", **group) is None


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("recv", {"peer": 0}, "rank"),
        ("recv", {"peer": 0, "rank": 3}, "rank"),
        ("recv", {"peer": 3, "rank": 0}, "peer"),
        ("barrier", {"group": "absent"}, "group"),
        ("barrier", {"devices": [0]}, "devices"),
        ("group_leave", {"group": "absent"}, "group"),
        ("group_create", {"devices": []}, "devices"),
        ("group_join", {"unique_id": "abc", "world_size": 3, "first_rank": 0}, "unique_id"),
        ("group_join", {"unique_id": "00" * 128, "world_size": 3, "first_rank": 1}, "world_size"),
    ],
)
def test_bad_use_of_a_group(pool, group, op, args, param):
    with pytest.raises(arrayd.Error) as caught:
        pool.call(op, **{**group, **args})
    assert caught.value.param == param
    assert pool.call("barrier", **group) is None


def test_the_number_of_groups_is_limited(start_server):
    client = start_server(max_groups=1).client
    for _ in range(2):
        client.call("group_create", group="a")
    with pytest.raises(arrayd.Error, match="--max-groups"):
        client.call("group_create", group="b")
