"""The lifetime of unnamed arrays, and of the functions that traces leave on the server.

They share a private prefix and have a ttl, so a client that dies leaves nothing for long. The names
of those that were dropped go with the next call that computes, so they cannot pile up behind it.
One thread renews the ttls, and deletes what no call has come for.
"""

from __future__ import annotations

import contextlib
import multiprocessing.util
import queue
import secrets
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from ._caller import CALL_FAILURES, Caller
from ._forks import PerProcess
from ._handle import Handle
from ._http import Connections

PRIVATE = "_tmp."
_RENEWALS_PER_TTL = 4
_AT_ONCE_S = 0.001
_CLOSE_PATIENCE_S = 5
_WAIT_FOR_CALL_S = 0.02
_NAMES_PER_REQUEST = 10_000  # every server takes this many


class _Dropped:
    """Names to free. It has no lock, as finalisers run on any thread, in the midst of anything."""

    def __init__(self) -> None:
        self.names: deque[str] = deque()
        self.functions: deque[str] = deque()
        self.bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._is_awaited = False

    def add(self, name: str) -> None:
        self.names.append(name)
        if self._is_awaited:
            self._is_awaited = False
            self.bell.put(None)

    def add_function(self, name: str) -> None:
        self.functions.append(name)
        self.bell.put(None)

    def take(self) -> list[str]:
        taken: list[str] = []
        while self.names and len(taken) < _NAMES_PER_REQUEST:
            try:
                taken.append(self.names.popleft())
            except IndexError:  # another thread took the last one
                break
        return taken

    def put_back(self, names: list[str]) -> None:
        """After a failure. The server may not have got that far, and renewal would keep them."""
        for name in names:
            self.add(name)

    def wait(self, seconds: float) -> None:
        """Until there is a name, or somebody rings the bell."""
        self._is_awaited = True
        if not self.names:
            with contextlib.suppress(queue.Empty):
                self.bell.get(timeout=seconds)
        self._is_awaited = False


class Scratch(PerProcess):
    """Any thread may call. Its own thread runs only while there are arrays to look after."""

    def __init__(self, servers: Sequence[Connections], ttl: float) -> None:
        """The names are the same on each of the servers."""
        self.ttl = ttl
        self.servers = servers
        self._caller, *self._others = (
            Caller(server, piece_threads=1, progress=False) for server in servers
        )
        super().__init__()

    def _start(self) -> None:
        # In a forked child, the parent's arrays still report to the old list, which nobody reads.
        self._dropped = _Dropped()
        self.prefix = f"{PRIVATE}{secrets.token_hex(8)}."
        self._closing = threading.Event()
        self._lock = threading.Lock()
        self._adopted = self._freed = 0
        self._functions: set[str] = set()
        self._thread: threading.Thread | None = None

    def adopt(self, handle: Handle) -> None:
        """Gives it a name, which is kept while it lives. Adopt first, as a reply may be lost."""
        with self._lock:
            self._adopted += 1
            handle.name = f"{self.prefix}{self._adopted:x}"
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="arrayd-ttl", daemon=True)
                self._thread.start()
                # Unlike `atexit`, this also runs when a process of `multiprocessing` ends.
                self._at_exit = multiprocessing.util.Finalize(None, self.close, exitpriority=0)
        handle.on_drop = self._dropped.add

    def adopt_function(self, handle: Handle) -> None:
        """As `adopt`, but its ttl is its owner's business."""
        self.adopt(handle)
        self._functions.add(handle.name)
        handle.on_drop = self._dropped.add_function

    def compute(self, caller: Caller, op: str, args: dict[str, Any]) -> Any:
        """Makes a call that also frees what has been dropped, and gives the reply's JSON."""
        if not self._dropped.names:
            return caller._post(op, args)
        names, own = self._dropped.take(), args.get("free")
        free = [*(own if isinstance(own, list | tuple) else [own]), *names] if own else names
        try:
            reply = caller._post(op, {**args, "free": free})
        except BaseException:
            self._dropped.put_back(names)
            raise
        with self._lock:
            self._freed += len(names)
        return reply

    def flush(self) -> bool:
        """Frees what has been dropped, now. Returns whether that worked."""
        while names := self._dropped.take():
            try:
                for caller in (self._caller, *self._others):
                    caller.delete(names)
            except BaseException as error:
                self._dropped.put_back(names)
                if isinstance(error, CALL_FAILURES):
                    return False
                raise
            with self._lock:
                self._freed += len(names)
        return True

    def close(self) -> None:
        """Frees every array. The scratch is of no use afterwards."""
        with self._lock:
            thread = self._thread
        if thread:
            self._at_exit.cancel()
            self._closing.set()
            self._dropped.bell.put(None)
            thread.join(_CLOSE_PATIENCE_S)

    def _run(self) -> None:
        try:
            self._tend()
        finally:
            for server in self.servers:
                server.close_own()

    def _tend(self) -> None:
        period, pause = self.ttl / _RENEWALS_PER_TTL, _WAIT_FOR_CALL_S
        due = time.monotonic() + period
        while True:
            self._dropped.wait(max(due - time.monotonic(), 0))
            freed_before = self._freed
            if self._closing.wait(min(pause, due - time.monotonic())):
                self._renew(_AT_ONCE_S)
                for name in self._functions.copy():
                    self._delete_function(name)
                return
            if self._freed == freed_before:  # otherwise calls are seeing to it
                pause = _WAIT_FOR_CALL_S if self.flush() else min(2 * pause, period)
            while self._dropped.functions:
                self._delete_function(self._dropped.functions.popleft())
            if time.monotonic() >= due:
                if self._retire_if_idle():
                    return
                due = time.monotonic() + period
                self._renew(self.ttl)

    def _delete_function(self, name: str) -> None:
        self._try_everywhere("function_delete", name=name)  # or else it expires
        self._functions.discard(name)
        with self._lock:
            self._freed += 1

    def _retire_if_idle(self) -> bool:
        with self._lock:
            if self._freed == self._adopted:
                self._thread = None
                self._at_exit.cancel()
            return self._thread is None

    def _renew(self, ttl: float) -> None:
        self._try_everywhere("renew", prefix=self.prefix, ttl=ttl)

    def _try_everywhere(self, op: str, **args: Any) -> None:
        for caller in (self._caller, *self._others):
            with contextlib.suppress(*CALL_FAILURES):
                caller.call(op, **args)
