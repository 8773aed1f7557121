"""The steps of lazy arrays that wait to be sent together."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _warnings
from ._caller import Caller
from ._errors import Error
from ._handle import Handle
from ._layouts import Layouts
from ._program import Program
from ._scratch import Scratch
from ._steps import Output

_MOST_STEPS = 256  # the time to compile a program grows with its length
_MOST_ORPHANED_BYTES = 64 << 20
_WATCHED_BYTES = 256 << 10


class Batch(Program):
    """A program that runs when one of its results is needed, and takes no more steps after that.

    Its steps have nothing to do with each other, so one that fails must not take the rest along.
    After a failure they all stay recorded, and each result runs only the steps that it needs.
    """

    def __init__(
        self,
        caller: Caller,
        find_scratch: Callable[[], Scratch],
        layouts: Layouts,
        options: Mapping[str, Any],
    ) -> None:
        super().__init__(caller, find_scratch(), layouts, options)
        self.is_open = True
        self._find_scratch = find_scratch  # closing a client gives it another
        self._live: set[weakref.ref[Handle]] = set()  # results that wait, and are held
        self._inputs: dict[int, tuple[weakref.ref[object], int]] = {}

    @property
    def is_full(self) -> bool:
        """It may also be all that keeps large arrays on the server."""
        orphaned = sum(nbytes for owner, nbytes in self._inputs.values() if owner() is None)
        return len(self._steps) >= _MOST_STEPS or orphaned > _MOST_ORPHANED_BYTES

    def watch(self, owner: object, handle: Handle) -> None:
        """Notes an input, which would have been freed with its `owner`."""
        nbytes = handle.layout.get("nbytes", 0) if handle.layout and not handle.pending else 0
        if nbytes >= _WATCHED_BYTES:
            self._inputs[id(handle)] = weakref.ref(owner), nbytes

    def run(self) -> None:
        """Computes every result that is held. A failure is left for whoever needs that result."""
        with self._lock:
            self.is_open = False
            try:
                notices = self._compute(None)
            except Error:
                return
        _warnings.show(notices)

    def _run_for(self, wanted: Output) -> None:
        if self.is_open:
            self.run()
        with self._lock:
            notices = self._compute(wanted)
        _warnings.show(notices)

    def _compute(self, wanted: Output | None) -> Iterable[Mapping[str, str]]:
        # This also keeps what has been computed since a failure, and may now be an input.
        held = {out: out.handle() for step in self._steps for out in step.outputs}
        missing = {out for out, handle in held.items() if handle is None or handle.pending}
        results = [wanted] if wanted else [out for out, handle in held.items() if handle]
        self._scratch = self._find_scratch()
        notices = self._send(self._leading_to(results, missing.__contains__))
        self._live -= {weakref.ref(x) for x in held.values() if x and not x.pending}
        if not self._live:
            self._forget()
        return notices

    def _declare(self, handle: Handle, name: str = "") -> Output:
        self._live.add(weakref.ref(handle, self._note_drop))
        return super()._declare(handle, name)

    def _note_drop(self, reference: weakref.ref[Handle]) -> None:
        """Lets go of the inputs once no result is wanted. Any thread calls, amid anything."""
        self._live.discard(reference)
        if not self._live and self._lock.acquire(blocking=False):
            if not self._live:
                self._forget()
            self._lock.release()

    def _forget(self) -> None:
        self._steps, self._live, self._inputs = [], set(), {}
