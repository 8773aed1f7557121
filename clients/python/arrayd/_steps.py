"""Recorded steps, and the way back from the server's report on one to the line that made it."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ._errors import Error
from ._handle import Handle, Layout
from ._sites import Site
from ._wire import FunctionName, Resident


class Owner(Protocol):
    def _run_for(self, wanted: Output) -> None: ...
    def _describe(self, wanted: Output, exact: bool) -> Layout | None: ...


class Output(Resident):
    """A step's result, or an input. It refers to its handle weakly, to learn whether anybody else
    wants it. `step` is a position in its owner's list.
    """

    def __init__(self, owner: Owner, handle: Handle, temporary: str, step: int) -> None:
        self.owner = owner
        self.temporary = temporary
        self.step = step
        self.layout = handle.layout
        self.number = handle.number
        self.is_used = False
        self._handle: weakref.ref[Handle] | None = weakref.ref(handle)

    def handle(self) -> Handle | None:
        return self._handle() if self._handle else None

    def stay_temporary(self) -> None:
        self._handle = None

    def _resident_name(self) -> str:
        handle = self.handle()
        return (handle and handle.name) or self.temporary

    def run(self) -> None:
        self.owner._run_for(self)

    def describe(self, exact: bool) -> Layout | None:
        return self.owner._describe(self, exact)


@dataclass
class Step:
    """`results` is None for an operation that has just one. A loop has a `body`. `like` is an array
    whose dtype and shape the result is known to have.
    """

    op: str
    args: dict[str, Any]
    site: Site
    outputs: Sequence[Output] = ()
    results: Sequence[str] | None = None
    body: list[Step] | None = None
    like: Any = None
    inputs: list[Output] = field(default_factory=list)

    def as_call(self) -> dict[str, Any]:
        call = {"function" if isinstance(self.op, FunctionName) else "op": self.op, **self.args}
        if self.body is not None:
            call["steps"] = [step.as_call() for step in self.body]
        elif self.results:
            call["out"] = dict(zip(self.results, self.outputs, strict=True))
        elif self.outputs:
            call["out"] = self.outputs[0]
        return call


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if step.body:
            yield from walk(step.body)


def blame(error: BaseException, steps: Sequence[Step]) -> None:
    """Gives it the site of the innermost of these steps that it names."""
    if not isinstance(error, Error):
        return
    site = None
    for at in error.details.get("path") or [error.details.get("step")]:
        if at is None or not 0 <= at < len(steps):
            break
        site, steps = steps[at].site, steps[at].body or ()
    if site:
        error._blame(site)
