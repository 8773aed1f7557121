"""Keep-alive HTTP connections, one for each thread, that send and receive without copying."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import re
import socket
import ssl
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from ._errors import Error, error_from_json
from ._forks import PerProcess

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


class Connections(PerProcess):
    def __init__(
        self,
        url: str,
        timeout: float | None,
        token: str | None,
        ca_file: str | os.PathLike[str] | None,
    ) -> None:
        address = urlsplit(url if "://" in url else f"http://{url}")
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError(f"expected an address such as http://localhost:7070, not {url!r}")
        if ca_file and address.scheme != "https":
            raise ValueError(f"ca_file needs an https:// address, not {url!r}")
        self._tls = (
            ssl.create_default_context(cafile=ca_file) if address.scheme == "https" else None
        )
        self._credentials = {"Authorization": f"Bearer {token}"} if token else {}
        self._netloc = address.netloc
        self._prefix = address.path.rstrip("/")
        self._timeout = timeout
        super().__init__()

    def _start(self) -> None:
        self._local = threading.local()
        self._open: weakref.WeakSet[http.client.HTTPConnection] = weakref.WeakSet()
        self._lock = threading.Lock()

    def _forked(self) -> None:
        # Only this process's copies are closed, and not through objects whose locks may be held.
        for connection in self._open:
            if connection.sock and (descriptor := connection.sock.detach()) >= 0:
                os.close(descriptor)
        self._start()

    @contextlib.contextmanager
    def exchange(
        self,
        method: str,
        path: str,
        body: Sequence[bytes | memoryview] = (),
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        """Yields a successful response, which the caller reads to its end, or raises Error."""
        connection = self._connection()
        size = sum(map(len, body))
        pieces = [b"".join(body)] if size < _JOIN_BYTES else body
        headers = {**self._credentials, **(headers or {}), "Content-Length": str(size)}
        try:
            # The server may refuse a body and hang up before all of it is sent. Its reply says why.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                connection.request(method, self._prefix + path, pieces, headers)
            with connection.getresponse() as response:
                if response.status >= 300:
                    raise _read_error(response)
                yield response
        except BaseException:
            connection.close()
            raise

    def close(self) -> None:
        with self._lock:
            for connection in self._open:
                connection.close()

    def close_own(self) -> None:
        """For a thread that is about to end."""
        if connection := getattr(self._local, "connection", None):
            connection.close()

    def _connection(self) -> http.client.HTTPConnection:
        connection: http.client.HTTPConnection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = (
                http.client.HTTPSConnection(self._netloc, timeout=self._timeout, context=self._tls)
                if self._tls
                else http.client.HTTPConnection(self._netloc, timeout=self._timeout)
            )
            self._local.connection = connection
            with self._lock:
                self._open.add(connection)
        # Calls are not idempotent, so a stale connection is noticed here instead of retried later.
        if connection.sock is None or _closed_by_peer(connection.sock):
            connection.close()
            connection.connect()  # http.client sets TCP_NODELAY
        return connection


def read_into(response: http.client.HTTPResponse, target: memoryview) -> None:
    while target:
        count = response.readinto(target)
        if count == 0:
            raise ConnectionError(f"the server closed the connection {len(target)} bytes early")
        target = target[count:]


def _closed_by_peer(idle: socket.socket) -> bool:
    timeout = idle.gettimeout()
    idle.setblocking(False)
    try:
        idle.recv(1)  # a byte that nobody asked for would spoil the connection too
    except OSError as error:
        return not isinstance(error, BlockingIOError | ssl.SSLWantReadError)
    finally:
        idle.settimeout(timeout)
    return True


def _read_error(response: http.client.HTTPResponse) -> Error:
    body = response.read()
    with contextlib.suppress(ValueError, KeyError, TypeError):
        error = json.loads(body)["error"]
        if isinstance(error["code"], str):
            return error_from_json(error, response.status)
    return _proxy_error(response, body)


def _proxy_error(response: http.client.HTTPResponse, body: bytes) -> Error:
    """The server's errors are always in its own JSON, so something before it gave this one."""
    status = response.status
    code = _CODE_OF_STATUS.get(status, "invalid_argument" if status < 500 else "internal")
    message = f"HTTP {status} from a proxy, or from a server that is not arrayd"
    if location := response.getheader("Location"):
        message += f", which points to {location}"
    if status == http.HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        message += "; raise its limit on bodies, which in nginx is client_max_body_size"
    text = " ".join(re.sub(r"<[^<>]*>", " ", body[:4096].decode(errors="replace")).split())
    error = {"code": code, "message": f"{message}: {text[:200] or response.reason}"}
    return error_from_json({**error, "details": {"proxy": True}}, status)
