"""One trace of a function, as the server keeps it for this client."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _small, _tree, _warnings
from ._array import RemoteArray
from ._errors import Error, NotFoundError
from ._handle import Handle
from ._steps import Output, blame
from ._tape import Slot
from ._tracing import MOST_RESULTS, Traced, TracingClient
from ._wire import FunctionName, dtype_name


class Private:
    """It is deleted once nothing refers to it. Any thread may call.

    It has a ttl in case the client dies, and is put again before that passes, or once it is lost.
    Array k comes back as the result `rk` and, if it is small, also as `vk`, which is never kept.
    """

    def __init__(self, client: TracingClient, traced: Traced, options: Mapping[str, Any]) -> None:
        self.tape = traced.tape
        self._client, self._traced, self._options = client, traced, options
        self._handle = Handle()
        client._scratch.adopt_function(self._handle)
        self.name = FunctionName(self._handle.name)
        self._used = [output for output, _ in traced.inputs if output.is_used]
        self._slots = [(x.temporary[1:], slot.at) for x, slot in traced.inputs if x.is_used]
        arrays = [leaf for leaf in traced.returned if isinstance(leaf, Output)]
        self._results = {f"r{k}": output for k, output in enumerate(arrays)}
        self._copies: dict[str, int] = {}
        self._is_all_arrays = len(arrays) == len(traced.returned)
        self._fresh_until = 0.0

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing for the server to do."""
        return not self._results and not self._traced.writes_names

    def define(self, values: Sequence[Any]) -> None:
        """Learns which results are small from a dry run, which also finds mistakes."""
        if self.is_empty:
            return
        self._put()
        call = {key: _without_data(value) for key, value in self.arguments(values).items()}
        if self._results:
            try:
                layouts = self._client._as_caller._post(self.name, {**call, "dry_run": True})
            except Error as error:
                self.blame(error)
                raise
            shapes = [layout["shape"] for layout in self._by_result(layouts["result"]).values()]
            small = _small.last_few([k for k, shape in enumerate(shapes) if _small.is_small(shape)])
            self._copies = {f"v{k}": k for k in small[: MOST_RESULTS - len(shapes)]}
        if self._copies:
            self._put()

    def _put(self) -> None:
        ttl, now = self._client._scratch.ttl, time.monotonic()
        copies = {name: self._results[f"r{k}"] for name, k in self._copies.items()}
        definition = self._traced.definition(self._used, {**self._results, **copies})
        try:
            self._client.call("function_put", name=self.name, ttl=ttl, **definition)
        except Error as error:
            self.blame(error)
            raise
        self._fresh_until = now + ttl / 2

    def restore(self) -> None:
        """After the server has lost something. Captured remote arrays cannot be brought back."""
        caller, ttl = self._client._as_caller, self._client._scratch.ttl
        for handle, values in self._traced.constants.values():
            try:
                caller.info(handle.name)
            except NotFoundError:
                caller.put(handle.name, values, (handle.layout or {}).get("device"), ttl=ttl)
        self._put()

    def blame(self, error: Error) -> None:
        blame(error, self._traced.steps)

    def arguments(self, values: Sequence[Any]) -> dict[str, Any]:
        if time.monotonic() > self._fresh_until:
            self._put()
        call = {name: values[at] for name, at in self._slots}
        return {**call, **self._options} if self._options else call

    def out(self, names: Sequence[Any]) -> Any:
        """Keeps each array under its name, where it has one."""
        if len(names) != len(self._results):
            raise ValueError(
                f"out must have a name or None for each of {len(self._results)} arrays"
            )
        if len(names) == 1 and not self._copies:
            return names[0]
        return dict(zip(self._results, names, strict=True))

    def _by_result(self, result: Any) -> Any:
        return {"r0": result} if len(self._results) == 1 and not self._copies else result

    def run(self, values: Sequence[Any]) -> tuple[Any, dict[str, Any]]:
        """Gives what the function returns, with remote arrays; and the call's stats."""
        if self.is_empty:
            return self._assemble([], values), {}
        client, scratch = self._client, self._client._scratch
        call, handles = self.arguments(values), [Handle() for _ in self._results]
        for handle in handles:
            scratch.adopt(handle)
        if handles:
            call["out"] = self.out([handle.name for handle in handles])
            if not self._traced.writes_names:  # a ttl is for all the names that a call writes
                call["ttl"] = scratch.ttl
        reply = self._send(call)
        result = self._by_result(reply["result"])
        for key, handle in zip(self._results, handles, strict=True):
            handle.layout = result[key]
        for key, k in self._copies.items():
            handles[k].values = result[key]
        if handles and self._traced.writes_names:
            steps = [{"op": "put", "x": handle, "out": handle} for handle in handles]
            client.call("run", steps=steps, ttl=scratch.ttl)
        returned = self._assemble([RemoteArray(client, handle) for handle in handles], values)
        _warnings.show(reply["warnings"])
        return returned, reply["stats"]

    def _send(self, call: dict[str, Any]) -> Any:
        caller, scratch = self._client._as_caller, self._client._scratch
        try:
            try:
                return scratch.compute(caller, self.name, call)
            except NotFoundError:  # a failed call has changed nothing
                self.restore()
            return scratch.compute(caller, self.name, call)
        except Error as error:
            self.blame(error)
            raise

    def read(self, reply: Mapping[str, Any], values: Sequence[Any]) -> Any:
        """What the function returns, with the NumPy arrays or the infos of a reply."""
        result = self._by_result(reply["result"])
        _warnings.show(reply["warnings"])
        return self._assemble([result[key] for key in self._results], values)

    def _assemble(self, arrays: list[Any], values: Sequence[Any]) -> Any:
        if not self._is_all_arrays:
            rest = iter(arrays)
            arrays = [
                next(rest) if type(x) is Output else values[x.at] if type(x) is Slot else x
                for x in self._traced.returned
            ]
        return _tree.unflatten(self._traced.structure, arrays)


def _without_data(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim:
        return {"dtype": dtype_name(value.dtype), "shape": value.shape}
    return value
