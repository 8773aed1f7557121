"""How a view is read from the array whose memory it shares, and how a write finds its way back.

The server's arrays never change, so a view is a chain of stages from its base. Consecutive slices
and transpositions merge into one stage, which keeps the view of a view of a view… short.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ._array import RemoteArray
from ._wire import Word

Shape = tuple[int, ...]
DType = np.dtype[Any]


class Emit(Protocol):
    """Records a step whose result has this dtype and shape."""

    def __call__(self, op: str, dtype: DType, shape: Shape, /, **args: Any) -> RemoteArray: ...


def _row_major(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _reshape(emit: Emit, x: RemoteArray, shape: Shape) -> RemoteArray:
    return x if x.shape == shape else emit("reshape", x.dtype, shape, x=x, shape=shape)


def _transpose(emit: Emit, x: RemoteArray, axes: list[int]) -> RemoteArray:
    if axes == sorted(axes):
        return x
    return emit("transpose", x.dtype, tuple(x.shape[axis] for axis in axes), x=x, axes=axes)


@dataclass(frozen=True)
class Window:
    """Its input, reshaped to `source`, then cut by `picks`, with its axes in the order of `axes`.

    None in `axes` is a new one. `strides` and `start` place `source` in the base, in elements,
    as NumPy would. No window is empty.
    """

    source: Shape
    strides: Shape
    start: int
    picks: tuple[int | range, ...]
    axes: tuple[int | None, ...]

    @classmethod
    def whole(cls, shape: Shape, strides: Shape | None = None, start: int = 0) -> Window:
        picks, axes = tuple(map(range, shape)), tuple(range(len(shape)))
        return cls(shape, strides or _row_major(shape), start, picks, axes)

    def _range(self, axis: int | None) -> range:
        pick = range(1) if axis is None else self.picks[axis]
        assert isinstance(pick, range)
        return pick

    @property
    def shape(self) -> Shape:
        return tuple(len(self._range(axis)) for axis in self.axes)

    @property
    def steps(self) -> Shape:
        """The strides of the result."""
        return tuple(
            0 if at is None else self.strides[at] * self._range(at).step for at in self.axes
        )

    @property
    def first(self) -> int:
        starts = (pick if isinstance(pick, int) else pick.start for pick in self.picks)
        return self.start + sum(at * n for at, n in zip(starts, self.strides, strict=True))

    @property
    def takes_all(self) -> bool:
        return self.picks == tuple(map(range, self.source))

    def index(self, items: Sequence[int | slice | None]) -> Window | None:
        """`items` has one for each axis, and None for new ones. Gives None if it is empty."""
        picks, axes, old = list(self.picks), list[int | None](), iter(self.axes)
        for item in items:
            if item is None:
                axes.append(None)
                continue
            axis = next(old)
            pick = self._range(axis)[item]
            if isinstance(pick, range):
                if not pick:
                    return None
                pick = pick if len(pick) > 1 else range(pick.start, pick.start + 1)
                axes.append(axis)
            if axis is not None:
                picks[axis] = pick
        return replace(self, picks=tuple(picks), axes=tuple(axes))

    def permute(self, order: Sequence[int]) -> Window:
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def _cut(self) -> list[Any]:
        return [
            at if isinstance(at, int) else [at.start, at.stop if at.stop >= 0 else None, at.step]
            for at in self.picks
        ]

    def read(self, emit: Emit, x: RemoteArray) -> RemoteArray:
        x, old = _reshape(emit, x, self.source), [axis for axis in self.axes if axis is not None]
        if not self.takes_all:
            shape = tuple(len(self._range(axis)) for axis in sorted(old))
            x = emit("slice", x.dtype, shape, x=x, index=self._cut())
        x = _transpose(emit, x, [sorted(old).index(axis) for axis in old])
        if None in self.axes:
            index = [Word("<new>") if axis is None else None for axis in self.axes]
            x = emit("slice", x.dtype, self.shape, x=x, index=index)
        return x

    def write(self, emit: Emit, x: RemoteArray, values: RemoteArray) -> RemoteArray:
        old = [axis for axis in self.axes if axis is not None]
        values = _reshape(emit, values, tuple(len(self._range(axis)) for axis in old))
        values = _transpose(emit, values, [old.index(axis) for axis in sorted(old)])
        if not self.takes_all:
            source = _reshape(emit, x, self.source)
            values = emit(
                "update", x.dtype, self.source, x=source, index=self._cut(), values=values
            )
        return _reshape(emit, values, x.shape)


@dataclass(frozen=True)
class Derived:
    """The result of one operation. That of `real`, `imag` or `view` can be written."""

    op: str
    args: Mapping[str, Any]
    dtype: DType
    shape: Shape

    def read(self, emit: Emit, x: RemoteArray) -> RemoteArray:
        return emit(self.op, self.dtype, self.shape, x=x, **self.args)

    def write(self, emit: Emit, x: RemoteArray, values: RemoteArray) -> RemoteArray:
        if self.op == "view":
            return emit("view", x.dtype, x.shape, x=values, dtype=x.dtype)
        if self.op not in ("real", "imag"):
            raise ValueError(f"the result of {self.op} is read-only; write to a copy of it")
        parts = [
            values if op == self.op else emit(op, self.dtype, self.shape, x=x)
            for op in ("real", "imag")
        ]
        pairs = emit("stack", self.dtype, (*self.shape, 2), arrays=parts, axis=-1)
        joined = emit("view", x.dtype, (*self.shape, 1), x=pairs, dtype=x.dtype)
        return _reshape(emit, joined, self.shape)


@dataclass(frozen=True)
class View:
    """It ends in a window. `before` leads from the base to that window's input."""

    before: tuple[Window | Derived, ...]
    window: Window

    def read(self, emit: Emit, base: RemoteArray) -> RemoteArray:
        for stage in (*self.before, self.window):
            base = stage.read(emit, base)
        return base

    def write(self, emit: Emit, base: RemoteArray, values: RemoteArray) -> RemoteArray:
        """Gives the new base. `values` have the view's dtype and shape."""
        inputs = [base]
        for stage in self.before:
            inputs.append(stage.read(emit, inputs[-1]))
        for stage in (self.window, *reversed(self.before)):
            values = stage.write(emit, inputs.pop(), values)
        return values

    def derive(self, stage: Derived) -> View:
        window, strides = self.window, None
        if stage.op in ("real", "imag"):
            strides = window.steps
        elif stage.op == "broadcast_to":
            extra = len(stage.shape) - len(window.shape)
            kept = zip(window.shape, window.steps, strict=True)
            strides = (0,) * extra + tuple(step if n > 1 else 0 for n, step in kept)
        return View((*self.before, window, stage), Window.whole(stage.shape, strides))

    def reshape(self, shape: Shape) -> View | None:
        """Gives None where NumPy would have to copy."""
        window = self.window
        if [n for n in shape if n > 1] == [n for n in window.shape if n > 1]:
            squeezed = window.index([slice(None) if n > 1 else 0 for n in window.shape])
            expanded = squeezed and squeezed.index([slice(None) if n > 1 else None for n in shape])
            assert expanded
            return View(self.before, expanded)
        if (strides := _restride(window.shape, window.steps, shape)) is None:
            return None
        before = self.before
        if window != Window.whole(window.source, window.strides, window.start):
            before = (*before, window)
        windows = [stage for stage in before if isinstance(stage, Window)]
        if len(windows) == len(before) > 1 and strides == _row_major(shape):
            # It is one run of the base's elements, however it came about.
            flat = Window.whole((math.prod(windows[0].source),))
            before = (replace(flat, picks=(range(window.first, window.first + math.prod(shape)),)),)
        return View(before, Window.whole(shape, strides, window.first))


def _restride(old: Shape, strides: Shape, new: Shape) -> Shape | None:
    """The strides that give the same elements in a new shape, if there are any."""
    runs: list[list[int]] = []  # of evenly spaced elements: their number and their stride
    for length, stride in zip(old, strides, strict=True):
        if length > 1 and runs and runs[-1][1] == length * stride:
            runs[-1] = [runs[-1][0] * length, stride]
        elif length > 1:
            runs.append([length, stride])
    result = []
    for length in reversed(new):
        if length > 1 and runs[-1][0] == 1:
            runs.pop()
        left, stride = runs[-1]
        if left % length:
            return None
        result.append(stride)
        runs[-1] = [left // length, stride * length]
    return tuple(reversed(result))
