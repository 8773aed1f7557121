"""Messages as both transports carry them: a JSON header whose arrays refer to binary parts."""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Callable, Mapping
from json.encoder import encode_basestring_ascii as _quote
from typing import Any

import numpy as np

from ._convert import Array, to_array


class Resident:
    """An argument that travels as the name of an array on the server."""

    def _resident_name(self) -> str:
        raise NotImplementedError

    def _home(self) -> object:
        """The client that the name is good for, or None if that has been checked."""
        return None


class Word(str):
    """Text that is known not to name an array."""


class FunctionName(str):
    """It stands where the name of an operation would."""


_PLAIN = frozenset([bool, int, float, str, Word, type(None)])
_parse = json.JSONDecoder().raw_decode


def find_token(given: str | None) -> str:
    """Empty for none. One that was read from a file may end in a newline."""
    return (os.environ.get("ARRAYD_TOKEN", "") if given is None else given).strip()


def is_fortran(array: Array) -> bool:
    return array.flags.f_contiguous and not array.flags.c_contiguous


def bytes_of(array: Array) -> memoryview:
    """The array's own memory if it is contiguous in either order; otherwise a row-major copy."""
    return array.ravel("F" if is_fortran(array) else "C").view(np.uint8).data


@functools.cache
def wire_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(name).newbyteorder("<")


@functools.cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    """NumPy takes microseconds to work this out."""
    return dtype.name


def map_arguments(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to whatever is not a container."""
    if type(value) in _PLAIN or isinstance(value, Resident):
        return function(value)
    if isinstance(value, Mapping):
        return {key: map_arguments(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_arguments(function, item) for item in value]
    return function(value)


def encode(
    call: Mapping[str, Any],
    name_of: Callable[[Resident], str] = lambda array: array._resident_name(),
) -> tuple[bytes, list[memoryview]]:
    """Returns the header and the parts, which borrow the memory of the call's arrays."""
    parts: list[memoryview] = []
    return _write_object(call, parts, name_of).encode(), parts


def _write_object(
    call: Mapping[str, Any], parts: list[memoryview], name_of: Callable[[Resident], str]
) -> str:
    fields = []
    for key, value in call.items():
        if type(value) is str:
            text = _quote(value)
        elif isinstance(value, Resident):
            text = _quote(name_of(value))
        else:
            text = _write(value, parts, name_of)
        fields.append(f"{_quote(str(key))}:{text}")
    return f"{{{','.join(fields)}}}"


def _write(value: Any, parts: list[memoryview], name_of: Callable[[Resident], str]) -> str:
    """JSON text. `json.dumps` would need a converted copy first, and is slow to start."""
    kind = type(value)
    if kind is int or (kind is float and math.isfinite(value)):
        return repr(value)
    if kind is list or kind is tuple:
        kinds = set(map(type, value))
        if kinds == {str}:
            return f"[{','.join(map(_quote, value))}]"
        if kinds == {int}:
            return f"[{','.join(map(repr, value))}]"
    elif kind is str or kind is Word:
        return _quote(value)
    elif kind is dict:
        return _write_object(value, parts, name_of)
    elif kind is bool or value is None:
        return "null" if value is None else "true" if value else "false"
    elif isinstance(value, Resident):
        return _quote(name_of(value))
    # NumPy's scalars come before Python's, because float64 and complex128 subclass those.
    elif isinstance(value, np.ndarray | np.generic):
        return _add_part(value, parts)
    elif isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return _quote(dtype_name(np.dtype(value)))
    elif isinstance(value, Mapping):
        return _write_object(value, parts, name_of)
    if _holds_complex(value):
        # An untyped literal cannot be complex: [re, im] would read as two real numbers.
        numbers = to_array(value, np.complex128)
        pairs = np.stack([numbers.real, numbers.imag], axis=-1)
        return _write_object({"dtype": "complex128", "data": pairs.tolist()}, parts, name_of)
    if isinstance(value, list | tuple):
        return f"[{','.join([_write(item, parts, name_of) for item in value])}]"
    text = json.dumps(value)
    return _quote(text) if isinstance(value, float) and not math.isfinite(value) else text


def _holds_complex(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_complex, value))
    return type(value) is complex


def _add_part(value: Array | np.generic, parts: list[memoryview]) -> str:
    array = to_array(value)
    name = dtype_name(array.dtype)
    array = array.astype(wire_dtype(name), copy=False)
    order = ',"order":"F"' if is_fortran(array) else ""
    parts.append(bytes_of(array))
    return f'{{"dtype":"{name}","shape":{list(array.shape)},"part":{len(parts) - 1}{order}}}'


def decode(header: bytes, load: Callable[[int, np.dtype[Any], list[int]], Array]) -> Any:
    """Parses a reply, putting `load(part, dtype, shape)` in place of each part reference."""
    text = header.decode()
    if '"part"' not in text:
        return _parse(text)[0]

    def resolve(node: dict[str, Any]) -> Any:
        if isinstance(node.get("part"), int) and "dtype" in node and "shape" in node:
            part, dtype, shape = node["part"], wire_dtype(node["dtype"]), node["shape"]
            if node.get("order") == "F":
                return load(part, dtype, shape[::-1]).T
            return load(part, dtype, shape)
        return node

    return json.loads(text, object_hook=resolve)
