"""One socket, plain or TLS, that spends as few system calls on a message as it can.

A thread that sleeps in `recv` wakes tens of microseconds after its reply has come, so a link may
poll for a while first. Each poll releases the GIL. The socket changes between blocking and not
only when the way of waiting changes.
"""

from __future__ import annotations

import contextlib
import socket
import ssl
import threading
from collections.abc import Iterable
from time import perf_counter

_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_RECEIVE_BYTES = 64 * 1024
_LONGEST_REST = 64  # in replies

_last_waiter = 0  # a thread's id. While threads take turns, polling would only fight for the GIL


class Link:
    """For one thread at a time. `timeout` bounds each wait, and `poll_s` its time awake."""

    def __init__(self, connected: socket.socket, timeout: float | None, poll_s: float) -> None:
        self._socket = connected
        self._timeout = timeout
        self._poll_s = poll_s
        self._blocks = True
        self._rest = 0  # how many replies to sleep for before polling again
        self._next_rest = 0

    def close(self) -> None:
        self._socket.close()

    __del__ = close  # as when its thread ends

    def send(self, data: bytes, more: Iterable[bytes | memoryview] = ()) -> None:
        try:
            sent = self._socket.send(data)
        except _WOULD_BLOCK:
            sent = 0
        if sent < len(data) or more:
            self._set_blocking(True)
            for piece in (data[sent:], *more):
                if piece:
                    self._socket.sendall(piece)

    def await_reply(self) -> bytes:
        """As `receive`, for the first bytes after a request."""
        global _last_waiter
        waiter = threading.get_ident()
        if _last_waiter != waiter:
            _last_waiter = waiter
        elif self._rest:
            self._rest -= 1
        elif self._poll_s:
            if self._blocks:
                self._set_blocking(False)
            deadline = perf_counter() + self._poll_s
            while _last_waiter == waiter and perf_counter() < deadline:
                try:
                    data = self._socket.recv(_RECEIVE_BYTES)
                except _WOULD_BLOCK:
                    continue
                self._next_rest = 0
                return data
            # The calls are long, or the server is far away, or it is waiting for this very core.
            self._rest = self._next_rest
            self._next_rest = min(2 * self._next_rest + 1, _LONGEST_REST)
        return self.receive()

    def receive(self) -> bytes:
        """Some bytes, or none if the peer has closed the connection."""
        if not self._blocks:
            self._set_blocking(True)
        return self._socket.recv(_RECEIVE_BYTES)

    def receive_into(self, target: memoryview) -> None:
        self._set_blocking(True)
        while target:
            count = self._socket.recv_into(target)
            if count == 0:
                raise ConnectionError(f"the server closed the connection {len(target)} bytes early")
            target = target[count:]

    def is_spoiled(self) -> bool:
        """Whether the peer of an idle link has closed it, or sent what nobody asked for."""
        with contextlib.suppress(OSError):
            self._set_blocking(False)
            try:
                self._socket.recv(1)
            except _WOULD_BLOCK:
                return False
        return True

    def _set_blocking(self, blocks: bool) -> None:
        if blocks != self._blocks:
            self._socket.settimeout(self._timeout if blocks else 0)
            self._blocks = blocks
