"""`client.xp`, the namespace of the Python array API standard.

Each public function of this package's modules is one of the standard's. It takes the operations
that it is written with first, so it can also serve NumPy's function of that name on eager arrays.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from types import MethodType, ModuleType, SimpleNamespace
from typing import Any

from .._array import API_VERSIONS
from .._fft import FFT
from .._lazy import Lazy
from .._linalg import Linalg
from .._operands import SPECIAL
from . import creation, dtypes, elementwise, searching, shapes, statistics

FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: value
    for module in (creation, dtypes, elementwise, searching, shapes, statistics)
    for name, value in vars(module).items()
    if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
}


def namespace(lazy: Lazy) -> ModuleType:
    xp = ModuleType("arrayd.xp", "The array API standard, on the server of one client.")
    info = dtypes._Inspection(lazy.client._as_caller)

    def __array_namespace_info__() -> object:
        return info

    vars(xp).update(
        {name: MethodType(function, lazy) for name, function in FUNCTIONS.items()},
        **{name: dtype.type for name, dtype in dtypes.DTYPES.items()},
        **{"e": math.e, "inf": math.inf, "nan": math.nan, "newaxis": None, "pi": math.pi},
        fft=FFT(lazy),
        linalg=Linalg(lazy),
        special=SimpleNamespace(**{op: MethodType(elementwise._unary(op), lazy) for op in SPECIAL}),
        __array_api_version__=API_VERSIONS[-1],
        __array_namespace_info__=__array_namespace_info__,
    )
    return xp
