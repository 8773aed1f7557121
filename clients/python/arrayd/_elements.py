"""Serves code that goes through an array one element or short row at a time.

A request for each would take minutes. They are read a page at a time instead, and each stays in
this process, arithmetic on single numbers included, until the server needs it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._convert import Array
from ._handle import Handle, Layout
from ._wire import dtype_name

_ITEM_BYTES = 16 << 10
_PAGE_BYTES = 256 << 10
_PROMOTES_AS_SERVER = np.lib.NumpyVersion(np.__version__) >= "2.0.0"


class Item(Handle):
    """An array whose `values` are here. They move to the server when a call needs its name."""

    def __init__(self, values: Array, upload: Callable[[Array], Handle]) -> None:
        super().__init__()
        self.values = values
        self.layout = {"dtype": dtype_name(values.dtype), "shape": values.shape}
        self.upload = upload
        self._uploaded: list[Handle] = []  # threads may race to add one, and the first counts

    def _resident_name(self) -> str:
        if (values := self.values) is not None:
            self._uploaded.append(self.upload(values))
            self.name, self.values = self._uploaded[0].name, None
        return self.name


class Pages:
    """Remembers the last page of one array. `read` downloads by the `index` of a `slice` call."""

    def __init__(self, layout: Layout, read: Callable[[list[Any]], Array]) -> None:
        self.version = layout.get("version")
        self._shape: Sequence[int] = layout["shape"]
        self._read = read
        self._last: tuple[list[int], int, Array] | None = None
        # Pages are cut along the first axis whose items are small.
        itemsize = np.dtype(layout["dtype"]).itemsize
        sizes = [itemsize * math.prod(self._shape[at + 1 :]) for at in range(len(self._shape) or 1)]
        self._axis = next(at for at, size in enumerate(sizes) if size <= _ITEM_BYTES)
        self._item_bytes = max(sizes[self._axis], 1)

    def item(self, index: Sequence[int]) -> Array | None:
        """A copy of `x[index]`; or None if that is large, or the index is not valid."""
        if not self._shape and not index:
            self._last = self._last or ([], 0, self._read([]))
            return self._last[2].copy()
        pairs = list(zip(index, self._shape, strict=False))
        if not self._axis < len(index) <= len(pairs) or any(not -n <= at < n for at, n in pairs):
            return None
        *outer, at = [at % length for at, length in pairs[: self._axis + 1]]
        last = self._last
        if last is None or last[0] != outer or not 0 <= at - last[1] < len(last[2]):
            # One look at one element should cost little.
            count = (_PAGE_BYTES if last else _ITEM_BYTES) // self._item_bytes
            start = at - at % count
            last = self._last = outer, start, self._read([*outer, [start, start + count]])
        return np.array(last[2][(at - last[1], *index[self._axis + 1 :])])


def compute(op: str, numbers: Sequence[Any]) -> Array | None:
    """An elementwise operation on single numbers; or None, to leave it to the server."""
    if not _PROMOTES_AS_SERVER or op == "reciprocal":  # NumPy's differs for integers
        return None
    try:
        with np.errstate(all="ignore"):
            return np.asarray(getattr(np, op)(*numbers))
    except (TypeError, ValueError, OverflowError):  # the server's refusal is the one to raise
        return None
