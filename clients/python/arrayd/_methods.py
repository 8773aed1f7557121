"""The methods of NumPy's arrays, as the server's operations."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._operands import axis_from_start, is_beyond_64_bits, lacking, operand, plain, require_defaults
from ._values import Values

if TYPE_CHECKING:
    from typing_extensions import Self

Axes = int | Sequence[int] | None
Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

_EXACT_IN_INTEGERS = frozenset(["sum", "prod", "cumsum", "cumprod", "any", "all"])


class Methods(Values):
    """They take NumPy's arguments. Nothing changes an array, so `copy` makes no difference."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def _call(self, op: str, /, **args: Any) -> Self:
        """Applies an operation to arguments that are already as a call takes them."""
        raise NotImplementedError

    def _together(self) -> AbstractContextManager[object]:
        """A block whose operations make one request."""
        raise NotImplementedError

    def _apply(self, op: str, /, **options: Any) -> Self:
        return self._call(op, x=self, **plain(options))

    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: Casting = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        if casting != "unsafe" and not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"{self.dtype} cannot be cast to {np.dtype(dtype)} as {casting!r}")
        return self._apply("astype", dtype=np.dtype(dtype))

    def view(self, dtype: DTypeLike | None = None) -> Self:
        return self.copy() if dtype is None else self._apply("view", dtype=np.dtype(dtype))

    def copy(self, order: str = "C") -> Self:
        return self._apply("copy")

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def reshape(
        self, *shape: int | Sequence[int], order: str = "C", copy: bool | None = None
    ) -> Self:
        require_defaults("reshape", order=order)
        return self._apply("reshape", shape=shape[0] if len(shape) == 1 else shape)

    def ravel(self, order: str = "C") -> Self:
        return self.reshape(-1, order=order)

    flatten = ravel

    @property
    def flat(self) -> Self:
        return self.ravel()

    def transpose(self, *axes: Axes) -> Self:
        return self._apply("transpose", axes=axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> Self:
        return self.transpose()

    @property
    def mT(self) -> Self:
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Self:
        return self._apply("real")

    @property
    def imag(self) -> Self:
        return self._apply("imag")

    def conj(self) -> Self:
        return self._apply("conj")

    conjugate = conj

    def take(self, indices: ArrayLike, axis: int | None = None, **others: Any) -> Self:
        require_defaults("take", **others)
        return self._call("take", x=self, indices=operand(indices), **plain({"axis": axis}))

    def squeeze(self, axis: Axes = None) -> Self:
        return self._apply("squeeze", axis=axis)

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        order = list(range(self.ndim))
        a, b = (axis_from_start(axis, len(order)) for axis in (axis1, axis2))
        order[a], order[b] = b, a
        return self.transpose(order)

    def repeat(self, repeats: ArrayLike, axis: int | None = None) -> Self:
        return self._call("repeat", x=self, repeats=operand(repeats), **plain({"axis": axis}))

    def nonzero(self) -> tuple[Self, ...]:
        with self._together():
            rows = self._apply("nonzero")
            return tuple(rows._apply("slice", index=[axis]) for axis in range(self.ndim))

    def searchsorted(self, v: ArrayLike, side: str = "left", sorter: Any = None) -> Self:
        order = None if sorter is None else operand(sorter)
        return self._call(
            "searchsorted", x=self, values=operand(v), sorter=order, **plain({"side": side})
        )

    def argsort(self, axis: int | None = -1, *args: Any, **options: Any) -> Any:
        return np.argsort(self, axis, *args, **options)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        return self._apply("diagonal", offset=offset, axis1=axis1, axis2=axis2)

    def clip(self, min: Any = None, max: Any = None, out: None = None, **others: Any) -> Self:
        require_defaults("clip", out=out, **others)

        def bound(value: Any, side: int) -> Any:
            no_limit = is_beyond_64_bits(value) and side * value > 0 and self.dtype.kind in "iu"
            return None if value is None or no_limit else operand(value, self)

        return self._call("clip", x=self, min=bound(min, -1), max=bound(max, 1))

    def round(self, decimals: int = 0, out: None = None) -> Self:
        require_defaults("round", out=out)
        decimals = operator.index(decimals)
        if decimals == 0 or (decimals > 0 and self.dtype.kind in "biu"):
            return self._apply("round")
        with self._together():
            return self._round_to(decimals)

    def _round_to(self, decimals: int) -> Self:
        """Scales, rounds and scales back, in NumPy's order, so that the last bits are NumPy's."""
        dtype = self.dtype
        if dtype.kind == "c":
            parts = self.ravel().view(np.finfo(dtype).dtype)
            return parts._round_to(decimals).view(dtype).reshape(self.shape)
        scale = float(f"1e{abs(decimals)}")
        there, back = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")
        rounded = self._call(back, a=self._call(there, a=self, b=scale).round(), b=scale)
        return rounded if dtype.kind == "f" else rounded.astype(dtype)

    def _reduce(
        self,
        op: str,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        keepdims: bool = False,
        ddof: float | None = None,
        **others: Any,
    ) -> Self:
        require_defaults(op, **others)
        options = plain({"axis": axis, "keepdims": bool(keepdims) or None, "ddof": ddof})
        if dtype is None:
            return self._apply(op, **options)
        # For the others, a cast to integers beforehand would not give what NumPy gives.
        if np.dtype(dtype).kind not in "fc" and op not in _EXACT_IN_INTEGERS:
            raise lacking(f"{op} with the dtype {np.dtype(dtype)}")
        with self._together():
            return self.astype(dtype)._apply(op, **options).astype(dtype)

    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
    ) -> Self:
        return self._reduce("cumsum", axis, dtype, out=out)

    def cumprod(
        self, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
    ) -> Self:
        return self._reduce("cumprod", axis, dtype, out=out)

    def sum(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        keepdims: bool = False,
        **others: Any,
    ) -> Self:
        return self._reduce("sum", axis, dtype, keepdims, out=out, **others)

    def prod(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        keepdims: bool = False,
        **others: Any,
    ) -> Self:
        return self._reduce("prod", axis, dtype, keepdims, out=out, **others)

    def mean(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        keepdims: bool = False,
        **others: Any,
    ) -> Self:
        return self._reduce("mean", axis, dtype, keepdims, out=out, **others)

    def var(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        **others: Any,
    ) -> Self:
        return self._reduce("var", axis, dtype, keepdims, ddof, out=out, **others)

    def std(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        **others: Any,
    ) -> Self:
        return self._reduce("std", axis, dtype, keepdims, ddof, out=out, **others)

    def min(
        self, axis: Axes = None, out: None = None, keepdims: bool = False, **others: Any
    ) -> Self:
        return self._reduce("min", axis, None, keepdims, out=out, **others)

    def max(
        self, axis: Axes = None, out: None = None, keepdims: bool = False, **others: Any
    ) -> Self:
        return self._reduce("max", axis, None, keepdims, out=out, **others)

    def any(
        self, axis: Axes = None, out: None = None, keepdims: bool = False, **others: Any
    ) -> Self:
        return self._reduce("any", axis, None, keepdims, out=out, **others)

    def all(
        self, axis: Axes = None, out: None = None, keepdims: bool = False, **others: Any
    ) -> Self:
        return self._reduce("all", axis, None, keepdims, out=out, **others)

    def argmin(self, axis: Axes = None, out: None = None, *, keepdims: bool = False) -> Self:
        return self._reduce("argmin", axis, None, keepdims, out=out)

    def argmax(self, axis: Axes = None, out: None = None, *, keepdims: bool = False) -> Self:
        return self._reduce("argmax", axis, None, keepdims, out=out)
