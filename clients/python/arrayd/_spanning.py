"""A client whose arrays are spread over the nodes of a group."""

from __future__ import annotations

import builtins
import contextlib
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _wire
from ._caller import CALL_FAILURES, Caller
from ._client import Client
from ._convert import Array, to_array
from ._errors import CollectiveFailedError, ConflictError
from ._reply import Info
from ._scratch import PRIVATE

T = TypeVar("T")

_OF_ANY_NODE = frozenset(["info", "list", "devices", "ops", "function_get", "function_list"])
_OF_EACH_NODE = frozenset(["delete", "renew", "function_put", "function_delete"])


def on_every_node(threads: ThreadPoolExecutor, call: Callable[[int], T], count: int) -> list[T]:
    """Waits for all, and raises the cause rather than another node's report of it."""
    futures = [threads.submit(call, node) for node in range(count)]
    errors = [error for future in futures if (error := future.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, CollectiveFailedError))
    return [future.result() for future in futures]


class Part(NamedTuple):
    """One rank's share of an array that is being put together."""

    node: int
    device: int
    name: str
    rows: range


class SpanningClient(Client):
    """Sends each call to every node, with `group`. Each node has all of a plain array."""

    def __init__(self, group: str, nodes: Sequence[Client]) -> None:
        Caller.__init__(self, nodes[0]._connections, len(nodes), progress=False)
        self.group = group
        self.nodes = nodes
        self._begin([node._connections for node in nodes], nodes[0]._scratch.ttl)

    def _start(self) -> None:
        super()._start()
        self._in_order = threading.Lock()  # calls that crossed would be refused

    def close(self) -> None:
        """Frees the unnamed arrays. The connections are those of the nodes' own clients."""
        self._end_scratch()

    def _on_every_node(self, call: Callable[[int], T]) -> builtins.list[T]:
        with self._in_order:
            return on_every_node(self._threads, call, len(self.nodes))

    def _post(self, op: str, args: Mapping[str, Any]) -> Any:
        if args.get("async"):
            raise TypeError("a job has an id on each node; submit it through their own clients")
        is_function = isinstance(op, _wire.FunctionName)
        if is_function or op not in _OF_ANY_NODE | _OF_EACH_NODE:
            args = {**args, "group": self.group}
        message = self._encode(args)
        if args.get("dry_run") or (op in _OF_ANY_NODE and not is_function):
            return self._send(op, *message)
        return self._on_every_node(lambda node: self.nodes[node]._send(op, *message))[0]

    def _shard_key(self, axis: int, devices: Sequence[int] | None) -> dict[str, Any]:
        if devices is not None:
            raise ValueError("a group has its devices already")
        return {"axis": axis, "group": self.group}

    def put(
        self,
        name: str,
        array: ArrayLike,
        device: int | str | None = None,
        *,
        ttl: float | None = None,
        persist: bool = False,
        shard_axis: int | None = None,
        shard_devices: Sequence[int] | None = None,
    ) -> Info:
        values = to_array(array)
        if shard_axis is None:
            return self._on_every_node(
                lambda node: self.nodes[node].put(name, values, device, ttl=ttl, persist=persist)
            )[0]
        self._shard_key(shard_axis, shard_devices)
        along = np.moveaxis(values, shard_axis, 0)

        def upload(node: int) -> None:
            for part in (part for part in parts if part.node == node):
                own = np.moveaxis(along[part.rows.start : part.rows.stop], 0, shard_axis)
                self.nodes[node].put(part.name, own, part.device, ttl=self._scratch.ttl)

        with self._parts(len(along)) as parts:
            self._on_every_node(upload)
            return self._join(parts, shard_axis, out=name, ttl=ttl, persist=persist)

    @contextlib.contextmanager
    def _parts(self, length: int) -> Iterator[builtins.list[Part]]:
        """Cuts as `numpy.array_split` does. The names are deleted if the block fails."""
        ranks = [
            (node, device) for node, own in enumerate(self._ranks()) for device in own["devices"]
        ]
        least, longer = divmod(length, len(ranks))
        starts = [rank * least + min(rank, longer) for rank in range(len(ranks) + 1)]
        prefix = f"{PRIVATE}{secrets.token_hex(8)}."
        parts = [
            Part(node, device, f"{prefix}{rank}", range(starts[rank], starts[rank + 1]))
            for rank, (node, device) in enumerate(ranks)
        ]
        try:
            yield parts
        except BaseException:
            with contextlib.suppress(*CALL_FAILURES):
                self.delete([part.name for part in parts])
            raise

    def _ranks(self) -> builtins.list[dict[str, Any]]:
        """What each node says of the group."""
        return self._on_every_node(lambda node: own_ranks(self.nodes[node], self.group))

    def _join(self, parts: Sequence[Part], axis: int, **keys: Any) -> Info:
        def join(node: int) -> Info:
            own = [part.name for part in parts if part.node == node]
            call = {"x": own, "axis": axis, "group": self.group, "free": own, **keys}
            return cast(Info, self.nodes[node].call("shard_join", **call))

        return self._on_every_node(join)[0]

    def get(self, name: str, *, after: int | None = None, timeout_ms: int | None = None) -> Array:
        """All of the array. It is a `conflict` if the nodes' shards come from different calls."""
        info: Mapping[str, Any] = self.info(name, after=after, timeout_ms=timeout_ms)
        if "group" not in info or info["shard_axis"] is None:
            return self.nodes[0].get(name)

        def read(node: int) -> Array:
            self._check_stamp(node, info)
            part = self.nodes[node].get(name)
            self._check_stamp(node, info)
            return part

        return np.concatenate(self._on_every_node(read), info["shard_axis"])

    def _check_stamp(self, node: int, info: Mapping[str, Any]) -> None:
        if self.nodes[node].info(info["name"]).get("stamp") != info["stamp"]:
            message = f'the shards of "{info["name"]}" on nodes 0 and {node} are of two calls'
            raise ConflictError({"code": "conflict", "message": message})

    def delete(self, name: str | Iterable[str]) -> None:
        names = name if isinstance(name, str) else builtins.list(name)
        self._on_every_node(lambda node: self.nodes[node].delete(names))


def own_ranks(client: Client, group: str) -> dict[str, Any]:
    """The server's entry in `group_list`."""
    for entry in client.call("group_list")["groups"]:
        if entry["group"] == group:
            return dict(entry)
    raise ValueError(f"the server is in no group named {group!r}")
