"""Turns `client.loop` into steps. Each part of the state is a temporary that the body assigns."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _tree
from ._array import RemoteArray
from ._convert import to_array
from ._handle import Handle, Scalar
from ._numbers import Number, handle_for
from ._recorder import Recorder
from ._sites import Site, users_site
from ._steps import Step
from ._trace import Trace
from ._tracing import TracingClient

_KINDS = [bool, int, float, complex]


@dataclass
class Loop:
    client: TracingClient
    times: int
    body: Callable[..., Any]
    test: Callable[..., Any] | None
    has_index: bool

    def record(self, outer: Recorder, state: Any) -> Any:
        self.times = operator.index(self.times)
        if self.times < 0:
            raise ValueError(f"times cannot be negative, and is {self.times}")
        site = users_site()
        leaves: list[Any] = []
        structure = _tree.flatten(state, leaves)
        starts = [self._read(leaf) for leaf in leaves]
        # A number may turn into a wider one, or into an array. It then has to start as that.
        while True:
            attempt = _Attempt(self, outer, structure, site)
            widened = attempt.trace(starts)
            if widened is None:
                return _tree.unflatten(structure, attempt.commit())
            starts = widened

    def _read(self, leaf: Any) -> Any:
        if isinstance(leaf, RemoteArray):
            self.client._handle_of(leaf)  # refuses another client's
            return leaf
        if type(leaf) in _KINDS:
            return leaf
        try:
            return to_array(leaf)
        except TypeError:
            raise TypeError(
                f"a loop's state holds arrays and numbers, not {type(leaf).__name__}"
            ) from None


def _kind(value: Any) -> type | None:
    """Of a Python number, or of what stands for one."""
    return value.__class__ if value.__class__ in _KINDS else None


@dataclass
class _Filled:
    """A number that starts an array."""

    number: Any
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class _Attempt:
    """One trace of a loop: the steps that set its state up, and then those of a pass."""

    def __init__(self, loop: Loop, outer: Recorder, structure: _tree.Structure, site: Site) -> None:
        self._loop, self._client, self._outer = loop, loop.client, outer
        self._structure, self._site = structure, site
        self._trace = Trace(outer._caller, outer._layouts, outer)
        self._keys: dict[str, Any] = {"times": loop.times}

    def trace(self, starts: Sequence[Any]) -> list[Any] | None:
        """Gives None, or else the starts for another attempt."""
        with self._trace.active(self._client._recording) as steps:
            self._starts, self._steps = starts, steps
            self._carried = [self._begin(start) for start in starts]
            for at, part in enumerate(self._carried):  # the server's errors mention these names
                if output := self._trace._output_of(part._handle):
                    output.temporary = f"$state.{at}-{output.temporary[1:]}"
            going = self._test(self._carried)
            self._prelude = len(steps)
            ends = self._pass()
            widened = [_widen(*parts) for parts in zip(starts, self._carried, ends, strict=True)]
            if any(new is not old for new, old in zip(widened, starts, strict=True)):
                return widened
            ends = [self._end(*pair) for pair in zip(self._carried, ends, strict=True)]
            assignments = [
                (x._handle, end._handle) for x, end in zip(self._carried, ends, strict=True)
            ]
            if going and (next_going := self._test(ends)):
                self._keys["while"] = going.pending
                assignments.append((going, next_going))
            for target, value in assignments:
                if value is not target and (output := self._trace._output_of(target)):
                    self._trace._add(Step("put", {"x": value}, self._site, [output]))
        return None

    def _begin(self, start: Any) -> RemoteArray:
        if isinstance(start, _Filled):
            return self._fill(start.number, start.dtype, start.shape)
        kind = _kind(start)
        handle = handle_for(Scalar(kind(0), False)) if kind else None
        handle = self._trace._alias(self._client._handle_of(start), handle)
        return (Number if kind else RemoteArray)(self._client, handle)

    def _fill(self, number: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> RemoteArray:
        filled: RemoteArray = self._client.apply("full", shape=shape, value=number, dtype=dtype)
        filled._handle.layout = {"dtype": dtype.name, "shape": shape}
        return filled

    def _call(self, function: Callable[..., Any], first: list[Any], leaves: Sequence[Any]) -> Any:
        state = _tree.unflatten(self._structure, leaves)
        return function(*first, *(state if isinstance(state, tuple | list) else [state]))

    def _test(self, leaves: Sequence[Any]) -> Handle | None:
        if self._loop.test is None:
            return None
        outcome = self._call(self._loop.test, [], leaves)
        if not isinstance(outcome, RemoteArray | bool | np.bool_):
            raise TypeError(f"while_ must give a 0-d array, not {type(outcome).__name__}")
        return self._trace._alias(self._client._handle_of(outcome))

    def _pass(self) -> list[Any]:
        first = []
        if self._loop.has_index:
            index = handle_for(Scalar(0, True))
            self._keys["index"] = self._trace._declare(index)
            first.append(Number(self._client, index))
        state = self._call(self._loop.body, first, self._carried)
        leaves: list[Any] = []
        given, wanted = _tree.outline(_tree.flatten(state, leaves)), _tree.outline(self._structure)
        if state is None or wanted not in (given, f"({given})"):
            raise TypeError(
                f"a loop's body must return the next state, in the form {wanted}, "
                f"but gave {'None' if state is None else given}"
            )
        return [self._loop._read(leaf) for leaf in leaves]

    def _end(self, carried: RemoteArray, end: Any) -> Any:
        """The next value of one part, under a name that no assignment overwrites."""
        if end is carried:
            return carried
        if _kind(end) and not _kind(carried):
            return self._fill(end, carried.dtype, carried.shape)
        if kind := _kind(carried):
            handle = handle_for(Scalar(kind(0), False))
            args = {"x": self._client._handle_of(end), "dtype": carried.dtype}
            self._trace._record("astype", args, None, [handle])
            return Number(self._client, handle)
        if isinstance(end, RemoteArray) and all(
            end._handle is not x._handle for x in self._carried
        ):
            return end
        return RemoteArray(self._client, self._trace._alias(self._client._handle_of(end)))

    def commit(self) -> list[RemoteArray]:
        """Moves the steps to the recorder around the loop, and gives the final state."""
        outer, results = self._outer, []
        with outer._lock:
            for step in self._steps[: self._prelude]:
                outer._add(step)
            if body := self._steps[self._prelude :]:
                outer._add(Step("loop", self._keys, self._site, body=body))
            for start, carried in zip(self._starts, self._carried, strict=True):
                handle, is_number = Handle(), _kind(carried) and isinstance(outer, Trace)
                handle.layout = carried._handle.layout
                handle.number = carried._handle.number if is_number else None
                like = None if handle.layout else start._handle
                Recorder._record(outer, "put", {"x": carried._handle.pending}, None, [handle], like)
                results.append((Number if is_number else RemoteArray)(self._client, handle))
        return results


def _widen(start: Any, carried: RemoteArray, end: Any) -> Any:
    """What a part of the state has to start as, given what one pass makes of it."""
    kind, end_kind = _kind(carried), _kind(end)
    if kind is None:
        return start
    if end_kind is None:
        return _Filled(start, end.dtype, end.shape)
    return start * end_kind(1) if _KINDS.index(end_kind) > _KINDS.index(kind) else start
