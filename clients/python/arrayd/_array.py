"""An array that lives on the server and behaves like NumPy's."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _elements, _indexing
from ._convert import Array
from ._elements import Item, Pages
from ._exports import Exports
from ._handle import Handle, Layout
from ._methods import Methods
from ._neighbour import Neighbour
from ._operands import operand, plain
from ._reply import Info
from ._wire import Resident

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class Operations(Protocol):
    """What NumPy's functions are written with: a `Client`, or its lazy counterpart."""

    def asarray(
        self, x: ArrayLike, dtype: DTypeLike | None = None, device: int | str | None = None
    ) -> RemoteArray: ...
    def program(self) -> AbstractContextManager[object]: ...
    def apply(self, op: str, /, **args: Any) -> RemoteArray: ...
    def apply_many(
        self, op: str, results: Sequence[str], /, **args: Any
    ) -> tuple[RemoteArray, ...]: ...
    def _apply(self, op: str, args: Mapping[str, Any]) -> RemoteArray: ...


class ArrayClient(Operations, Protocol):
    """What an array needs of its `Client`, which is itself built on arrays."""

    _neighbour: Neighbour | None

    @property
    def xp(self) -> ModuleType: ...
    def info(self, name: str) -> Info: ...
    def get(self, name: str) -> Array: ...
    def call(self, op: str, /, **args: Any) -> Any: ...
    def run(
        self, steps: Iterable[Mapping[str, Any]], returns: Iterable[str]
    ) -> dict[str, Array]: ...
    def _is_recording(self) -> bool: ...
    def _is_tracing(self) -> bool: ...
    def _save(self, x: RemoteArray, name: str, options: Mapping[str, Any]) -> RemoteArray: ...
    def _call_ufunc(
        self,
        array: RemoteArray,
        ufunc: np.ufunc,
        method: str,
        inputs: Sequence[Any],
        options: Mapping[str, Any],
    ) -> Any: ...
    def _find_function(
        self, operations: Operations, function: Callable[..., Any]
    ) -> Callable[..., Any]: ...


def apply(client: Operations, op: str, arrays: dict[str, Any], /, **options: Any) -> RemoteArray:
    """As `Client.apply`, but reads `arrays` and `options` as NumPy would."""
    operands = {key: operand(value) for key, value in arrays.items()}
    return client.apply(op, **operands, **plain(options))


def _unary(op: str) -> Callable[[RemoteArray], RemoteArray]:
    return lambda self: self._combine(op, self)


def _binary(op: str) -> Callable[[RemoteArray, Any], RemoteArray]:
    def combine(self: RemoteArray, other: Any) -> RemoteArray:
        # The commonest case needs none of the conversions.
        are_plain = type(other) is type(self) is RemoteArray
        if are_plain and self._handle.values is other._handle.values is None:
            return self._client._apply(op, {"a": self, "b": other})
        return self._combine(op, self, other)

    return combine


def _reflected(op: str) -> Callable[[RemoteArray, Any], RemoteArray]:
    return lambda self, other: self._combine(op, other, self)


class RemoteArray(Methods, Exports, Resident):
    """Operations give new arrays, and none changes this one. `np.asarray` downloads it."""

    _pages: Pages | None = None
    _is_lazy = False

    def __init__(self, client: ArrayClient, handle: Handle) -> None:
        self._client = client
        self._handle = handle

    @property
    def client(self) -> Any:
        """The `Client` that made it."""
        return self._client

    @property
    def _operations(self) -> Operations:
        return self._client

    @property
    def _neighbour(self) -> Neighbour | None:
        return self._client._neighbour

    def _handle_now(self) -> Handle:
        return self._handle

    def _home(self) -> object:
        return self._client

    def _resident_name(self) -> str:
        name = self._handle._resident_name()
        self._pages = self._handle.values = None  # a call by name can overwrite it
        return name

    def _layout(self, exact: bool = True) -> Layout:
        handle = self._handle
        if handle.layout is None and (pending := handle.pending):
            return pending.describe(exact) or self._layout()
        return handle.layout or self._client.info(handle._resident_name())

    @property
    def dtype(self) -> np.dtype[Any]:
        return cast("np.dtype[Any]", np.dtype(self._layout(exact=False)["dtype"]))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._layout()["shape"])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> int | str:
        """Where it is now: an index into the pool, "host" or "sharded"."""
        return self._client.info(self._handle._resident_name())["device"]

    def __repr__(self) -> str:
        handle = self._handle  # a debugger's look must not cause a call
        known = [repr(handle.name)] if handle.name else []
        if handle.values is not None and not handle.values.ndim:
            known.append(str(handle.values))
        if layout := handle.layout:
            known += [f"shape={tuple(layout['shape'])}", f"dtype={layout['dtype']}"]
        return f"RemoteArray({', '.join(known) or '...'})"

    def __str__(self) -> str:
        is_traced = self._handle.pending and self._client._is_tracing() and not self._handle.number
        return repr(self) if is_traced else super().__str__()

    def save(self, name: str, **options: Any) -> RemoteArray:
        """Keeps it under `name`, without a copy. `options` are `ttl`, `persist`, `if_version`…"""
        return self._client._save(self, name, options)

    def _download(self) -> Array:
        if pending := self._handle.pending:
            pending.run()  # whose reply may bring the values
        values = self._handle.values
        return self._client.get(self._handle._resident_name()) if values is None else values.copy()

    def _download_some(self, positions: dict[int, list[int]]) -> Array:
        steps = [
            {"op": "take", "x": "$x" if at else self, "indices": indices, "axis": axis, "out": "$x"}
            for at, (axis, indices) in enumerate(positions.items())
        ]
        return self._client.run(steps, ["$x"])["$x"]

    def _call(self, op: str, /, **args: Any) -> RemoteArray:
        return self._operations._apply(op, args)

    def _together(self) -> AbstractContextManager[object]:
        return self._operations.program()

    def _combine(self, op: str, *inputs: Any) -> RemoteArray:
        """An operator, with this among its inputs. Gives NotImplemented if one is no number."""
        try:
            operands = [operand(value, self, op) for value in inputs]
        except TypeError:
            return cast(RemoteArray, NotImplemented)
        args = {"a": operands[0], "b": operands[1]} if len(inputs) == 2 else {"x": operands[0]}
        arrays = [x for x in operands if isinstance(x, RemoteArray)]
        for x in arrays:
            if x._is_lazy:
                return x._operations._apply(op, args)
        for x in arrays:
            if x._handle.values is not None:
                if (result := self._combine_here(op, operands)) is not None:
                    return RemoteArray(self._client, Item(result, x._uploader(x._layout())))
                break
        return self._client._apply(op, args)

    def _combine_here(self, op: str, operands: Sequence[Any]) -> Array | None:
        """Works on single numbers without a request, given that one of them is here already."""
        arrays = [value for value in operands if isinstance(value, RemoteArray)]
        if self._client._is_recording():
            return None
        if any(x._client is not self._client or not x._is_fixed() for x in arrays):
            return None
        if any(getattr(value, "shape", ()) for value in operands):
            return None
        numbers = [
            x._read_item(x._layout(), ()) if isinstance(x, RemoteArray) else x for x in operands
        ]
        return _elements.compute(op, numbers)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return self._client._call_ufunc(self, ufunc, method, inputs, options)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        return self._client._find_function(self._operations, function)(*args, **options)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(
                f"arrayd has versions {', '.join(API_VERSIONS)} of the array API, "
                f"and not {api_version!r}"
            )
        return self._client.xp

    def to_device(self, device: int | str, /, *, stream: None = None) -> RemoteArray:
        if stream is not None:
            raise ValueError("the server has its own streams, so stream must be None")
        return self._operations.asarray(self, None, device)

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise TypeError("a 0-d array has no length")
        return shape[0]

    def __iter__(self) -> Iterator[RemoteArray]:
        return self._rows(range(len(self)))

    def __reversed__(self) -> Iterator[RemoteArray]:
        return self._rows(range(len(self))[::-1])

    def _rows(self, positions: range) -> Iterator[RemoteArray]:
        source = self
        if self._handle.layout is None and not self._client._is_recording():
            # Asking for the name's version at each row would cost a request for each.
            source = RemoteArray(self._client, Handle(self._handle.name))
            source._handle.layout = self._layout()
        return (source[row] for row in positions)

    def __contains__(self, value: Any) -> bool:
        equal = self._combine("equal", self, value)
        return equal is not NotImplemented and bool(equal.any())

    def __hash__(self) -> int:
        if self._handle.layout is None and not self._handle.pending:
            raise TypeError("an array that follows a name can change, so it has no hash")
        return hash(self._scalar("hashed").item())

    def __dask_tokenize__(self) -> str:
        """Dask would otherwise pickle it, which downloads it."""
        return (self._is_fixed() and self._handle.name) or uuid.uuid4().hex

    def __getitem__(self, index: Any) -> RemoteArray:
        items = _indexing.read(index, self._client._is_tracing())
        is_position = all(type(item) is int for item in items)
        if is_position and not self._handle.pending and not self._client._is_recording():
            layout = self._layout()
            if (values := self._read_item(layout, items)) is not None:
                return RemoteArray(self._client, Item(values, self._uploader(layout)))
        return self._select(items)

    def _select(self, items: list[Any]) -> RemoteArray:
        x = self
        for op, args in _indexing.steps(self, items, self._true_positions):
            x = self._call(op, x=x, **args)
        return x

    def _true_positions(self, mask: Resident) -> RemoteArray:
        flat = self._call("reshape", x=mask, shape=-1)
        return self._call("nonzero", x=flat).ravel()

    def _is_fixed(self) -> bool:
        """Whether its values exist, and will stay as they are."""
        return self._handle.layout is not None and self._handle.pending is None

    def _read_item(self, layout: Layout, index: Sequence[int]) -> Array | None:
        client, handle, pages = self._client, self._handle, self._pages
        if (values := handle.values) is not None:
            return np.array(values[tuple(index)])
        if pages is None or pages.version != layout.get("version"):
            pages = Pages(layout, lambda index: client.call("slice", x=handle, index=index))
            self._pages = pages
        return pages.item(index)

    def _uploader(self, layout: Layout) -> Callable[[Array], Handle]:
        """Puts a part of this array beside it, so that using them together needs no transfer."""
        if isinstance(self._handle, Item):
            return self._handle.upload
        client, place = self._client, layout.get("device")
        device = None if place == "host" else place
        return lambda values: client.asarray(values, device=device)._handle

    def __divmod__(self, other: Any) -> tuple[RemoteArray, RemoteArray]:
        return self._divmod(self, other)

    def __rdivmod__(self, other: Any) -> tuple[RemoteArray, RemoteArray]:
        return self._divmod(other, self)

    def _divmod(self, a: Any, b: Any) -> tuple[RemoteArray, RemoteArray]:
        quotient = self._combine("floor_divide", a, b)
        if quotient is NotImplemented:
            return cast(tuple[RemoteArray, RemoteArray], NotImplemented)
        return quotient, self._combine("remainder", a, b)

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
