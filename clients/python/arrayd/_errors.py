"""An exception for each of the server's error codes."""

from __future__ import annotations

import linecache
from collections.abc import Mapping
from typing import Any

from numpy.linalg import LinAlgError

from ._sites import Site

_CLASS_OF: dict[str, type[Error]] = {}


class Error(Exception):
    """The server refused or failed a call. `status` is the HTTP status, if there was one.

    For a recorded step, `location` is the file, line and function that it came from.
    """

    location: tuple[str, int, str] | None = None

    def __init_subclass__(cls, code: str | None = None) -> None:
        if code:
            _CLASS_OF[code] = cls

    def __init__(self, error: Mapping[str, Any], status: int | None = None) -> None:
        super().__init__(error, status)
        self.code: str = error["code"]
        self.message: str = error["message"]
        self.param: str | None = error.get("param") or None
        self.details: dict[str, Any] = error.get("details") or {}
        self.status = status

    def __str__(self) -> str:
        where = f" ({self.param})" if self.param else ""
        text = f"{self.code}{where}: {self.message}"
        if self.location:
            filename, line, function = self.location
            source = linecache.getline(filename, line).strip()
            text += f'\n  File "{filename}", line {line}, in {function}\n    {source}'
        return text.rstrip()

    def _blame(self, site: Site) -> None:
        self.location = self.location or (site.filename, site.line, site.function)


def error_from_json(error: Mapping[str, Any], status: int | None = None) -> Error:
    """A code that is newer than this client gives a plain Error."""
    return _CLASS_OF.get(error["code"], Error)(error, status)


class InvalidArgumentError(Error, ValueError, code="invalid_argument"):
    """`param` names the argument at fault."""


class IntegerOverflowError(InvalidArgumentError, OverflowError):
    """Python's integers do not fit. The server's refusal and NumPy's have one class each."""

    @classmethod
    def of(cls, cause: str) -> IntegerOverflowError:
        return cls({"code": "invalid_argument", "message": f"{cause}; use floats, if they will do"})


class InvalidFormatError(Error, ValueError, code="invalid_format"):
    """The request's JSON or data is malformed."""


class DeviceMismatchError(Error, ValueError, code="device_mismatch"):
    """An input is on another device, and `transfer` is false."""


class UnauthenticatedError(Error, code="unauthenticated"):
    """The token is missing or not valid."""


class ForbiddenError(Error, code="forbidden"):
    """The token's role does not allow it, or the path is out of bounds."""


class NotFoundError(Error, KeyError, code="not_found"):
    """There is no such array, job, upload, file or operation."""


class ConflictError(Error, code="conflict"):
    """The array is not the version that was expected, or is in use."""


class TooLargeError(Error, code="too_large"):
    """A limit was passed. The message names its flag."""


class NotPositiveDefiniteError(Error, LinAlgError, code="not_positive_definite"):
    """`details` has `batch_index` and `minor`."""


class SingularError(Error, LinAlgError, code="singular"):
    """`details` has `batch_index` and `minor`."""


class OverloadedError(Error, code="overloaded"):
    """Nothing ran, so the call can be sent again later."""


class CancelledError(Error, code="cancelled"):
    """The call was stopped before it ended."""


class DeadlineError(Error, code="timeout"):
    """The call passed its deadline on the server."""


class InternalError(Error, code="internal"):
    """The server, or a proxy before it, has failed."""


class UnsupportedError(Error, code="unsupported"):
    """The server lacks a flag or a feature that the call needs."""


class CollectiveFailedError(Error, code="collective_failed"):
    """Another rank failed or never called."""


class DeviceLostError(Error, code="device_lost"):
    """The GPU has failed, and the server must restart."""


class OutOfMemoryError(Error, code="out_of_memory"):
    """A memory budget, a quota or the disk is full."""
