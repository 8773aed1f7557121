"""Reads arguments as NumPy does, where a call to the server would read them otherwise."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._convert import to_array
from ._errors import IntegerOverflowError
from ._wire import Resident, Word, map_arguments

_UNARY = """
    abs negative positive sign square reciprocal sqrt exp expm1 log log1p log2 log10 sin cos tan
    asin acos atan sinh cosh tanh asinh acosh atanh floor ceil trunc round conj isnan isinf isfinite
    signbit logical_not bitwise_invert
"""
_BINARY = """
    add subtract multiply divide floor_divide remainder pow maximum minimum atan2 hypot copysign
    logaddexp nextafter equal not_equal less less_equal greater greater_equal logical_and logical_or
    logical_xor bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift
"""
UNARY, BINARY = frozenset(_UNARY.split()), frozenset(_BINARY.split())
ELEMENTWISE = UNARY | BINARY
SPECIAL = frozenset(["erf", "erfc", "gammaln"])  # of scipy.special
BROADCASTING = ELEMENTWISE | {"angle", "astype", "clip", "copy", "imag", "put", "real", "where"}
SCANS = frozenset(["cumsum", "cumprod", "nancumsum", "nancumprod"])
_PLAIN_REDUCERS = ["sum", "prod", "min", "max", "argmin", "argmax", "mean", "var", "std", "median"]
REDUCERS = SCANS | frozenset(
    [*_PLAIN_REDUCERS, *(f"nan{name}" for name in _PLAIN_REDUCERS), "any", "all", "count_nonzero"]
)
COMPARISONS = frozenset(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"])
NEVER_INTEGER = COMPARISONS | {
    *("divide", "atan2", "hypot", "copysign", "logaddexp", "nextafter"),
    *("logical_and", "logical_or", "logical_xor"),
}
# Options that the server takes only as numbers, so a remote array in them has to be read.
_NUMBERS = frozenset(
    {"axis", "axis1", "axis2", "axes", "k", "n", "offset", "pad_width", "s", "shape"}
    | {"ddof", "destination", "m", "minlength", "num", "ord", "range", "reps"}
    | {"shift", "source"}
)
# Keywords of NumPy's that the server lacks, with the values that ask for nothing.
_DEFAULTS = {
    "casting": "same_kind",
    "dtype": None,
    "initial": None,
    "mode": "raise",
    "order": "C",
    "out": None,
    "subok": True,
    "where": True,
}


def is_beyond_64_bits(value: Any) -> bool:
    return type(value) is int and not -(1 << 63) <= value < 1 << 64


def operand(value: Any, beside: Any = None, op: str | None = None) -> Any:
    """Only a Python number takes the precision of the array `beside` it, and text is no name."""
    if isinstance(value, Resident):
        return value
    if is_beyond_64_bits(value):
        is_inexact = type(beside) is float or (
            hasattr(beside, "dtype") and beside.dtype.kind in "fc"
        )
        if op in COMPARISONS and not is_inexact:  # as a float, 2**64 would equal 2**64 - 1
            return math.inf if value > 0 else -math.inf
        if is_inexact or op in NEVER_INTEGER:
            return float(value)
        raise IntegerOverflowError.of(f"an integer of {value.bit_length()} bits fits no dtype")
    if type(value) in (bool, int, float):
        return value
    if type(value) is complex and hasattr(beside, "dtype"):  # the protocol has no untyped complex
        return np.asarray(value, np.result_type(beside.dtype, value))
    return to_array(value)


def typed(value: Any) -> Any:
    """For where NumPy makes an array even of a Python number, which so keeps its own precision."""
    return value if isinstance(value, Resident) else to_array(value)


def plain(options: Mapping[str, Any]) -> dict[str, Any]:
    """Axes and lengths may be NumPy's or remote integers, which a call would send as arrays."""
    return {
        key: value
        if type(value) in (bool, int)
        else map_arguments(_read_number if key in _NUMBERS else _to_python, value)
        for key, value in options.items()
        if value is not None
    }


def _read_number(value: Any) -> Any:
    return _to_python(np.asarray(value) if isinstance(value, Resident) else value)


def _to_python(value: Any) -> Any:
    if isinstance(value, str):
        return Word(value)
    if isinstance(value, range):
        return list(value)
    return to_array(value).tolist() if isinstance(value, np.ndarray | np.generic) else value


def axis_from_start(axis: Any, ndim: int) -> int:
    if not -ndim <= (position := operator.index(axis)) < ndim:
        raise ValueError(f"axis {position} is out of range for an array of {ndim} dimensions")
    return position % ndim


def lacking(what: str) -> TypeError:
    return TypeError(f"arrayd has no {what}; np.asarray downloads an array, for NumPy to work on")


def is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) in (bool, int, str) and value == default)


def require_defaults(what: str, **options: Any) -> None:
    """Refuses those of NumPy's keywords that ask for something."""
    asked = [
        key
        for key, value in options.items()
        if key not in _DEFAULTS or not is_default(value, _DEFAULTS[key])
    ]
    if asked:
        raise lacking(f"{what} with {', '.join(asked)}")
