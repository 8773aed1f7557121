"""Client for arrayd, a GPU array server.

Example:
    with arrayd.connect("http://localhost:7070") as client:
        signal = client.asarray(samples)
        spectrum = np.asarray(abs(client.fft.rfft(signal)).mean(axis=0))
"""

from ._array import RemoteArray
from ._client import Client, connect
from ._cluster import Group, join
from ._errors import (
    CancelledError,
    CollectiveFailedError,
    ConflictError,
    DeadlineError,
    DeviceLostError,
    DeviceMismatchError,
    Error,
    ForbiddenError,
    InternalError,
    InvalidArgumentError,
    InvalidFormatError,
    NotFoundError,
    NotPositiveDefiniteError,
    OutOfMemoryError,
    OverloadedError,
    SingularError,
    TooLargeError,
    UnauthenticatedError,
    UnsupportedError,
)
from ._function import Function
from ._job import Job
from ._lazy import LazyArray
from ._program import Program
from ._ragged import Ragged
from ._reply import Info, Reply
from ._saved import Functions, SavedFunction
from ._stream import Stream
from ._warnings import ServerWarning

__all__ = [
    "CancelledError",
    "Client",
    "CollectiveFailedError",
    "ConflictError",
    "DeadlineError",
    "DeviceLostError",
    "DeviceMismatchError",
    "Error",
    "ForbiddenError",
    "Function",
    "Functions",
    "Group",
    "Info",
    "InternalError",
    "InvalidArgumentError",
    "InvalidFormatError",
    "Job",
    "LazyArray",
    "NotFoundError",
    "NotPositiveDefiniteError",
    "OutOfMemoryError",
    "OverloadedError",
    "Program",
    "Ragged",
    "RemoteArray",
    "Reply",
    "SavedFunction",
    "ServerWarning",
    "SingularError",
    "Stream",
    "TooLargeError",
    "UnauthenticatedError",
    "UnsupportedError",
    "connect",
    "join",
]
