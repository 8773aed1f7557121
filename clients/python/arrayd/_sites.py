"""Places in the user's code, for errors and warnings that arrive after it has moved on."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

# What can lie between the user's line and a request.
_INTERMEDIARIES = frozenset(["arrayd", "contextlib", "numpy"])


class Site(NamedTuple):
    filename: str
    line: int
    function: str
    module: dict[
        str, Any
    ]  # its globals, which is where Python notes the warnings that it has shown


def users_site() -> Site:
    """The line that has led here."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _INTERMEDIARIES:
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name, frame.f_globals)
