"""Shows the warnings of a reply as Python's own."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping

from ._sites import users_site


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
        site = users_site()
        warnings.warn_explicit(
            ServerWarning(notice["code"], notice["message"]),
            ServerWarning,
            site.filename,
            site.line,
            site.module.get("__name__", "<string>"),
            site.module.setdefault("__warningregistry__", {}),
        )
