"""Operations that are recorded, to run as one program."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _warnings
from ._caller import Caller
from ._convert import to_array
from ._forks import PerProcess
from ._handle import Handle, Layout
from ._layouts import Layouts
from ._scratch import Scratch
from ._wire import Resident, map_arguments


class _Output(Resident):
    """A step's result. It refers to its handle weakly, to learn whether anybody else wants it."""

    def __init__(self, program: Program, handle: Handle, position: int) -> None:
        self.program = program
        self.handle = weakref.ref(handle)
        self.step = len(program._steps)
        self.layout: Layout | None = None
        self._temporary = f"${self.step}.{position}"

    def _resident_name(self) -> str:
        return handle.name if (handle := self.handle()) else self._temporary

    def run(self) -> None:
        self.program.run()

    def describe(self) -> None:
        self.program._describe(self)


@dataclass
class _Step:
    op: str
    args: dict[str, Any]
    results: Sequence[str] | None  # None for an operation that has just one
    inputs: list[_Output]
    outputs: list[_Output]

    def as_call(self) -> dict[str, Any]:
        named = self.results and dict(zip(self.results, self.outputs, strict=True))
        return {"op": self.op, **self.args, "out": self.outputs[0] if named is None else named}


class Program(PerProcess):
    """What `Client.program` yields. `stats` are those of its last run."""

    def __init__(
        self, caller: Caller, scratch: Scratch, layouts: Layouts, options: Mapping[str, Any]
    ) -> None:
        self.stats: dict[str, Any] = {}
        self._caller = caller
        self._scratch = scratch
        self._layouts = layouts
        self._options = options
        self._steps: list[_Step] = []
        super().__init__()

    def _start(self) -> None:
        self._lock = threading.RLock()  # another thread may ask for a result's values

    def run(self) -> None:
        """Runs what has been recorded so far."""
        with self._lock:
            if not self._steps:
                return
            # While `held` lives, no output can turn into a temporary halfway through the request.
            held = self._held()
            for handle in held:
                self._scratch.adopt(handle)
            steps = [step.as_call() for step in self._steps]
            call = {"steps": steps, "ttl": self._scratch.ttl if held else None, **self._options}
            try:
                reply = self._scratch.compute(self._caller, "run", call)
            except BaseException:
                self._abandon()
                raise
            self.stats = reply["stats"]
            for handle in held:
                handle.layout, handle.pending = reply["kept"][handle.name], None
            self._steps = []
        _warnings.show(reply["warnings"])

    def _record(
        self, op: str, args: Mapping[str, Any], results: Sequence[str] | None, out: list[Handle]
    ) -> None:
        inputs: list[_Output] = []

        def weaken(value: Any) -> Any:
            if output := self._output_of(value):
                inputs.append(output)
            return output or value

        args = map_arguments(self._settle, args)
        with self._lock:
            outputs = [_Output(self, handle, position) for position, handle in enumerate(out)]
            self._steps.append(_Step(op, map_arguments(weaken, args), results, inputs, outputs))
            for handle, output in zip(out, outputs, strict=True):
                handle.pending = output

    def _output_of(self, value: Any) -> _Output | None:
        pending = value.pending if isinstance(value, Handle) else None
        return pending if isinstance(pending, _Output) and pending.program is self else None

    def _settle(self, value: Any) -> Any:
        """Makes an argument independent of what happens before the program runs."""
        if isinstance(value, Handle) and not self._output_of(value):
            value._resident_name()
        return to_array(value).copy("K") if isinstance(value, np.ndarray) else value

    def _describe(self, wanted: _Output) -> None:
        """Finds a layout without running anything if it can, since a run would end fusion here."""
        with self._lock:
            if not self._output_of(wanted.handle()):  # another thread has run it
                return
            for step in self._undescribed(wanted):
                layouts = self._layouts.of_step(
                    self._caller, step.op, step.args, step.results, self._layout_of
                )
                if layouts is None:
                    self.run()
                    return
                for output, layout in zip(step.outputs, layouts, strict=True):
                    output.layout = layout
                    if handle := output.handle():
                        handle.layout = layout

    def _undescribed(self, wanted: _Output) -> list[_Step]:
        """The steps that lead to `wanted` and have no layouts yet, in order."""
        found: set[int] = set()
        unvisited = [wanted]
        while unvisited:
            output = unvisited.pop()
            if output.layout is None and output.step not in found:
                found.add(output.step)
                unvisited += self._steps[output.step].inputs
        return [self._steps[index] for index in sorted(found)]

    def _layout_of(self, operand: Resident) -> Layout:
        known = operand.layout if isinstance(operand, _Output | Handle) else None
        return known or self._caller.info(operand._resident_name())

    def _abandon(self) -> None:
        with self._lock:
            for handle in self._held():
                handle.is_abandoned, handle.pending = True, None
            self._steps = []

    def _held(self) -> list[Handle]:
        outputs = (output for step in self._steps for output in step.outputs)
        return [handle for output in outputs if (handle := output.handle())]
