"""Whatever was acknowledged is served again under the same flags, and in the same place."""

import io

import numpy as np
import pytest

import arrayd
from harness import logical_devices, names
from oracle import assert_same, assert_same_bits
from samples import step, to_npy

KIB = 1 << 10


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def restart(start_server, directory):
    """Kills the server that it started last, if any, and starts another on the same directory."""
    started = []

    def start(**flags):
        for server in started[-1:]:
            server.crash()
        started.append(start_server(data_dir=directory, **flags))
        return started[-1]

    return start


def keep(client, name, x, **args):
    return client.call("put", x=x, out=name, persist=True, **args)


def budgets(device_kib, host_kib, devices=1):
    return {
        "device_memory": f"{device_kib}KiB",
        "host_memory": f"{host_kib}KiB",
        "devices": logical_devices(devices),
    }


def noise(rng, kib):
    return rng.integers(0, 256, kib * KIB, np.uint8)


def write_files(root, layout, version=1):
    for name, data in {"format": f"arrayd-data {version}\n".encode(), **layout}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def write_arrays(root, arrays, version=1):
    layout = {f"arrays/default/{name}.npy": to_npy(x) for name, x in arrays.items()}
    write_files(root, layout, version)


def assert_serves(client, arrays):
    assert names(client) == sorted(arrays)
    for name, x in arrays.items():
        assert_same_bits(client.get(name), x)


def places(client):
    return {info["name"]: info["device"] for info in client.list()}


@pytest.mark.parametrize("device", [0, "host"])
def test_names_over_one_buffer_share_it_again(restart, rng, device):
    x = noise(rng, 2560)
    server = restart(**budgets(4096, 4096))
    server.http("PUT", f"/v1/arrays/a?persist=true&device={device}", to_npy(x)).json()
    keep(server.client, "b", "a")
    server.client.call("reshape", x="a", shape=[-1, 2], out="c", persist=True)
    keep(server.client, "d", "b")
    before = server.bytes_held(), server.host_bytes()

    server = restart(**budgets(4096, 4096))
    assert (server.bytes_held(), server.host_bytes()) == before
    assert_serves(server.client, {"a": x, "b": x, "c": x.reshape(-1, 2), "d": x})
    assert [server.client.call("max", x=name) for name in "abcd"] == [x.max()] * 4


def test_an_old_directory_of_copies_opens(restart, directory, rng):
    x = noise(rng, 2560).view(np.int16).reshape(5, -1, 4)
    late = x.copy()
    late[-1, -1, -1] += 1
    arrays = {"a": x, "b": x.view(np.float64), "c": x.ravel(), "late": late, "late2": late}
    write_arrays(directory, arrays)
    np.save(directory / "arrays/default/f.npy", np.asfortranarray(x.astype(">i2")))
    for _ in ("migrating", "migrated"):
        assert_serves(restart(**budgets(4096, 4096)).client, {**arrays, "f": x})


@pytest.mark.parametrize("device", [0, "host"])
def test_equal_arrays_can_still_be_overwritten_apart(restart, device):
    x = np.diag([4.0, 9.0])
    client = restart().client
    for name in "abc":
        keep(client, name, x, device=device)
    server = restart()
    version = server.client.info("b")["version"]
    server.client.call("cholesky", x="b", overwrite=True, if_version={"b": version})
    server.client.call("cholesky", x="a", overwrite=True)
    assert_serves(server.client, {"a": np.sqrt(x), "b": np.sqrt(x), "c": x})
    assert server.bytes_held() + server.host_bytes() == 3 * x.nbytes


def test_arrays_return_to_their_places(restart):
    wanted = {"a0": 0, "a1": 1, "a2": 2, "h": "host", "moved": 0, "empty": 1}
    client = restart(devices=logical_devices(3)).client
    keep(client, "moved", [1], device=2)
    for name, device in wanted.items():
        keep(client, name, np.ones(0 if name == "empty" else 4), device=device)

    client = restart(devices=logical_devices(3)).client
    assert places(client) == wanted
    client.call("all_reduce", x=["a0", "a1", "a2"], out=["s0", "s1", "s2"])
    assert_same(client.get("s2"), np.full(4, 3.0))
    fewer = places(restart(devices=logical_devices(2)).client)
    assert fewer["a2"] in (0, 1)
    assert {**fewer, "a2": 2} == wanted
    assert places(restart(devices=logical_devices(3)).client) == wanted


def test_a_name_made_from_a_displaced_array(restart, directory, rng):
    x = noise(rng, 2560)
    write_arrays(directory, {"a": x}, version=2)
    client = restart(**budgets(1024, 4096)).client
    assert keep(client, "b", "a")["device"] == "host"
    assert_serves(restart(**budgets(1024, 4096)).client, {"a": x, "b": x})


def test_a_spilled_array_still_belongs_to_its_device(restart):
    flags = budgets(1024, 8192, devices=2)
    client = restart(**flags).client
    for value, name in enumerate("ab"):
        client.call("full", shape=[80_000], value=float(value), device=1, out=name, persist=True)
    client = restart(**flags).client
    assert set(places(client).values()) == {1, "host"}
    for value, name in enumerate("ab"):
        assert client.call("max", x=name) == value
        assert places(client)[name] == 1


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("sizes", "flags"),
    [
        ([40, 32, 32], budgets(64, 41)),
        ([30, 21, 21, 21, 9], budgets(63, 39)),
        ([100, 40, 24], budgets(64, 100)),
        ([33, 33, 31, 31, 22, 21, 21], budgets(64, 64, devices=2)),
        ([50, 32, 32, 22, 21, 21], budgets(64, 50, devices=2)),
    ],
)
def test_arrays_that_fit_only_one_way(restart, directory, rng, sizes, flags, version):
    arrays = {f"x{i}": noise(rng, size) for i, size in enumerate(sizes)}
    write_arrays(directory, arrays, version)
    server = restart(**flags)
    assert names(server.client) == sorted(arrays)
    assert server.bytes_held() + server.host_bytes() == sum(sizes) * KIB
    assert "exceeded" not in server.log()


def test_arrays_that_fit_in_no_way_are_refused(start_server, directory, rng):
    write_arrays(directory, {name: noise(rng, 40) for name in "abc"})
    with pytest.raises(RuntimeError, match="--host-memory"):
        start_server(data_dir=directory, **budgets(64, 64))
    assert (directory / "format").read_text() == "arrayd-data 1\n"


def test_a_search_too_long_to_finish_overfills_a_little(restart, directory, rng):
    """Even sizes cannot fill odd budgets, which no search of this many arrays can prove."""
    sizes = [1000 + 2 * i for i in range(60)]
    arrays = {f"x{size}": rng.integers(0, 256, size, np.uint8) for size in sizes}
    write_arrays(directory, arrays)
    server = restart(
        devices=logical_devices(1), device_memory=30_001, host_memory=sum(sizes) - 30_001
    )
    assert names(server.client) == sorted(arrays)
    assert server.host_bytes() - (sum(sizes) - 30_001) in range(1, min(sizes))
    assert "--host-memory is exceeded" in server.log()


def test_a_column_major_file_needs_no_second_copy(restart, directory, rng):
    x = rng.standard_normal((301, 7, 111))
    saved = io.BytesIO()
    np.save(saved, np.asfortranarray(x))
    write_files(directory, {"arrays/default/x.npy": saved.getvalue()})
    assert_serves(restart(**budgets(2048, 1024)).client, {"x": x})


def test_limits_on_requests_do_not_keep_arrays_out(restart):
    client = restart().client
    client.call("run", steps=[step("abs", name, x=1) for name in "abc"], persist=True)
    client = restart(max_arrays=2, max_npy_header=64).client
    assert names(client) == ["a", "b", "c"]
    with pytest.raises(arrayd.Error, match="--max-arrays"):
        client.call("abs", x=1, out="d")


OLD_DIRECTORY = {
    "arrays/default/a.npy": to_npy([1, 1]),
    "arrays/default/b.npy": to_npy([0]),
    "arrays/default/b.expires": b"1\n",
    "arrays/default/c.npy": to_npy([3]),
    "arrays/default/c.expires": b"9000000000000\n",
    "committed/default+b.npy": to_npy([2, 2]),
    "committed/default+b.expires": b"",
    "committed/default+a.expires": b"",
    "staging/7/default+a.npy": to_npy([4]),
}
# What a kill leaves after the devices are recorded and before the format is replaced.
HALF_MIGRATED = {
    "arrays/default/a.device": b"host\n",
    "arrays/default/b.device": b"",
    "format.new": b"arrayd-d",
}


@pytest.mark.parametrize("leftovers", [{}, HALF_MIGRATED])
def test_format_1_is_migrated(restart, directory, leftovers):
    write_files(directory, OLD_DIRECTORY | leftovers)
    arrays = {"a": np.array([1, 1]), "b": np.array([2, 2]), "c": np.array([3])}
    client = restart(devices=logical_devices(2)).client
    assert_serves(client, arrays)
    first = places(client)
    assert {first["a"], first["b"]} == {0, 1}
    assert (directory / "format").read_text() == "arrayd-data 3\n"

    client = restart(devices=logical_devices(2)).client
    assert_serves(client, arrays)
    assert places(client) == first
    assert [info.get("expires_at") for info in client.list()] == [None, None, 9e9]
    client.call("delete", names=list(arrays))
    assert [path.name for path in directory.rglob("*") if path.is_file()] == ["format"]


def test_format_2_is_migrated(restart, directory):
    write_arrays(directory, {"a": np.array([1]), "b": np.array([2])}, version=2)
    write_files(
        directory,
        {"arrays/default/a.device": b"1\n", "arrays/default/b.device": b"host\n"},
        version=2,
    )
    client = restart(devices=logical_devices(2)).client
    assert_serves(client, {"a": np.array([1]), "b": np.array([2])})
    assert places(client) == {"a": 1, "b": "host"}
    assert (directory / "format").read_text() == "arrayd-data 3\n"


def test_a_migration_that_cannot_write_is_postponed(restart, directory):
    write_arrays(directory, {"a": np.array([1])})
    (directory / "format.new").mkdir()
    server = restart()
    assert "keeps its old format" in server.log()
    keep(server.client, "b", [2], device="host")
    (directory / "format.new").rmdir()
    assert_serves(restart().client, {"a": np.array([1]), "b": np.array([2])})
    assert (directory / "format").read_text() == "arrayd-data 3\n"


def test_more_names_than_the_budget_covers(restart, directory):
    write_arrays(directory, {f"e{i}": np.empty(0) for i in range(1500)} | {"x": np.arange(9)})
    server = restart(host_memory="128KiB")
    assert server.host_bytes() == 64 * KIB
    assert "not counted in --host-memory" in server.log()
    assert server.client.call("sum", x="x") == 36
    for first in range(0, 1500, 100):
        server.client.call("delete", names=[f"e{i}" for i in range(first, first + 100)])
    assert server.host_bytes() == 0
