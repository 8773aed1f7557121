"""Jobs, as the Python client follows them."""

import sys
import time

import numpy as np
import pytest

import arrayd
from harness import wait_until
from oracle import assert_close


def test_wait_gives_what_call_gives(remote, capsys, monkeypatch):
    job = remote.submit("fft", x=remote.asarray([1.0, 2, 3, 4]))
    assert_close(job.wait(), np.fft.fft([1, 2, 3, 4]))
    assert (job.state, job.progress, job.cancel()) == ("done", 1, False)
    with pytest.raises(arrayd.SingularError):
        remote.submit("inv", x=[[0.0]]).wait()
    assert job.id not in str(remote.call("jobs"))
    assert capsys.readouterr().err == ""

    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert remote.submit("sum", x=[1, 2], out="total").wait()["name"] == "total"
    assert f"sum: 100% done [{'#' * 20}]" in capsys.readouterr().err


@pytest.fixture
def stuck(pool):
    """A job that waits for a rank that never calls."""
    pool.call("group_create", group="pair", devices=[0, 1])
    yield pool.submit("recv", group="pair", rank=0, peer=1, out="never")
    pool.call("group_leave", group="pair")


def test_a_job_outlasts_a_timeout_and_can_be_cancelled(stuck, pool):
    assert wait_until(lambda: stuck.state == "running")
    with pytest.raises(TimeoutError, match="still running"):
        stuck.wait(timeout=0.01)
    assert stuck.cancel()
    with pytest.raises(arrayd.CancelledError):
        stuck.wait()
    assert stuck.id not in str(pool.call("jobs"))


def test_an_interrupt_cancels(stuck, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(time, "sleep", interrupt)
        stuck.wait()
    assert stuck.state == "cancelled"
