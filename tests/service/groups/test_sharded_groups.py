"""Arrays that are sharded over the nodes of a group, and programs that run on all of them."""

import io
import time

import numpy as np
import pytest
import scipy.linalg

import arrayd
from harness import ON_GPU, names, run_example, wait_until
from nodes import assert_usable, node_flags
from oracle import assert_same, assert_same_bits
from random_programs import Program, Scale, seeds
from random_steps import ROWS
from ranks import codes, together
from sharded_programs import check_sharded

WORLD = {"group": "world"}
CUT = {"axis": 0, **WORLD}
FAILED = "collective_failed"


def on_each(group, op, *calls):
    """The results or errors of one call for each node."""
    each = zip(group.clients, calls, strict=True)
    return together(*((client, op, {**call, **WORLD}) for client, call in each))


def check_random_programs(group, count):
    scales = [Scale(elements=60), Scale(elements=5_000, rows=10)]
    moved = [
        check_sharded(group.client, Program(seed, scales[seed % 4 == 0], ROWS), group.name)
        for seed in seeds(count)
    ]
    assert any(reply.stats["moved_bytes"] for reply in moved)


@pytest.mark.timeout(0)  # the run can be made any length, and each call has its own deadline
def test_random_programs(group):
    check_random_programs(group, 6 if ON_GPU else 25)


@pytest.mark.timeout(0)
@pytest.mark.skipif(ON_GPU, reason="NCCL refuses two ranks of a process on one GPU")
def test_random_programs_on_unlike_nodes(nodes, pool):
    with arrayd.join([nodes[0], pool, nodes[1]]) as group:
        check_random_programs(group, 25)


def test_an_fft_moves_the_array_once(group, rng):
    x = rng.standard_normal((10, 9, 8)) + 1j
    group.client.put("x", x, shard_axis=0)
    moved = group.client.request("fftn", x="x", out="y").stats["moved_bytes"]
    np.testing.assert_allclose(group.client.get("y"), np.fft.fftn(x), atol=1e-11)
    assert 0 < moved <= x.nbytes / group.world_size


def test_cholesky_and_a_solve_are_one_request(group, rng):
    a, b = rng.standard_normal((330, 330)), rng.standard_normal((330, 2))
    a = a @ a.T + 330 * np.eye(330)
    group.client.put("a", a, shard_axis=0)
    reply = group.client.request(
        "run", steps=["l = cholesky(a)", {"op": "cho_solve", "factor": "l", "b": b, "out": "x"}]
    )
    assert reply.warnings == []
    np.testing.assert_allclose(group.client.get("l"), scipy.linalg.cholesky(a, True), atol=1e-11)
    np.testing.assert_allclose(a @ group.client.get("x"), b, atol=1e-11)
    with pytest.raises(arrayd.NotPositiveDefiniteError):
        group.client.run(["l = cholesky(-a)"])
    assert_usable(group)


def test_a_download_is_this_nodes_part_and_says_which(pair, servers):
    x = np.arange(15.0).reshape(3, 5)
    info = pair.client.put("x", x, shard_axis=1)
    assert (info["device"], info["shape"], info["shard_axis"]) == ("sharded", [3, 5], 1)
    assert [(s["rank"], s["start"], s["stop"]) for s in info["shards"]] == [(0, 0, 3), (1, 3, 5)]
    response = servers[1].http("GET", "/v1/arrays/x")
    assert response.headers["Arrayd-Shard"] == "axis=1, start=3, stop=5"
    assert_same(np.load(io.BytesIO(response.body)), x[:, 3:])
    reply = servers[0].http("POST", "/v1/ops/get", {"name": "x"}).json()
    assert reply["shard"] == {"axis": 1, "start": 0, "stop": 3}
    servers[0].http("GET", "/v1/arrays/x?order=F").error("invalid_argument")
    assert (
        "group"
        in servers[0].http("POST", "/v1/ops/sum", {"x": "x"}).error("invalid_argument")["message"]
    )


def test_plain_arrays_of_any_lengths_are_joined_and_split_in_place(pair, servers):
    parts = [np.zeros((0, 70_000)), np.ones((3, 70_000))]
    for client, name, part in zip(pair.clients, "ab", parts, strict=True):
        client.put(name, part)
    held = [server.bytes_held() for server in servers[:2]]
    on_each(pair, "shard_join", {"x": ["a"], "out": "x"}, {"x": ["b"], "out": "x"})
    pair.clients[1].call("shard_split", x="x", out=["again"])
    assert servers[1].bytes_held() - held[1] < parts[1].nbytes / 10
    assert_same(pair.clients[1].get("again"), parts[1])
    assert pair.client.call("sum", x="x") == parts[1].size
    unlike = on_each(pair, "shard_join", {"x": [[1]], "out": "y"}, {"x": [[1.0]], "out": "y"})
    assert codes(unlike) == ["invalid_argument"] * 2
    assert_usable(pair)


def test_nodes_draw_the_random_numbers_of_one_machine(pair, nodes):
    draw = {"distribution": "normal", "shape": [5, 4]}
    pair.client.call("random", **draw, seed=7, shard=CUT, out="x")
    assert_same_bits(pair.client.get("x"), nodes[0].call("random", **draw, seed=7))
    first, second = (on_each(pair, "random", draw, draw) for _ in range(2))
    assert_same_bits(*first)
    assert not np.array_equal(first[0], second[0])


def test_each_node_may_have_its_own_program_around_collectives(pair):
    def program(start, *more):
        body = [{"op": "all_reduce", "x": ["$x"], "out": ["$x"], **WORLD}, *more]
        return {"steps": [f"$x = {start}", {"op": "loop", "times": 3, "steps": body}, "x = $x"]}

    def run(*programs):
        return together(*zip(pair.clients, ["run"] * 2, programs, strict=True))

    run(program("[1, 2]"), program("nonzero([1, 0, 1])[0]", "$x = $x + 1"))
    assert [client.get("x").tolist() for client in pair.clients] == [[7, 19], [8, 20]]
    late = program("[0, 0]")
    late["steps"].append("y = cholesky([[-1.0]])")
    assert codes(run(program("[0, 0]"), late)) == [FAILED, "not_positive_definite"]
    assert pair.clients[0].get("x").tolist() == [7, 19]
    assert_usable(pair)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"formula": "x + 1"}, {"formula": "x + 2"}, ["invalid_argument"] * 2),
        ({"formula": "f(x)"}, {"formula": "f(x)"}, ["invalid_argument"] * 2),
        ({"formula": "g(x)"}, {"formula": "g(x)"}, [FAILED, "invalid_argument"]),
        ({"formula": "x * own"}, {"formula": "x * own"}, [FAILED, "not_found"]),
        ({"formula": "x * unlike"}, {"formula": "x * unlike"}, ["conflict"] * 2),
        (
            {"formula": "fft2(x)"},
            {"formula": "fft2(x)", "max_device_memory": 8},
            [FAILED, "out_of_memory"],
        ),
        ({"formula": "x"}, {"formula": "x", "if_version": {"y": 0}}, [FAILED, "conflict"]),
        ({"formula": "x", "persist": True}, {"formula": "x", "persist": True}, ["unsupported"] * 2),
        (
            {"formula": "x[nonzero(mask)[0]]"},
            {"formula": "x[nonzero(mask)[0]]"},
            ["invalid_argument"] * 2,
        ),
    ],
)
def test_a_call_is_kept_on_all_nodes_or_on_none(pair, first, second, expected):
    pair.client.put("x", np.ones((4, 4)), shard_axis=0)
    pair.client.put("y", 0)
    pair.clients[0].put("own", 1)
    pair.clients[0].functions.put("g", ["$y = $x"], ["$y"], inputs=["x"])
    for rank, client in enumerate(pair.clients):
        client.functions.put("f", [f"$y = $x + {rank}"], ["$y"], inputs=["x"])
        client.put("unlike", np.ones([1, 4][rank]))
        client.put("mask", [1, 0, rank, 1])
    assert codes(on_each(pair, "eval", {**first, "out": "y"}, {**second, "out": "y"})) == expected
    assert [client.get("y") for client in pair.clients] == [0, 0]
    assert pair.client.call("sum", x="x") == 16


def test_a_quota_on_one_node_keeps_the_result_from_all(nodes, start_server, tmp_path):
    (tmp_path / "tokens").write_text("secret-of-the-team team admin 64KiB\n")
    strict = start_server(tokens=tmp_path / "tokens", **node_flags("strict"))
    with (
        arrayd.connect(strict.url, token="secret-of-the-team") as limited,
        arrayd.join([nodes[0], limited]) as group,
    ):
        with pytest.raises(arrayd.Error, match="quota"):
            group.client.call("full", shape=[20_000], value=1.0, shard=CUT, out="x")
        assert "x" not in nodes[0]
        assert_usable(group)


def test_shards_of_different_calls_never_mix(nodes, start_server, tmp_path):
    flags = {"data_dir": tmp_path, **node_flags("restarted")}
    other = start_server(**flags)
    keeper = start_server(data_dir=tmp_path.with_name(tmp_path.name + "-0"), **node_flags("keeper"))
    with arrayd.join([keeper.client, other.client]) as group:
        group.client.put("x", np.arange(6), shard_axis=0, persist=True)
        group.client.put("y", np.arange(6), shard_axis=0, persist=True)
        other.stop()
        saved = {path: path.read_bytes() for path in tmp_path.rglob("y.*")}
        other = start_server(**flags)
        group.clients[1] = other.client
        with arrayd.join(group.clients) as again:
            assert again.client.call("sum", x="x") == 15
            again.client.run(["y = x * 2"])
            again.client.call("put", x="y", out="y", persist=True)
        other.stop()
        for path, data in saved.items():  # as from an older backup
            path.write_bytes(data)
        group.clients[1] = start_server(**flags).client
        again = arrayd.join(group.clients)
        with pytest.raises(arrayd.ConflictError, match='"y" is not the same array'):
            again.client.call("add", a="x", b="y")
        with pytest.raises(arrayd.ConflictError):
            again.client.get("y")
        assert again.client.call("sum", x="x") == 15


def test_a_node_that_dies_mid_program_fails_the_rest_by_the_deadline(nodes, start_server):
    doomed = start_server(**node_flags("doomed"))
    group = arrayd.join([nodes[0], doomed.client])
    group.client.put("x", np.ones((8, 8), complex), shard_axis=0)
    steps = [{"op": "loop", "times": 100_000, "steps": ["x = ifft2(fft2(x))"]}]
    group.client.run([{**steps[0], "times": 2}])
    version = nodes[0].info("x")["version"]
    jobs = [client.submit("run", steps=steps, timeout_ms=5000, **WORLD) for client in group.clients]
    time.sleep(0.3)
    doomed.crash()
    with pytest.raises((arrayd.CollectiveFailedError, arrayd.DeadlineError)):
        jobs[0].wait()
    assert nodes[0].info("x")["version"] == version
    assert wait_until(lambda: nodes[0].call("group_list")["groups"][0]["broken"])
    nodes[0].call("group_leave", **WORLD)


def test_remote_arrays_of_a_group_are_ordinary(pair, rng):
    x, w = rng.standard_normal((9, 6)), rng.standard_normal(6)
    remote = pair.asarray(x, shard_axis=0)
    assert (remote.shape, remote.device) == ((9, 6), "sharded")
    with pair.client.program():
        centred = remote - remote.mean(axis=0)
        gram = centred.T @ centred
    np.testing.assert_allclose(gram, 8 * np.cov(x.T), atol=1e-12)
    np.testing.assert_allclose(remote @ pair.asarray(w), x @ w, atol=1e-12)
    assert float(remote[8, 5]) == x[8, 5]
    assert pair.client.asarray(remote, shard_axis=1).save("kept").shape == (9, 6)
    del remote, centred, gram
    assert wait_until(lambda: all(names(client) == ["kept"] for client in pair.clients))


def test_the_spectral_solver_is_the_same_everywhere(
    servers, pool_server, pool, nodes, tmp_path, rng
):
    u = rng.uniform(-1, 1, (10, 9, 8))
    np.save(tmp_path / "start.npy", u)
    k2 = sum(
        k**2
        for k in np.meshgrid(
            *(2 * np.pi * np.fft.fftfreq(n, 1 / n) for n in u.shape), indexing="ij"
        )
    )
    for _ in range(20):
        u = np.fft.ifftn(np.fft.fftn(u + 0.1 * (u - u**3)) / (1 + 0.1 * 0.02**2 * k2)).real
    for where, device in [
        ([servers[0].url], "0"),
        ([pool_server.url, "--shard"], "sharded"),
        ([server.url for server in servers[:2]], "sharded"),
    ]:
        printed = run_example(
            "spectral_solver.py", tmp_path / "start.npy", tmp_path / "u.npy", *where
        )
        np.testing.assert_allclose(np.load(tmp_path / "u.npy"), u, atol=1e-12)
        assert printed.split()[-4:] == [f"{np.mean(u * u):.6f},", "on", "device", device]
