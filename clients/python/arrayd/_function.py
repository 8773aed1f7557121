"""What `Client.function` makes of a Python function."""

from __future__ import annotations

import functools
import inspect
import threading
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from . import _saved, _tree
from ._array import RemoteArray
from ._convert import to_array
from ._forks import PerProcess
from ._handle import Handle, Layout
from ._private import Private
from ._tape import is_number
from ._tracing import TracingClient, is_input, trace_function
from ._wire import dtype_name

_MOST_TRACES = 64
_KEYS_OF_CALL = frozenset(
    {"out", "out_device", "device", "transfer", "max_device_memory", "timeout_ms", "dry_run"}
    | {"async", "free", "ttl", "persist", "if_version", "chain", "token", "shard", "group"}
)


class Function(PerProcess):
    """It is traced once for each signature, and a call is then one request. Any thread may call.

    `stats` are those of the last call.
    """

    def __init__(
        self, client: TracingClient, function: Callable[..., Any], options: Mapping[str, Any]
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.stats: dict[str, Any] = {}
        self._client = client
        self._function = function
        self._options = options
        self._prefix = ""  # the client's at the time of the traces, which go when it closes
        self._traces: dict[object, list[Private]] = {}
        super().__init__()

    def _start(self) -> None:
        self._lock = threading.RLock()

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self._function)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"Function({getattr(self._function, '__qualname__', self._function)})"

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if self._client._recording.recorder:
            return self._inline(args, keywords)
        private, values = self._find(args, keywords)
        result, self.stats = private.run(values)
        return result

    def save(self, name: str, /, *args: Any, **keywords: Any) -> _saved.SavedFunction:
        """Keeps it on the server for any caller, as it is traced with these example arguments.

        Keywords that the function does not name may be `persist` and `ttl`.
        """
        keeping: dict[str, Any] = {
            key: keywords.pop(key)
            for key in ("persist", "ttl")
            if key in keywords and key not in self._signature.parameters
        }
        bound = self._signature.bind(*args, **keywords)
        return _saved.save(self._client, name, self._function, bound, self._read, keeping)

    def _arguments_among(self, keys: Iterable[str]) -> list[str]:
        """The others are keys of the call."""
        return [
            key for key in keys if key not in _KEYS_OF_CALL or key in self._signature.parameters
        ]

    def _inline(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Its steps join those around it, so that the server can fuse them."""
        client, leaves = self._client, list[Any]()
        structure = _tree.flatten((args, keywords), leaves)
        lifted = [client.apply("put", x=x) if isinstance(x, np.ndarray) else x for x in leaves]
        args, keywords = _tree.unflatten(structure, lifted)
        return self._function(*args, **keywords)

    def _find(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Private, list[Any]]:
        """The trace that suits these arguments, and the values that its inputs are taken from."""
        if keywords:  # so that naming an argument makes no new signature
            bound = self._signature.bind(*args, **keywords)
            args, keywords = bound.args, bound.kwargs
        given: list[Any] = []
        structure = _tree.flatten((args, keywords) if keywords else args, given)
        leaves = [self._read(leaf) for leaf in given]
        key = structure, bool(keywords), _device_of(leaves) or 0, *map(self._type_of, leaves)
        if found := self._recall(key, leaves):
            return found

        def call(stand_ins: list[Any]) -> Any:
            tree = _tree.unflatten(structure, stand_ins)
            return self._function(*tree[0], **tree[1]) if keywords else self._function(*tree)

        with self._lock:
            return self._recall(key, leaves) or self._trace(key, leaves, call)

    def _read(self, leaf: Any) -> Any:
        if isinstance(leaf, RemoteArray):
            handle: Handle = self._client._handle_of(leaf)
            # An element that is only here goes with the call, and not in an upload before it.
            return handle if handle.name or handle.values is None else handle.values
        if is_number(leaf) or isinstance(leaf, type) or not hasattr(leaf, "__array__"):
            return leaf
        return leaf if isinstance(leaf, str) else to_array(leaf)

    def _type_of(self, leaf: Any) -> object:
        """What a trace may assume of an argument."""
        if isinstance(leaf, Handle):
            layout: Layout | None = None if leaf.pending else leaf.layout
            if layout is None:
                name = leaf._resident_name()
                layout = leaf.layout or self._client.info(name)
            return layout["dtype"], *layout["shape"]
        if isinstance(leaf, np.ndarray):
            return dtype_name(leaf.dtype), *leaf.shape
        return type(leaf) if is_input(leaf) else (type(leaf), leaf)

    def _recall(self, key: object, leaves: list[Any]) -> tuple[Private, list[Any]] | None:
        if self._prefix is not self._client._scratch.prefix:
            self._traces, self._prefix = {}, self._client._scratch.prefix
        try:
            candidates = self._traces.get(key, ())
        except TypeError as error:
            raise TypeError(
                "the arguments of a traced function are arrays, numbers and hashable values, "
                f"in tuples, lists and dictionaries: {error}"
            ) from None
        for private in candidates:
            if (values := private.tape.replay(leaves)) is not None:
                return private, values
        return None

    def _trace(
        self, key: object, leaves: list[Any], call: Callable[[list[Any]], Any]
    ) -> tuple[Private, list[Any]]:
        device = self._options.get("device", _device_of(leaves))
        traced = trace_function(self._client, call, leaves, device)
        private, values = Private(self._client, traced, self._options), traced.tape.replay(leaves)
        assert values is not None
        private.define(values)
        # Lists are replaced and never changed, since other threads read them without the lock.
        self._traces[key] = [private, *self._traces.pop(key, ())]
        if sum(map(len, self._traces.values())) > _MOST_TRACES:
            oldest = next(iter(self._traces))
            self._traces[oldest] = self._traces[oldest][:-1]
            if not self._traces[oldest]:
                del self._traces[oldest]
        return private, values


def _device_of(leaves: list[Any]) -> int | None:
    """Of the first remote argument. A trace keeps its NumPy arrays there."""
    for leaf in leaves:
        if isinstance(leaf, Handle) and leaf.layout:
            device = leaf.layout.get("device")
            return device if type(device) is int else None
    return None
