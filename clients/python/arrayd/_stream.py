"""The ZeroMQ client, for pipelined calls."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _warnings, _wire
from ._errors import error_from_json
from ._forks import PerProcess
from ._function import Function
from ._namespace import Endpoint
from ._private import Private
from ._saved import SavedFunction

if TYPE_CHECKING:
    import zmq


@dataclass
class _Call:
    """It is held until its reply is read, since a remote array in it may have no other owner."""

    keys: dict[str, Any]
    private: Private | None = None
    values: Sequence[Any] = ()
    id: int = -1
    is_retried: bool = False

    def may_be_lost(self, reply: Mapping[str, Any]) -> bool:
        """Whether it may have failed only because the server has lost a traced function."""
        code = reply["error"]["code"] if "error" in reply else None
        return code == "not_found" and self.private is not None and not self.is_retried


class Stream(Endpoint, PerProcess):
    """A DEALER socket, for one thread at a time; a forked child gets its own. Needs `pyzmq`.

    Waiting more than `timeout` seconds for a reply raises TimeoutError. Arrays are sent without
    a copy, so leave them unchanged until their call's result has arrived.

    `token` defaults to $ARRAYD_TOKEN. `server_key`, the server's public CURVE key, turns on
    encryption, under this end's public and secret `keypair` or else a new one.
    """

    def __init__(
        self,
        endpoint: str,
        timeout: float = 60.0,
        *,
        token: str | None = None,
        server_key: str | bytes | None = None,
        keypair: tuple[bytes, bytes] | None = None,
    ) -> None:
        if keypair and not server_key:
            raise ValueError("keypair needs server_key")
        token = _wire.find_token(token)
        self._credentials = {"token": token} if token else {}
        self._endpoint = endpoint
        self._timeout = timeout
        self._server_key = server_key.encode() if isinstance(server_key, str) else server_key
        self._keypair = keypair
        self._ids = itertools.count()
        self._is_closed = False
        super().__init__()
        self._connected()

    def _start(self) -> None:
        # pyzmq leaves a socket alone when a process other than its maker drops it.
        self._socket: zmq.Socket[bytes] | None = None
        # The calls that somebody still waits for, each with its reply once that has arrived.
        self._replies: dict[int, dict[str, Any] | None] = {}

    def _forked(self) -> None:
        if not self._is_closed:
            self._start()

    def _connected(self) -> zmq.Socket[bytes]:
        if self._socket is None:
            import zmq

            socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
            socket.setsockopt(zmq.LINGER, 0)
            # The window already bounds both queues, and a full one would block with no timeout.
            socket.set_hwm(0)
            if self._server_key is not None:
                public, secret = self._keypair or zmq.curve_keypair()
                socket.setsockopt(zmq.CURVE_SERVERKEY, self._server_key)
                socket.setsockopt(zmq.CURVE_PUBLICKEY, public)
                socket.setsockopt(zmq.CURVE_SECRETKEY, secret)
            socket.connect(self._endpoint)
            self._socket = socket
        return self._socket

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        if self._socket is not None:
            self._socket.close()

    def call(self, op: str | Function | SavedFunction, /, *inputs: Any, **args: Any) -> Any:
        """As `Client.call`. A function's arguments may also be given by position."""
        if isinstance(op, str) and inputs:
            raise TypeError("an operation takes its arguments by name")
        call = {"op": op, **args} if isinstance(op, str) else {"function": op, **args}
        return self._result(self._send(self._prepare(call, inputs)), ())

    def map(self, calls: Iterable[Mapping[str, Any]], window: int = 64) -> Iterator[Any]:
        """Yields the results of calls such as `{"op": "fft", "x": block}`, in order.

        In `{"function": f, "x": block}`, `f` is a function of a client's, or the name of one.
        Up to `window` calls are in flight. A failed call raises `arrayd.Error` in its turn; the
        calls already sent after it still run, unless they share its `chain`.
        """
        if window < 1:
            raise ValueError(f"window must be at least 1, not {window}")
        pending: deque[_Call] = deque()
        try:
            for call in calls:
                pending.append(self._send(self._prepare(call)))
                if len(pending) == window:
                    yield self._result(pending.popleft(), pending)
            while pending:
                yield self._result(pending.popleft(), pending)
        finally:
            for unwanted in pending:
                self._replies.pop(unwanted.id, None)

    def _prepare(self, call: Mapping[str, Any], inputs: tuple[Any, ...] = ()) -> _Call:
        keys = dict(call)
        function = keys.get("function")
        if not isinstance(function, Function | SavedFunction):
            return _Call(keys)
        del keys["function"]
        self._require_same_names(function._client)
        if isinstance(function, SavedFunction):
            return _Call({"function": function.name, **function._name(inputs, keys)})
        own = {key: keys.pop(key) for key in function._arguments_among(keys)}
        private, values = function._find(inputs, own)
        if private.is_empty:
            raise TypeError(f"{function!r} neither returns nor saves an array")
        if (out := keys.get("out")) is not None:
            keys["out"] = private.out([out] if isinstance(out, str) else out)
        return _Call(
            {"function": private.name, **private.arguments(values), **keys}, private, values
        )

    def _send(self, call: _Call) -> _Call:
        call.id = next(self._ids)
        message = {**self._credentials, **call.keys, "id": call.id}
        header, parts = _wire.encode(message, self._name_of)
        self._connected().send_multipart([header, *parts], copy=False)
        self._replies[call.id] = None
        return call

    def _await(self, call: _Call) -> dict[str, Any]:
        while (reply := self._replies[call.id]) is None:
            self._receive()
        return reply

    def _result(self, call: _Call, later: Iterable[_Call]) -> Any:
        if call.id not in self._replies:
            raise RuntimeError("this call was sent before a fork, so its reply goes to the parent")
        try:
            if call.may_be_lost(self._await(call)):
                self._send_again([call, *later])
            reply = self._await(call)
        finally:
            self._replies.pop(call.id, None)
        if "error" in reply:
            error = error_from_json(reply["error"])
            if call.private:
                call.private.blame(error)
            raise error
        if "result" not in reply:
            return {"job": reply["job"]}
        if call.private:
            return call.private.read(reply, call.values)
        _warnings.show(reply.get("warnings", ()))
        return reply["result"]

    def _send_again(self, calls: list[_Call]) -> None:
        """Every reply is awaited first, so that no call finds its function back before its turn."""
        lost = [call for call in calls if call.may_be_lost(self._await(call))]
        for private in {call.private for call in lost if call.private}:
            private.restore()
        for call in lost:
            if "chain" not in call.keys:  # which stays failed
                del self._replies[call.id]
                self._send(call)
            call.is_retried = True

    def _receive(self) -> None:
        if not self._connected().poll(round(self._timeout * 1000)):
            raise TimeoutError(f"no reply from {self._endpoint} in {self._timeout:g} s")
        header, *parts = self._connected().recv_multipart(copy=False)
        reply = _wire.decode(
            header.bytes,
            lambda part, dtype, shape: np.frombuffer(parts[part].buffer, dtype).reshape(shape),
        )
        if reply.get("id") is None:  # the server could not read the message as far as its id
            raise error_from_json(reply["error"])
        if reply["id"] in self._replies:
            self._replies[reply["id"]] = reply
