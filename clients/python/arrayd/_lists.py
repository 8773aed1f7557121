"""How flat values are divided into lists, and the positions that selections of them need.

Nothing here asks for a shape that it can do without, so a block of these stays one request.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._array import Operations, RemoteArray, apply
from ._operands import typed


@dataclass(frozen=True, eq=False)
class Lists:
    """`size` is the number of values, or None if the last list is known to end at the last one."""

    offsets: RemoteArray
    size: int | None = None

    @classmethod
    def of_lengths(cls, lengths: RemoteArray) -> Lists:
        return cls(lengths.cumsum()._apply("pad", pad_width=[1, 0]))

    @property
    def _operations(self) -> Operations:
        return self.offsets._operations

    @property
    def starts(self) -> RemoteArray:
        return self.offsets[:-1].astype(np.int64)

    @property
    def lengths(self) -> RemoteArray:
        return self.offsets.astype(np.int64)._apply("diff")

    def broadcast(self, x: Any) -> RemoteArray:
        """For each value, the item of `x` that belongs to its list."""
        arrays = {"x": typed(x), "offsets": self.offsets}
        return apply(self._operations, "segment_broadcast", arrays, length=self.size)

    def places(self) -> RemoteArray:
        """For each value, its position in its list."""
        return self._operations.apply_many(
            "segment_index", ["list", "position"], offsets=self.offsets, length=self.size
        )[1]

    def pick(self, index: Any) -> tuple[RemoteArray, Lists]:
        """The lists that a slice, positions or a mask select, and where their values are now."""
        count = len(self.offsets) - 1 if _is_mask(index) else None
        if count is not None and len(index) != count:
            raise IndexError(f"a mask of length {len(index)} does not match {count} lists")

        def select(x: RemoteArray) -> RemoteArray:
            if isinstance(index, slice):
                return x[index]
            return x.take(index) if count is None else x._call("compress", x=x, condition=index)

        return _runs(select(self.starts), select(self.lengths), 1)

    def cut(self, part: slice) -> tuple[RemoteArray, Lists]:
        """The same slice of every list."""
        step, lengths = 1 if part.step is None else operator.index(part.step), self.lengths
        if not step:
            raise ValueError("the step of a slice cannot be zero")
        ends: list[Any] = [0 * lengths, lengths] if step > 0 else [lengths - 1, -1]
        for side, bound in enumerate((part.start, part.stop)):
            if bound is not None and (at := operator.index(bound)) < 0:
                ends[side] = (lengths + at).clip(0 if step > 0 else -1)
            elif bound is not None:
                ends[side] = (lengths if step > 0 else lengths - 1).clip(None, at)
        first, stop = ends
        counts = -((first - stop) // step)
        return _runs(self.starts + first, counts.clip(0), step)

    def combine(self, op: str, count: int, **args: Any) -> tuple[list[RemoteArray], Lists]:
        """The positions of each member of the tuples that `op` lists."""
        indices, offsets = self._operations.apply_many(op, ["indices", "offsets"], **args)
        return [indices._apply("slice", index=[at]) for at in range(count)], Lists(offsets)

    def require_same(self, others: Sequence[Lists]) -> None:
        """Costs a request, unless they have these very offsets."""
        for other in others:
            ours, theirs = self.offsets, other.offsets
            if theirs._handle is ours._handle:
                continue
            if theirs.shape != ours.shape or (theirs != ours).any():
                raise ValueError("ragged arrays that go item by item must have the same offsets")


def from_start(index: Any, lengths: RemoteArray) -> RemoteArray:
    """Positions in lists of these lengths. One before a list's start becomes one past its end."""
    ops = lengths._operations
    wrapped = ops.apply("where", condition=index < 0, x=lengths + index, y=index)
    return ops.apply("where", condition=wrapped < 0, x=-index, y=wrapped)


def _is_mask(index: Any) -> bool:
    return not isinstance(index, slice) and index.dtype.kind == "b"


def _runs(firsts: RemoteArray, counts: RemoteArray, step: int) -> tuple[RemoteArray, Lists]:
    lists = Lists.of_lengths(counts)
    return lists.broadcast(firsts) + step * lists.places(), lists
