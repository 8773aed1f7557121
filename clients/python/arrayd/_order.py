"""NumPy's functions of order, sets and histograms, where their arguments are not the server's."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ._array import Operations, RemoteArray, apply
from ._methods import Axes
from ._operands import lacking, operand, plain, require_defaults, typed


def _sort(
    op: str,
    client: Operations,
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> RemoteArray:
    """The server's is always stable, which suits every `kind`."""
    if order is not None:
        raise lacking(f"{op} with order")
    with client.program():
        x = a.ravel() if axis is None else a
        return apply(client, op, {"x": x}, axis=axis, descending=descending)


def _quantile(
    op: str,
    whole: int,
    client: Operations,
    a: Any,
    q: Any,
    axis: Axes = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    **others: Any,
) -> RemoteArray:
    require_defaults(op, out=out, **others)
    with client.program():
        arrays = {"x": a, "q": q if whole == 1 else operand(q) / whole}
        return apply(client, op, arrays, axis=axis, keepdims=bool(keepdims), method=method)


def _unique(
    client: Operations,
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    if axis is not None and (ar.ndim != 1 or axis not in (0, -1)):
        raise lacking("unique of rows")
    wanted = [True, return_index, return_inverse, return_counts]
    if not any(wanted[1:]):
        return client.apply("unique", x=ar, equal_nan=equal_nan)
    names = ["values", "indices", "inverse_indices", "counts"]
    with client.program():  # which computes only those that are kept
        return tuple(
            itertools.compress(
                client.apply_many("unique_all", names, x=ar, equal_nan=equal_nan), wanted
            )
        )


def _isin(
    client: Operations,
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> RemoteArray:
    arrays = {"x": typed(element), "values": typed(test_elements)}
    return apply(client, "isin", arrays, invert=bool(invert))


def _histogram(
    client: Operations,
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
) -> tuple[RemoteArray, ...]:
    if density:
        raise lacking("histogram with density")
    if isinstance(bins, RemoteArray) and not bins.ndim:  # it decides a shape
        bins = bins.item()
    return client.apply_many(
        "histogram",
        ["counts", "edges"],
        x=operand(a),
        bins=operand(bins),
        weights=None if weights is None else operand(weights),
        **plain({"range": range}),
    )


def _histogramdd(
    client: Operations,
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
) -> tuple[RemoteArray, list[RemoteArray]]:
    if density:
        raise lacking("histogramdd with density")
    has_edges = np.iterable(bins) and any(map(np.ndim, bins))
    if has_edges and not all(map(np.ndim, bins)):
        raise lacking("histogramdd with edges for some axes and counts for others")
    binning: dict[str, Any] = (
        {"edges": [*map(typed, bins)]}
        if has_edges
        else plain({"bins": np.asarray(bins), "range": range})
    )
    with client.program():
        if isinstance(sample, list | tuple):
            sample = client.apply("stack", arrays=[*map(typed, sample)], axis=1)
        x = typed(sample).reshape(-1, 1) if np.ndim(sample) == 1 else typed(sample)
        weights = None if weights is None else typed(weights)
        counts, edges = client.apply_many(
            "histogramdd", ["counts", "edges"], x=x, weights=weights, **binning
        )
        lengths = [*map(len, bins)] if has_edges else np.broadcast_to(bins, x.shape[1]) + 1
        ends = itertools.pairwise([0, *np.cumsum(lengths)])
        return counts.astype(float), [edges[start:stop] for start, stop in ends]


def _histogram2d(
    client: Operations, x: Any, y: Any, bins: Any = 10, *args: Any, **options: Any
) -> tuple[RemoteArray, ...]:
    is_shared = np.iterable(bins) and len([*bins]) != 2
    counts, edges = _histogramdd(
        client, [x, y], [bins] * 2 if is_shared else bins, *args, **options
    )
    return counts, *edges


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{op: functools.partial(_sort, op) for op in ("sort", "argsort")},
    **{
        f"{nan}{name}": functools.partial(_quantile, f"{nan}quantile", whole)
        for nan in ("", "nan")
        for name, whole in [("quantile", 1), ("percentile", 100)]
    },
    "unique": _unique,
    "isin": _isin,
    "histogram": _histogram,
    "histogramdd": _histogramdd,
    "histogram2d": _histogram2d,
}
