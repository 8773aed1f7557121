"""When the client's unnamed arrays are computed, kept and freed."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, ROOT, names, wait_until
from oracle import assert_close, assert_same
from samples import sample


def test_a_program_fuses_what_nobody_holds(remote, rng):
    a = sample(rng, (256, 256))
    x = remote.asarray(a)
    with remote.program() as program:
        y = np.tanh(x * 2 + 1)
        assert y.shape == a.shape
        with remote.program():
            y = (y * y).sum(axis=1)
        assert len(names(remote)) == 1
    assert len(names(remote)) == 2
    assert program.stats["peak_device_bytes"] < a.nbytes
    assert_close(np.asarray(y), (np.tanh(a * 2 + 1) ** 2).sum(axis=1))


def test_a_program_keeps_the_order_of_its_block(remote):
    remote.put("a", [1, 2])
    step = np.array([10, 20])
    with remote.program(), ThreadPoolExecutor(1) as other:
        before = remote["a"] + step
        step[:] = 0
        remote.asarray([5, 6]).save("a")
        after = remote["a"] + before
        assert other.submit(lambda: (after * 2).tolist()).result() == [32, 56]
        last = after - 1
    assert (before.tolist(), last.tolist()) == ([11, 22], [15, 27])


@pytest.mark.parametrize(
    ("fail", "error"), [(np.linalg.inv, arrayd.SingularError), (np.unwrap, TypeError)]
)
def test_a_failed_program_keeps_nothing(remote, fail, error):
    x = remote.asarray(np.zeros((2, 2)))
    with pytest.raises(error), remote.program():  # noqa: PT012
        y = x + 1
        y = fail(y)
    assert len(names(remote)) == 1
    with pytest.raises(RuntimeError, match="never computed"):
        y + 1
    assert_same(np.asarray(x + 1), np.ones((2, 2)))


def test_dropped_arrays_are_deleted_by_another_thread(remote, monkeypatch):
    def delete_or_fail_once(name):
        threads.append(threading.current_thread())
        if len(threads) == 1:
            raise ConnectionError
        delete(name)

    threads, delete = [], remote.delete
    monkeypatch.setattr(remote._scratch._caller, "delete", delete_or_fail_once)
    (remote.asarray([1, 2]) + 1).save("kept")
    assert wait_until(lambda: names(remote) == ["kept"])
    assert threading.current_thread() not in threads
    assert "expires_at" not in remote.info("kept")


@pytest.mark.filterwarnings("error")  # such as that of a socket that was left open
def test_closing_frees_unnamed_arrays(remote):
    x = remote.asarray([1, 2])
    x.save("kept")
    remote.close()
    assert wait_until(lambda: names(remote) == ["kept"])
    assert (remote["kept"] + 1).tolist() == [2, 3]


@pytest.mark.parametrize(("ttl", "killed"), [(1, True), (3600, False)])
def test_arrays_end_with_their_process(server, client, ttl, killed):
    script = f"""if True:
        import sys, arrayd
        x = arrayd.connect({server.url!r}, ttl={ttl}).asarray([1])
        print(sorted({{"awkward", "dask", "pyarrow", "zmq"}} & set(sys.modules)), flush=True)
        sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ROOT / "clients/python", **pipes
    ) as child:
        assert child.stdout.readline() == b"[]\n"
        (first,) = client.list()
        if killed:
            assert wait_until(
                lambda: client.info(first["name"])["expires_at"] > first["expires_at"]
            )
            child.send_signal(signal.SIGKILL)
    assert wait_until(lambda: names(client) == [], PATIENCE_S)
