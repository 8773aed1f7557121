"""What a traced function did with the Python numbers among its arguments.

Each call does the same arithmetic again, here and by Python's rules, and sends the outcomes as
inputs. Where the trace needed a value, it holds only for calls in which that comes out the same.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._operands import is_beyond_64_bits


def is_number(value: Any) -> bool:
    """Whether it can travel as one."""
    kind = type(value)
    if kind in (bool, int, float, complex):
        return not is_beyond_64_bits(value)
    return issubclass(kind, np.generic) and value.dtype.kind in "biufc"


@dataclass(frozen=True)
class Slot:
    """An argument's position among the leaves; later positions hold what follows from those."""

    at: int


@dataclass
class _Entry:
    function: Callable[..., Any]
    operands: Sequence[Any]  # slots and constants


class Tape:
    def __init__(self, leaf_count: int) -> None:
        self._leaf_count = leaf_count
        self._entries: list[_Entry] = []
        self._kinds: list[type] = []
        self._pinned: dict[int, str] = {}  # by `repr`, which tells 0.0 from -0.0 and matches NaN

    def note(self, function: Callable[..., Any], operands: Sequence[Any], value: Any) -> Slot:
        self._entries.append(_Entry(function, operands))
        self._kinds.append(type(value))
        return Slot(self._leaf_count + len(self._entries) - 1)

    def pin(self, slot: Slot, value: Any) -> None:
        self._pinned[slot.at] = repr(value)

    def replay(self, leaves: list[Any]) -> list[Any] | None:
        """The value of each slot, or None if these arguments need another trace."""
        values = leaves
        if self._entries:
            values = leaves.copy()
            for entry, kind in zip(self._entries, self._kinds, strict=True):
                operands = [values[x.at] if type(x) is Slot else x for x in entry.operands]
                try:
                    value = entry.function(*operands)
                except (ArithmeticError, TypeError, ValueError):
                    return None  # a new trace raises it at the user's line, if it gets that far
                if type(value) is not kind or is_beyond_64_bits(value):
                    return None
                values.append(value)
                if not self._holds(values, len(values) - 1):
                    return None
        for at in self._pinned:
            if at < self._leaf_count and not self._holds(values, at):
                return None
        return values

    def _holds(self, values: list[Any], at: int) -> bool:
        return at not in self._pinned or self._pinned[at] == repr(values[at])

    def pinned_leaves(self) -> set[int]:
        """The arguments on whose values the trace depends."""
        needed = set(self._pinned)
        for at, entry in reversed(list(enumerate(self._entries, self._leaf_count))):
            if at in needed:
                needed.update(x.at for x in entry.operands if type(x) is Slot)
        return {at for at in needed if at < self._leaf_count}
