"""Stand-ins for numbers in a trace: a function's arguments, and a loop's index and counters."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._array import ArrayClient, RemoteArray
from ._convert import Array
from ._handle import Handle, Scalar
from ._recorder import Recorder
from ._steps import Output
from ._tape import Slot, Tape, is_number
from ._wire import dtype_name, map_arguments

_OPERATORS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "add": operator.add,
    "bitwise_and": operator.and_,
    "bitwise_invert": operator.invert,
    "bitwise_left_shift": operator.lshift,
    "bitwise_or": operator.or_,
    "bitwise_right_shift": operator.rshift,
    "bitwise_xor": operator.xor,
    "conj": operator.methodcaller("conjugate"),
    "divide": operator.truediv,
    "equal": operator.eq,
    "floor_divide": operator.floordiv,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "imag": operator.attrgetter("imag"),
    "less": operator.lt,
    "less_equal": operator.le,
    "multiply": operator.mul,
    "negative": operator.neg,
    "not_equal": operator.ne,
    "positive": operator.pos,
    "pow": operator.pow,
    "real": operator.attrgetter("real"),
    "remainder": operator.mod,
    "subtract": operator.sub,
}


def handle_for(number: Scalar) -> Handle:
    handle = Handle()
    handle.number = number
    handle.layout = {"dtype": dtype_name(np.asarray(number.value).dtype), "shape": ()}
    return handle


class Arguments:
    """The numbers that a function is traced with, and those that follow from them.

    The first `room` that follow become inputs too. The server computes the rest.
    """

    def __init__(self, client: ArrayClient, trace: Recorder, tape: Tape, room: int) -> None:
        self.tape = tape
        self.room = room
        self.inputs: list[tuple[Output, Slot]] = []
        self._client = client
        self._trace = trace

    def declare(self, slot: Slot, value: Any, name: str) -> Number:
        handle = handle_for(Known(value, type(value) in (int, float), self, slot))
        self.inputs.append((self._trace._declare(handle, name), slot))
        return Number(self._client, handle)


class Known(Scalar):
    is_known = True

    def __init__(self, value: Any, is_plain: bool, source: Arguments, slot: Slot) -> None:
        super().__init__(value, is_plain)
        self.source = source
        self.slot = slot

    def pin(self) -> Any:
        self.source.tape.pin(self.slot, self.value)
        return self.value


class Number(RemoteArray):
    """Among numbers it follows Python's rules, and beside an array takes its precision."""

    @property
    def _number(self) -> Scalar:
        assert self._handle.number
        return self._handle.number

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(n, int)` takes the branch that it would without a trace."""
        return type(self._number.value)

    def __getattr__(self, name: str) -> Any:
        """Such as `bit_length`."""
        if name.startswith("_") or not hasattr(self._number.value, name):
            raise AttributeError(f"{type(self._number.value).__name__!r} has no attribute {name!r}")
        return getattr(self._value(), name)

    def __repr__(self) -> str:
        return f"<traced {type(self._number.value).__name__}>"

    def _value(self) -> Any:
        if not self._number.is_known:
            self._handle._resident_name()  # which says why there is none
        return self._number.pin()

    def _download(self) -> Array:
        return np.asarray(self._value())

    def __bool__(self) -> bool:
        return bool((self if type(self._number.value) is bool else self != 0)._download())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._value(), ndigits)

    def _as_array(self) -> RemoteArray:
        return RemoteArray(self._client, self._handle)

    def _apply(self, op: str, /, **options: Any) -> Any:
        if op in _OPERATORS:
            return self._combine(op, self)
        return self._as_array()._apply(op, **options)

    def _combine(self, op: str, *inputs: Any) -> Any:
        if op not in _OPERATORS or not all(type(x) is Number or _is_scalar(x) for x in inputs):
            return super()._combine(op, *inputs)
        return _derive(_OPERATORS[op], inputs, lambda value: self._compute(op, inputs, value))

    def _compute(self, op: str, inputs: Sequence[Any], value: Any) -> RemoteArray:
        """Has the server do what Python would, to get a number of the kind of `value`."""
        kinds = {type(_example(x)) for x in inputs}
        if (kinds == {bool} or op == "pow") and kinds != {type(value)}:
            dtype = np.asarray(value).dtype
            inputs = [x.astype(dtype) if type(x) is Number else dtype.type(x) for x in inputs]
        return self._as_array()._combine(op, *inputs)

    def __invert__(self) -> Any:
        if type(self._number.value) is bool and not self._number.is_known:
            return self == 0  # a test on the server has no `not`, so that is what `~` must mean
        return self._combine("bitwise_invert", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        def on_server(value: Any = None) -> Any:
            return self._client._call_ufunc(self._as_array(), ufunc, method, inputs, options)

        if not all(_known(x) or _is_scalar(x) for x in inputs):
            return on_server()
        if method != "__call__" or options or ufunc.nout != 1:
            return getattr(ufunc, method)(*map(_pinned, inputs), **options)
        return _derive(ufunc, inputs, on_server)

    def __array_function__(
        self, function: Any, types: Any, args: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        if RemoteArray in types or not self._number.is_known:
            return super().__array_function__(function, types, args, options)
        return function(*_all_pinned(args), **{k: _all_pinned(x) for k, x in options.items()})


def _is_scalar(value: Any) -> bool:
    return type(value) is int or is_number(value)


def _known(value: Any) -> Known | None:
    number = value._number if type(value) is Number else None
    return number if isinstance(number, Known) else None


def _example(value: Any) -> Any:
    """An unknown number gives 1, by which everything divides."""
    if type(value) is not Number:
        return value
    return value._number.value if value._number.is_known else type(value._number.value)(1)


def _pinned(value: Any) -> Any:
    return value._value() if type(value) is Number else value


def _all_pinned(value: Any) -> Any:
    return tuple(map(_all_pinned, value)) if type(value) is tuple else map_arguments(_pinned, value)


def _derive(
    function: Callable[..., Any], inputs: Sequence[Any], on_server: Callable[[Any], RemoteArray]
) -> Any:
    value = function(*map(_example, inputs))
    numbers = [_known(x) for x in inputs if type(x) is Number]
    source = numbers[0].source if numbers[0] else None
    if source and all(number and number.source is source for number in numbers):
        if not is_number(value):
            return function(*map(_pinned, inputs))
        operands = [known.slot if (known := _known(x)) else x for x in inputs]
        slot = source.tape.note(function, operands, value)
        if source.room:
            source.room -= 1
            return source.declare(slot, value, f"n{slot.at}")
        number: Scalar = Known(value, False, source, slot)
    else:
        number = Scalar(type(value)(0), False)
    computed = on_server(value)
    described = handle_for(number)
    computed._handle.number, computed._handle.layout = number, described.layout
    return Number(computed._client, computed._handle)
