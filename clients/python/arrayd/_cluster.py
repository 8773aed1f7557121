"""Groups of ranks across several servers."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from . import _warnings, _wire
from ._array import RemoteArray
from ._client import Client
from ._forks import PerProcess
from ._spanning import SpanningClient, on_every_node


def join(
    clients: Sequence[Client],
    name: str = "world",
    devices: Sequence[int] | None = None,
    timeout_ms: int | None = None,
) -> Group:
    """Joins the servers into one group. Ranks follow the order of `clients`, then of `devices`.

    Each server takes part with `devices`, or by default with all of its own.
    """
    local = [
        list(devices) if devices is not None else [device["id"] for device in client.devices()]
        for client in clients
    ]
    group = Group(name, clients, [len(ranks) for ranks in local])
    shared = {
        "group": name,
        "unique_id": clients[0].call("group_id")["unique_id"],
        "world_size": group.world_size,
        "timeout_ms": timeout_ms,
    }
    group._on_every_node(
        lambda node, ranks: clients[node].call(
            "group_join", **shared, first_rank=ranks.start, devices=local[node]
        )
    )
    return group


class Group(PerProcess):
    """What `join` returns. One thread at a time may use it.

    `client` is a `Client` of all the nodes as one machine.
    """

    def __init__(self, name: str, clients: Sequence[Client], rank_counts: Sequence[int]) -> None:
        self.name = name
        self.clients = list(clients)
        self.world_size = sum(rank_counts)
        starts = [0, *itertools.accumulate(rank_counts)]
        self._ranks = [slice(start, end) for start, end in itertools.pairwise(starts)]
        self._pid = os.getpid()
        self.client = SpanningClient(name, self.clients)
        super().__init__()

    def _start(self) -> None:
        # Its threads last, and so do their connections.
        self._threads = ThreadPoolExecutor(len(self.clients))

    def __enter__(self) -> Group:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pid == os.getpid():  # a forked child leaves the group to its parent
            self.leave()

    def asarray(
        self, x: ArrayLike, dtype: DTypeLike | None = None, *, shard_axis: int | None = None
    ) -> RemoteArray:
        """Gives each rank its part along `shard_axis`, or without one each node all of `x`."""
        return self.client.asarray(x, dtype, shard_axis=shard_axis)

    def call(
        self,
        op: str,
        /,
        x: Sequence[Any] | None = None,
        out: Sequence[str | None] | None = None,
        **args: Any,
    ) -> list[Any]:
        """Runs a collective on every server at once, and returns each rank's result.

        `x` and `out` have an entry for each rank of the whole group, None where it has none.
        """
        lists = {key: items for key, items in (("x", x), ("out", out)) if items is not None}
        for key, items in lists.items():
            if isinstance(items, str) or len(items) != self.world_size:
                raise ValueError(f"{key} must list one entry for each of {self.world_size} ranks")

        calls = [
            {
                "group": self.name,
                **{key: list(items[ranks]) for key, items in lists.items()},
                **args,
            }
            for ranks in self._ranks
        ]
        # What one client refuses to send, the other nodes would wait for.
        for client, call in zip(self.clients, calls, strict=True):
            _wire.encode(call, client._name_of)
        replies = self._on_every_node(lambda node, _: self.clients[node].request(op, **calls[node]))
        _warnings.show(warning for reply in replies for warning in reply.warnings)
        return [
            result
            for reply, ranks in zip(replies, self._ranks, strict=True)
            for result in reply.result or [None] * (ranks.stop - ranks.start)
        ]

    def leave(self) -> None:
        """Takes every server out of the group, and frees its unnamed arrays."""
        self.client.close()
        with self._threads:
            self._on_every_node(
                lambda node, _: self.clients[node].call("group_leave", group=self.name)
            )

    def _on_every_node(self, call: Callable[[int, slice], Any]) -> list[Any]:
        return on_every_node(
            self._threads, lambda node: call(node, self._ranks[node]), len(self.clients)
        )
