"""What a remote array stands for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from ._convert import Array
from ._wire import Resident

Layout = Mapping[str, Any]  # has "dtype" and "shape"


class Pending(Protocol):
    """A result that has been recorded, but not computed."""

    def run(self) -> None: ...
    def describe(self) -> None: ...


class Handle(Resident):
    """An array on the server, or one that is `pending`. An unnamed one lives as long as this does.

    `layout` is set where it is known and cannot change, and `values` where those are at hand.
    """

    values: Array | None = None

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.layout: Layout | None = None
        self.pending: Pending | None = None
        self.is_abandoned = False

    def _resident_name(self) -> str:
        if pending := self.pending:
            pending.run()
        if self.is_abandoned:
            raise RuntimeError("this array was never computed, because its program failed")
        return self.name
