"""Shapes inside a block, saving several arrays, and how dropped arrays are freed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, logical_devices, names, wait_until
from oracle import assert_close
from traffic import watch


def test_a_shape_never_resends_the_program(remote):
    x, count = remote.asarray(np.arange(1.0, 5)), 200
    acc = x.sum()
    with watch(remote) as requests, remote.program():
        for i in range(count):
            acc = acc + (x * i)[0]
            assert acc.shape == ()
    assert float(acc) == 10 + sum(range(count))
    *questions, (last, _) = requests
    assert last == "/v1/ops/run"
    assert len(questions) == count + 2  # each product, one slice and one sum
    assert all(call["dry_run"] and "steps" not in call for _, call in questions)


def test_each_distinct_step_is_asked_about_once(remote):
    def transform(y, weights):
        with remote.program():
            for _ in range(1200):  # deeper than Python's recursion limit
                y = -y
            y = np.fft.rfft(y * weights, norm="ortho")
            layout = y.shape, y.dtype
            del y
        return layout

    with watch(remote) as requests:
        for dtype, length, new in [("f4", 8, 3), ("f4", 8, 0), ("f8", 8, 3), ("f4", 6, 3)]:
            a = np.random.default_rng().random(length).astype(dtype)
            requests.clear()
            assert transform(remote.asarray(a), a) == (np.fft.rfft(a).shape, np.fft.rfft(a).dtype)
            assert sum(bool(call.get("dry_run")) for _, call in requests) == new


def test_what_is_remembered_is_bounded(remote, monkeypatch):
    monkeypatch.setattr(arrayd._layouts, "_MOST_ANSWERS", 4)
    x = remote.asarray(np.arange(20))
    with remote.program():
        assert [len(x[:n]) for n in range(20)] == list(range(20))
    assert len(remote._layouts._answers) <= 4


def test_shapes_that_depend_on_more_than_layouts(remote):
    for length in (2, 3):
        remote.put("w", np.ones(length))
        x = remote.asarray(np.arange(4.0))
        with remote.program():
            assert (remote["w"] * 2).shape == remote.apply("abs", x="w").shape == (length,)
            assert np.histogram(x, np.int64(length))[1].shape == (length + 1,)
            assert remote.apply("pad", x=x, pad_width=np.array([0, length])).size == 4 + length
            assert (x[x < length] + 1).shape == (length,)


def test_a_length_that_depends_on_data_delays_no_other_shape(remote):
    x = remote.asarray(np.arange(4.0))
    with remote.program() as program:
        few, doubled = x[x > 1], x * 2
        assert (doubled.shape, program.stats) == ((4,), {})
        assert few.shape == (2,)
    with pytest.raises(arrayd.InvalidArgumentError, match="broadcast"), remote.program():
        len(x + doubled[1:])


def test_several_arrays_are_saved_together_or_not_at_all(remote, server):
    x = remote.asarray(np.eye(100))
    with pytest.raises(arrayd.SingularError), remote.program():
        remote.save({"a": x + 1, "b": np.linalg.inv(x * 0)})
    with pytest.raises(arrayd.ConflictError):
        remote.save({"a": x, "b": x}, if_version={"b": 1})
    for bad in ("not a name", "$b"):
        with pytest.raises(ValueError, match="cannot name"):
            remote.save({"a": x, bad: x})
    assert wait_until(lambda: len(names(remote)) == 1)

    before = server.bytes_held()
    with watch(remote) as requests:
        remote.save({"a": x, "b": x})
    assert (len(requests), server.bytes_held()) == (1, before)
    with remote.program():
        saved = remote.save({"a": x * 2, "b": [1, 2]})
    remote.save({"a": saved["b"], "b": saved["a"]})
    assert saved["a"].tolist() == [1, 2]
    assert_close(remote.get("b"), 2 * np.eye(100))
    assert "expires_at" not in remote.info("a")


@pytest.fixture
def _no_background_deletes(monkeypatch):
    monkeypatch.setattr(arrayd._scratch, "_WAIT_FOR_CALL_S", PATIENCE_S)


@pytest.mark.usefixtures("_no_background_deletes")
def test_dropped_arrays_go_with_the_next_call(start_server):
    def count_up(start):
        y = client.asarray(np.full(8192, float(start)))
        for _ in range(40):
            y = y + 1
            with client.program():
                y = y + 1
            y = y + client.asarray(np.ones(8192))
        return float(y.max())

    # Each thread makes 10 MiB.
    client = start_server(
        devices=logical_devices(1), device_memory="4MiB", host_memory="4MiB"
    ).client
    with ThreadPoolExecutor(4) as threads, watch(client, every_thread=True) as requests:
        assert list(threads.map(count_up, range(4))) == [120, 121, 122, 123]
    assert not any("delete" in path for path, _ in requests)
    for _ in range(5):
        client.asarray(np.zeros(2 << 20, np.uint8))
    assert len(names(client)) == 1


@pytest.mark.usefixtures("_no_background_deletes")
def test_a_refused_call_loses_no_dropped_name(remote):
    x = remote.asarray([1])
    remote.asarray([2])
    with pytest.raises(arrayd.NotFoundError):
        remote.apply("no_such_operation", x=x)
    remote.put("mine", 1)
    y = remote.apply("copy", x=x, free=["mine"])
    assert names(remote) == sorted([x._handle.name, y._handle.name])


def test_what_no_call_takes_is_deleted_together(remote):
    x = remote.asarray([1])
    with remote.program():
        arrays = [x + i for i in range(200)]
    with watch(remote, every_thread=True) as requests:
        arrays.clear()
        assert wait_until(lambda: len(names(remote)) == 1)
    assert 1 <= sum("delete" in path for path, _ in requests) <= 3


@pytest.mark.parametrize(
    "compute",
    [
        lambda x: np.sqrt((abs(np.fft.fft(x)) ** 2).sum()) / 2,
        lambda x: np.linalg.norm(x * 2),
        lambda x: (x - x.mean(axis=0, keepdims=True)).max(axis=-1),
        lambda x: (x @ x.sum(axis=0)) @ np.ones(3),
        lambda x: (x + 1)[1:, :5],
    ],
)
def test_small_results_come_with_the_reply(remote, compute):
    a = np.arange(300.0).reshape(3, 100)
    x = remote.asarray(a)
    with watch(remote) as requests:
        with remote.program():
            small, large = compute(x), x + 1
        assert_close(np.asarray(small), compute(a))
        assert (small.sum() * large).shape == a.shape
    assert [path.rpartition("/")[2] for path, _ in requests] == ["run", "sum", "multiply"]
    assert requests[0][1]["return"] == [small._handle.name]


def test_values_at_hand_go_when_a_call_overwrites_them(remote):
    x = remote.asarray(np.eye(2))
    with remote.program():
        y = x * 4
    remote.call("cholesky", x=y, overwrite=True, ttl=60)
    assert y.tolist() == [[2, 0], [0, 2]]
