"""What a remote array stands for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from ._convert import Array
from ._wire import Resident

Layout = Mapping[str, Any]  # has "dtype" and "shape"; and "is_bound", if lengths may be shorter


class Pending(Protocol):
    """A result that has been recorded, but not computed."""

    def run(self) -> None: ...
    def describe(self, exact: bool) -> Layout | None: ...


class Scalar:
    """Marks an array in a trace as standing for a number, of the type of `value`.

    That is its own value if it `is_known`. It `is_plain` if the server, too, takes it for a number
    without a dtype.
    """

    is_known = False

    def __init__(self, value: Any, is_plain: bool) -> None:
        self.value = value
        self.is_plain = is_plain

    def pin(self) -> Any:
        """Gives a known value, and ties the trace to it."""
        raise NotImplementedError


class Handle(Resident):
    """An array on the server, or one that is `pending`. An unnamed one lives as long as this does.

    `layout` is set where it is known and cannot change, and `values` where those are at hand.
    `on_drop` gets the name when this goes, on any thread and in the midst of anything.
    """

    layout: Layout | None = None
    values: Array | None = None
    pending: Pending | None = None
    number: Scalar | None = None
    on_drop: Callable[[str], None] | None = None
    is_abandoned = False

    def __init__(self, name: str = "") -> None:
        self.name = name

    def __del__(self) -> None:
        if self.on_drop:
            self.on_drop(self.name)

    def _resident_name(self) -> str:
        if pending := self.pending:
            pending.run()
        if self.is_abandoned:
            raise RuntimeError("this array was never computed, because its program failed")
        return self.name
