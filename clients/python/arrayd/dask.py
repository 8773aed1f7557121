"""Runs the blocks of a Dask array on the servers of a cluster. Needs the `dask` extra.

Example:
    cluster.register_plugin(arrayd.dask.Pairing("http://localhost:7070"))
    peaks = arrayd.dask.map_blocks(lambda x: abs(np.fft.fft(x)).max(axis=1), rows,
                                   dtype="float32", drop_axis=1)
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from dask import array as da
from distributed import Worker, WorkerPlugin, get_worker
from numpy.typing import DTypeLike

from ._array import RemoteArray
from ._client import Client
from ._convert import Array


class Pairing(WorkerPlugin):
    """Gives each worker, present or future, a client of its node's server.

    `url` is the same on every node, or maps each worker's name or IP address to one. `options` go
    to `arrayd.connect`, on the worker, which is therefore where $ARRAYD_TOKEN is read.
    """

    name = "arrayd"

    def __init__(
        self, url: str | Mapping[Any, str] = "http://localhost:7070", **options: Any
    ) -> None:
        self._url = url
        self._options = options
        self._client: Client | None = None

    def setup(self, worker: Worker) -> None:
        urls = self._url
        url = urls if isinstance(urls, str) else urls.get(worker.name, urls.get(worker.ip))
        if url is None:
            raise ValueError(f"no server is given for the worker {worker.name!r} at {worker.ip}")
        self._client = Client(url, **{"progress": False, **self._options})

    def teardown(self, worker: Worker) -> None:
        if self._client:
            self._client.close()


def local_client() -> Client:
    """Inside a task, the client of the server that its worker is paired with."""
    pairing = get_worker().plugins.get(Pairing.name)
    if not isinstance(pairing, Pairing) or pairing._client is None:
        raise RuntimeError("this worker has no server; register an arrayd.dask.Pairing first")
    return pairing._client


def map_blocks(
    function: Callable[..., RemoteArray], *args: Any, dtype: DTypeLike, **options: Any
) -> da.Array:
    """As `dask.array.map_blocks`, but `function` gets remote arrays, and runs as one program.

    `dtype` is that of its result. Dask cannot find that out by a trial, as it has no server here.
    """
    run = functools.partial(_run_block, function, np.dtype(dtype))
    options = {"token": "arrayd", "meta": np.empty(0, dtype), **options}
    result: da.Array = da.map_blocks(run, *args, dtype=dtype, **options)
    return result


def _run_block(
    function: Callable[..., RemoteArray], dtype: np.dtype[Any], /, *args: Any, **options: Any
) -> Array:
    client = local_client()
    inputs = [client.asarray(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    with client.program():
        result = function(*inputs, **options)
    if result.dtype != dtype:
        raise TypeError(f"the function gave {result.dtype}, but dtype says {dtype}")
    return np.asarray(result)
