"""`client.linalg`, which mirrors numpy.linalg and adds the triangular solves."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from ._array import ArrayClient, RemoteArray, apply
from ._methods import Axes
from ._operands import operand, plain


class SlogdetResult(NamedTuple):
    sign: RemoteArray
    logabsdet: RemoteArray


class Linalg:
    """Inputs may be local or remote. Further keywords are arguments or keys of the call.

    The lower triangle is the default. `lower=`, as SciPy spells it, is the opposite of `upper=`.
    """

    def __init__(self, client: ArrayClient) -> None:
        self._client = client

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
        fields = SlogdetResult._fields
        return SlogdetResult(
            *self._client.apply_many("slogdet", fields, x=operand(a), **plain(options))
        )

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
