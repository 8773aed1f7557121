"""Calls over HTTP, and arrays by name."""

from __future__ import annotations

import builtins
import contextlib
import functools
import http.client
import io
import json
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast
from urllib.parse import quote, urlencode

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from . import _pieces, _warnings, _wire
from ._convert import Array, to_array
from ._errors import Error
from ._forks import PerProcess
from ._http import Connections
from ._job import Job
from ._namespace import Endpoint
from ._reply import Info, Reply
from ._response import Response

CALL_FAILURES = (Error, OSError, http.client.HTTPException)
_HEADER_LENGTH = "Arrayd-Header-Length"
_HEAD_BYTES = 1024  # more than any .npy header that the server writes


class Caller(Endpoint, PerProcess):
    """Any thread may call; each keeps its own connection. Failed calls raise `arrayd.Error`."""

    def __init__(self, connections: Connections, piece_threads: int, progress: bool) -> None:
        self._connections = connections
        self._piece_threads = piece_threads
        self._progress = progress
        super().__init__()

    def _start(self) -> None:
        self._threads = ThreadPoolExecutor(self._piece_threads, "arrayd")  # they start when needed

    def close(self) -> None:
        self._connections.close()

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
        """Keeps `array` on the server under `name`, replacing what was there.

        With `shard_axis`, it is cut between `shard_devices`, or by default all.
        """
        keeping = {"ttl": ttl, "persist": persist or None}
        values = to_array(array)
        shard = None if shard_axis is None else self._shard_key(shard_axis, shard_devices)
        if values.nbytes > _pieces.PIECE_BYTES:
            return self._put_in_pieces(
                name, values, {"device": device} | ({"shard": shard} if shard else {}), keeping
            )
        if shard:
            return cast(
                Info, self.call("put", x=values, out=name, device=device, shard=shard, **keeping)
            )
        header = io.BytesIO()
        npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(values))
        path = _array_path(name) + _query(device=device, **keeping)
        return cast(Info, self._json("PUT", path, header.getvalue(), _wire.bytes_of(values)))

    def get(self, name: str) -> Array:
        """One version of the array. It is a `conflict` if that is replaced between two pieces."""
        path = _array_path(name)
        with self._get_range(path, 0, _HEAD_BYTES + _pieces.PIECE_BYTES) as response:
            array = _allocate_npy(response)
            data, version = _wire.bytes_of(array), response.header("ETag")
            received = response.length
            response.read_into(data[:received])

        def read(offset: int, piece: memoryview) -> None:
            with self._get_range(
                f"{path}?format=raw", received + offset, len(piece), {"If-Match": version}
            ) as response:
                response.read_into(piece)

        if received < len(data):
            self._move_pieces(read, data[received:], f"get {name}")
        return array

    def info(self, name: str) -> Info:
        return cast(Info, self._json("GET", f"{_array_path(name)}/info"))

    def delete(self, name: str | Iterable[str]) -> None:
        """Removes a name, which must exist; or a list of names, some of which may not."""
        if isinstance(name, str):
            self._json("DELETE", _array_path(name))
        else:
            self.call("delete", names=list(name))

    def list(self, prefix: str | None = None) -> builtins.list[Info]:
        """Every resident array, or those whose names start with `prefix`."""
        arrays: builtins.list[Info] = []
        after = None
        while True:
            page = self._json("GET", "/v1/arrays" + _query(prefix=prefix, after=after))
            arrays += page["arrays"]
            after = page["next"]
            if after is None:
                return arrays

    def devices(self) -> builtins.list[dict[str, Any]]:
        return list(self._json("GET", "/v1/devices")["devices"])

    def call(self, op: str, /, **args: Any) -> Any:
        """Runs an operation and returns an array, an info (with `out`), or a dict or list of those.

        An array argument is a resident array's name, a remote array, a NumPy array or scalar, or
        Python numbers and lists, which take the precision of the other arrays. Other arguments are
        plain Python values: a NumPy integer counts as an array.
        """
        reply = self._post(op, args)
        _warnings.show(reply.get("warnings") or ())
        return reply.get("result")

    def request(self, op: str, /, **args: Any) -> Reply:
        """As `call`, but returns the whole reply, and leaves its warnings to the caller."""
        return Reply.from_json(self._post(op, args))

    def submit(self, op: str, /, **args: Any) -> Job:
        """As `call`, but returns at once, and the operation goes on in the background."""
        job_id = self._post(op, {**args, "async": True})["job"]
        return Job(self.call, job_id, op if self._progress else None, args)

    def run(
        self, steps: Iterable[Mapping[str, Any]], returns: Iterable[str] = ()
    ) -> dict[str, Array]:
        """Runs the steps as one atomic program, and returns the arrays that `returns` names."""
        result = self.call("run", **{"steps": list(steps), "return": list(returns)})
        return dict(result or {})

    def _shard_key(self, axis: int, devices: Sequence[int] | None) -> dict[str, Any]:
        return {"axis": operator.index(axis), "devices": devices and list(map(int, devices))}

    def _post(self, op: str, args: Mapping[str, Any]) -> Any:
        return self._send(op, *self._encode(args))

    def _encode(self, args: Mapping[str, Any]) -> tuple[bytes, builtins.list[memoryview]]:
        if args.get("overwrite") is True and getattr(args.get("x"), "_is_lazy", False):
            raise TypeError("a lazy array shares memory with its copies, so it takes no overwrite")
        return _wire.encode(args, self._name_of)

    def _send(self, op: str, header: bytes, parts: builtins.list[memoryview]) -> Any:
        response = self._connections.exchange(
            "POST", _call_path(op), [header, *parts], {_HEADER_LENGTH: len(header)}
        )
        if response.has_arrived and response.length == response.json_length:
            return _wire.decode(response.read(), _allocate_empty)
        arrays: dict[int, Array] = {}

        def allocate(part: int, dtype: np.dtype[Any], shape: builtins.list[int]) -> Array:
            return arrays.setdefault(part, np.empty(shape, dtype))

        with response:
            body = _wire.decode(response.read(response.json_length), allocate)
            for part in sorted(arrays):
                response.read_into(_wire.bytes_of(arrays[part]))
        return body

    def _put_in_pieces(
        self, name: str, values: Array, place: Mapping[str, Any], keeping: Mapping[str, Any]
    ) -> Info:
        values = values.astype(values.dtype.newbyteorder("<"), copy=False)
        order = "F" if _wire.is_fortran(values) else "C"
        self.call("put", x=0, out=name, dry_run=True, **keeping)  # a refusal spares the transfer
        upload = self.call(
            "upload_begin", dtype=values.dtype, shape=values.shape, order=order, **place
        )["upload"]

        def write(offset: int, piece: memoryview) -> None:
            self.call("upload_write", upload=upload, offset=offset, x=np.asarray(piece))

        try:
            self._move_pieces(write, _wire.bytes_of(values), f"put {name}")
            return cast(Info, self.call("upload_commit", upload=upload, out=name, **keeping))
        except BaseException:
            with contextlib.suppress(*CALL_FAILURES):
                self.call("upload_abort", upload=upload)
            raise

    def _get_range(
        self, path: str, offset: int, length: int, headers: Mapping[str, str] | None = None
    ) -> Response:
        headers = {"Range": f"bytes={offset}-{offset + length - 1}", **(headers or {})}
        return self._connections.exchange("GET", path, headers=headers)

    def _move_pieces(
        self, move: Callable[[int, memoryview], object], data: memoryview, label: str
    ) -> None:
        _pieces.move_pieces(self._threads, move, data, label if self._progress else None)

    def _json(self, method: str, path: str, *body: bytes | memoryview) -> Any:
        with self._connections.exchange(method, path, body) as response:
            return json.loads(response.read())


def _allocate_npy(response: Response) -> Array:
    major, _ = npy.read_magic(response)
    read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(response)
    return np.empty(shape, dtype, order="F" if fortran else "C")


def _allocate_empty(part: int, dtype: np.dtype[Any], shape: list[int]) -> Array:
    if 0 not in shape:
        raise ConnectionError("the reply ends before its arrays")
    return np.empty(shape, dtype)


@functools.lru_cache(maxsize=1024, typed=True)
def _call_path(op: str) -> str:
    kind = "functions" if isinstance(op, _wire.FunctionName) else "ops"
    return f"/v1/{kind}/{quote(op, safe='')}"


def _array_path(name: str) -> str:
    return f"/v1/arrays/{quote(name, safe='')}"


def _query(**params: object) -> str:
    given = {
        key: "true" if value is True else value
        for key, value in params.items()
        if value is not None
    }
    return f"?{urlencode(given)}" if given else ""
