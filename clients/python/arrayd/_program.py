"""Operations that are recorded, to run as one program."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _small, _warnings
from ._caller import Caller
from ._handle import Handle
from ._layouts import Layouts
from ._recorder import Recorder
from ._scratch import Scratch
from ._steps import Step, blame


class Program(Recorder):
    """What `Client.program` yields. `stats` are those of its last run."""

    def __init__(
        self, caller: Caller, scratch: Scratch, layouts: Layouts, options: Mapping[str, Any]
    ) -> None:
        self.stats: dict[str, Any] = {}
        self._scratch = scratch
        self._options = options
        super().__init__(caller, layouts)

    def run(self) -> None:
        """Runs what has been recorded so far."""
        with self._lock:
            try:
                notices = self._send(self._steps)
            except BaseException:
                self._abandon()
                raise
            self._steps = []
        _warnings.show(notices)

    def _send(self, steps: Sequence[Step]) -> Iterable[Mapping[str, str]]:
        """Computes those of their results that are still held, and gives the warnings."""
        if not steps:
            return ()
        # While `held` lives, no output can turn into a temporary halfway through the request.
        held = _held(steps)
        for handle in held:
            if not handle.name:  # or else an attempt has failed before
                self._scratch.adopt(handle)
        small = _small.results_of(steps)
        call = {
            "steps": [step.as_call() for step in steps],
            "return": [handle.name for handle in small] or None,
            "ttl": self._scratch.ttl if held else None,
            **self._options,
        }
        try:
            reply = self._scratch.compute(self._caller, "run", call)
        except BaseException as error:
            blame(error, steps)
            raise
        self.stats = reply["stats"]
        for handle in small:
            handle.values = reply["result"][handle.name]
        for handle in held:
            handle.layout, handle.pending = reply["kept"][handle.name], None
        return list(reply["warnings"])

    def _abandon(self) -> None:
        with self._lock:
            for handle in _held(self._steps):
                handle.is_abandoned, handle.pending = True, None
            self._steps = []


def _held(steps: Sequence[Step]) -> list[Handle]:
    outputs = (output for step in steps for output in step.outputs)
    return [handle for output in outputs if (handle := output.handle())]
