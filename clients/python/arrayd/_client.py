"""The client: calls by name, and the NumPy-like arrays that are built on them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, cast, overload

from numpy.typing import ArrayLike, DTypeLike

from . import _columns, _dispatch, _tensors, _warnings, _xp
from ._array import RemoteArray
from ._caller import Caller
from ._convert import Array, to_array
from ._errors import NotFoundError
from ._fft import FFT
from ._function import Function
from ._handle import Handle
from ._http import Connections
from ._layouts import Layouts
from ._lazy import Lazy, LazyArray
from ._linalg import Linalg
from ._loop import Loop
from ._neighbour import Neighbour
from ._operands import operand
from ._program import Program
from ._ragged import Ragged, map_fields
from ._recorder import Recording
from ._reply import Info
from ._saved import Functions
from ._scratch import Scratch
from ._trace import Trace
from ._wire import find_token, map_arguments

# An upload of more than this is worth a request of its own to make room first.
_FLUSH_BYTES = 1 << 20
_KEYS_OF_NAMED = frozenset(["out", "ttl", "persist", "async", "dry_run"])
# With fewer cores, a client that polls would be in the way of the server or of its own threads.
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_BUSY_POLL_S = 0.005 if _CORES >= 4 else 0.0


class Client(Caller):
    """A client of the server at `url`. The first call opens the connection. Any thread may call.

    `timeout` bounds each wait on the socket, in seconds. `token` defaults to $ARRAYD_TOKEN. For
    https, `ca_file` replaces the system's authorities. Arrays of over 16 MiB move in pieces, over
    several `connections`. Those transfers and jobs show their `progress` if stderr is a terminal.
    Unnamed arrays expire `ttl` seconds after the server last heard from this client. A forked child
    gets its own connections and unnamed arrays, and leaves its parent's alone. A thread polls
    for a reply for up to `busy_poll` seconds before it sleeps.
    """

    _call_ufunc = staticmethod(_dispatch.call_ufunc)
    _find_function = staticmethod(_dispatch.find_function)
    _neighbour: Neighbour | None = None  # the client of a group has none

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
        busy_poll: float = _BUSY_POLL_S,
    ) -> None:
        if not ttl > 0:
            raise ValueError(f"ttl must be positive, not {ttl}")
        if not 0 <= busy_poll <= 1:
            raise ValueError(f"busy_poll must be from 0 to 1 second, not {busy_poll}")
        super().__init__(
            Connections(url, timeout, find_token(token), ca_file, busy_poll), connections, progress
        )
        self._begin([self._connections], ttl)
        self._neighbour = Neighbour(self._connections)

    def _begin(self, servers: Sequence[Connections], ttl: float) -> None:
        self._scratch = Scratch(servers, ttl)
        self._layouts = Layouts()
        self._recording = Recording()
        self._namespaces: list[ModuleType] = []  # threads may race to add one, and the first counts

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the unnamed arrays and closes the connections. A later call opens new ones."""
        self._end_scratch()
        if self._neighbour:
            self._neighbour.close()
        super().close()

    def _end_scratch(self) -> None:
        ended, self._scratch = self._scratch, Scratch(self._scratch.servers, self._scratch.ttl)
        ended.close()

    @property
    def fft(self) -> FFT:
        return FFT(self)

    @property
    def linalg(self) -> Linalg:
        return Linalg(self)

    @property
    def xp(self) -> ModuleType:
        """The namespace of the array API standard. Its arrays are lazy, and change in place."""
        if not self._namespaces:
            self._namespaces.append(_xp.namespace(Lazy(self)))
        return self._namespaces[0]

    @property
    def functions(self) -> Functions:
        """Those that the server keeps by name."""
        return Functions(self)

    @property
    def _as_caller(self) -> Caller:
        return self

    def __getitem__(self, name: str) -> RemoteArray:
        """A resident array. It follows the name, and dropping it deletes nothing."""
        self.info(name)
        return RemoteArray(self, Handle(name))

    def __contains__(self, name: str) -> bool:
        try:
            self.info(name)
        except NotFoundError as error:
            if error.details.get("proxy"):  # which knows nothing of names
                raise
            return False
        return True

    def info(self, name: str, *, after: int | None = None, timeout_ms: int | None = None) -> Info:
        """With `after`, first waits until the name has another version. 0 stands for absent."""
        if after is None:
            return super().info(name)
        return cast(Info, self.call("info", name=name, after=after, timeout_ms=timeout_ms))

    def get(self, name: str, *, after: int | None = None, timeout_ms: int | None = None) -> Array:
        """One version of the array, after waiting as `info` does.

        It is a `conflict` if that is replaced between two pieces.
        """
        if after is not None:
            self.info(name, after=after, timeout_ms=timeout_ms)
        return super().get(name)

    def asarray(
        self,
        x: ArrayLike,
        dtype: DTypeLike | None = None,
        device: int | str | None = None,
        *,
        shard_axis: int | None = None,
        shard_devices: Sequence[int] | None = None,
    ) -> RemoteArray:
        """Uploads `x` as an unnamed array, unless it is already one of this client's.

        It may be any DLPack tensor. With `shard_axis`, it is cut between `shard_devices`, or by
        default all.
        """
        if shard_axis is not None:
            if device is not None:
                raise ValueError("give either device or shard_axis")
            return self._shard(x, dtype, shard_axis, shard_devices)
        if isinstance(x, RemoteArray) and x.client is self:
            if isinstance(x, LazyArray):
                x = x._snapshot()
            if dtype is not None or x._handle.number:
                x = x.astype(x.dtype if dtype is None else dtype)
            return x if device is None else self.apply("copy", x=x, device=device)
        if (shared := self._share(x, device)) is not None:
            return shared if dtype is None or shared.dtype == dtype else shared.astype(dtype)
        values, recorder = to_array(x, dtype), self._recording.recorder
        if isinstance(recorder, Trace) and recorder.upload and device is None:
            return RemoteArray(self, recorder.upload(values))
        return RemoteArray(self, self._upload(values, device))

    def _share(self, x: Any, device: int | str | None) -> RemoteArray | None:
        """Uploads a tensor without the network, if it is on a GPU that the server shares."""
        if not self._neighbour or not _tensors.is_tensor(x) or self._is_tracing():
            return None
        handle = self._neighbour.upload(x, device, self._scratch)
        return RemoteArray(self, handle) if handle else None

    def _shard(
        self, x: ArrayLike, dtype: DTypeLike | None, axis: int, devices: Sequence[int] | None
    ) -> RemoteArray:
        if isinstance(x, RemoteArray) and x.client is self:
            shard = self._shard_key(axis, devices)
            laid: RemoteArray = self.apply("put", x=self.asarray(x, dtype), shard=shard)
            return laid
        handle, scratch = Handle(), self._scratch
        scratch.adopt(handle)
        scratch.flush()
        handle.layout = self.put(
            handle.name, to_array(x, dtype), ttl=scratch.ttl, shard_axis=axis, shard_devices=devices
        )
        return RemoteArray(self, handle)

    def _upload(self, values: Array, device: int | str | None) -> Handle:
        handle, scratch = Handle(), self._scratch
        scratch.adopt(handle)
        if values.nbytes > _FLUSH_BYTES:
            scratch.flush()
            handle.layout = self.put(handle.name, values, device, ttl=scratch.ttl)
        else:
            call = {"x": values, "out": handle, "device": device, "ttl": scratch.ttl}
            handle.layout = scratch.compute(self, "put", call)["result"]
        return handle

    def _save(self, x: RemoteArray, name: str, options: Mapping[str, Any]) -> RemoteArray:
        if self._is_tracing():
            return self.save({name: x}, **options)[name]
        self._run_recorded()  # earlier steps may read what the name holds now
        self.call("put", x=x, out=name, **options)
        return RemoteArray(self, Handle(name))

    def save(self, arrays: Mapping[str, ArrayLike], **options: Any) -> dict[str, RemoteArray]:
        """As `RemoteArray.save`, for several names. One request keeps all of them, or none."""
        if temporary := next((name for name in arrays if name.startswith("$")), None):
            raise ValueError(f"{temporary!r} cannot name an array, since $ marks a temporary")
        # All are read before any is written, so two names can swap.
        if isinstance(trace := self._recording.recorder, Trace):
            read = {name: trace._alias(self._handle_of(operand(x))) for name, x in arrays.items()}
            for name, handle in read.items():
                trace.write(name, handle, options)
            return {name: RemoteArray(self, handle) for name, handle in read.items()}
        reads = [
            {"op": "put", "x": operand(x), "out": f"${at}"} for at, x in enumerate(arrays.values())
        ]
        writes = [{"op": "put", "x": f"${at}", "out": name} for at, name in enumerate(arrays)]
        self._run_recorded()  # earlier steps may read what the names hold now
        if arrays:
            self.call("run", steps=reads + writes, **options)
        return {name: RemoteArray(self, Handle(name)) for name in arrays}

    def ragged(
        self, lists: Any, offsets: ArrayLike | None = None, *, columns: Sequence[str] | None = None
    ) -> Ragged:
        """Uploads Awkward, Arrow or Python lists of numbers or records; or flat values and offsets.

        The `columns` of a table or a Parquet file, all by default, become the fields of records.
        """
        if offsets is None:
            return _columns.upload_ragged(self, lists, columns)
        return Ragged(map_fields(self.asarray, lists), self.asarray(offsets))

    def table(self, source: Any, columns: Sequence[str] | None = None) -> dict[str, Any]:
        """Uploads the columns of a Parquet file, an Arrow table, Awkward records or a dictionary.

        Each becomes a remote array, a `Ragged`, or a dictionary of those.
        """
        return _columns.upload_table(self, source, columns)

    def apply(self, op: str, /, **args: Any) -> RemoteArray:
        """As `call`, but the result stays on the server as an unnamed array."""
        return self._apply(op, args)

    def apply_many(
        self, op: str, results: Sequence[str], /, **args: Any
    ) -> tuple[RemoteArray, ...]:
        """As `apply`, for an operation with several `results`, such as `["counts", "edges"]`."""
        return self._compute(op, args, list(results))

    @contextlib.contextmanager
    def program(self, **options: Any) -> Iterator[Program]:
        """Records this thread's operations on remote arrays, and runs them together at the end.

        Results that nothing refers to by then are temporaries, which the server can fuse away.
        `options` are keys of the `run` call, such as `device`. A nested block joins the outer one.
        """
        outer = self._recording.recorder
        if outer and options:
            raise ValueError("only the outermost program can have options")
        if isinstance(outer, Program):
            yield outer
            return
        program = Program(self, self._scratch, self._layouts, options)
        if outer:  # the trace takes the steps
            yield program
            return
        self._recording.recorder = program
        try:
            yield program
            program.run()
        finally:
            self._recording.recorder = None
            program._abandon()

    @overload
    def function(self, function: Callable[..., Any], /, **options: Any) -> Function: ...
    @overload
    def function(self, /, **options: Any) -> Callable[[Callable[..., Any]], Function]: ...
    def function(self, function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """A decorator. It traces once for each signature, and a call is then one small request.

        `options` are keys of each call, such as `device`.
        """
        if taken := _KEYS_OF_NAMED & options.keys():
            raise TypeError(f"a traced function takes no {min(taken)}; save it, and call that")
        if function is None:
            return lambda function: Function(self, function, options)
        return Function(self, function, options)

    def loop(
        self,
        times: int,
        body: Callable[..., Any],
        state: Any,
        while_: Callable[..., Any] | None = None,
        *,
        index: bool = False,
    ) -> Any:
        """Has the server do `state = body(*state)`, at most `times` times, while `while_(*state)`.

        With `index`, it is `body(i, *state)`. A state that is no tuple or list is one argument.
        """
        with self.program():
            assert self._recording.recorder
            return Loop(self, times, body, while_, index).record(self._recording.recorder, state)

    def _is_tracing(self) -> bool:
        return isinstance(self._recording.recorder, Trace)

    def _run_recorded(self) -> None:
        if self._recording.recorder:
            self._recording.recorder.run()

    def _is_recording(self) -> bool:
        return self._recording.recorder is not None

    def _apply(self, op: str, args: Mapping[str, Any]) -> RemoteArray:
        """What `_compute` does for one result, without its lists: every operator comes here."""
        if self._recording.recorder:
            return self._compute(op, args, None)[0]
        call, handle, scratch = self._prepare(args), Handle(), self._scratch
        scratch.adopt(handle)
        call["out"], call["ttl"] = handle.name, scratch.ttl
        reply = scratch.compute(self, op, call)
        handle.layout = reply["result"]
        if reply["warnings"]:
            _warnings.show(reply["warnings"])
        return RemoteArray(self, handle)

    def _compute(
        self, op: str, args: Mapping[str, Any], results: Sequence[str] | None
    ) -> tuple[RemoteArray, ...]:
        """`results` is None for an operation that has just one."""
        call = self._prepare(args)
        handles = [Handle()] if results is None else [Handle() for _ in results]
        if self._recording.recorder:
            self._recording.recorder._record(op, call, results, handles)
        else:
            out = dict(zip(results or (), handles, strict=True))
            for handle in handles:
                self._scratch.adopt(handle)
            keeping = {"out": out, "ttl": self._scratch.ttl} if out else {}
            reply = self._scratch.compute(self, op, {**call, **keeping})
            for key, handle in out.items():
                handle.layout = reply["result"][key]
            _warnings.show(reply["warnings"])
        return tuple(RemoteArray(self, handle) for handle in handles)

    def _prepare(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a call whose results are unnamed, with handles for its arrays."""
        call = {}
        for key, value in args.items():
            if key in _KEYS_OF_NAMED:
                raise TypeError(f"an unnamed result takes no {key}; use save, call or submit")
            if type(value) is RemoteArray and value._client is self:
                call[key] = value._handle
            else:
                call[key] = map_arguments(self._handle_of, value)
        return call

    def _handle_of(self, value: Any) -> Any:
        if not isinstance(value, RemoteArray):
            return value
        if value.client is not self:
            raise ValueError("an array belongs to another client; asarray copies it to this one")
        return value._handle


connect = Client
