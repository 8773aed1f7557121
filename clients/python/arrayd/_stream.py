"""The ZeroMQ client, for pipelined calls."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _warnings, _wire
from ._errors import error_from_json
from ._forks import PerProcess
from ._namespace import Endpoint

if TYPE_CHECKING:
    import zmq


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

    def call(self, op: str, /, **args: Any) -> Any:
        """As `Client.call`."""
        (result,) = self.map([{"op": op, **args}])
        return result

    def map(self, calls: Iterable[Mapping[str, Any]], window: int = 64) -> Iterator[Any]:
        """Yields the results of calls such as `{"op": "fft", "x": block}`, in order.

        Up to `window` calls are in flight. A failed call raises `arrayd.Error` in its turn; the
        calls already sent after it still run, unless they share its `chain`.
        """
        if window < 1:
            raise ValueError(f"window must be at least 1, not {window}")
        # Each call is held with its id, since a remote array in it may have no other owner.
        pending: deque[tuple[int, object]] = deque()
        try:
            for call in calls:
                pending.append((self._send(call), dict(call)))
                if len(pending) == window:
                    yield self._result(*pending.popleft())
            while pending:
                yield self._result(*pending.popleft())
        finally:
            for call_id, _ in pending:
                self._replies.pop(call_id, None)

    def _send(self, call: Mapping[str, Any]) -> int:
        call_id = next(self._ids)
        header, parts = _wire.encode({**self._credentials, **call, "id": call_id}, self._name_of)
        self._connected().send_multipart([header, *parts], copy=False)
        self._replies[call_id] = None
        return call_id

    def _result(self, call_id: int, call: object) -> Any:
        if call_id not in self._replies:
            raise RuntimeError("this call was sent before a fork, so its reply goes to the parent")
        try:
            while (reply := self._replies[call_id]) is None:
                self._receive()
        finally:
            del self._replies[call_id]
        if "error" in reply:
            raise error_from_json(reply["error"])
        _warnings.show(reply.get("warnings", ()))
        return reply["result"] if "result" in reply else {"job": reply["job"]}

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
