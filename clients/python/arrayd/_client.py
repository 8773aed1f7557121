"""The client: calls by name, and the NumPy-like arrays that are built on them."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _dispatch
from ._array import RemoteArray
from ._caller import Caller
from ._errors import NotFoundError
from ._fft import FFT
from ._http import Connections
from ._linalg import Linalg
from ._program import Handle, Program
from ._ragged import Ragged, split_lists
from ._scratch import Scratch
from ._wire import find_token, map_arguments


class _Recording(threading.local):
    program: Program | None = None


class Client(Caller):
    """A client of the server at `url`. The first call opens the connection. Any thread may call.

    `timeout` bounds each wait on the socket, in seconds. `token` defaults to $ARRAYD_TOKEN. For
    https, `ca_file` replaces the system's authorities. Arrays of over 16 MiB move in pieces, over
    several `connections`. Those transfers and jobs show their `progress` if stderr is a terminal.
    Unnamed arrays expire `ttl` seconds after the server last heard from this client.
    """

    _call_ufunc = staticmethod(_dispatch.call_ufunc)
    _find_function = _dispatch.find_function

    def __init__(
        self,
        url: str,
        timeout: float | None = None,
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        connections: int = 8,
        progress: bool = True,
        ttl: float = 300,
    ) -> None:
        if not ttl > 0:
            raise ValueError(f"ttl must be positive, not {ttl}")
        super().__init__(
            Connections(url, timeout, find_token(token), ca_file), connections, progress
        )
        self._scratch = Scratch(self._connections, ttl)
        self._recording = _Recording()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the unnamed arrays and closes the connections. A later call opens new ones."""
        ended, self._scratch = self._scratch, Scratch(self._connections, self._scratch.ttl)
        ended.close()
        super().close()

    @property
    def fft(self) -> FFT:
        return FFT(self)

    @property
    def linalg(self) -> Linalg:
        return Linalg(self)

    def __getitem__(self, name: str) -> RemoteArray:
        """A resident array. It follows the name, and dropping it deletes nothing."""
        self.info(name)
        return RemoteArray(self, Handle(name))

    def __contains__(self, name: str) -> bool:
        try:
            self.info(name)
        except NotFoundError:
            return False
        return True

    def asarray(
        self, x: ArrayLike, dtype: DTypeLike | None = None, device: int | str | None = None
    ) -> RemoteArray:
        """Uploads `x` as an unnamed array, unless it is already one of this client's."""
        if isinstance(x, RemoteArray) and x.client is self:
            x = x if dtype is None else x.astype(dtype)
            return x if device is None else self.apply("copy", x=x, device=device)
        handle = Handle(self._scratch.new_name())
        self._scratch.tie(handle.name, handle)
        handle.layout = self.put(handle.name, np.asarray(x, dtype), device, ttl=self._scratch.ttl)
        return RemoteArray(self, handle)

    def ragged(self, lists: Any, offsets: ArrayLike | None = None) -> Ragged:
        """Uploads Awkward, Arrow or Python lists of numbers; or flat values and their offsets."""
        values, offsets = split_lists(lists) if offsets is None else (lists, offsets)
        return Ragged(self.asarray(values), self.asarray(offsets))

    def apply(self, op: str, /, **args: Any) -> RemoteArray:
        """As `call`, but the result stays on the server as an unnamed array."""
        handle = Handle(self._scratch.new_name())
        self._compute(op, args, handle)
        return RemoteArray(self, handle)

    def apply_many(
        self, op: str, results: Sequence[str], /, **args: Any
    ) -> tuple[RemoteArray, ...]:
        """As `apply`, for an operation with several `results`, such as `["counts", "edges"]`."""
        handles = {result: Handle(self._scratch.new_name()) for result in results}
        self._compute(op, args, handles)
        return tuple(RemoteArray(self, handle) for handle in handles.values())

    @contextlib.contextmanager
    def program(self, **options: Any) -> Iterator[Program]:
        """Records this thread's operations on remote arrays, and runs them together at the end.

        Results that nothing refers to by then are temporaries, which the server can fuse away.
        `options` are keys of the `run` call, such as `device`. A nested block joins the outer one.
        """
        if self._recording.program:
            if options:
                raise ValueError("only the outermost program can have options")
            yield self._recording.program
            return
        program = self._recording.program = Program(self, self._scratch, options)
        try:
            yield program
            program.run()
        finally:
            self._recording.program = None
            program._abandon()

    def _run_recorded(self) -> None:
        if self._recording.program:
            self._recording.program.run()

    def _compute(self, op: str, args: Mapping[str, Any], out: Handle | dict[str, Handle]) -> None:
        if taken := {"out", "ttl", "persist", "async", "dry_run"} & args.keys():
            raise TypeError(f"an unnamed result takes no {min(taken)}; use save, call or submit")
        args = map_arguments(self._handle_of, args)
        handles = [out] if isinstance(out, Handle) else [*out.values()]
        if self._recording.program:
            self._recording.program._record({"op": op, **args, "out": out}, handles)
            return
        for handle in handles:
            self._scratch.tie(handle.name, handle)
        result = self.call(op, **args, out=out, ttl=self._scratch.ttl)
        infos = [result] if isinstance(out, Handle) else [result[key] for key in out]
        for handle, info in zip(handles, infos, strict=True):
            handle.layout = info

    def _handle_of(self, value: Any) -> Any:
        if not isinstance(value, RemoteArray):
            return value
        if value.client is not self:
            raise ValueError("an array belongs to another client; asarray copies it to this one")
        return value._handle


connect = Client
