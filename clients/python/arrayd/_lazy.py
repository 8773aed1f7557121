"""The arrays of `client.xp`, which change in place as NumPy's do.

One that is no view has a `_Storage`, whose value is an ordinary remote array. A write replaces that
value, and its views, which share the storage, then read the new one.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _indexing
from ._array import RemoteArray
from ._convert import Array, to_array
from ._handle import Handle, Layout
from ._operands import lacking
from ._queue import Device, Queue, can_fail
from ._trace import Trace
from ._tracing import TracingClient
from ._views import Derived, DType, Shape, View, Window
from ._wire import Word, dtype_name, map_arguments

DEFAULT_DEVICE = 0
_PEEKS_BEFORE_PAGING = 3
_VIEWS_PER_BATCH = 64  # each is read by steps of its own, and `concat` may get thousands
_RESHAPING = frozenset(["reshape", "squeeze", "expand_dims"])
_VIEWING = _RESHAPING | {"transpose", "moveaxis", "flip", "real", "imag", "view"}
_VIEWING |= {"broadcast_to", "diagonal"}
_UPDATE_OF = {np.add: "sum", np.minimum: "min", np.maximum: "max"}


class Lazy:
    """What a `Client` does for its eager arrays, this does for its lazy ones.

    An operation runs on the `device` among its arguments, or else on that of its largest array.
    """

    def __init__(self, client: TracingClient) -> None:
        self.client = client
        self.queue = Queue(client)

    def asarray(
        self, x: ArrayLike, dtype: DTypeLike | None = None, device: Device | None = None
    ) -> LazyArray:
        if not isinstance(x, RemoteArray) or x.client is not self.client:
            device = DEFAULT_DEVICE if device is None else device
            if (shared := self.client._share(x, device)) is None:
                return self.wrap(self.queue.upload(to_array(x, dtype), device), device)
            x = shared
        if not isinstance(x, LazyArray):
            x = self.wrap(self.queue.fix(self.client.asarray(x)), _device_of(x))
        if dtype is not None and np.dtype(dtype) != x.dtype:
            x = self.apply("astype", x=x, dtype=np.dtype(dtype))
        if device is None or device == x.device:
            return x
        return self.wrap(self.client.apply("copy", x=x, device=device), device)

    def wrap(self, value: RemoteArray, device: Device) -> LazyArray:
        return LazyArray(self, _Storage(value, device, self.client._recording.recorder))

    def program(self) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    def apply(self, op: str, /, **args: Any) -> LazyArray:
        return self._apply(op, args)

    def apply_many(self, op: str, results: Sequence[str], /, **args: Any) -> tuple[LazyArray, ...]:
        return self._compute(op, args, results, can_fail(op, args))

    def _apply(self, op: str, args: Mapping[str, Any]) -> LazyArray:
        if op in _VIEWING and isinstance(x := args["x"], LazyArray):
            view = x._view_by(op, {key: value for key, value in args.items() if key != "x"})
            if view is not None:
                return view
        return self._compute(op, args, None, can_fail(op, args))[0]

    def _compute(
        self, op: str, args: Mapping[str, Any], results: Sequence[str] | None, is_urgent: bool
    ) -> tuple[LazyArray, ...]:
        arrays: list[RemoteArray] = []

        def read(x: Any) -> Any:
            if not isinstance(x, RemoteArray):
                return x
            if len(arrays) % _VIEWS_PER_BATCH == 0:
                self.queue.make_room()
            arrays.append(x if isinstance(x, LazyArray) else self.queue.fix(x))
            return x._read() if isinstance(x, LazyArray) else arrays[-1]

        call = map_arguments(read, args)
        if (device := call.pop("device", None)) is None:
            device = _device_among(arrays)
        if not arrays:
            self.queue.make_room()
        values = self.queue.compute(device, op, call, results, is_urgent)
        return tuple(self.wrap(value, device) for value in values)


def _device_of(x: RemoteArray) -> Device:
    if isinstance(x, LazyArray):
        return x.device
    device: Device = (x._handle.layout or {}).get("device", DEFAULT_DEVICE)
    return DEFAULT_DEVICE if device == "sharded" else device


def _device_among(arrays: list[RemoteArray]) -> Device:
    devices = set(map(_device_of, arrays)) or {DEFAULT_DEVICE}
    return devices.pop() if len(devices) == 1 else _device_of(max(arrays, key=lambda x: x.nbytes))


class _Storage:
    """`maker` is the block or the trace that it was made in."""

    def __init__(self, value: RemoteArray, device: Device, maker: object) -> None:
        self.value = value
        self.device = device
        self.maker = maker
        self.version = 0


def _in_place(op: str) -> Callable[[LazyArray, Any], Any]:
    def change(self: LazyArray, other: Any) -> Any:
        result = self._combine(op, self, other)
        if result is NotImplemented:
            return result
        if result.shape != self.shape:
            raise ValueError(f"a result of shape {result.shape} does not fit in {self.shape}")
        return self._take_result(result)

    return change


class LazyArray(RemoteArray):
    """Operations on it wait, and are sent together when a value is needed."""

    _is_lazy = True
    __hash__ = None  # type: ignore[assignment]

    def __init__(
        self, lazy: Lazy, storage: _Storage, view: View | None = None, dtype: DType | None = None
    ) -> None:
        self._client, self._lazy = lazy.client, lazy
        self._storage, self._view = storage, view
        self._view_layout = None if view is None else _layout(dtype, view.window.shape)
        self._kept: tuple[tuple[int, object], RemoteArray] | None = None
        self._peeks = 0

    @property
    def _operations(self) -> Lazy:
        return self._lazy

    @property
    def _handle(self) -> Handle:  # type: ignore[override]
        return self._snapshot()._handle

    @property
    def device(self) -> Device:
        """Where its operations run. Unlike an eager array's, this costs no request."""
        return self._storage.device

    def _layout(self, exact: bool = True) -> Layout:
        return self._view_layout or self._storage.value._layout(exact)

    def _emit(self, op: str, dtype: DType, shape: Shape, /, **args: Any) -> RemoteArray:
        return self._lazy.queue.add(self.device, op, _layout(dtype, shape), **args)

    def _read(self) -> RemoteArray:
        """Its value now. Nothing holds that of a view, so the server need not store it."""
        if self._view is None:
            return self._storage.value
        if self._kept and self._kept[0] == self._stamp():
            return self._kept[1]
        self._kept = None
        return self._view.read(self._emit, self._storage.value)

    def _snapshot(self) -> RemoteArray:
        """As `_read`, but it stays the same array until the next write."""
        value = self._read()
        if self._view is not None:
            self._kept = self._stamp(), value
        return value

    def _stamp(self) -> tuple[int, object]:
        return self._storage.version, self._lazy.client._recording.recorder

    def _resident_name(self) -> str:
        return self._snapshot()._resident_name()

    def _download(self) -> Array:
        return self._read()._download()

    def __repr__(self) -> str:
        layout = self._view_layout or self._storage.value._handle.layout
        known = f"shape={tuple(layout['shape'])}, dtype={layout['dtype']}" if layout else "..."
        return f"LazyArray({known})"

    def __str__(self) -> str:
        return str(self._read())

    def _own_view(self) -> View:
        return self._view or View((), Window.whole(self.shape))

    def _seen_as(self, view: View, dtype: DType | None = None) -> LazyArray:
        return LazyArray(self._lazy, self._storage, view, self.dtype if dtype is None else dtype)

    def _view_by(self, op: str, args: Mapping[str, Any]) -> LazyArray | None:
        """The result of an operation, if NumPy's would share this array's memory."""
        if op in ("real", "imag") and self.dtype.kind != "c":
            return self if op == "real" else None
        x = {"dtype": Word(dtype_name(self.dtype)), "shape": self.shape}
        layout = self._lazy.queue.describe(self.device, op, {"x": x, **args})
        dtype, shape, view = np.dtype(layout["dtype"]), tuple(layout["shape"]), self._own_view()
        if 0 in shape:
            return None
        if op in _RESHAPING:
            reshaped = view.reshape(shape)
            return self._seen_as(reshaped) if reshaped else None
        if op == "flip":
            steps = np.ones(self.ndim, int)
            steps[args.get("axis", ...)] = -1
            return self._sliced([slice(None, None, step) for step in steps.tolist()])
        if op in ("transpose", "moveaxis"):
            order = getattr(np, op)(np.empty(range(self.ndim)), **args).shape
            return self._seen_as(replace(view, window=view.window.permute(order)))
        return self._seen_as(view.derive(Derived(op, args, dtype, shape)), dtype)

    def reshape(
        self, *shape: int | Sequence[int], order: str = "C", copy: bool | None = None
    ) -> LazyArray:
        reshaped = super().reshape(*shape, order=order)
        if copy is False and self.size and reshaped._storage is not self._storage:
            raise ValueError(f"this view cannot take the shape {reshaped.shape} without a copy")
        return reshaped.copy() if copy else reshaped

    def flatten(self, order: str = "C") -> LazyArray:
        return self.ravel(order).copy()

    def copy(self, order: str = "C") -> LazyArray:
        """Costs nothing, since a write leaves the old value as it was."""
        self._lazy.queue.make_room()
        return self._lazy.wrap(self._read(), self.device)

    def view(self, dtype: DTypeLike | None = None) -> LazyArray:
        return self[...] if dtype is None else super().view(dtype)

    def astype(self, dtype: DTypeLike, *args: Any, copy: bool = True, **options: Any) -> LazyArray:
        if np.dtype(dtype) == self.dtype:
            return self.copy() if copy else self
        return super().astype(dtype, *args, **options)

    def _rows(self, positions: range) -> Iterator[RemoteArray]:
        return (self[row] for row in positions)

    def __getitem__(self, index: Any) -> LazyArray:
        if _is_flag(index):
            return self[None][_as_mask(index)]
        items = _indexing.read(index, self._client._is_tracing())
        if not _indexing.is_basic(items):
            return self._lazy.asarray(self._select(items))
        if len(items) == self.ndim and all(type(item) is int for item in items):
            return self._element(items)
        return self._sliced(items)

    def _sliced(self, items: list[Any]) -> LazyArray:
        view = self._own_view()
        window = view.window.index(_indexing.spelled_out(self.shape, items))
        if window is None or not self.size:
            return self._lazy.asarray(self._select(items))
        return self._seen_as(replace(view, window=window))

    def _element(self, position: list[int]) -> LazyArray:
        """A copy, as NumPy's scalar is. Code that reads many gets them from downloaded pages."""
        base = self._storage.value._handle
        self._peeks += 1
        is_here = self._view is None and base.values is not None
        is_paged = is_here or (self._peeks > _PEEKS_BEFORE_PAGING and not base.pending)
        if not is_paged or self._client._is_recording():
            return self._sliced(position).copy()
        value = self._snapshot()
        if pending := value._handle.pending:
            pending.run()
        return self._lazy.wrap(value[tuple(position)], self.device)

    def __setitem__(self, index: Any, values: Any) -> None:
        if _is_flag(index):
            self[None][_as_mask(index)] = values
            return
        items = _indexing.read(index, self._client._is_tracing())
        if _indexing.is_basic(items):
            self._sliced(items)._assign(self._as_own(values))
        else:
            self._update(items, self._as_own(values), "assign")

    def _as_own(self, values: Any) -> LazyArray:
        return self._lazy.asarray(values, self.dtype, self.device)

    def _update(self, items: list[Any], values: LazyArray, reducer: str) -> None:
        shape, index = _indexing.target(self.shape, items, self._true_positions)
        args = {
            "x": self.reshape(shape),
            "index": index,
            "values": values,
            "reducer": Word(reducer),
        }
        is_urgent = values.ndim > 0 or _indexing.has_positions(items)
        (updated,) = self._lazy._compute("update", {**args, "device": self.device}, None, is_urgent)
        self._assign(updated.reshape(self.shape))

    def _assign(self, values: LazyArray) -> None:
        """`values` have its dtype. They are broadcast."""
        storage, recorder = self._storage, self._lazy.client._recording.recorder
        if isinstance(recorder, Trace) and storage.maker is not recorder:
            raise TypeError(
                "a traced function or a loop cannot change an array from outside it; change a copy"
            )
        while values.ndim > self.ndim and values.shape[0] == 1:
            values = values[0, ...]
        if values._storage is storage and values._view == self._view:
            return  # `x[i] += 1` has written already
        if values.shape != self.shape:
            values = self._lazy.apply("broadcast_to", x=values, shape=self.shape)
        self._lazy.queue.make_room()
        value = values._read()
        storage.value = self._view.write(self._emit, storage.value, value) if self._view else value
        storage.version += 1
        self._peeks = 0

    def _take_result(self, result: RemoteArray) -> LazyArray:
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"a result of {result.dtype} cannot be stored in place in {self.dtype}")
        self._assign(self._as_own(result))
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        out = options.get("out", ())
        if method == "__call__" and len(out) == 1 and isinstance(out[0], LazyArray):
            del options["out"]
            inputs = tuple(x if np.isscalar(x) else self._lazy.asarray(x) for x in inputs)
            result = super().__array_ufunc__(ufunc, method, *inputs, **options)
            return result if result is NotImplemented else out[0]._take_result(result)
        if method == "at" and inputs[0] is self:
            if ufunc not in _UPDATE_OF:
                raise lacking(f"{ufunc.__name__}.at")
            items = _indexing.read(inputs[1], self._client._is_tracing())
            return self._update(items, self._as_own(inputs[2]), _UPDATE_OF[ufunc])
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, axis: int = -1, **options: Any) -> None:
        self[...] = np.sort(self, axis, **options)

    real = property(lambda self: self._apply("real"), lambda self, x: self.real.fill(x))
    imag = property(lambda self: self._apply("imag"), lambda self, x: self.imag.fill(x))

    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
    __ifloordiv__, __imod__ = _in_place("floor_divide"), _in_place("remainder")
    __ipow__, __imatmul__ = _in_place("pow"), _in_place("matmul")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")
    __ixor__ = _in_place("bitwise_xor")
    __ilshift__, __irshift__ = _in_place("bitwise_left_shift"), _in_place("bitwise_right_shift")


def _layout(dtype: DType | None, shape: Shape) -> Layout:
    return {"dtype": dtype_name(np.dtype(dtype)), "shape": shape}


def _is_flag(index: Any) -> bool:
    """Whether it is a mask of no dimensions, which adds an axis of length 0 or 1."""
    flag = index[0] if type(index) is tuple and len(index) == 1 else index
    if isinstance(flag, RemoteArray | np.ndarray | np.generic):
        return flag.dtype.kind == "b" and not flag.ndim
    return type(flag) is bool


def _as_mask(flag: Any) -> Any:
    return np.reshape(flag[0] if type(flag) is tuple else flag, 1)
