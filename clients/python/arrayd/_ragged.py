"""Lists of different lengths, as flat values and offsets."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

from . import _indexing
from ._array import Operations, RemoteArray, apply
from ._lists import Lists, from_start
from ._operands import COMPARISONS, REDUCERS, lacking, operand, require_defaults, typed

Method = TypeVar("Method", bound=Callable[..., Any])

_BITWISE = frozenset([np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert])
_ALL = slice(None)


def map_fields(function: Callable[..., Any], values: Any, *others: Any) -> Any:
    """Applies it to an array; or to each field of a record, and the same field of the others."""
    shapes = {frozenset(x) if isinstance(x, Mapping) else None for x in (values, *others)}
    if len(shapes) > 1:
        raise ValueError("these records must have the same fields")
    if not isinstance(values, Mapping):
        return function(values, *others)
    return {key: map_fields(function, x, *(y[key] for y in others)) for key, x in values.items()}


def _columns(values: Any) -> list[Any]:
    found: list[Any] = []
    map_fields(found.append, values)
    return found


def _one_request(method: Method) -> Method:
    """Its local variables are gone when the block ends, so the server keeps none of them."""

    @functools.wraps(method)
    def together(self: Ragged, *args: Any, **options: Any) -> Any:
        with self._operations.program():
            return method(self, *args, **options)

    return cast(Method, together)


def _reducer(name: str) -> Callable[..., Any]:
    return lambda self, **options: self.reduce(name, **options)


@dataclass(frozen=True, eq=False)
class Ragged(NDArrayOperatorsMixin):
    """List i is `values[offsets[i]:offsets[i + 1]]`. It never changes.

    For lists of records, `values` is a dictionary of fields, and whatever gives one item for each
    list gives a dictionary too.
    """

    values: Any
    offsets: RemoteArray
    _known_lists: Lists | None = field(default=None, init=False, repr=False)
    _is_mask: bool = field(default=False, init=False, repr=False)  # known without asking

    __hash__ = object.__hash__

    def __post_init__(self) -> None:
        if not (columns := _columns(self.values)):
            raise ValueError("a record needs at least one field")
        handles = [x._handle for x in columns if isinstance(x, RemoteArray)]
        sizes = {x.layout["shape"][0] for x in handles if x.layout and x.layout["shape"]}
        if len(sizes) > 1:
            raise ValueError(f"the fields of a record have {sorted(sizes)} values, which differ")
        if sizes:
            vars(self)["_known_lists"] = Lists(self.offsets, sizes.pop())

    @classmethod
    def _of(cls, values: Any, lists: Lists, is_mask: bool = False) -> Ragged:
        made = cls(values, lists.offsets)
        vars(made).update(_known_lists=made._known_lists or lists, _is_mask=is_mask)
        return made

    @property
    def _lists(self) -> Lists:
        return self._known_lists or Lists(self.offsets, len(_columns(self.values)[0]))

    @property
    def _operations(self) -> Operations:
        return self.offsets._operations

    @property
    def _numbers(self) -> RemoteArray:
        if self.fields:
            raise TypeError(f"these are records; choose one of the fields {self.fields}")
        return cast(RemoteArray, self.values)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __bool__(self) -> bool:
        if self._is_mask:
            raise ValueError("a comparison of ragged lists has many answers; use np.any or np.all")
        return len(self) > 0

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError("ragged lists are no NumPy array; use flatten() and lengths, or tolist()")

    def tolist(self) -> list[list[Any]]:
        def items(values: Any) -> Any:
            if not isinstance(values, Mapping):
                return values.tolist()
            rows = zip(*map(items, values.values()), strict=True)
            return [dict(zip(values, row, strict=True)) for row in rows]

        flat = items(self.values)
        return [flat[start:stop] for start, stop in itertools.pairwise(self.offsets.tolist())]

    @property
    @_one_request
    def lengths(self) -> RemoteArray:
        return Lists(self.offsets).lengths

    @_one_request
    def flatten(self) -> Any:
        """The values that are in a list."""
        return self.values if self._lists.size is None else self[:].values

    @property
    def fields(self) -> list[str]:
        return list(self.values) if isinstance(self.values, Mapping) else []

    def __getattr__(self, name: str) -> Ragged:
        if name.startswith("_") or name == "values" or name not in self.fields:
            raise AttributeError(f"these ragged lists have no attribute or field {name!r}")
        return self._field(name)

    def _field(self, name: str) -> Ragged:
        if name not in self.fields:
            raise KeyError(f"there is no field {name!r} among {self.fields}")
        return self.with_values(self.values[name])

    @staticmethod
    def zip(fields: Mapping[str, Any]) -> Ragged:
        """Records, from ragged fields. A number, or one for each list, is broadcast."""
        first = next((x for x in fields.values() if isinstance(x, Ragged)), None)
        if first is None:
            raise ValueError("at least one field of a record must be ragged")
        return first._zip({}, fields)

    def with_fields(self, **fields: Any) -> Ragged:
        """These records, with further fields as `zip` takes them, or with some replaced."""
        if not self.fields:
            raise TypeError("these lists hold no records; Ragged.zip makes some")
        return self._zip(self.values, fields)

    @_one_request
    def _zip(self, kept: Mapping[str, Any], fields: Mapping[str, Any]) -> Ragged:
        added = {
            key: x if isinstance(x, Ragged) else self.broadcast(x) for key, x in fields.items()
        }
        self._lists.require_same([Lists(x.offsets) for x in added.values()])
        return self.with_values({**kept, **{key: x.values for key, x in added.items()}})

    def with_values(self, values: Any) -> Ragged:
        """The same lists, with as many other flat values."""
        remote = map_fields(self._operations.asarray, values)
        return (
            self._of(remote, self._known_lists)
            if self._known_lists
            else Ragged(remote, self.offsets)
        )

    @_one_request
    def broadcast(self, x: ArrayLike) -> Ragged:
        """The same lists, with `x[i]`, or the number `x`, as each item of list i."""
        each = typed(x)
        if (not isinstance(each, RemoteArray) or each._handle.layout) and not each.ndim:
            each = apply(self._operations, "broadcast_to", {"x": each}, shape=len(self))
        return self.with_values(self._lists.broadcast(each))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or "out" in options:
            raise lacking(f"{ufunc.__name__} of ragged lists in this form")
        is_mask = ufunc.__name__ in COMPARISONS or (
            ufunc in _BITWISE and all(isinstance(x, Ragged) and x._is_mask for x in inputs)
        )
        return self._map(functools.partial(ufunc, **options), inputs, is_mask)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        if function is np.clip or (function is np.where and len(args) == 3):
            return self._map(functools.partial(function, **options), args)
        if (name := function.__name__) in REDUCERS:
            return self._reduce_as_numpy(name, *args[1:], **options)
        raise lacking(f"numpy.{name} of ragged lists")

    @_one_request
    def _reduce_as_numpy(self, name: str, axis: int | None = None, **options: Any) -> Any:
        if axis not in (None, 1, -1):
            raise lacking(f"{name} of ragged lists along axis {axis}")
        if axis is None:
            return self.with_values(self._numbers).flatten()._reduce(name, **options)
        spread = {"ddof": options.pop("ddof")} if "ddof" in options else {}
        require_defaults(name, **options)
        return self.reduce(name, **spread)

    @_one_request
    def _map(
        self, function: Callable[..., Any], inputs: Sequence[Any], is_mask: bool = False
    ) -> Any:
        def flat(x: Any) -> Any:
            if isinstance(x, Ragged):
                return x._numbers
            return self._lists.broadcast(x) if np.ndim(x) else x

        self._lists.require_same([Lists(x.offsets) for x in inputs if isinstance(x, Ragged)])
        result = function(*map(flat, inputs))
        if isinstance(result, tuple):
            return tuple(map(self.with_values, result))
        return self._of(result, self._lists, is_mask)

    @_one_request
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self._field(index)
        if isinstance(index, list) and index and all(isinstance(key, str) for key in index):
            return self.with_values({key: self._field(key).values for key in index})
        if isinstance(index, Ragged):
            is_mask = index._is_mask or index._numbers.dtype.kind == "b"
            return self.filter(index) if is_mask else self._take_many(index)
        if not isinstance(index, tuple):
            return self._pick(index)
        if len(index) != 2:
            raise IndexError("ragged lists take one index for the lists, and one for their items")
        outer, inner = index
        lists = self if isinstance(outer, slice) and outer == _ALL else self._pick(outer)
        if isinstance(lists, Ragged):
            return lists._within(inner)
        return map_fields(lambda x: x[inner], lists)

    def _pick(self, index: Any) -> Any:
        (item,) = _indexing.read((index,), is_traced=False)
        if isinstance(item, slice) or np.ndim(item) == 1:
            return self._gather(*self._lists.pick(item))
        if type(item) is not int:
            raise IndexError("lists are selected by a position, a slice or a vector")
        if not -len(self) <= item < len(self):
            raise IndexError(f"index {item} is out of bounds for {len(self)} lists")
        return self._pick([item]).values

    def _within(self, index: Any) -> Any:
        (item,) = _indexing.read((index,), is_traced=False)
        if isinstance(item, slice):
            return self._gather(*self._lists.cut(item))
        if type(item) is not int:
            raise IndexError("the items of lists are selected by a position or a slice")
        return self.take(from_start(item, self.lengths))

    def _gather(self, positions: RemoteArray, lists: Lists) -> Ragged:
        return self._of(map_fields(lambda x: x.take(positions, 0), self.values), lists)

    def _take_many(self, index: Ragged) -> Ragged:
        if index._numbers.dtype.kind not in "iu":
            raise IndexError(f"a ragged index holds integers or bools, not {index.values.dtype}")
        index = index if index._lists.size is None else index[:]
        lists = index._lists
        places = from_start(index.values.astype(np.int64), lists.broadcast(self.lengths))
        # This is what refuses a position that would reach into the next list.
        self.take(index.with_values(places).reduce("max", initial=-1))
        return self._gather(places + lists.broadcast(self._lists.starts), lists)

    @_one_request
    def take(self, index: ArrayLike, fill: ArrayLike = 0) -> Any:
        """One item from each list, or `fill` where `index` is -1."""

        def take(x: RemoteArray) -> RemoteArray:
            arrays = {"x": x, "offsets": self.offsets, "index": index, "fill": operand(fill, x)}
            return apply(self._operations, "segment_take", arrays)

        return map_fields(take, self.values)

    @_one_request
    def filter(self, mask: ArrayLike | Ragged) -> Ragged:
        """Keeps the items where `mask`, which is ragged or as long as `values`, is true."""
        if isinstance(mask, Ragged):
            Lists(self.offsets).require_same([Lists(mask.offsets)])
        keep = operand(mask._numbers if isinstance(mask, Ragged) else mask)
        return self._remake(
            "segment_filter", lambda x: {"x": x, "offsets": self.offsets, "mask": keep}, self.values
        )

    @_one_request
    def concatenate(self, *others: Ragged) -> Ragged:
        """List i holds the items of this list i, and then those of the others'."""
        offsets, values = zip(*((x.offsets, x.values) for x in (self, *others)), strict=True)
        return self._remake("segment_concatenate", lambda *x: {"x": x, "offsets": offsets}, *values)

    def _remake(self, op: str, arguments: Callable[..., Any], *values: Any) -> Ragged:
        """Applies to each field an operation that gives them all the same new offsets."""
        results = map_fields(
            lambda *x: self._operations.apply_many(op, ["values", "offsets"], **arguments(*x)),
            *values,
        )
        return self._of(map_fields(operator.itemgetter(0), results), Lists(_columns(results)[0][1]))

    @_one_request
    def reduce(self, reducer: str, **options: Any) -> Any:
        """One value for each list, by a reducer such as "sum", "argmax" or "count"."""
        return map_fields(
            lambda x: self._run("segment_reduce", x, reducer=reducer, **options), self.values
        )

    sum, prod, mean = _reducer("sum"), _reducer("prod"), _reducer("mean")
    min, max, any, all = _reducer("min"), _reducer("max"), _reducer("any"), _reducer("all")
    argmin, argmax = _reducer("argmin"), _reducer("argmax")

    def _run(self, op: str, x: RemoteArray, **options: Any) -> RemoteArray:
        return apply(self._operations, op, {"x": x, "offsets": self.offsets}, **options)

    def sort(self, descending: bool = False) -> Ragged:
        return self.with_values(self._run("segment_sort", self._numbers, descending=descending))

    def argsort(self, descending: bool = False) -> Ragged:
        """Positions in each list, as an index takes them: `jets[jets.pt.argsort()]`."""
        return self.with_values(self._run("segment_argsort", self._numbers, descending=descending))

    @_one_request
    def local_index(self) -> Ragged:
        """Each item's position in its list."""
        return self.with_values(self._lists.places())

    @_one_request
    def combinations(self, n: int = 2, replacement: bool = False) -> tuple[Ragged, ...]:
        """Every choice of `n` items of a list, in the order of itertools: one array per member."""
        n = operator.index(n)
        members, lists = Lists(self.offsets).combine(
            "segment_combinations", n, offsets=self.offsets, n=n, replacement=bool(replacement)
        )
        return tuple(self._gather(positions, lists) for positions in members)

    @_one_request
    def cartesian(self, *others: Ragged, nested: bool = False) -> tuple[Ragged, ...]:
        """Every way to take an item from each of these arrays' list i: one array per member.

        With `nested` there is a list for each of this array's values, so that a reduction gives
        what `with_values` takes.
        """
        arrays = self, *others
        members, lists = Lists(self.offsets).combine(
            "segment_cartesian", len(arrays), offsets=[x.offsets for x in arrays]
        )
        if nested:
            ways = functools.reduce(operator.mul, [x.lengths for x in others], 1)
            lists = Lists.of_lengths(self.broadcast(ways).values)
        return tuple(x._gather(at, lists) for x, at in zip(arrays, members, strict=True))


# It never changes, so `x += 1` makes a new one.
for _name, _method in vars(NDArrayOperatorsMixin).items():
    if hasattr(NDArrayOperatorsMixin, _in_place := f"__i{_name[2:]}"):
        setattr(Ragged, _in_place, _method)
