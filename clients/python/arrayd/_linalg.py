"""`client.linalg` and `xp.linalg`, which mirror numpy.linalg and add the triangular solves."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _products
from ._array import Operations, RemoteArray, apply
from ._methods import Axes
from ._operands import axis_from_start, operand, plain

Results = TypeVar("Results", bound=NamedTuple)


class SlogdetResult(NamedTuple):
    sign: RemoteArray
    logabsdet: RemoteArray


class EigResult(NamedTuple):
    eigenvalues: RemoteArray
    eigenvectors: RemoteArray


class QRResult(NamedTuple):
    Q: RemoteArray
    R: RemoteArray


class SVDResult(NamedTuple):
    U: RemoteArray
    S: RemoteArray
    Vh: RemoteArray


class LstsqResult(NamedTuple):
    x: RemoteArray
    residuals: RemoteArray
    rank: RemoteArray
    s: RemoteArray


def _triangle(uplo: str | None) -> bool | None:
    """Whether NumPy's `UPLO` names the upper one."""
    if uplo is not None and uplo.upper() not in ("L", "U"):
        raise ValueError(f"UPLO is 'L' or 'U', and not {uplo!r}")
    return None if uplo is None else uplo.upper() == "U"


class Linalg:
    """Inputs may be local or remote. Further keywords are arguments or keys of the call.

    The lower triangle is the default. `lower=`, as SciPy spells it, is the opposite of `upper=`.
    """

    def __init__(self, client: Operations) -> None:
        self._client = client

    def _several(
        self, kind: type[Results], op: str, arrays: dict[str, Any], options: dict[str, Any]
    ) -> Results:
        given = {key: operand(x) for key, x in arrays.items() if x is not None}
        return kind._make(self._client.apply_many(op, kind._fields, **given, **plain(options)))

    def cholesky(self, a: ArrayLike, *, upper: bool | None = None, **options: Any) -> RemoteArray:
        return apply(self._client, "cholesky", {"x": a}, upper=upper, **options)

    def cho_solve(
        self, factor: ArrayLike, b: ArrayLike, *, upper: bool | None = None, **options: Any
    ) -> RemoteArray:
        """Solves A·x = b, where `factor` is what `cholesky` gave for A."""
        return apply(self._client, "cho_solve", {"factor": factor, "b": b}, upper=upper, **options)

    def solve_triangular(
        self, a: ArrayLike, b: ArrayLike, *, upper: bool | None = None, **options: Any
    ) -> RemoteArray:
        """Unlike SciPy's, this reads the lower triangle by default."""
        return apply(self._client, "solve_triangular", {"a": a, "b": b}, upper=upper, **options)

    def solve(self, a: ArrayLike, b: ArrayLike, **options: Any) -> RemoteArray:
        return apply(self._client, "solve", {"a": a, "b": b}, **options)

    def inv(self, a: ArrayLike, **options: Any) -> RemoteArray:
        return apply(self._client, "inv", {"x": a}, **options)

    def matmul(self, a: ArrayLike, b: ArrayLike, **options: Any) -> RemoteArray:
        return apply(self._client, "matmul", {"a": a, "b": b}, **options)

    def slogdet(self, a: ArrayLike, **options: Any) -> SlogdetResult:
        return self._several(SlogdetResult, "slogdet", {"x": a}, options)

    def det(self, a: ArrayLike, **options: Any) -> RemoteArray:
        return apply(self._client, "det", {"x": a}, **options)

    def norm(
        self,
        x: ArrayLike,
        ord: float | str | None = None,
        axis: Axes = None,
        keepdims: bool = False,
        **options: Any,
    ) -> RemoteArray:
        return apply(
            self._client, "norm", {"x": x}, ord=ord, axis=axis, keepdims=keepdims, **options
        )

    def matrix_norm(
        self, x: ArrayLike, /, *, keepdims: bool = False, ord: float | str | None = "fro"
    ) -> RemoteArray:
        return self.norm(x, ord, (-2, -1), keepdims)

    def vector_norm(
        self, x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
    ) -> RemoteArray:
        array = self._client.asarray(x)
        given = range(array.ndim) if axis is None else np.ravel(axis)
        axes = [axis_from_start(at, array.ndim) for at in given]
        if len(axes) == 1:
            return self.norm(array, ord, axes[0], keepdims)
        others, shape = [at for at in range(array.ndim) if at not in axes], array.shape
        with self._client.program():
            lengths = [*(shape[at] for at in others), math.prod(shape[at] for at in axes)]
            norms = self.norm(array.transpose(others + axes).reshape(lengths), ord, -1)
            return norms._apply("expand_dims", axis=axes) if keepdims else norms

    def eigh(self, a: ArrayLike, UPLO: str | None = None, **options: Any) -> EigResult:
        return self._several(EigResult, "eigh", {"x": a}, {"upper": _triangle(UPLO), **options})

    def eigvalsh(self, a: ArrayLike, UPLO: str | None = None, **options: Any) -> RemoteArray:
        return apply(self._client, "eigvalsh", {"x": a}, **{"upper": _triangle(UPLO), **options})

    def eig(self, a: ArrayLike, **options: Any) -> EigResult:
        """The results are complex, even where all of them are real numbers."""
        return self._several(EigResult, "eig", {"x": a}, options)

    def eigvals(self, a: ArrayLike, **options: Any) -> RemoteArray:
        return apply(self._client, "eigvals", {"x": a}, **options)

    def qr(self, a: ArrayLike, mode: str = "reduced", **options: Any) -> Any:
        if mode != "r":
            return self._several(QRResult, "qr", {"x": a}, {"mode": mode, **options})
        return self.qr(a, **options).R

    def svd(
        self,
        a: ArrayLike,
        full_matrices: bool = True,
        compute_uv: bool = True,
        hermitian: bool = False,
        **options: Any,
    ) -> Any:
        if not compute_uv:
            return self.svdvals(a, **options)
        options["full_matrices"] = bool(full_matrices)
        return self._several(SVDResult, "svd", {"x": a}, options)

    def svdvals(self, a: ArrayLike, **options: Any) -> RemoteArray:
        return apply(self._client, "svdvals", {"x": a}, **options)

    def pinv(
        self,
        a: ArrayLike,
        rcond: Any = None,
        hermitian: bool = False,
        *,
        rtol: Any = None,
        **options: Any,
    ) -> RemoteArray:
        """The default tolerance is the standard's: epsilon, times the longer side."""
        if rcond is not None and rtol is not None:
            raise ValueError("rcond and rtol are the same thing, so give only one")
        rtol = rcond if rtol is None else rtol
        arrays = {"x": a} if rtol is None else {"x": a, "rtol": rtol}
        return apply(self._client, "pinv", arrays, **options)

    def lstsq(self, a: ArrayLike, b: ArrayLike, rcond: Any = None, **options: Any) -> LstsqResult:
        """Unlike NumPy's, it is batched, and gives the residuals whatever the rank."""
        return self._several(LstsqResult, "lstsq", {"a": a, "b": b, "rcond": rcond}, options)

    def matrix_rank(
        self, A: ArrayLike, tol: Any = None, hermitian: bool = False, *, rtol: Any = None
    ) -> RemoteArray:
        if tol is not None and rtol is not None:
            raise ValueError("give tol or rtol, and not both")
        x = self._client.asarray(A)
        with self._client.program():
            s = self.svdvals(x if x.ndim > 1 else x.reshape(1, -1))
            if tol is None:
                default = max(x.shape[-2:], default=1) * float(np.finfo(s.dtype).eps)
                tol = s.max(-1) * (default if rtol is None else rtol)
            return (s > self._client.asarray(tol)[..., None]).sum(-1)

    def matrix_power(self, a: ArrayLike, n: int) -> RemoteArray:
        x, n = self._client.asarray(a), operator.index(n)
        if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
            raise np.linalg.LinAlgError(f"an array of shape {x.shape} holds no square matrices")
        with self._client.program():
            if n == 0:
                unit = self._client.apply("eye", n=x.shape[-1], dtype=x.dtype)
                return unit._apply("broadcast_to", shape=x.shape).copy()
            power = x = x if n > 0 else self.inv(x)
            for bit in f"{abs(n):b}"[1:]:
                power = power @ power @ x if bit == "1" else power @ power
            return power.copy()

    def cross(self, a: ArrayLike, b: ArrayLike, /, *, axis: int = -1) -> RemoteArray:
        return _products.cross(self._client, a, b, axis=axis)

    def outer(self, a: ArrayLike, b: ArrayLike, /) -> RemoteArray:
        if np.ndim(a) != 1 or np.ndim(b) != 1:
            raise ValueError(f"outer takes vectors, not the shapes {np.shape(a)} and {np.shape(b)}")
        return _products.outer(self._client, a, b)

    def tensordot(self, a: ArrayLike, b: ArrayLike, /, *, axes: Any = 2) -> RemoteArray:
        return _products.tensordot(self._client, a, b, axes)

    def vecdot(self, a: ArrayLike, b: ArrayLike, /, *, axis: int = -1) -> RemoteArray:
        return _products.vecdot(self._client, a, b, axis=axis)

    def diagonal(self, x: ArrayLike, /, *, offset: int = 0) -> RemoteArray:
        return self._client.asarray(x).diagonal(offset, -2, -1)

    def trace(self, x: ArrayLike, /, *, offset: int = 0, dtype: Any = None) -> RemoteArray:
        return _products.trace(self._client, x, offset, -2, -1, dtype)

    def matrix_transpose(self, x: ArrayLike, /) -> RemoteArray:
        return self._client.asarray(x).mT
