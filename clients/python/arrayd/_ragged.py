"""Lists of different lengths, as flat values and offsets."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._array import RemoteArray, apply
from ._convert import Array, to_array
from ._operands import operand


@dataclass(frozen=True, eq=False)
class Ragged:
    """List i is `values[offsets[i]:offsets[i + 1]]`."""

    values: RemoteArray
    offsets: RemoteArray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def reduce(self, reducer: str, **options: Any) -> RemoteArray:
        """One value for each list, by a reducer such as "sum", "argmax" or "count"."""
        return apply(
            self.values._client, "segment_reduce", self._arrays(), reducer=reducer, **options
        )

    def take(self, index: ArrayLike, fill: ArrayLike = 0) -> RemoteArray:
        """One item from each list, or `fill` where `index` is -1."""
        arrays = self._arrays(index=index, fill=operand(fill, self.values))
        return apply(self.values._client, "segment_take", arrays)

    def filter(self, mask: ArrayLike) -> Ragged:
        """Keeps the items where `mask`, which is as long as `values`, is true."""
        arrays = self._arrays(mask=operand(mask))
        return Ragged(
            *self.values._client.apply_many("segment_filter", ["values", "offsets"], **arrays)
        )

    def _arrays(self, **others: Any) -> dict[str, Any]:
        return {"x": self.values, "offsets": self.offsets, **others}


def split_lists(lists: Any) -> tuple[Array, Array]:
    """The values and the offsets. A library is imported only if `lists` is already one of its."""
    library = type(lists).__module__.partition(".")[0]
    split = {"awkward": _split_awkward, "pyarrow": _split_arrow}.get(library, _split_sequences)
    values, lengths = split(lists)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return values, offsets


def _split_awkward(lists: Any) -> tuple[Array, Array]:
    ak = importlib.import_module("awkward")
    values, lengths = ak.flatten(lists, axis=1), ak.num(lists, axis=1)
    _refuse_missing(ak.any(ak.is_none(values)) or ak.any(ak.is_none(lengths)))
    return ak.to_numpy(values, allow_missing=False), ak.to_numpy(lengths, allow_missing=False)


def _split_arrow(lists: Any) -> tuple[Array, Array]:
    compute = importlib.import_module("pyarrow.compute")
    values, lengths = compute.list_flatten(lists), compute.list_value_length(lists)
    _refuse_missing(values.null_count or lengths.null_count)
    return np.asarray(values), np.asarray(lengths)


def _split_sequences(lists: Any) -> tuple[Array, Array]:
    rows = [to_array(row) for row in lists]
    filled = [row for row in rows if len(row)]  # NumPy takes [] for float64, which would spread
    values = np.concatenate(filled or rows or [np.empty(0)])
    if values.dtype.kind == "f" and filled and all(row.dtype.kind in "biu" for row in filled):
        values = to_array([item for row in filled for item in row.tolist()])  # int64 met uint64
    return values, np.array([len(row) for row in rows], np.int64)


def _refuse_missing(has_missing: object) -> None:
    if has_missing:
        raise ValueError("arrayd has no missing values or lists; fill or drop them first")
