"""Messages as both transports carry them: a JSON header whose arrays refer to binary parts."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Mapping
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


def find_token(given: str | None) -> str:
    """Empty for none. One that was read from a file may end in a newline."""
    return (os.environ.get("ARRAYD_TOKEN", "") if given is None else given).strip()


def is_fortran(array: Array) -> bool:
    return array.flags.f_contiguous and not array.flags.c_contiguous


def bytes_of(array: Array) -> memoryview:
    """The array's own memory if it is contiguous in either order; otherwise a row-major copy."""
    return array.ravel("F" if is_fortran(array) else "C").view(np.uint8).data


def wire_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(name).newbyteorder("<")


def map_arguments(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to whatever is not a container."""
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
    header = json.dumps(_to_json(call, parts, name_of), separators=(",", ":"), allow_nan=False)
    return header.encode(), parts


def _to_json(value: Any, parts: list[memoryview], name_of: Callable[[Resident], str]) -> Any:
    # NumPy scalars come first, because float64 and complex128 subclass Python's own types.
    if isinstance(value, np.ndarray | np.generic):
        return _add_part(to_array(value), parts)
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if isinstance(value, Resident):
        return name_of(value)
    if isinstance(value, Mapping):
        return {key: _to_json(item, parts, name_of) for key, item in value.items()}
    if _holds_complex(value):
        # An untyped literal cannot be complex: [re, im] would read as two real numbers.
        numbers = to_array(value, np.complex128)
        pairs = np.stack([numbers.real, numbers.imag], axis=-1)
        return {"dtype": "complex128", "data": _to_json(pairs.tolist(), parts, name_of)}
    if isinstance(value, list | tuple):
        return [_to_json(item, parts, name_of) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def _holds_complex(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_complex, value))
    return type(value) is complex


def _add_part(array: Array, parts: list[memoryview]) -> dict[str, Any]:
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    reference = {"dtype": array.dtype.name, "shape": array.shape, "part": len(parts)}
    parts.append(bytes_of(array))
    return {**reference, "order": "F"} if is_fortran(array) else reference


def decode(header: bytes, load: Callable[[int, np.dtype[Any], list[int]], Array]) -> Any:
    """Parses a reply, putting `load(part, dtype, shape)` in place of each part reference."""

    def resolve(node: dict[str, Any]) -> Any:
        if isinstance(node.get("part"), int) and "dtype" in node and "shape" in node:
            part, dtype, shape = node["part"], wire_dtype(node["dtype"]), node["shape"]
            if node.get("order") == "F":
                return load(part, dtype, shape[::-1]).T
            return load(part, dtype, shape)
        return node

    return json.loads(header, object_hook=resolve)
