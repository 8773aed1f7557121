"""Operations that are recorded, to run as one program."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _small, _warnings
from ._caller import Caller
from ._handle import Handle
from ._layouts import Layouts
from ._recorder import Recorder
from ._scratch import Scratch
from ._steps import blame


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
            if not (steps := self._steps):
                return
            # While `held` lives, no output can turn into a temporary halfway through the request.
            held = self._held()
            for handle in held:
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
                self._abandon()
                raise
            self.stats = reply["stats"]
            for handle in small:
                handle.values = reply["result"][handle.name]
            for handle in held:
                handle.layout, handle.pending = reply["kept"][handle.name], None
            self._steps = []
        _warnings.show(reply["warnings"])

    def _abandon(self) -> None:
        with self._lock:
            for handle in self._held():
                handle.is_abandoned, handle.pending = True, None
            self._steps = []

    def _held(self) -> list[Handle]:
        outputs = (output for step in self._steps for output in step.outputs)
        return [handle for output in outputs if (handle := output.handle())]
