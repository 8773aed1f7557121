"""Keep-alive HTTP connections, one for each thread, that send and receive without copying."""

from __future__ import annotations

import contextlib
import json
import os
import re
import socket
import ssl
import threading
import weakref
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from time import perf_counter
from urllib.parse import urlsplit

from ._errors import Error, error_from_json
from ._forks import PerProcess
from ._link import Link
from ._response import Response

# Calls are not idempotent, so a stale connection must be noticed before one is sent, and not by
# sending it again. One that has just carried a reply is spared the system call.
_FRESH_S = 0.002
# Below this size, copying a body into one write is cheaper than a system call for each piece.
_JOIN_BYTES = 64 * 1024
# What a proxy means by a status. Its 502 and 503 are not the server's, which blame a rank or a GPU.
_CODE_OF_STATUS = {
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    407: "unauthenticated",
    408: "timeout",
    409: "conflict",
    412: "conflict",
    413: "too_large",
    414: "too_large",
    429: "overloaded",
    431: "too_large",
    499: "cancelled",
    501: "unsupported",
    503: "overloaded",
    504: "timeout",
    507: "out_of_memory",
}


class _Connection:
    """One thread's. `response` is the last that came, and None while one is awaited."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.response: Response | None = None
        self.replied_at = 0.0
        self.is_wanted = True

    def close_when_idle(self) -> None:
        self.is_wanted = False
        if response := self.response:
            response.keeps_alive = False
            if response.has_arrived:
                self.link.close()


class _Own(threading.local):
    connection: _Connection | None = None


class Connections(PerProcess):
    def __init__(
        self,
        url: str,
        timeout: float | None,
        token: str | None,
        ca_file: str | os.PathLike[str] | None,
        poll_s: float,
    ) -> None:
        address = urlsplit(url if "://" in url else f"http://{url}")
        is_http = address.scheme in ("http", "https")
        if not is_http or not address.hostname or re.search(r"[^!-~]", address.path):
            raise ValueError(f"expected an address such as http://localhost:7070, not {url!r}")
        if ca_file and address.scheme != "https":
            raise ValueError(f"ca_file needs an https:// address, not {url!r}")
        if token and not (token.isascii() and token.isprintable()):
            raise ValueError("a token is one line of ASCII")
        self._tls = (
            ssl.create_default_context(cafile=ca_file) if address.scheme == "https" else None
        )
        self._address = address.hostname, address.port or (443 if self._tls else 80)
        host = (
            address.netloc if address.netloc.isascii() else address.netloc.encode("idna").decode()
        )
        self._fields = f"Host: {host}\r\nAccept-Encoding: identity\r\n"
        if token:
            self._fields += f"Authorization: Bearer {token}\r\n"
        self._prefix = address.path.rstrip("/")
        self._timeout = timeout
        self._poll_s = poll_s
        super().__init__()

    def _start(self) -> None:
        self._own = _Own()
        self._open: weakref.WeakSet[_Connection] = weakref.WeakSet()
        self._lock = threading.Lock()

    def _forked(self) -> None:
        for connection in self._open:
            connection.link.close()  # only this process's copy, and without a word to the peer
        self._start()

    def exchange(
        self,
        method: str,
        path: str,
        body: Sequence[bytes | memoryview] = (),
        headers: Mapping[str, object] | None = None,
    ) -> Response:
        """Gives a successful response, or raises Error."""
        size = sum(map(len, body))
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\n{self._fields}Content-Length: {size}\r\n"
        for name in headers or ():
            head += f"{name}: {headers[name]}\r\n"  # type: ignore[index]
        connection = self._connection()
        link, connection.response = connection.link, None
        try:
            try:
                if size < _JOIN_BYTES:
                    link.send(b"".join((head.encode(), b"\r\n", *body)))
                else:
                    link.send(head.encode() + b"\r\n", body)
            except (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                # The server may refuse a body and hang up before its end. The reply says why.
                connection.is_wanted = False
            response = Response(link)
        except BaseException:
            link.close()  # which cancels the call
            raise
        connection.response, connection.replied_at = response, perf_counter()
        if not (connection.is_wanted and response.keeps_alive):
            connection.close_when_idle()
        if response.status >= 300:
            with response:
                raise _read_error(response)
        return response

    def post_aside(self, path: str, body: bytes) -> Link:
        """Sends a request on a new connection, which is the caller's, and awaits no reply."""
        head = f"POST {self._prefix}{path} HTTP/1.1\r\n{self._fields}Content-Length: {len(body)}"
        link = self._connect()
        link.send(f"{head}\r\n\r\n".encode() + body)
        return link

    def close(self) -> None:
        """Other threads' calls go on to their ends."""
        with self._lock:
            for connection in self._open:
                connection.close_when_idle()

    def close_own(self) -> None:
        """For a thread that is about to end."""
        if connection := self._own.connection:
            connection.close_when_idle()

    def _connection(self) -> _Connection:
        connection = self._own.connection
        if connection and (last := connection.response) and last.has_arrived and last.keeps_alive:
            if (
                perf_counter() - connection.replied_at < _FRESH_S
                or not connection.link.is_spoiled()
            ):
                return connection
            connection.close_when_idle()
        connection = self._own.connection = _Connection(self._connect())
        with self._lock:
            self._open.add(connection)
        return connection

    def _connect(self) -> Link:
        connected = socket.create_connection(self._address, self._timeout)
        try:
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connected = self._tls.wrap_socket(connected, server_hostname=self._address[0])
        except BaseException:
            connected.close()
            raise
        return Link(connected, self._timeout, self._poll_s)


def _read_error(response: Response) -> Error:
    body = response.read()
    with contextlib.suppress(ValueError, KeyError, TypeError):
        error = json.loads(body)["error"]
        if isinstance(error["code"], str):
            return error_from_json(error, response.status)
    return _proxy_error(response, body)


def _proxy_error(response: Response, body: bytes) -> Error:
    """The server's errors are always in its own JSON, so something before it gave this one."""
    status = response.status
    code = _CODE_OF_STATUS.get(status, "invalid_argument" if status < 500 else "internal")
    message = f"HTTP {status} from a proxy, or from a server that is not arrayd"
    if location := response.header("Location"):
        message += f", which points to {location}"
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        message += "; raise its limit on bodies, which in nginx is client_max_body_size"
    text = " ".join(re.sub(r"<[^<>]*>", " ", body[:4096].decode(errors="replace")).split())
    error = {"code": code, "message": f"{message}: {text[:200] or response.reason}"}
    return error_from_json({**error, "details": {"proxy": True}}, status)
