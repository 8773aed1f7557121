"""Dask drives two servers, each paired with one worker."""

import numpy as np
import pytest

from harness import wait_until
from nodes import node_flags
from oracle import assert_close, widen
from samples import sample
from traffic import watch


@pytest.fixture
def cluster():
    # Imported here, or every test process would pay for it while collecting.
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # None would leave its HTTP routes on every interface
            scheduler_kwargs={"dashboard": False},
        ) as workers,
        distributed.Client(workers) as driver,
    ):
        yield driver


def plan_lookups(server):
    caches = [server.client.call("plans", device=i) for i in range(len(server.client.devices()))]
    return sum(cache["hits"] + cache["misses"] for cache in caches)


def test_blocks_run_on_every_server(cluster, server, start_server, rng):
    import dask.array as da

    import arrayd.dask

    def peaks(rows, window, *, scale):
        return scale * abs(np.fft.rfft(rows * window)).max(axis=1)

    def on_servers(rows, dtype="float32"):
        return arrayd.dask.map_blocks(peaks, rows, window, scale=2, dtype=dtype, drop_axis=1)

    x, window = sample(rng, (64, 256)), np.hanning(256).astype(np.float32)
    with pytest.raises(RuntimeError, match="Pairing"):
        on_servers(da.from_array(x)).compute()

    servers = {0: server, 1: start_server()}
    lookups_before = {name: plan_lookups(each) for name, each in servers.items()}
    cluster.register_plugin(arrayd.dask.Pairing({name: each.url for name, each in servers.items()}))
    # Left to itself, Dask may give all of such small blocks to one worker.
    halves = [
        cluster.compute(on_servers(da.from_array(half, chunks=(8, -1))), workers=[name])
        for name, half in zip(servers, np.split(x, 2), strict=True)
    ]

    expected = peaks(widen(x), window, scale=2)
    assert_close(np.concatenate(cluster.gather(halves)), expected, "float32")
    for name, each in servers.items():
        assert plan_lookups(each) - lookups_before[name] == 4
    assert_close(on_servers(da.from_array(x, chunks=(8, -1))).compute(), expected, "float32")
    assert wait_until(lambda: not any(each.client.list() for each in servers.values()))
    with pytest.raises(TypeError, match="gave float32"):
        on_servers(da.from_array(x), "float64").compute()


def test_masked_blocks_are_refused(cluster, server, remote):
    import dask.array as da

    import arrayd.dask

    masked = da.ma.masked_equal(da.from_array(np.array([1, -9999, 3, 4]), chunks=2), -9999)
    cluster.register_plugin(arrayd.dask.Pairing(server.url))
    for use in (
        arrayd.dask.map_blocks(abs, masked, dtype=int).compute,
        lambda: remote.asarray(masked),
    ):
        with pytest.raises(ValueError, match="filled"):
            use()


@pytest.mark.parametrize(("shape", "axis"), [((23, 6, 5), 0), ((4, 7), -1), ((1, 3), 0)])
def test_workers_feed_and_drain_their_own_nodes(cluster, start_server, rng, shape, axis):
    import dask.array as da

    import arrayd.dask

    servers = [start_server(**node_flags(f"node{i}")) for i in range(2)]
    cluster.register_plugin(arrayd.dask.Pairing({i: each.url for i, each in enumerate(servers)}))
    x = sample(rng, shape, "complex128")
    with arrayd.join([server.client for server in servers]) as group:
        with watch(servers[0].client, every_thread=True) as made:
            remote = arrayd.dask.to_sharded(da.from_array(x, chunks=5) * 2, group, axis)
            spectrum = arrayd.dask.from_sharded(np.fft.fftn(remote), block_bytes=1000)
        assert not any(path.endswith(("/upload_write", "/get")) for path, _ in made)
        assert_close(spectrum.compute(), np.fft.fftn(2 * x), "complex128", ulps=100)
        failing = da.from_array(x).map_blocks(np.real, dtype=x.dtype)
        with pytest.raises(TypeError, match="a block is float64"):
            arrayd.dask.to_sharded(failing, group)
        del remote
        assert wait_until(lambda: not any(server.bytes_held() for server in servers))
