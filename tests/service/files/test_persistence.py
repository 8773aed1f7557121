"""Arrays that outlive the server.

ARRAYD_TEST_KILLS  how many times the server is killed in the middle of writing; default 8
"""

import itertools
import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import names, wait_until
from oracle import assert_same, assert_same_bits
from samples import DTYPES, sample_bits, step, to_npy

KILLS = int(os.environ.get("ARRAYD_TEST_KILLS", "8"))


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


def files(directory):
    return sorted(
        str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()
    )


def test_arrays_come_back_and_numpy_opens_them(restart, directory, rng):
    server = restart()
    arrays = {dtype: sample_bits(rng, (3, 5), dtype) for dtype in DTYPES}
    arrays |= {"empty": np.empty((0, 2)), "a.npy": np.array(7), "n" * 128: np.arange(900_000)}
    for name, x in arrays.items():
        assert keep(server.client, name, x, device="host" if x.ndim == 1 else 0)["persisted"]
        assert_same_bits(np.load(directory / f"arrays/default/{name}.npy"), x)
    server.http("PUT", "/v1/arrays/uploaded?persist=true", to_npy([1, 2])).json()
    server.client.put("fleeting", [1])

    client = restart(device_memory="4MiB").client
    assert names(client) == sorted([*arrays, "uploaded"])
    assert all(info["persisted"] for info in client.list())
    for name, x in arrays.items():
        assert_same_bits(client.get(name), x)


def test_a_file_goes_with_its_name(restart, directory):
    client = restart().client
    for name in ("deleted", "replaced", "spoiled", "kept"):
        keep(client, name, [[-1.0]])
    keep(client, "expired", [1], ttl=0.05)
    client.delete("deleted")
    client.put("replaced", [2])
    with pytest.raises(arrayd.Error, match="deleted"):
        client.call("cholesky", x="spoiled", overwrite=True)
    assert wait_until(lambda: files(directory) == ["arrays/default/kept.npy", "format"])
    assert names(restart().client) == ["kept"]


def test_a_ttl_runs_on_across_a_restart(restart, directory):
    client = restart().client
    expires_at = keep(client, "long", [1], ttl=1000)["expires_at"]
    keep(client, "short", [1], ttl=1000)
    keep(client, "forever", [1], ttl=1000)
    keep(client, "forever", [2])
    (directory / "arrays/default/short.expires").write_text("1\n")
    listed = restart().client.list()
    assert [(i["name"], i.get("expires_at")) for i in listed] == [
        ("forever", None),
        ("long", expires_at),
    ]
    assert not (directory / "arrays/default/short.npy").exists()


def test_a_refused_write_leaves_the_old_file(restart, directory):
    server = restart()
    keep(server.client, "x", [1])
    with pytest.raises(arrayd.Error, match="conflict"):
        keep(server.client, "x", [2], if_version={"x": 0})
    # The disk is full, as far as this process can tell.
    resource.prlimit(server.pid(), resource.RLIMIT_FSIZE, (1 << 16, resource.RLIM_INFINITY))
    steps = [step("put", "x", x=[3]), step("arange", "large", stop=1 << 20)]
    with pytest.raises(arrayd.Error, match=r"out_of_memory.*--data-dir"):
        server.client.call("run", steps=steps, persist=True)
    assert files(directory) == ["arrays/default/x.npy", "format"]
    assert_same(server.client.get("x"), [1])
    assert_same(restart().client.get("x"), [1])


def test_damaged_files_are_set_aside_and_the_rest_load(restart, directory):
    keep(restart().client, "good", np.arange(100))
    home, whole = directory / "arrays/default", to_npy(np.arange(100))
    damaged = {
        "cut": whole[:-1],
        "long": whole + b"\0",
        "empty": b"",
        "text": b"1,2",
        "no name": whole,
    }
    for name, data in damaged.items():
        (home / f"{name}.npy").write_bytes(data)
    foreign = np.asfortranarray(np.arange(6, dtype=">i4").reshape(2, 3))
    np.save(home / "placed.npy", foreign)

    server = restart()
    assert names(server.client) == ["good", "placed"]
    assert_same(server.client.get("placed"), foreign.astype("<i4"))
    assert sorted(f.read_bytes() for f in (directory / "damaged").iterdir()) == sorted(
        damaged.values()
    )
    assert all(f"default+{name}.npy" in server.log() for name in damaged)


def test_format_1_opens_with_a_change_half_done(restart, directory):
    """Written out here, so that a later layout cannot drop it unnoticed."""
    layout = {
        "format": b"arrayd-data 1\n",
        "arrays/default/a.npy": to_npy([2]),
        "arrays/default/b.npy": to_npy([1]),
        "arrays/default/b.expires": b"1\n",
        "committed/default+b.npy": to_npy([2]),
        "committed/default+b.expires": b"",
        "staging/7/default+a.npy": to_npy([3]),
    }
    for name, data in layout.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)
    client = restart().client
    assert [client.get(name)[0] for name in "ab"] == [2, 2]
    assert files(directory) == ["arrays/default/a.npy", "arrays/default/b.npy", "format"]


def test_directories_that_are_refused(start_server, directory, tmp_path):
    first = start_server(data_dir=directory)
    keep(first.client, "x", np.zeros(1 << 20))
    with pytest.raises(RuntimeError, match="another server"):
        start_server(data_dir=directory)
    first.stop()
    with pytest.raises(RuntimeError, match="--host-memory"):
        start_server(data_dir=directory, device_memory="1MiB", host_memory="1MiB")
    with pytest.raises(RuntimeError, match="empty directory"):
        start_server(data_dir=tmp_path)
    (directory / "format").write_text("arrayd-data 99\n")
    with pytest.raises(RuntimeError, match="arrayd-data 99"):
        start_server(data_dir=directory)
    assert files(directory) == ["arrays/default/x.npy", "format"]


@pytest.mark.timeout(60 + 10 * KILLS)
def test_a_kill_loses_no_acknowledged_array(restart, directory, rng):
    acknowledged = {}

    def write(client, writer, value):
        """Two arrays in one call, which must stay alike."""
        steps = [step("full", f"{name}{writer}", shape=[30_000], value=value) for name in "ab"]
        client.call("run", steps=steps, persist=True)
        acknowledged[writer] = value

    def keep_writing(client, writer):
        for value in itertools.islice(itertools.count(acknowledged[writer] + 1), 100_000):
            write(client, writer, value)

    server = restart()
    for writer in range(3):
        write(server.client, writer, 0)
    for _ in range(KILLS):
        with ThreadPoolExecutor(3) as threads:
            writers = [threads.submit(keep_writing, server.client, w) for w in acknowledged]
            time.sleep(rng.uniform(0.01, 0.08))
            server.crash()
        assert not any(isinstance(writer.exception(), arrayd.Error) for writer in writers)
        server = restart()
        for writer, value in acknowledged.items():
            (found,) = np.unique([server.client.get(f"{name}{writer}") for name in "ab"])
            assert found in (value, value + 1)
            acknowledged[writer] = int(found)
    assert not (directory / "damaged").exists()
