"""Groups across server processes: NCCL on a GPU, Unix sockets on the CPU."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import ON_GPU
from nodes import FIRST_CALLS, assert_usable, node_flags
from oracle import assert_same, assert_same_bits
from ranks import (
    check_every_dtype,
    check_every_shape,
    check_nan_wins,
    check_unequal_lengths,
    codes,
    together,
)
from samples import DTYPES, sample_bits

WORLD = {"group": "world"}
FAILED = "collective_failed"


def test_every_collective(group, rng):
    check_every_shape(group.call, rng, group.world_size)
    check_every_dtype(group.call, rng, group.world_size, DTYPES)
    check_nan_wins(group.call, group.world_size)


def test_unequal_lengths(group, rng):
    check_unequal_lengths(group.call, rng, group.world_size)


def test_results_stay_on_their_nodes(pair):
    for rank, client in enumerate(pair.clients):
        client.put("x", np.full(3_000_000, rank + 1, np.int32))
    infos = pair.call("all_reduce", x=["x", "x"], out=["x", "sum"])
    assert [info["name"] for info in infos] == ["x", "sum"]
    assert_same(pair.clients[1].get("sum"), np.full(3_000_000, 3, np.int32))
    assert_same(pair.clients[1].get("x"), np.full(3_000_000, 2, np.int32))


def test_point_to_point_involves_only_the_pair(group, rng):
    first, last, peer = group.clients[0], group.clients[-1], group.world_size - 1
    for dtype, shape in [*((dtype, (3, 2)) for dtype in DTYPES), ("int8", (0,)), ("int8", 5 << 20)]:
        x, y = sample_bits(rng, shape, dtype), sample_bits(rng, (), "float32")
        sent, received = together(
            (first, "send", {"x": x, "peer": peer, **WORLD}), (last, "recv", {"peer": 0, **WORLD})
        )
        assert sent is None
        assert_same_bits(received, x)
        swapped = together(
            (first, "send_recv", {"x": y, "peer": peer, **WORLD}),
            (last, "send_recv", {"x": x, "peer": 0, **WORLD}),
        )
        assert_same_bits(swapped[0], x)
        assert_same_bits(swapped[1], y)
    assert_same(last.call("send_recv", x=[4], peer=peer, **WORLD), [4])
    assert_usable(group)


def test_a_barrier_waits_for_a_late_rank_and_delays_no_other_call(group):
    *early, late = group.clients
    early[0].call("sum", x=[1, 2])  # loads its kernel
    with ThreadPoolExecutor(len(early)) as threads:
        waiting = [threads.submit(client.call, "barrier", **WORLD) for client in early]
        time.sleep(2)
        assert early[0].call("sum", x=[1, 2]) == 3
        assert not any(call.done() for call in waiting)
        late.call("barrier", **WORLD)
        assert [call.result() for call in waiting] == [None] * len(early)


def test_freeing_does_not_wait_for_a_late_rank(pair):
    early, late = pair.clients
    pair.call("barrier")  # the first one waits on the host, while NCCL connects
    early.put("x", np.ones(1 << 20), device="host")
    early.call("fft", x=np.ones(131, np.complex64))
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(early.call, "barrier", timeout_ms=20_000, **WORLD)
        time.sleep(0.2)
        early.delete("x")
        early.call("plans_clear", device=0)
        assert not waiting.done()
        late.call("barrier", **WORLD)
        assert waiting.result() is None


def test_calls_that_load_code_beside_a_waiting_rank_hold_up_no_others(nodes, start_server):
    early, late = start_server(**node_flags("new")).client, nodes[0]
    with arrayd.join([early, late]) as pair, ThreadPoolExecutor(8) as threads:
        pair.call("barrier")
        early.call("sum", x=[1, 2])
        waiting = threads.submit(early.call, "barrier", timeout_ms=30_000, **WORLD)
        time.sleep(0.2)
        loading = [threads.submit(early.call, op, **args) for op, args in FIRST_CALLS]
        time.sleep(4 if ON_GPU else 0)  # for their kernels to compile
        assert early.call("sum", x=[1, 2]) == 3
        assert not waiting.done()
        late.call("barrier", **WORLD)
        assert waiting.result() is None
        assert_same(loading[-1].result()["factor"], np.eye(200))
        assert all(call.exception() is None for call in loading)


def test_a_mismatch_fails_every_rank_and_leaves_the_group_usable(group):
    ones = {"x": [np.ones(409_600, np.float32)]}
    mismatches = [
        (("all_reduce", ones), ("all_reduce", {"x": [np.ones(409_598, np.float32)]})),
        (("all_reduce", ones), ("all_reduce", {"x": [np.ones(409_600, np.int32)]})),
        (("all_reduce", ones), ("all_reduce", {**ones, "reducer": "max"})),
        (("all_reduce", ones), ("all_reduce", {**ones, "tag": "other"})),
        (("all_reduce", ones), ("all_gather", ones)),
        (("all_reduce", ones), ("barrier", {})),
        (("broadcast", ones), ("broadcast", {**ones, "root": group.world_size - 1})),
    ]
    for usual, odd in mismatches:
        plan = [usual] * (group.world_size - 1) + [odd]
        calls = [
            (c, op, {**args, **WORLD}) for c, (op, args) in zip(group.clients, plan, strict=True)
        ]
        assert codes(together(*calls)) == ["invalid_argument"] * group.world_size, odd[0]
        assert_usable(group)


@pytest.mark.parametrize(
    ("op", "args", "code"),
    [
        ("all_reduce", {"x": ["absent"]}, "not_found"),
        ("all_reduce", {"x": [[1], [1]]}, "invalid_argument"),
        ("all_reduce", {"x": [[1]], "max_device_memory": 1}, "out_of_memory"),
        ("send", {"x": "absent", "peer": 0}, "not_found"),
        ("send", {"x": [1], "peer": 0, "max_device_memory": 1}, "out_of_memory"),
    ],
)
def test_a_rank_that_fails_tells_the_others(pair, op, args, code):
    first, second = pair.clients
    sound = ("recv", {"peer": 1}) if op == "send" else (op, {"x": [[1]]})
    outcomes = together(
        (first, sound[0], {**sound[1], "out": "y", **WORLD}), (second, op, {**args, **WORLD})
    )
    assert codes(outcomes) == [FAILED, code]
    assert outcomes[0].details == {"rank": 1}
    assert first.list() == []
    assert_usable(pair)


def test_the_client_raises_the_cause(pair):
    with pytest.raises(arrayd.Error, match="not_found"):
        pair.call("all_reduce", x=[[1], "absent"])
    with pytest.raises(ValueError, match="2 ranks"):
        pair.call("all_reduce", x="ab")


def test_data_of_a_call_that_timed_out_never_reaches_the_next(pair):
    first, second = pair.clients
    first.put("kept", [5])
    for client in (first, second, first):
        with pytest.raises(arrayd.Error, match=FAILED):
            client.call("all_reduce", x=[[100]], timeout_ms=500, **WORLD)
    assert [group["broken"] for group in first.call("group_list")["groups"]] == [True]
    assert_usable(arrayd.join(pair.clients))
    assert_same(first.get("kept"), [5])


def test_a_join_that_nobody_answers(nodes):
    unique_id = nodes[0].call("group_id")["unique_id"]
    args = {"unique_id": unique_id, "world_size": 2, "first_rank": 0, "timeout_ms": 500}
    with pytest.raises(arrayd.Error, match="did not form"):
        nodes[0].call("group_join", **args, **WORLD)
    assert nodes[0].call("group_list")["groups"] == []
    with arrayd.join(nodes[:2]) as group:
        assert_usable(group)


def test_ids_that_are_never_used_do_not_pile_up(nodes):
    assert len({nodes[3].call("group_id")["unique_id"] for _ in range(66)}) == 66
    assert nodes[3].call("sum", x=[1, 2]) == 3


def test_survivors_of_a_killed_node_keep_their_arrays_and_regroup(nodes, start_server):
    victim = start_server(**node_flags("victim"))
    survivors = nodes[:2]
    group = arrayd.join([*survivors, victim.client])
    for client in group.clients:
        client.call(
            "full", shape=[8 << 20 if ON_GPU else 1 << 18], value=1, dtype="float32", out="x"
        )
    args = {"x": ["x"], "out": ["y"], "timeout_ms": 8000, **WORLD}
    rounds = []

    def reduce_until_it_fails(client):
        for _ in range(10_000):
            client.call("all_reduce", **args)
            rounds.append(client)

    with ThreadPoolExecutor(3) as threads:
        running = [threads.submit(reduce_until_it_fails, client) for client in group.clients]
        while len(rounds) < 6 and not any(call.done() for call in running):
            time.sleep(0.01)
        time.sleep(0.02)  # most of a round's time is the transfer itself
        victim.crash()
        assert codes(call.exception() for call in running[:2]) == [FAILED] * 2
    with arrayd.join(survivors) as regrouped:
        for client in survivors:
            assert (client.call("min", x="y"), client.call("max", x="y")) == (3, 3)
        regrouped.call("all_reduce", x=["x", "x"], out=["y", "y"])
        assert survivors[0].call("max", x="y") == 2


def test_a_server_stops_while_a_call_waits_for_a_rank(nodes, start_server):
    leaving = start_server(**node_flags("leaving"))
    arrayd.join([leaving.client, nodes[0]])
    with leaving.begin("POST", "/v1/ops/barrier", 17) as peer:
        peer.sendall(b'{"group":"world"}')
        time.sleep(0.1)
        leaving.stop()
    with pytest.raises(arrayd.Error, match=FAILED):
        nodes[0].call("barrier", timeout_ms=2000, **WORLD)
    nodes[0].call("group_leave", **WORLD)


@pytest.mark.skipif(ON_GPU, reason="NCCL refuses two ranks of one process on one GPU")
@pytest.mark.parametrize("others", [0, 1])
def test_a_node_with_several_ranks(pool, nodes, rng, others):
    with arrayd.join([*nodes[:others], pool]) as group:
        check_every_shape(group.call, rng, group.world_size)
        swaps = [
            (pool, "send_recv", {"x": [rank], "rank": rank, "peer": rank ^ 1, **WORLD})
            for rank in range(others, 2 + 2 * others)
        ]
        swaps += [(node, "send_recv", {"x": [0], "peer": 1, **WORLD}) for node in nodes[:others]]
        received = [result[0] for result in together(*swaps)]
        assert received == [args["peer"] for _, _, args in swaps]
