"""Functions that the server keeps under a name, for any caller."""

from __future__ import annotations

import contextlib
import inspect
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import _tree
from ._caller import CALL_FAILURES
from ._errors import Error
from ._handle import Handle
from ._job import Job
from ._scratch import PRIVATE
from ._steps import Output, blame
from ._tape import is_number
from ._tracing import Traced, TracingClient, is_input, trace_function
from ._wire import FunctionName, map_arguments


class SavedFunction:
    """Calls go to whatever the name holds then. `inputs`, `results` and `doc` are as they were."""

    def __init__(self, client: TracingClient, name: str, definition: Mapping[str, Any]) -> None:
        self.name = FunctionName(name)
        self.inputs = _words(definition.get("inputs"))
        self.results = [result.removeprefix("$") for result in _words(definition.get("return"))]
        self.doc: str = definition.get("doc") or ""
        self._client = client

    def __repr__(self) -> str:
        return f"SavedFunction({self.name}({', '.join(self.inputs)}) -> {', '.join(self.results)})"

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        """As `Client.apply`. Gives a remote array, or a tuple of them in the order of `results`."""
        named = self._name(args, keywords)
        if len(self.results) == 1:
            return self._client.apply(self.name, **named)
        return self._client.apply_many(self.name, self.results, **named) or None

    def call(self, /, *args: Any, **keywords: Any) -> Any:
        """As `Client.call`."""
        return self._client.call(self.name, **self._name(args, keywords))

    def submit(self, /, *args: Any, **keywords: Any) -> Job:
        """As `Client.submit`."""
        return self._client._as_caller.submit(self.name, **self._name(args, keywords))

    def _name(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        if len(args) > len(self.inputs):
            raise TypeError(f"{self.name} takes {len(self.inputs)} inputs, not {len(args)}")
        named = dict(zip(self.inputs, args, strict=False))
        if twice := named.keys() & keywords.keys():
            raise TypeError(f"{self.name} got two values for {min(twice)}")
        return {**named, **keywords}


def _words(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


class Functions(Mapping[str, SavedFunction]):
    """The namespace's functions, less clients' private ones. Each look is a request."""

    def __init__(self, client: TracingClient) -> None:
        self._client = client

    def __getitem__(self, name: str) -> SavedFunction:
        return SavedFunction(self._client, name, self._client.call("function_get", name=name))

    def __iter__(self) -> Iterator[str]:
        names = (item["name"] for item in self._client.call("function_list")["functions"])
        return (name for name in names if not name.startswith(PRIVATE))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __delitem__(self, name: str) -> None:
        captured = _captured_by(self._client, name)
        self._client.call("function_delete", name=name)
        if captured:
            self._client._as_caller.delete(captured)

    def put(
        self, name: str, steps: Sequence[Any], returns: Sequence[str] = (), **keys: Any
    ) -> SavedFunction:
        """Defines one by its steps. `keys` are `inputs`, `defaults`, `doc`, `persist` and `ttl`."""
        return _replace(self._client, name, {"steps": steps, "return": returns, **keys}, {})


def save(
    client: TracingClient,
    name: str,
    function: Callable[..., Any],
    bound: inspect.BoundArguments,
    read: Callable[[Any], Any],
    keeping: Mapping[str, Any],
) -> SavedFunction:
    """Its inputs are the arrays and numbers among the arguments, named after their parameters."""
    bound.apply_defaults()
    given: list[Any] = []
    structure = _tree.flatten(dict(bound.arguments), given)
    leaves, names = [read(leaf) for leaf in given], _tree.labels(structure)

    def call(stand_ins: list[Any]) -> Any:
        bound.arguments = _tree.unflatten(structure, stand_ins)
        return function(*bound.args, **bound.kwargs)

    # A number whose value the trace needs is fixed, and must not pass for an input.
    fixed: set[int] = set()
    while True:
        traced = trace_function(client, call, leaves, None, names, fixed)
        if not (pinned := traced.tape.pinned_leaves()):
            break
        fixed |= pinned
    inputs = [output for output, _ in traced.inputs]
    defaults = {
        key: parameter.default
        for key, parameter in bound.signature.parameters.items()
        if is_number(parameter.default) and is_input(parameter.default)
    }
    definition = traced.definition(inputs, _name_results(traced))
    definition["defaults"] = {key: defaults[key] for key in definition["inputs"] if key in defaults}
    definition["doc"] = inspect.getdoc(function) if inspect.isroutine(function) else None
    try:
        return _replace(client, name, {**definition, **keeping}, keeping)
    except Error as error:
        blame(error, traced.steps)
        raise


def _name_results(traced: Traced) -> dict[str, Output]:
    results = {}
    for label, leaf in zip(_tree.labels(traced.structure), traced.returned, strict=True):
        if isinstance(leaf, Output):
            name = label if label.isidentifier() else f"result_{label}".rstrip("_")
            if name in results:
                raise ValueError(f"two results would both be named {name}")
            results[name] = leaf
    return results


def _captured_prefix(name: str) -> str:
    return f"{name}.captured-"


def _captured_by(client: TracingClient, name: str) -> list[str]:
    return [info["name"] for info in client._as_caller.list(_captured_prefix(name))]


def _replace(
    client: TracingClient, name: str, definition: Mapping[str, Any], keeping: Mapping[str, Any]
) -> SavedFunction:
    """Unnamed arrays go with this client, so those that the steps use get names of their own."""
    caller, renamed = client._as_caller, dict[str, str]()
    prefix = f"{_captured_prefix(name)}{secrets.token_hex(4)}-"

    def rename(value: Any) -> Any:
        if isinstance(value, Handle) and (own := value._resident_name()).startswith(PRIVATE):
            return renamed.setdefault(own, f"{prefix}{len(renamed)}")
        return value

    definition, stale = map_arguments(rename, definition), _captured_by(client, name)
    if renamed:
        steps = [{"op": "put", "x": old, "out": new} for old, new in renamed.items()]
        caller.call("run", steps=steps, **keeping)
    try:
        caller.call("function_put", name=name, **definition)
    except Error:
        with contextlib.suppress(*CALL_FAILURES):
            caller.delete(renamed.values())
        raise
    if stale:
        caller.delete(stale)
    return SavedFunction(client, name, definition)
