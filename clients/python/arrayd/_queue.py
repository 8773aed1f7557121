"""Decides when the operations of lazy arrays run. The arrays here are values, which never change.

The server checks each operation's arguments as it is recorded, through the answers that the client
remembers. One that can fail on its data runs at once, so that every error is raised at its line.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._array import RemoteArray
from ._batch import Batch
from ._convert import Array
from ._elements import Item
from ._errors import OutOfMemoryError
from ._handle import Handle, Layout
from ._operands import BROADCASTING, REDUCERS, SPECIAL
from ._recorder import Recorder
from ._tracing import TracingClient
from ._wire import map_arguments

Device = int | str

_INLINE_BYTES = 4 << 10  # up to this, values travel with each step that uses them
_MOST_INLINE = 1024  # in one step, since a request has a limited number of parts
_OTHERS = """
    arange broadcast_to concatenate diagonal diff einsum expand_dims eye flip frame full linspace
    matmul moveaxis pad reshape roll set_diagonal slice squeeze stack tile transpose tril triu view
    fft ifft rfft irfft hfft ihfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn fftshift
    ifftshift fftfreq rfftfreq fftconvolve argsort isin sort top_k det slogdet
"""
_NEVER_FAIL = BROADCASTING | REDUCERS | SPECIAL | frozenset(_OTHERS.split())


def can_fail(op: str, args: Mapping[str, Any]) -> bool:
    """Whether it can be refused for the values in its arrays, or take its shape from them."""
    if op == "pow":  # integers have no negative powers
        a, b = (getattr(args[key], "dtype", type(args[key])) for key in "ab")
        return b is not int and np.dtype(b).kind == "i" and np.dtype(a).kind in "biu"
    if op == "norm":  # some norms of matrices are singular values
        return args.get("ord") in (2, -2, "nuc") and np.size(args.get("axis", [0, 1])) == 2
    if op == "searchsorted":
        return args.get("sorter") is not None
    if op == "repeat":
        return type(args["repeats"]) is not int
    return op not in _NEVER_FAIL


class Queue(threading.local):
    """Each thread has a batch for each device. In a block or a trace, steps go there instead."""

    def __init__(self, client: TracingClient) -> None:
        self._client = client
        self._batches: dict[Device, Batch] = {}

    def make_room(self) -> None:
        """Call it between operations, as the server would have to store a half-built one."""
        for batch in self._batches.values():
            if batch.is_open and batch.is_full:
                batch.run()

    def upload(self, values: Array, device: Device) -> RemoteArray:
        client = self._client
        if client._is_tracing():
            return client.asarray(values)
        if values.nbytes <= _INLINE_BYTES:
            return RemoteArray(client, Item(values.copy(), lambda x: client._upload(x, device)))
        self.make_room()
        return self._send(values, device)

    def _send(self, values: Array, device: Device) -> RemoteArray:
        try:
            return RemoteArray(self._client, self._client._upload(values, device))
        except OutOfMemoryError:
            if device == "host":
                raise
        return self._send(values, "host")  # from where it streams through the device

    def fix(self, x: RemoteArray) -> RemoteArray:
        """The value that it has now, if it follows a name."""
        handle = self._client._handle_of(x)
        if handle.layout is None and not handle.pending:
            return self._client.apply("put", x=x)
        return x

    def describe(self, device: Device, op: str, args: Mapping[str, Any]) -> Layout:
        """What the server would make of it."""
        recorder = self._recorder(device)
        return recorder._ask(op, map_arguments(self._client._handle_of, args), None)[0]

    def compute(
        self,
        device: Device,
        op: str,
        args: Mapping[str, Any],
        results: Sequence[str] | None = None,
        is_urgent: bool = False,
    ) -> list[RemoteArray]:
        """`results` is None for an operation that has just one."""
        recorder = self._recorder(device)
        call = self._arguments(recorder, device, args)
        handles = [Handle() for _ in results or [op]]
        if isinstance(recorder, Batch) and not is_urgent:
            for handle, layout in zip(handles, recorder._ask(op, call, results), strict=True):
                handle.layout = layout
        recorder._record(op, call, results, handles)
        if isinstance(recorder, Batch) and is_urgent:
            handles[0]._resident_name()
        return [RemoteArray(self._client, handle) for handle in handles]

    def add(self, device: Device, op: str, layout: Layout, **args: Any) -> RemoteArray:
        """Records a step that is known to be valid, and to give `layout`."""
        recorder, handle = self._recorder(device), Handle()
        handle.layout = layout
        recorder._record(op, self._arguments(recorder, device, args), None, [handle])
        return RemoteArray(self._client, handle)

    def _recorder(self, device: Device) -> Recorder:
        client = self._client
        if recorder := client._recording.recorder:
            return recorder
        batch = self._batches.get(device)
        if not batch or not batch.is_open:
            options = {"device": device} if isinstance(device, int) else {}
            batch = Batch(client._as_caller, lambda: client._scratch, client._layouts, options)
            self._batches[device] = batch
        return batch

    def _arguments(self, recorder: Recorder, device: Device, args: Mapping[str, Any]) -> Any:
        aliases: dict[Handle, Handle] = {}

        def place(x: Any) -> Any:
            is_large = isinstance(x, np.ndarray) and x.nbytes > _INLINE_BYTES
            if is_large and isinstance(recorder, Batch):
                x = self._send(x, device)
            if not isinstance(x, RemoteArray):
                return x
            handle = self._client._handle_of(x)
            if isinstance(handle, Item) and (values := handle.values) is not None:
                if handle not in aliases and len(aliases) < _MOST_INLINE:
                    aliases[handle] = recorder._alias(values)
                return aliases.get(handle, handle)
            if isinstance(recorder, Batch):
                recorder.watch(x, handle)
            return handle

        return map_arguments(place, args)
