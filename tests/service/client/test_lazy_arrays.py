"""When the operations of `client.xp` are sent, where they run, and what a failure leaves."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, wait_until
from oracle import assert_close, assert_same
from traffic import watch


def runs(requests):
    return [call for path, call in requests if path == "/v1/ops/run"]


def test_operations_are_sent_together(remote):
    def job(xp, scale):
        x = xp.reshape(xp.arange(12.0), (3, 4)) * scale
        x[1:] -= xp.mean(x, axis=0)
        x[x < 0] = 0
        return float(xp.sum(xp.abs(xp.fft.rfft(x)) @ xp.ones(3)))

    job(remote.xp, 0.5)
    with watch(remote) as requests:
        assert job(remote.xp, 0.75) == pytest.approx(job(np, 0.75))
    assert len(requests) == len(runs(requests)) == 1


def test_only_what_is_held_is_computed_and_kept(remote):
    xp = remote.xp
    x = xp.arange(5.0)
    xp.exp(x)
    y = xp.sqrt(x + 1)
    with watch(remote) as requests:
        assert_close(np.asarray(y), np.sqrt(np.arange(1.0, 6)))
    assert [step["op"] for step in runs(requests)[0]["steps"]] == ["arange", "add", "sqrt"]
    assert len(remote.list("_tmp.")) == 2


def test_a_long_chain_goes_in_bounded_pieces(remote):
    x, totals = remote.xp.zeros(3), []
    with watch(remote) as requests:
        for _ in range(400):
            x += 1.0
            totals.append(x.sum())
        assert [float(total) for total in totals[::50]] == list(range(3, 1200, 150))
    lengths = [len(call["steps"]) for call in runs(requests)]
    assert max(lengths) < 300
    assert sum(lengths) < 810
    assert len(requests) < 20


def test_waiting_steps_do_not_pile_up_inputs(remote, monkeypatch):
    monkeypatch.setattr(arrayd._batch, "_MOST_ORPHANED_BYTES", 1 << 20)
    xp, block = remote.xp, np.ones(1 << 16)
    total = xp.zeros(())
    for _ in range(20):
        total += xp.sum(xp.asarray(block))
        assert sum(info["nbytes"] for info in remote.list("_tmp.")) < 8 * block.nbytes
    assert float(total) == 20 * block.size


def test_dropping_every_result_frees_the_inputs(remote):
    gc.disable()
    try:
        x = remote.xp.asarray(np.ones(10_000)) + 1
        assert len(remote.list("_tmp.")) == 1
        del x
        assert wait_until(lambda: not remote.list("_tmp."))
    finally:
        gc.enable()


def test_errors_come_at_their_line_and_spare_the_rest(remote):
    xp = remote.xp
    x = xp.eye(3) * 2
    for error, attempt in [
        (arrayd.InvalidArgumentError, lambda: x + xp.ones(2)),
        (arrayd.NotPositiveDefiniteError, lambda: xp.linalg.cholesky(-x)),
        (arrayd.SingularError, lambda: xp.linalg.inv(x * 0)),
        (arrayd.InvalidArgumentError, lambda: x[xp.arange(4)]),
        (arrayd.InvalidArgumentError, lambda: xp.arange(2) ** -xp.arange(2)),
    ]:
        first = xp.sum(x) + 1
        second = first * 2
        with pytest.raises(error):
            attempt()
        assert float(first) == 7
        del first
        assert float(second + 1) == 15


def test_a_result_that_cannot_be_computed_fails_alone(remote):
    xp = remote.xp
    small, huge = xp.ones(3), xp.ones(10**12)
    assert float(small.sum()) == 3
    for _ in range(2):
        with pytest.raises(arrayd.OutOfMemoryError):
            huge.save("huge")
        assert float((small + 1).sum()) == 6


def test_eager_and_lazy_arrays_mix(remote):
    xp, a = remote.xp, np.arange(4.0)
    lazy, eager = xp.asarray(a) * 1, remote.asarray(a)
    assert lazy.__array_namespace__() is eager.__array_namespace__(api_version="2023.12") is xp
    results = [eager + lazy, lazy + eager, a + lazy, np.add(eager, lazy), xp.add(eager, a)]
    results += [np.stack([eager, lazy]).sum(0)]
    assert {type(result) for result in results} == {arrayd.LazyArray}
    results += [remote.apply("add", a=lazy, b=eager), remote.call("add", a=lazy, b=lazy[:])]
    lazy += 1
    for result in results:
        assert_same(np.asarray(result), 2 * a)
    assert_same(np.asarray(lazy[::2].save("odd")), a[::2] + 1)
    with pytest.raises(ValueError, match=r"2025\.12"):
        eager.__array_namespace__(api_version="1999.12")


def test_a_name_is_read_when_it_is_used(remote, client):
    client.put("a", np.ones(2))
    x, y = remote.xp.asarray(remote["a"]), remote.xp.ones(2) + remote["a"]
    client.put("a", np.zeros(3))
    assert (x.tolist(), y.tolist()) == ([1, 1], [2, 2])
    with pytest.raises(ValueError, match="another client"):
        x + client["a"]


def test_reading_every_element_takes_few_requests(remote):
    x = remote.xp.reshape(remote.xp.arange(2000), (2, 1000)).T
    with watch(remote) as requests:
        values = [int(x[i, j]) for i in range(1000) for j in range(2)]
    assert values == np.arange(2000).reshape(2, 1000).T.ravel().tolist()
    assert len(requests) < 10


def test_threads_use_each_others_arrays(remote):
    xp = remote.xp
    shared = xp.arange(100.0) * 2
    with ThreadPoolExecutor(4) as threads:
        sums = list(threads.map(lambda k: xp.sum(shared + k), range(16)))
        assert list(threads.map(float, sums)) == [9900 + 100 * k for k in range(16)]


def test_devices(pool_server):
    with arrayd.connect(pool_server.url, timeout=PATIENCE_S) as remote:
        xp = remote.xp
        assert xp.__array_namespace_info__().devices() == (0, 1, 2)
        x = xp.ones(2000, device=2)
        arrays = [xp.asarray(2.0) * x, xp.zeros_like(x), x[1:], x.to_device(1), xp.ones(1)]
        assert [array.device for array in arrays] == [2, 2, 2, 1, 0]
        assert [remote.asarray(array).device for array in arrays] == [2, 2, 2, 1, 0]
        with pytest.raises(arrayd.InvalidArgumentError, match="device"):
            xp.ones(3, device=7).tolist()


def test_joining_more_views_than_a_program_has_steps(start_server):
    with arrayd.connect(start_server(max_steps=500).url, timeout=PATIENCE_S) as remote:
        x = remote.xp.arange(600)
        joined = remote.xp.concat([x[i : i + 1] for i in range(600)][::-1])
        assert_same(np.asarray(joined), np.arange(600)[::-1])


@pytest.mark.filterwarnings("error")
def test_an_array_that_is_larger_than_the_device(_small_server):  # noqa: PT019
    with arrayd.connect(_small_server.url, timeout=PATIENCE_S) as remote:
        budget = remote.devices()[0]["memory"]["budget"]
        x = remote.xp.asarray(np.ones((budget // 4096, 1024)))
        x[1] *= 3
        assert float(remote.xp.sum(x)) == x.size + 2 * 1024
