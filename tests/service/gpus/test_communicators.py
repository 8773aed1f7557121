"""Collectives between the distinct GPUs of one server."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
import shim
from harness import wait_until
from nodes import FIRST_CALLS
from oracle import assert_same
from ranks import check_every_shape, codes, together

pytestmark = shim.needs_shim

MIB = 1 << 20
SUM = {"x": [[1], [2]], "devices": [0, 1]}


@pytest.fixture
def start(tmp_path_factory):
    return functools.partial(shim.running, tmp_path_factory)


def test_first_calls_share_one_set_which_is_in_the_ledger(start, rng):
    with start(nccl_start_ms=50) as server:
        for totals in together(*[(server.client, "all_reduce", SUM)] * 12):
            assert_same(np.stack(totals), [[3], [3]])
        assert server.traced("communicator") == [1, 2]
        assert server.library_bytes() == [16 * MIB, 16 * MIB, 0]

        server.client.call("group_create", group="g", devices=[2, 1])
        assert server.library_bytes() == [16 * MIB, 32 * MIB, 16 * MIB]
        check_every_shape(functools.partial(server.client.call, group="g"), rng, 2)
        server.client.call("group_leave", group="g")
        assert server.library_bytes() == [16 * MIB, 16 * MIB, 0]


def test_sets_that_share_gpus_take_turns(start):
    with start(nccl_start_ms=20) as server:
        calls = [
            (server.client, "all_reduce", {**SUM, "devices": devices})
            for devices in [[0, 1], [1, 0], [1, 2]] * 4
        ]
        for totals in together(*calls):
            assert_same(np.stack(totals), [[3], [3]])


def test_arrays_are_spilled_to_make_room_for_communicators(start):
    with start(device_memory="16MiB") as server:
        for name in "ab":
            server.client.put(name, np.ones(8 * MIB - 4096, np.int8), device=0)
        server.client.call("group_create", group="g")
        assert [info["device"] for info in server.client.list()] == ["host", 0]


def test_idle_communicators_give_way_when_nothing_else_makes_room(start):
    with start(device_memory="16MiB") as server:
        server.client.call("all_reduce", **SUM)
        assert server.library_bytes() == [MIB, MIB, 0]
        server.client.put("x", np.ones(16 * MIB - 4096, np.int8), device=1)
        assert server.library_bytes() == [0, 0, 0]
        assert_same(server.client.call("all_reduce", **SUM)[0], [3])


def test_start_up_outlives_callers_that_are_less_patient(start):
    with start(nccl_start_ms=300) as server:
        outcomes = []

        def succeeds():
            outcomes.extend(
                codes(together((server.client, "all_reduce", SUM | {"timeout_ms": 100})))
            )
            return outcomes[-1] is None

        assert wait_until(succeeds, 60)
        assert set(outcomes[:-1]) == {"timeout"}
        assert server.traced("communicator") == [1, 2]


def test_an_error_has_nccls_own_text(start):
    with start("cuda:1,cuda:1") as server:
        args = {**server.client.call("group_id"), "world_size": 2, "first_rank": 0}
        with pytest.raises(arrayd.Error, match="Duplicate GPU detected"):
            server.client.call("group_join", group="g", **args)
        assert server.library_bytes() == [0, 0]


def test_nothing_is_freed_behind_a_rank_that_waits(start):
    with start() as early, start() as late, ThreadPoolExecutor(1) as threads:
        client = early.client
        arrayd.join([client, late.client], devices=[0])
        client.put("x", np.ones(MIB), device="host")
        client.call("fft", x=np.ones(131, np.complex64), device=0)
        assert client.call("plans", device=0)["plans"]

        waiting = threads.submit(client.call, "barrier", group="world", timeout_ms=20_000)
        assert wait_until(lambda: early.traced("collective"))
        client.delete("x")
        client.call("plans_clear", device=0)
        assert not waiting.done()
        assert not early.traced("host-free")
        late.client.call("barrier", group="world")
        assert waiting.result() is None
        assert early.traced("host-free")


@pytest.mark.parametrize("peer_comes", [True, False], ids=["late", "absent"])
def test_no_code_is_loaded_behind_a_rank_that_waits(start, peer_comes):
    with start() as early, start() as late, ThreadPoolExecutor(8) as threads:
        client = early.client
        arrayd.join([client, late.client], devices=[0])
        waiting = client.submit("barrier", group="world")
        assert wait_until(lambda: early.traced("collective"))
        client.call("group_list")  # which waits for the group's lock, and so for its first poll

        loading = [threads.submit(client.call, op, device=0, **args) for op, args in FIRST_CALLS]
        for op, args in FIRST_CALLS:
            client.call(op, device=1, **args)
        assert not any(call.done() for call in loading)
        if peer_comes:
            late.client.call("barrier", group="world")
        else:
            waiting.cancel()
        for call in loading:
            call.result()
        assert early.traced("stall") == []


def test_nodes_with_several_gpus_each(start, rng):
    with start() as first, start() as second:
        group = arrayd.join([first.client, second.client], devices=[2, 0])
        check_every_shape(group.call, rng, 4)
        swapped = together(
            (first.client, "send_recv", {"x": [1], "rank": 1, "peer": 2, "group": "world"}),
            (second.client, "send_recv", {"x": [2, 3], "rank": 2, "peer": 1, "group": "world"}),
        )
        assert [list(result) for result in swapped] == [[2, 3], [1]]
