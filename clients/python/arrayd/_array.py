"""An array that lives on the server and behaves like NumPy's."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _indexing
from ._operands import operand, plain
from ._program import Handle
from ._reply import Info
from ._wire import Array, Resident

Axes = int | Sequence[int] | None


class ArrayClient(Protocol):
    """What an array needs of its `Client`, which is itself built on arrays."""

    def info(self, name: str) -> Info: ...
    def get(self, name: str) -> Array: ...
    def call(self, op: str, /, **args: Any) -> Any: ...
    def asarray(self, x: ArrayLike) -> RemoteArray: ...
    def apply(self, op: str, /, **args: Any) -> RemoteArray: ...
    def apply_many(
        self, op: str, results: Sequence[str], /, **args: Any
    ) -> tuple[RemoteArray, ...]: ...
    def _run_recorded(self) -> None: ...
    def _call_ufunc(
        self,
        array: RemoteArray,
        ufunc: np.ufunc,
        method: str,
        inputs: Sequence[Any],
        options: Mapping[str, Any],
    ) -> Any: ...
    def _find_function(self, function: Callable[..., Any]) -> Callable[..., Any]: ...


def apply(client: ArrayClient, op: str, arrays: dict[str, Any], /, **options: Any) -> RemoteArray:
    """As `Client.apply`, but reads `arrays` and `options` as NumPy would."""
    operands = {key: operand(value) for key, value in arrays.items()}
    return client.apply(op, **operands, **plain(options))


def _unary(op: str) -> Callable[[RemoteArray], RemoteArray]:
    return lambda self: self._apply(op)


def _binary(op: str) -> Callable[[RemoteArray, Any], RemoteArray]:
    return lambda self, other: self._combine(op, self, other)


def _reflected(op: str) -> Callable[[RemoteArray, Any], RemoteArray]:
    return lambda self, other: self._combine(op, other, self)


class RemoteArray(Resident):
    """Operations give new arrays, and none changes this one. `np.asarray` downloads it."""

    def __init__(self, client: ArrayClient, handle: Handle) -> None:
        self.client = client
        self._handle = handle

    def _resident_name(self) -> str:
        return self._handle._resident_name()

    def _layout(self) -> Mapping[str, Any]:
        if self._handle.layout is None and (program := self._handle.program):
            program._find_layouts()
        return self._handle.layout or self.client.info(self._resident_name())

    def _apply(self, op: str, /, **options: Any) -> RemoteArray:
        return self.client.apply(op, x=self, **plain(options))

    def _combine(self, op: str, a: Any, b: Any) -> RemoteArray:
        """This array is one of the operands. Gives NotImplemented if the other is no number."""
        try:
            a, b = operand(a, self), operand(b, self)
        except TypeError:
            return cast(RemoteArray, NotImplemented)
        return self.client.apply(op, a=a, b=b)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(str(self._layout()["dtype"]))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._layout()["shape"])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def device(self) -> int | str:
        """Where it is now: an index into the pool, or "host"."""
        return self.client.info(self._resident_name())["device"]

    def __repr__(self) -> str:
        layout = self._handle.layout  # a debugger's look must not cause a call
        known = f", shape={tuple(layout['shape'])}, dtype={layout['dtype']}" if layout else ""
        return f"RemoteArray({self._handle.name!r}{known})"

    def save(self, name: str, **options: Any) -> RemoteArray:
        """Keeps it under `name`, without a copy. `options` are `ttl`, `persist`, `if_version`…"""
        self.client._run_recorded()  # earlier steps may read what the name holds now
        self.client.call("put", x=self, out=name, **options)
        return RemoteArray(self.client, Handle(name))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a remote array cannot be read without a copy")
        return np.asarray(self.client.get(self._resident_name()), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return self.client._call_ufunc(self, ufunc, method, inputs, options)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        return self.client._find_function(function)(*args, **options)

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is not one number")
        return np.asarray(self).item()

    def tolist(self) -> Any:
        return np.asarray(self).tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise TypeError("a 0-d array has no length")
        return shape[0]

    def __iter__(self) -> Iterator[RemoteArray]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, index: Any) -> RemoteArray:
        x = self
        for op, args in _indexing.steps(self, index):
            x = self.client.apply(op, x=x, **args)
        return x

    def astype(self, dtype: DTypeLike) -> RemoteArray:
        return self._apply("astype", dtype=np.dtype(dtype))

    def view(self, dtype: DTypeLike) -> RemoteArray:
        return self._apply("view", dtype=np.dtype(dtype))

    def reshape(self, *shape: int | Sequence[int]) -> RemoteArray:
        return self._apply("reshape", shape=shape[0] if len(shape) == 1 else shape)

    def ravel(self) -> RemoteArray:
        return self.reshape(-1)

    def transpose(self, *axes: Axes) -> RemoteArray:
        return self._apply("transpose", axes=axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> RemoteArray:
        return self.transpose()

    @property
    def real(self) -> RemoteArray:
        return self._apply("real")

    @property
    def imag(self) -> RemoteArray:
        return self._apply("imag")

    def clip(self, min: Any = None, max: Any = None) -> RemoteArray:
        low, high = (None if bound is None else operand(bound, self) for bound in (min, max))
        return self.client.apply("clip", x=self, min=low, max=high)

    def cumsum(self, axis: int | None = None) -> RemoteArray:
        return self._apply("cumsum", axis=axis)

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> RemoteArray:
        return self._apply("sum", axis=axis, keepdims=keepdims)

    def prod(self, axis: Axes = None, *, keepdims: bool = False) -> RemoteArray:
        return self._apply("prod", axis=axis, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> RemoteArray:
        return self._apply("min", axis=axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> RemoteArray:
        return self._apply("max", axis=axis, keepdims=keepdims)

    def argmin(self, axis: Axes = None, *, keepdims: bool = False) -> RemoteArray:
        return self._apply("argmin", axis=axis, keepdims=keepdims)

    def argmax(self, axis: Axes = None, *, keepdims: bool = False) -> RemoteArray:
        return self._apply("argmax", axis=axis, keepdims=keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> RemoteArray:
        return self._apply("mean", axis=axis, keepdims=keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> RemoteArray:
        return self._apply("any", axis=axis, keepdims=keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> RemoteArray:
        return self._apply("all", axis=axis, keepdims=keepdims)

    def var(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> RemoteArray:
        return self._apply("var", axis=axis, ddof=ddof, keepdims=keepdims)

    def std(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> RemoteArray:
        return self._apply("std", axis=axis, ddof=ddof, keepdims=keepdims)

    copy = _unary("copy")
    conj = _unary("conj")
    round = _unary("round")
    __neg__ = _unary("negative")
    __pos__ = _unary("positive")
    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _binary("bitwise_left_shift"), _reflected("bitwise_left_shift")
    __rshift__, __rrshift__ = _binary("bitwise_right_shift"), _reflected("bitwise_right_shift")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
