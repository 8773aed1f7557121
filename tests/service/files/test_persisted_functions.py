"""Functions that outlive the server."""

import itertools
import resource
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import logical_devices, wait_until
from kept_functions import adding, call, function_names, holding, put, through, weighing
from oracle import assert_same_bits
from samples import DTYPES, sample_bits, to_npy

KIB, MIB = 1 << 10, 1 << 20


@pytest.fixture
def home(tmp_path):
    return tmp_path / "data/arrays/default"


@pytest.fixture
def restart(start_server, tmp_path):
    """Kills the server that it started last, if any, and starts another on the same directory."""
    started = []

    def start(**flags):
        for server in started[-1:]:
            server.crash()
        started.append(start_server(data_dir=tmp_path / "data", **flags))
        return started[-1]

    return start


def keep(client, name, definition, **options):
    return put(client, name, definition, persist=True, **options)


def files(home):
    return sorted(path.name for path in home.iterdir())


def is_warm(server):
    return wait_until(lambda: "compiled again" in server.log(), 60)


def test_a_function_comes_back_whole(restart, rng):
    server = restart()
    constants = {dtype: sample_bits(rng, (3, 2), dtype) for dtype in DTYPES}
    constants |= {"empty": np.empty((0, 2)), "n" * 128: sample_bits(rng, 100_000, "float32")}
    for name, constant in constants.items():
        assert keep(server.client, name, holding(constant))["persisted"]
    numbers = {"a": 2**64 - 1, "b": -0.0, "c": 5e-324, "d": [True, False], "e": -(2**63), "f": None}
    definition = {"inputs": list(numbers), "defaults": numbers, "steps": [], "doc": "\u00e9\n"}
    keep(server.client, "a.npy", definition, ttl=1000)
    server.client.call("put", x=[1], out="a.npy", persist=True)
    before = server.http("GET", "/v1/functions/a.npy").body, server.client.call("function_list")
    put(server.client, "fleeting", adding(1))

    server = restart()
    assert server.http("GET", "/v1/functions/a.npy").body == before[0]
    assert server.client.call("function_list") == before[1]
    assert server.client.get("a.npy") == 1
    for name, constant in constants.items():
        assert_same_bits(call(server.client, name), constant)


def test_it_keeps_the_versions_that_it_used(restart):
    client = restart().client
    put(client, "fleeting", adding(1))
    keep(client, "replaced", adding(10))
    keep(client, "middle", through("fleeting", "replaced"))
    keep(client, "replaced", adding(100))
    keep(client, "top", through("middle", "replaced", "fleeting"))
    client.call("function_delete", name="middle")
    for _ in range(2):
        client = restart().client
        assert function_names(client) == ["replaced", "top"]
        assert (call(client, "top", x=0), call(client, "replaced", x=0)) == (112, 100)
        keep(client, "top", through("top"))


def test_a_version_that_many_use_is_loaded_once(restart):
    server = restart()
    keep(server.client, "shared", weighing(MIB))
    for i in range(8):
        user = keep(server.client, f"user{i}", {"steps": ["$c = shared()"], "return": ["$c"]})
        assert user["nbytes"] > MIB
    assert wait_until(lambda: server.host_bytes() < 2 * MIB)
    host_bytes = server.host_bytes()
    server = restart()
    assert server.host_bytes() == host_bytes
    for name in function_names(server.client):
        server.client.call("function_delete", name=name)
    assert wait_until(lambda: server.host_bytes() == 0)


def test_the_copies_in_files_are_bounded(restart, home):
    client = restart(function_memory="4MiB").client
    put(client, "shared", weighing(MIB))
    with pytest.raises(arrayd.Error, match="--function-memory"):  # noqa: PT012
        for i in range(4):
            keep(client, f"user{i}", {"steps": ["$c = shared()"], "return": ["$c"]})
    assert sum(path.stat().st_size for path in home.iterdir()) < 4 * MIB


def test_files_go_with_their_name(restart, home):
    client = restart().client
    for name in ("deleted", "replaced", "kept"):
        keep(client, name, adding(1))
        call(client, name, x=1)
    assert wait_until(lambda: len(files(home)) == 6)
    keep(client, "expired", adding(1), ttl=0.05)
    client.call("function_delete", name="deleted")
    put(client, "replaced", adding(2))
    assert wait_until(lambda: files(home) == ["kept.function", "kept.signatures"])
    assert function_names(restart().client) == ["kept"]


def test_a_ttl_runs_on_while_the_server_is_down(restart, home):
    server = restart()
    expires_at = keep(server.client, "f", adding(1), ttl=0.5)["expires_at"]
    server.crash()
    time.sleep(max(expires_at - time.time(), 0))
    assert function_names(restart().client) == []
    assert wait_until(lambda: files(home) == [])


def test_a_full_disk_leaves_the_old_function(restart, home):
    server = restart()
    keep(server.client, "f", adding(1))
    host_bytes = server.host_bytes()
    resource.prlimit(server.pid(), resource.RLIMIT_FSIZE, (1 << 16, resource.RLIM_INFINITY))
    with pytest.raises(arrayd.Error, match=r"out_of_memory.*--data-dir"):
        keep(server.client, "f", weighing(MIB))
    assert wait_until(lambda: server.host_bytes() == host_bytes)
    assert files(home) == ["f.function"]
    assert call(server.client, "f", x=1) == 2
    assert call(restart().client, "f", x=1) == 2


def test_damaged_files_are_set_aside_and_the_rest_load(restart, home):
    client = restart().client
    keep(client, "good", adding(1))
    keep(client, "long", {"inputs": ["x"], "steps": ["$x = $x + 1"] * 20})
    whole = (home / "good.function").read_bytes()
    damaged = {
        "cut": whole[:-1],
        "empty": b"",
        "changed": whole.replace(b"$x + 1", b"$x + 2"),
        "array": to_npy([1]),
        "renamed": whole,
    }
    for name, data in damaged.items():
        (home / f"{name}.function").write_bytes(data)
    (home / "good.signatures").write_bytes(whole)

    server = restart(max_steps=10)
    assert function_names(server.client) == ["good"]
    assert call(server.client, "good", x=1) == 2
    assert all(f"damaged/default+{name}.function" in server.log() for name in [*damaged, "long"])
    assert "--max-steps" in server.log()
    server.crash()
    (aside,) = (home.parents[1] / "damaged").glob("*long*")
    aside.rename(home / "long.function")
    assert function_names(restart().client) == ["good", "long"]


def test_lower_limits_refuse_only_what_is_new(restart):
    client = restart().client
    for name in "abc":
        keep(client, name, weighing(100 * KIB))
    client = restart(max_functions=1, function_memory="64KiB").client
    assert function_names(client) == list("abc")
    with pytest.raises(arrayd.Error, match="too_large"):
        put(client, "d", adding(1))


def test_a_file_serves_in_another_namespace(restart, home, tmp_path):
    keep(restart().client, "f", adding(1))
    shutil.copytree(home, home.with_name("blue"))
    (tmp_path / "tokens").write_text("first default write\nsecond blue write\n")
    server = restart(tokens=tmp_path / "tokens")
    for token in ("first", "second"):
        with arrayd.connect(server.url, token=token) as client:
            assert call(client, "f", x=1) == 2
            client.call("function_delete", name="f")


def test_functions_can_be_added_to_a_directory_of_format_1(restart, home):
    home.mkdir(parents=True)
    (home / "h.npy").write_bytes(to_npy([5]))
    (home.parents[1] / "format").write_text("arrayd-data 1\n")
    keep(restart().client, "f", adding("h"))
    assert call(restart().client, "f", x=1) == 6


def test_a_kill_loses_no_acknowledged_function(restart, home, rng):
    acknowledged = dict.fromkeys("ab", 0)

    def write(client, name, amount):
        put(client, f"{name}_inner", adding(amount))
        keep(client, name, through(f"{name}_inner"))
        acknowledged[name] = amount

    def keep_writing(client, name):
        for amount in itertools.islice(itertools.count(acknowledged[name] + 1), 100_000):
            write(client, name, amount)

    server = restart()
    for name in acknowledged:
        write(server.client, name, 0)
    for _ in range(8):
        with ThreadPoolExecutor(2) as threads:
            writers = [threads.submit(keep_writing, server.client, name) for name in acknowledged]
            time.sleep(rng.uniform(0.01, 0.08))
            server.crash()
        assert not any(isinstance(writer.exception(), arrayd.Error) for writer in writers)
        server = restart()
        for name, amount in acknowledged.items():
            acknowledged[name] = int(call(server.client, name, x=0))
            assert acknowledged[name] in (amount, amount + 1)
    assert not (home.parents[1] / "damaged").exists()


FILTER = {
    "inputs": ["x", "h", "gain"],
    "defaults": {"gain": 1},
    "steps": ["$y = sum(abs(fft($x) * $h), axis=-1) * $gain"],
    "return": ["$y"],
}


def compiled(client, **args):
    return client.request("function_call", function="f", **args).stats["compiled"]


def test_every_kind_of_call_is_compiled_again_after_a_restart(restart):
    def ones(*shape, dtype="float32"):
        return np.ones(shape, dtype)

    def call_all(client):
        for length in (3, 4, 5):
            client.put(f"h{length}", ones(length), 1)
        client.put("x", ones(3), 1)
        calls = [
            {"x": ones(2), "h": ones(2), "gain": 0.5, "device": 0},
            {"x": "x", "h": "h3", "out": "y"},
            {"x": ones(2, 4), "h": "h4", "gain": np.float32(2)},
            {"x": ones(10_000, 5), "h": "h5", "gain": 3, "device": 1},
            {"x": [1, 2, 3, 4, 5, 6], "h": True, "device": 0},
            {"x": ones(7, dtype="complex128"), "h": 2**63, "device": 1},
        ]
        return [compiled(client, **args) for args in calls]

    server = restart(devices=logical_devices(2))
    keep(server.client, "f", FILTER)
    assert set(call_all(server.client)) == {"miss"}
    planned = {"dtype": "float64", "shape": [9]}
    server.client.call("function_plan", name="f", x=planned, h=planned)
    server.stop()

    for _ in range(2):
        server = restart(devices=logical_devices(2))
        assert is_warm(server)
        assert server.client.list() == []
        assert call_all(server.client) == ["hit"] * 6
        assert compiled(server.client, x=np.ones(9), h=np.ones(9), device=0) == "hit"
    assert compiled(server.client, x=np.ones(11), h=np.ones(11)) == "miss"


def test_only_the_last_signatures_are_remembered(restart):
    server = restart()
    keep(server.client, "f", FILTER)
    for length in range(2, 22):
        compiled(server.client, x=np.ones(length), h=1)
    server.stop()
    server = restart()
    assert is_warm(server)
    outcomes = [compiled(server.client, x=np.ones(length), h=1) for length in range(2, 22)]
    assert outcomes == ["miss"] * 4 + ["hit"] * 16


def test_signatures_that_no_longer_work_do_no_harm(restart):
    server = restart(devices=logical_devices(2))
    server.client.put("fleeting", 1, 1)
    keep(server.client, "reads", adding("fleeting"))
    keep(server.client, "f", adding(1))
    for name in ("reads", "f"):
        call(server.client, name, x=[1], device=1)
    server.stop()
    server = restart()
    assert is_warm(server)
    assert call(server.client, "f", x=1) == 2


def test_stopping_in_the_middle_of_the_compiling_loses_nothing(restart):
    server = restart()
    keep(server.client, "f", {**adding(1), "steps": ["$y = $x"] + ["$y = sum($y) * $x"] * 300})
    for length in range(2, 10):
        call(server.client, "f", x=np.zeros(length))
    server.stop()
    restart().stop()
    server = restart()
    assert is_warm(server)
    assert {compiled(server.client, x=np.zeros(length)) for length in range(2, 10)} == {"hit"}
