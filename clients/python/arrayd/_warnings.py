"""Shows the warnings of a reply as Python's own."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Mapping
from types import FrameType

# What can lie between the user's line and a request.
_INTERMEDIARIES = frozenset(["arrayd", "contextlib", "numpy"])


class ServerWarning(RuntimeWarning):
    """A call succeeded, but its result or its cost may be a surprise. `code` says why."""

    def __init__(self, code: str, message: str = "") -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def show(notices: Iterable[Mapping[str, str]]) -> None:
    """Call this last, since a filter can turn a warning into an exception."""
    for notice in notices:
        warnings.warn(ServerWarning(notice["code"], notice["message"]), stacklevel=_users_level())


def _users_level() -> int:
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _INTERMEDIARIES:
        frame, level = frame.f_back, level + 1
    return level
