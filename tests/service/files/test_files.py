"""read_file and write_file."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, Server, refusal
from oracle import assert_same, assert_same_bits
from samples import sample_bits


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Beside it lies a directory whose name begins with its own."""
    root = tmp_path_factory.mktemp("files")
    shared, outside = root / "exchange", root / "exchange-not"
    (shared / "deep").mkdir(parents=True)
    outside.mkdir()
    np.save(outside / "x.npy", [1])
    (shared / "link.npy").symlink_to(outside / "x.npy")
    (shared / "away").symlink_to("../exchange-not")
    (shared / "near").symlink_to("deep")
    (shared / "loop").symlink_to("loop")
    os.mkfifo(shared / "fifo")
    return shared


@pytest.fixture(scope="module")
def sharing(shared):
    server = Server(shared.parent, exchange_dir=shared)
    yield server
    server.stop()


@pytest.mark.parametrize("device", [0, "host"])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5), (1001, 1003)])
def test_round_trip(sharing, shared, rng, shape, device):
    x, client = sample_bits(rng, shape, "complex64"), sharing.client
    np.save(shared / "deep/in.npy", x)
    info = client.call("read_file", path="near/in.npy", out="x", device=device)
    assert (info, info["device"]) == (client.info("x"), device)
    assert_same_bits(client.get("x"), x)
    assert client.call("write_file", x="x", path="near/out..npy")["nbytes"] == x.nbytes
    assert_same_bits(np.load(shared / "deep/out..npy"), x)
    assert sorted(os.listdir(shared / "deep")) == ["in.npy", "out..npy"]


def test_other_layouts(sharing, shared, rng):
    x = rng.normal(size=(700, 801))
    np.save(shared / "other.npy", np.asfortranarray(x.astype(">f8")))
    assert_same(sharing.client.call("read_file", path="other.npy"), x)
    sharing.client.call("read_file", path="other.npy", out="x")
    assert_same(sharing.client.get("x"), x)
    assert_same(sharing.client.call("get", name="x", order="F"), x)


def test_pipelined_calls_on_one_path_keep_their_order(sharing):
    calls = []
    for value in range(10):
        calls += [
            {"op": "full", "shape": [100_000], "value": value, "out": "x"},
            {"op": "write_file", "x": "x", "path": "turns.npy"},
            {"op": "read_file", "path": "turns.npy"},
        ]
    with arrayd.Stream(sharing.endpoint, timeout=PATIENCE_S) as stream:
        assert [x[-1] for x in list(stream.map(calls))[2::3]] == list(range(10))


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("../exchange-not/x.npy", "forbidden"),
        ("../absent", "forbidden"),
        ("deep/../..", "forbidden"),
        ("{outside}/x.npy", "forbidden"),
        ("link.npy", "forbidden"),
        ("away/x.npy", "forbidden"),
        ("loop", "forbidden"),
        ("fifo", "invalid_argument"),
        ("deep", "invalid_argument"),
        ("deep/", "invalid_argument"),
        (".", "invalid_argument"),
        ("", "invalid_argument"),
        pytest.param("x" * 300, "invalid_argument", id="long name"),
        pytest.param("x/" * 3000, "invalid_argument", id="long path"),
        ("absent/x.npy", "not_found"),
    ],
)
def test_paths_that_are_refused(sharing, shared, path, code):
    outside = shared.with_name("exchange-not")
    sharing.client.put("x", [2])
    for op, args in [("read_file", {"out": "x"}), ("write_file", {"x": "x"})]:
        with pytest.raises(arrayd.Error) as caught:
            sharing.client.call(op, path=path.format(outside=outside), **args)
        assert (caught.value.code, caught.value.param) == (code, "path")
    assert_same(sharing.client.get("x"), [2])
    assert_same(np.load(outside / "x.npy"), [1])
    assert not list(shared.rglob(".*"))


@pytest.mark.parametrize("size", [0, 3, 9, 50, 128, 927, 929])
def test_a_file_of_the_wrong_length(sharing, shared, size):
    np.save(shared / "cut.npy", np.ones(100))
    os.truncate(shared / "cut.npy", size)
    with pytest.raises(arrayd.Error, match="invalid_format"):
        sharing.client.call("read_file", path="cut.npy")


def test_readers_see_only_whole_files(sharing, shared):
    def write(value):
        sharing.client.call("full", shape=[700_000], value=value, out="x")
        sharing.client.call("write_file", x="x", path="whole.npy")

    write(0)
    with ThreadPoolExecutor(1) as thread:
        for value in range(1, 6):
            writing, done = thread.submit(write, value), False
            while not done:
                done, x = writing.done(), np.load(shared / "whole.npy")
                assert value - 1 + done <= x.min() == x.max() <= value


def test_without_a_directory(refuse):
    assert "--exchange-dir" in refuse("read_file", {"path": "x"}, code="unsupported").message


def test_a_missing_directory_stops_the_start(tmp_path):
    assert "--exchange-dir" in refusal(exchange_dir=tmp_path / "absent")
