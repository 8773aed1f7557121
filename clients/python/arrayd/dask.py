"""Runs the blocks of a Dask array on the servers of a cluster. Needs the `dask` extra.

Example:
    cluster.register_plugin(arrayd.dask.Pairing("http://localhost:7070"))
    peaks = arrayd.dask.map_blocks(lambda x: abs(np.fft.fft(x)).max(axis=1), rows,
                                   dtype="float32", drop_axis=1)
    spectrum = arrayd.dask.from_sharded(np.fft.fftn(arrayd.dask.to_sharded(volume, group)))
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import distributed
import numpy as np
from dask import array as da
from distributed import Worker, WorkerPlugin, get_worker
from numpy.typing import DTypeLike

from ._array import RemoteArray
from ._caller import CALL_FAILURES
from ._client import Client
from ._cluster import Group
from ._convert import Array, to_array
from ._handle import Handle
from ._pieces import PIECE_BYTES
from ._spanning import SpanningClient, own_ranks
from ._wire import bytes_of, wire_dtype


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
    return _client_of(get_worker())


def _client_of(worker: Worker) -> Client:
    pairing = worker.plugins.get(Pairing.name)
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


def to_sharded(x: da.Array, group: Group, axis: int = 0) -> RemoteArray:
    """Computes `x`, and cuts it along `axis` over the group. Each worker feeds its own node."""
    client, rows = group.client, da.moveaxis(x, axis, 0)
    if any(math.isnan(length) for length in rows.shape):
        raise ValueError("the array's lengths are unknown; call its compute_chunk_sizes first")
    workers, handle = _workers_by_node(client), Handle()
    client._scratch.adopt(handle)
    with client._parts(len(rows)) as parts, contextlib.ExitStack() as uploads:
        stops = {*itertools.accumulate(rows.chunks[0]), *(part.rows.stop for part in parts)}
        starts = sorted(stops | {0})
        if len(rows):
            rows = rows.rechunk(
                {0: tuple(np.diff(starts)), **dict.fromkeys(range(1, rows.ndim), -1)}
            )
        blocks = dict(zip(starts, rows.to_delayed().ravel(), strict=False))
        row_bytes, ids, writes = math.prod(rows.shape[1:]) * rows.itemsize, [], []
        for part in parts:
            node, shape = client.nodes[part.node], [len(part.rows), *map(int, rows.shape[1:])]
            ids.append(
                node.call("upload_begin", dtype=rows.dtype, shape=shape, device=part.device)[
                    "upload"
                ]
            )
            uploads.callback(_abort, node, ids[-1])
            own = [start for start in starts if start in part.rows]
            computed = _driver().compute(
                [blocks[start] for start in own],
                workers=workers[part.node],
                allow_other_workers=True,
            )
            for start, block in zip(own, computed, strict=True):
                offset = int(start - part.rows.start) * row_bytes
                writes.append(
                    _submit(workers[part.node], _write_block, block, rows.dtype, ids[-1], offset)
                )
        _driver().gather(writes)
        for part, upload in zip(parts, ids, strict=True):
            client.nodes[part.node].call(
                "upload_commit", upload=upload, out=part.name, ttl=client._scratch.ttl
            )
        uploads.pop_all()
        handle.layout = client._join(parts, 0, out=handle.name, ttl=client._scratch.ttl)
    joined = RemoteArray(client, handle)
    return (
        joined
        if axis % x.ndim == 0
        else client.apply("moveaxis", x=joined, source=0, destination=axis)
    )


def from_sharded(x: RemoteArray, block_bytes: int = 128 << 20) -> da.Array:
    """Each worker reads blocks of about `block_bytes` from its own node, and then holds them."""
    client = x.client
    info = client.info(x._resident_name())
    if (
        not isinstance(x.client, SpanningClient)
        or "group" not in info
        or info.get("shard_axis") is None
    ):
        raise ValueError("from_sharded takes an array that is cut over a group")
    axis, workers = info["shard_axis"], _workers_by_node(client)
    # As one call of the group, this also fixes one version of the array.
    rows = client.apply("moveaxis", x=x, source=axis, destination=0)
    name, shards = rows._resident_name(), client.info(rows._resident_name())["shards"]
    step = max(block_bytes // max(math.prod(rows.shape[1:]) * rows.itemsize, 1), 1)
    reads, blocks = [], []
    for own, ranks in zip(workers, client._ranks(), strict=True):
        first, count = ranks["first_rank"], len(ranks["devices"])
        length = shards[first + count - 1]["stop"] - shards[first]["start"]
        for start in range(0, max(length, 1), step):
            shape = (min(step, length - start), *rows.shape[1:])
            reads.append(_submit(own, _read_block, name, rows.dtype, shape, start))
            blocks.append(da.from_delayed(reads[-1], shape, rows.dtype))
    for read in reads:
        if error := read.exception():
            raise error
    whole: da.Array = da.moveaxis(da.concatenate(blocks), 0, axis)
    return whole


def _driver() -> Any:
    return distributed.get_client()


def _workers_by_node(client: SpanningClient) -> list[list[str]]:
    first_ranks = _driver().run(_first_rank, client.group)
    nodes = [ranks["first_rank"] for ranks in client._ranks()]
    if lacking := set(nodes) - set(first_ranks.values()):
        raise RuntimeError(f"no worker is paired with the server that has rank {min(lacking)}")
    return [[worker for worker, rank in first_ranks.items() if rank == first] for first in nodes]


def _first_rank(group: str, dask_worker: Worker) -> int | None:
    try:
        return int(own_ranks(_client_of(dask_worker), group)["first_rank"])
    except ValueError:  # its server is no member
        return None


def _submit(workers: list[str], function: Callable[..., Any], *args: Any) -> Any:
    return _driver().submit(function, *args, workers=workers, pure=False)


def _abort(client: Client, upload: str) -> None:
    with contextlib.suppress(*CALL_FAILURES):
        client.call("upload_abort", upload=upload)


def _write_block(block: Array, dtype: np.dtype[Any], upload: str, offset: int) -> None:
    if block.dtype != dtype:
        raise TypeError(f"a block is {block.dtype}, but the array's dtype says {dtype}")
    data = bytes_of(np.ascontiguousarray(to_array(block), wire_dtype(dtype.name)))
    for start in range(0, len(data), PIECE_BYTES):
        piece = np.asarray(data[start : start + PIECE_BYTES])
        local_client().call("upload_write", upload=upload, offset=offset + start, x=piece)


def _read_block(name: str, dtype: np.dtype[Any], shape: tuple[int, ...], first_row: int) -> Array:
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    data: Array = local_client().call(
        "get", name=name, offset=first_row * row_bytes, length=shape[0] * row_bytes
    )
    return data.view(wire_dtype(dtype.name)).reshape(shape)
