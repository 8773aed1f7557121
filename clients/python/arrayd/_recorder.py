"""Collects operations as steps, and finds the dtypes and shapes of their results."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._caller import Caller
from ._convert import to_array
from ._errors import Error, InvalidArgumentError
from ._forks import PerProcess
from ._handle import Handle, Layout
from ._layouts import Layouts
from ._sites import users_site
from ._steps import Output, Step, walk
from ._wire import dtype_name, map_arguments


class UnknownShapeError(TypeError):
    def __init__(self, *ignored: object) -> None:
        super().__init__(
            "this array's shape depends on data, so a traced function or a loop cannot know it; "
            "np.where keeps shapes fixed"
        )


class Recorder(PerProcess):
    """A block, a function or a loop's body. A body may use what the recorders around it hold."""

    def __init__(self, caller: Caller, layouts: Layouts, parent: Recorder | None = None) -> None:
        self.parent = parent
        self._caller = caller
        self._layouts = layouts
        self._steps: list[Step] = []
        self._serials: Iterator[int] = parent._serials if parent else itertools.count()
        super().__init__()

    def _start(self) -> None:
        self._lock = threading.RLock()  # another thread may ask for a result's values

    def run(self) -> None:
        """Computes what has been recorded, for somebody who needs values."""
        raise NotImplementedError

    def _run_for(self, wanted: Output) -> None:
        self.run()

    def _record(
        self,
        op: str,
        args: Mapping[str, Any],
        results: Sequence[str] | None,
        out: Sequence[Handle],
        like: Any = None,
    ) -> None:
        step = Step(op, map_arguments(self._settle, args), users_site(), (), results, like=like)
        with self._lock:
            step.outputs = [self._declare(handle) for handle in out]
            self._add(step)

    def _alias(self, x: Any, handle: Handle | None = None) -> Handle:
        """Gives an array a further name, which costs the server nothing."""
        handle = handle or Handle()
        if isinstance(x, np.ndarray | np.generic):
            handle.layout = {"dtype": dtype_name(x.dtype), "shape": x.shape}
        self._record("put", {"x": x}, None, [handle], like=x if isinstance(x, Handle) else None)
        return handle

    def _declare(self, handle: Handle, name: str = "") -> Output:
        """Makes it the result of the next step, or an input."""
        output = Output(self, handle, f"${name or next(self._serials)}", len(self._steps))
        handle.pending = output
        return output

    def _add(self, added: Step) -> None:
        """Steps must not hold this recorder's handles, or every result would seem to be wanted."""

        def weaken(value: Any) -> Any:
            if output := self._output_of(value):
                output.is_used = True
                added.inputs.append(output)
            return output or value

        with self._lock:
            added.inputs = []
            for step in walk([added]):
                step.args, step.like = map_arguments(weaken, step.args), weaken(step.like)
            self._steps.append(added)

    def _output_of(self, value: Any) -> Output | None:
        pending = value.pending if isinstance(value, Handle) else None
        return pending if isinstance(pending, Output) and pending.owner is self else None

    def _sees(self, handle: Handle) -> bool:
        return bool(self._output_of(handle) or (self.parent and self.parent._sees(handle)))

    def _settle(self, value: Any) -> Any:
        """Makes an argument independent of what happens before the steps run."""
        if isinstance(value, Handle) and not self._sees(value):
            value._resident_name()
        return to_array(value).copy("K") if isinstance(value, np.ndarray) else value

    def _describe(self, wanted: Output, exact: bool) -> Layout | None:
        """Finds a layout without running anything if it can, since a run would end fusion here.

        Unless it must be `exact`, its lengths may be bounds. Gives None once the step has run.
        """
        with self._lock:
            if (handle := wanted.handle()) and handle.pending is None:
                return None
            try:
                for step in self._leading_to([wanted], lambda output: output.layout is None):
                    self._describe_step(step)
                if exact and wanted.layout and "is_bound" in wanted.layout:
                    raise UnknownShapeError
            except UnknownShapeError:
                self._find_by_running()
                return None
            return wanted.layout

    def _find_by_running(self) -> None:
        self.run()

    def _leading_to(self, wanted: list[Output], is_missing: Callable[[Output], bool]) -> list[Step]:
        """The steps that give what is missing of `wanted`, and of their own inputs, in order."""
        found: set[int] = set()
        unvisited = wanted.copy()
        while unvisited:
            output = unvisited.pop()
            if output.step not in found and is_missing(output):
                found.add(output.step)
                unvisited += self._steps[output.step].inputs
        return [self._steps[index] for index in sorted(found)]

    def _describe_step(self, step: Step) -> None:
        try:
            if step.like is None:
                layouts = self._ask(step.op, step.args, step.results)
            else:
                layouts = [self._layout_of(step.like)]
        except Error as error:
            error._blame(step.site)
            raise
        for output, layout in zip(step.outputs, layouts, strict=True):
            output.layout = layout
            if "is_bound" not in layout and (handle := output.handle()):
                handle.layout = layout

    def _ask(
        self, op: str, args: Mapping[str, Any], results: Sequence[str] | None
    ) -> Sequence[Layout]:
        bounds = []

        def stand_in(operand: Any) -> Any:
            if operand.number and operand.number.is_plain:
                return operand.number.value
            layout = self._layout_of(operand)
            if "is_bound" in layout:
                bounds.append(layout)
            return layout

        try:
            layouts = self._layouts.of_step(self._caller, op, args, results, stand_in)
        except InvalidArgumentError:
            if bounds:  # the real lengths may well agree
                raise UnknownShapeError from None
            raise
        return [{**x, "is_bound": True} if bounds and x["shape"] else x for x in layouts]

    def _layout_of(self, operand: Output | Handle) -> Layout:
        layout = operand.layout
        if layout is None and isinstance(operand, Handle) and operand.pending:
            layout = operand.pending.describe(exact=False) or operand.layout
        return layout or self._caller.info(operand._resident_name())


class Recording(threading.local):
    """Where this thread's operations go, unless they run at once."""

    recorder: Recorder | None = None
