"""Reads lists, records and tables from Awkward, Arrow, Parquet or Python, and uploads them.

A library is imported only if the data is already one of its.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._array import Operations, RemoteArray
from ._convert import Array, to_array
from ._ragged import Ragged, map_fields


class _Lists(NamedTuple):
    values: Any  # an array, or a dictionary of fields
    lengths: Array


def upload_ragged(client: Operations, source: Any, columns: Sequence[str] | None) -> Ragged:
    found = _read(source, columns)
    if isinstance(found, Mapping):
        found = _merge(found)
    if not isinstance(found, _Lists):
        if found.ndim < 2:
            raise TypeError("this holds numbers, and not lists of them")
        count, length, *item = found.shape
        found = _Lists(found.reshape(count * length, *item), np.full(count, length))
    ragged: Ragged = _upload(client, found)
    return ragged


def upload_table(client: Operations, source: Any, columns: Sequence[str] | None) -> dict[str, Any]:
    if not isinstance(found := _read(source, columns), Mapping):
        raise TypeError("a table has named columns; ragged and asarray take a single one")
    table: dict[str, Any] = _upload(client, found)
    return table


def _upload(client: Operations, tree: Any) -> Any:
    """Lists of the same lengths share their offsets, which spares comparing those later."""
    shared: dict[bytes, RemoteArray] = {}

    def upload(column: Any) -> Any:
        if not isinstance(column, _Lists):
            return client.asarray(column)
        offsets = np.zeros(len(column.lengths) + 1, np.int64)
        np.cumsum(column.lengths, dtype=np.int64, out=offsets[1:])
        if (key := offsets.tobytes()) not in shared:
            shared[key] = client.asarray(offsets)
        return Ragged(map_fields(client.asarray, column.values), shared[key])

    return map_fields(upload, tree)


def _merge(columns: Mapping[str, Any]) -> _Lists:
    """Columns of lists, as lists of records."""
    lists = {key: _merge(x) if isinstance(x, Mapping) else x for key, x in columns.items()}
    if not lists:
        raise ValueError("a record needs at least one field")
    first = next(iter(lists.values()))
    for key, x in lists.items():
        if not isinstance(x, _Lists) or not np.array_equal(x.lengths, first.lengths):
            raise ValueError(
                f"the column {key!r} does not hold lists of the same lengths as the others; "
                "choose among them with columns=, or use client.table"
            )
    return _Lists({key: x.values for key, x in lists.items()}, first.lengths)


def _read(source: Any, columns: Sequence[str] | None = None) -> Any:
    """Gives an array, `_Lists`, or a dictionary of any of the three."""
    if isinstance(source, str | os.PathLike):
        source = importlib.import_module("pyarrow.parquet").read_table(source, columns=columns)
    elif columns is not None:
        return {name: _read(source[name]) for name in columns}
    if isinstance(source, Mapping):
        return {name: _read(column) for name, column in source.items()}
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if "pyarrow" in libraries:
        return _read_arrow(source)
    return _read_awkward(source) if "awkward" in libraries else _read_python(source)


def _as_lists(values: Any, lengths: Array) -> _Lists:
    def regular(x: Any) -> Any:
        if not isinstance(x, _Lists):
            return x
        if isinstance(x.values, Mapping) or len(widths := np.unique(x.lengths)) > 1:
            raise ValueError("arrayd has one level of ragged lists, and these hold further ones")
        return x.values.reshape(len(x.lengths), widths.sum(), *x.values.shape[1:])

    return _Lists(map_fields(regular, values), lengths)


def _read_awkward(x: Any) -> Any:
    ak = importlib.import_module("awkward")
    if x.ndim > 1 and (x.fields or not x.layout.purelist_isregular):
        lengths = _read_awkward(ak.num(x, axis=1))
        return _as_lists(_read_awkward(ak.flatten(x, axis=1)), lengths)
    if x.fields:
        return {name: _read_awkward(x[name]) for name in x.fields}
    _refuse_missing(ak.any(ak.is_none(x)))
    return ak.to_numpy(x, allow_missing=False)


def _read_arrow(x: Any) -> Any:
    pa, compute = importlib.import_module("pyarrow"), importlib.import_module("pyarrow.compute")
    if isinstance(x, pa.Table | pa.RecordBatch):
        found = {name: _read_arrow(x[name]) for name in x.schema.names}
        return found[""] if list(found) == [""] else found  # as Awkward writes what is no record
    if isinstance(x.type, pa.BaseExtensionType):
        chunks = x.chunks if isinstance(x, pa.ChunkedArray) else [x]
        return _read_arrow(pa.chunked_array([part.storage for part in chunks], x.type.storage_type))
    _refuse_missing(x.null_count)
    if pa.types.is_struct(x.type):
        return {each.name: _read_arrow(y) for each, y in zip(x.type, x.flatten(), strict=True)}
    if pa.types.is_nested(x.type):
        lengths = np.asarray(compute.list_value_length(x))
        return _as_lists(_read_arrow(compute.list_flatten(x)), lengths)
    return np.asarray(x)


def _read_python(lists: Any) -> Any:
    if isinstance(lists, np.ndarray | RemoteArray) and lists.dtype != object:
        return lists
    rows = list(lists)
    if rows and not any(map(np.iterable, rows)):
        return to_array(rows)
    if any(len(row) and isinstance(row[0], Mapping) for row in rows if isinstance(row, list)):
        values = map_fields(lambda *x: to_array(x), *(item for row in rows for item in row))
        return _Lists(values, np.array([*map(len, rows)], np.int64))
    rows = [to_array(row) for row in rows]
    filled = [row for row in rows if len(row)]  # NumPy takes [] for float64, which would spread
    values = np.concatenate(filled or rows or [np.empty(0)])
    if values.dtype.kind == "f" and filled and all(row.dtype.kind in "biu" for row in filled):
        values = to_array([item for row in filled for item in row.tolist()])  # int64 met uint64
    return _Lists(values, np.array([*map(len, rows)], np.int64))


def _refuse_missing(has_missing: object) -> None:
    if has_missing:
        raise ValueError("arrayd has no missing values or lists; fill or drop them first")
