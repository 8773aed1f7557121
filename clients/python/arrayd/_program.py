"""Operations that are recorded, to run as one program."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._caller import Caller
from ._reply import Reply
from ._scratch import Scratch
from ._wire import Resident, map_arguments


class Handle(Resident):
    """An array on the server, or one that `program` has yet to compute.

    `layout` has its dtype and shape, where those are known and cannot change.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.layout: Mapping[str, Any] | None = None
        self.program: Program | None = None
        self.is_abandoned = False

    def _resident_name(self) -> str:
        if program := self.program:
            program.run()
        if self.is_abandoned:
            raise RuntimeError("this array was never computed, because its program failed")
        return self.name


class _Output(Resident):
    """How steps refer to a step's result: weakly, to learn whether anybody else wants it."""

    def __init__(self, handle: Handle) -> None:
        self._name = handle.name
        self.handle = weakref.ref(handle)

    def _resident_name(self) -> str:
        return self._name if self.handle() else f"${self._name}"


class Program:
    """What `Client.program` yields. `stats` are those of its last run."""

    def __init__(self, caller: Caller, scratch: Scratch, options: Mapping[str, Any]) -> None:
        self.stats: dict[str, Any] = {}
        self._caller = caller
        self._scratch = scratch
        self._options = options
        self._steps: list[dict[str, Any]] = []
        self._outputs: list[_Output] = []
        self._lock = threading.RLock()  # another thread may ask for a result's values

    def run(self) -> None:
        """Runs what has been recorded so far."""
        with self._lock:
            if not self._steps:
                return
            held = self._held()
            for handle in held:
                self._scratch.tie(handle.name, handle)
            try:
                reply = self._send(held)
            except BaseException:
                self._abandon()
                raise
            self.stats = reply.stats
            for handle in held:
                handle.layout, handle.program = reply.kept[handle.name], None
            self._steps, self._outputs = [], []

    def _record(self, step: Mapping[str, Any], results: list[Handle]) -> None:
        for handle in results:
            handle.program = self
        step = map_arguments(self._settle, step)
        with self._lock:
            self._steps.append(map_arguments(self._weaken, step))
            self._outputs += map(_Output, results)

    def _settle(self, value: Any) -> Any:
        """Makes an argument independent of what happens before the program runs."""
        if isinstance(value, Handle) and value.program is not self:
            value._resident_name()
        return value.copy("K") if isinstance(value, np.ndarray) else value

    def _weaken(self, value: Any) -> Any:
        return _Output(value) if isinstance(value, Handle) and value.program is self else value

    def _find_layouts(self) -> None:
        """Asks for a dry run, since a real one would end fusion here."""
        with self._lock:
            if held := self._held():
                reply = self._send(held, dry_run=True)
                if any(warning["code"] == "upper_bound" for warning in reply.warnings):
                    self.run()
                    return
                for handle in held:
                    handle.layout = reply.kept[handle.name]

    def _abandon(self) -> None:
        with self._lock:
            for handle in self._held():
                handle.is_abandoned, handle.program = True, None
            self._steps, self._outputs = [], []

    def _held(self) -> list[Handle]:
        return [handle for output in self._outputs if (handle := output.handle())]

    def _send(self, held: list[Handle], dry_run: bool = False) -> Reply:
        """While `held` lives, no output can turn into a temporary halfway through the request."""
        ttl = self._scratch.ttl if held else None
        return self._caller.request(
            "run", steps=self._steps, ttl=ttl, dry_run=dry_run, **self._options
        )
