"""Reads HTTP/1.1 responses: the server's, and whatever a proxy makes of them.

`http.client` takes longer over one than the server does over a small call. Only its exceptions are
used, since callers catch them.
"""

from __future__ import annotations

import re
from http.client import BadStatusLine, HTTPException, LineTooLong, RemoteDisconnected

from ._link import Link

_MOST_HEAD_BYTES = 1 << 20
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})\b")
_CHUNK_LINE = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(;.*)?")
# Fields that say nothing of framing, in the order in which the server writes a call's reply.
_USUAL_HEAD = re.compile(
    rb"HTTP/1\.1 200 OK\r\nDate: .*\nX-Request-Id: .*\nContent-Type: .*\n"
    rb"Arrayd-Header-Length: (\d+)\r\nContent-Length: (\d+)\r\n\r\n"
)


class Response:
    """`length` counts the bytes of the body that have not been read, and `json_length` those that
    come before its binary parts. Use it in a `with`, unless all of the body `has_arrived`.
    """

    status = 200
    keeps_alive = True

    def __init__(self, link: Link) -> None:
        self._link = link
        data = link.await_reply()
        if usual := _USUAL_HEAD.match(data):
            end = usual.end()
            self._head, self._buffer = data[:end], data[end:]
            self.json_length, self.length = int(usual[1]), int(usual[2])
        else:
            self._buffer = data
            self._read_head()
            self._frame_body()
        self.has_arrived = len(self._buffer) >= self.length
        if len(self._buffer) > self.length:  # the rest would pass for the next reply
            self._buffer, self.keeps_alive = self._buffer[: self.length], False
        self._at = 0

    def __enter__(self) -> Response:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.has_arrived or not self.keeps_alive:
            self.keeps_alive = False
            self._link.close()

    @property
    def reason(self) -> str:
        return self._head.partition(b"\r\n")[0][13:].decode("latin-1")

    def header(self, name: str) -> str:
        """Empty if there is none."""
        start = self._head.lower().find(f"\r\n{name.lower()}:".encode())
        if start < 0:
            return ""
        return self._head[start + len(name) + 3 :].partition(b"\r\n")[0].strip().decode("latin-1")

    def read(self, count: int | None = None) -> bytes:
        """The next `count` bytes of the body, or all that is left."""
        if count is None or count > self.length:
            count = self.length
        data = self._buffer[self._at : self._at + count]
        if len(data) < count:
            whole = bytearray(count)
            self.read_into(memoryview(whole))
            return bytes(whole)
        self._at += count
        self.length -= count
        return data

    def read_into(self, target: memoryview) -> None:
        if len(target) > self.length:
            raise ConnectionError(f"the reply ends {len(target) - self.length} bytes early")
        ready = memoryview(self._buffer)[self._at : self._at + len(target)]
        target[: len(ready)] = ready
        self._at += len(ready)
        if len(ready) < len(target):
            self._link.receive_into(target[len(ready) :])
        self.length -= len(target)
        self.has_arrived = self.has_arrived or self.length == 0

    def _read_head(self) -> None:
        if not self._buffer:
            raise RemoteDisconnected("the server closed the connection without a reply")
        self.status = 100
        while self.status < 200:  # the others only say that the response is on its way
            line = self._take_until(b"\r\n", keep=True)
            if not (status := _STATUS_LINE.match(line)):
                raise BadStatusLine(repr(line[:200]))
            self.status = int(status[1])
            self._head = self._take_until(b"\r\n\r\n")

    def _frame_body(self) -> None:
        if self._head.startswith(b"HTTP/1.0") or "close" in self.header("Connection").lower():
            self.keeps_alive = False
        length = "0" if self.status in (204, 304) else self.header("Content-Length")
        if "chunked" in self.header("Transfer-Encoding").lower():
            self._buffer = self._join_chunks()
            self.length = len(self._buffer)
        elif length.isdecimal():
            self.length = int(length)
        else:
            self._buffer = b"".join([self._buffer, *iter(self._link.receive, b"")])
            self.length, self.keeps_alive = len(self._buffer), False
        json_length = self.header("Arrayd-Header-Length")
        self.json_length = int(json_length) if json_length.isdecimal() else self.length

    def _join_chunks(self) -> bytes:
        chunks = []
        while True:
            line = _CHUNK_LINE.fullmatch(self._take_until(b"\r\n"))
            if not line:
                raise HTTPException("a chunk of the reply does not start with its size")
            if (size := int(line[1], 16)) == 0:
                break
            while size > len(self._buffer):
                chunks.append(self._buffer)
                size -= len(self._buffer)
                self._buffer = self._receive_more()
            chunks.append(self._buffer[:size])
            self._buffer = self._buffer[size:]
            self._take_until(b"\r\n")
        while self._take_until(b"\r\n"):  # trailers
            pass
        self.keeps_alive = self.keeps_alive and not self._buffer
        return b"".join(chunks)

    def _take_until(self, mark: bytes, keep: bool = False) -> bytes:
        while (end := self._buffer.find(mark)) < 0:
            if len(self._buffer) > _MOST_HEAD_BYTES:
                raise LineTooLong("the head of a reply")
            self._buffer += self._receive_more()
        taken = self._buffer[:end]
        if not keep:
            self._buffer = self._buffer[end + len(mark) :]
        return taken

    def _receive_more(self) -> bytes:
        if data := self._link.receive():
            return data
        raise ConnectionError("the server closed the connection in the middle of a reply")
