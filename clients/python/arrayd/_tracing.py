"""Runs a Python function once on stand-ins, to get the steps of a function for the server."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from . import _tree
from ._array import ArrayClient, RemoteArray
from ._caller import Caller
from ._convert import Array
from ._handle import Handle
from ._layouts import Layouts
from ._numbers import Arguments, Known
from ._recorder import Recording
from ._scratch import Scratch
from ._steps import Output, Step
from ._tape import Slot, Tape, is_number
from ._trace import Trace
from ._wire import bytes_of, dtype_name, is_fortran

# Of a function on the server.
MOST_INPUTS = MOST_RESULTS = 64


class TracingClient(ArrayClient, Protocol):
    _layouts: Layouts
    _recording: Recording
    _scratch: Scratch

    @property
    def _as_caller(self) -> Caller: ...
    def _handle_of(self, value: Any) -> Any: ...
    def _share(self, x: Any, device: int | str | None) -> RemoteArray | None: ...
    def _upload(self, values: Array, device: int | str | None) -> Handle: ...


def is_input(leaf: Any) -> bool:
    """Other arguments, such as flags and words, are part of the signature."""
    return isinstance(leaf, Handle | np.ndarray) or (is_number(leaf) and type(leaf) is not bool)


@dataclass
class Traced:
    """`returned` has a leaf for each of the function's: an Output, a Slot or a constant."""

    tape: Tape
    steps: list[Step] = field(default_factory=list)
    inputs: list[tuple[Output, Slot]] = field(default_factory=list)
    structure: _tree.Structure = None
    returned: list[Any] = field(default_factory=list)
    constants: dict[object, tuple[Handle, Array]] = field(default_factory=dict)
    writes_names: bool = False

    def definition(self, inputs: Sequence[Output], results: Mapping[str, Output]) -> dict[str, Any]:
        """The arguments of `function_put`."""
        naming = [{"op": "put", "x": x, "out": f"${name}"} for name, x in results.items()]
        return {
            "inputs": [x.temporary[1:] for x in inputs],
            "steps": [step.as_call() for step in self.steps] + naming,
            "return": [f"${name}" for name in results],
        }


def trace_function(
    client: TracingClient,
    function: Callable[[list[Any]], Any],
    leaves: list[Any],
    device: int | str | None,
    names: Sequence[str] | None = None,
    fixed: Collection[int] = (),
) -> Traced:
    """`function` takes the leaves. Those at the positions `fixed` stay as they are.

    With `names` for the inputs it is meant for other callers, so the server does all the work.
    """
    traced = Traced(Tape(len(leaves)))

    def upload(values: Array) -> Handle:
        digest = hashlib.blake2b(bytes_of(values), digest_size=16).digest()
        key = digest, values.dtype, values.shape, is_fortran(values)
        if key not in traced.constants:
            traced.constants[key] = client._upload(values, device), values.copy("K")
        return traced.constants[key][0]

    trace = Trace(client._as_caller, client._layouts, upload=upload)
    room = 0 if names is not None else max(MOST_INPUTS - sum(map(is_input, leaves)), 0)
    arguments = Arguments(client, trace, traced.tape, room)

    def stand_in(at: int, leaf: Any) -> Any:
        name = names[at] if names else f"a{at}"
        if at in fixed or not is_input(leaf):
            return leaf
        if is_number(leaf):
            return arguments.declare(Slot(at), leaf, name)
        handle = Handle()
        if isinstance(leaf, Handle):
            layout = trace._layout_of(leaf)
            handle.layout = {"dtype": layout["dtype"], "shape": layout["shape"]}
        else:
            handle.layout = {"dtype": dtype_name(leaf.dtype), "shape": leaf.shape}
        arguments.inputs.append((trace._declare(handle, name), Slot(at)))
        return RemoteArray(client, handle)

    def result(leaf: Any) -> Any:
        number = leaf._handle.number if isinstance(leaf, RemoteArray) else None
        if names is None and isinstance(number, Known):
            return number.slot
        if isinstance(leaf, RemoteArray | np.ndarray) or (names is not None and is_number(leaf)):
            return trace._alias(client._handle_of(leaf)).pending
        if leaf is None or is_number(leaf) or isinstance(leaf, str | int | np.dtype):
            return leaf
        raise TypeError(
            "a traced function returns arrays, numbers and text, in tuples, lists and "
            f"dictionaries, and not {type(leaf).__name__}"
        )

    with trace.active(client._recording) as traced.steps:
        returned: list[Any] = []
        stand_ins = [stand_in(at, leaf) for at, leaf in enumerate(leaves)]
        traced.structure = _tree.flatten(function(stand_ins), returned)
        traced.returned = [result(leaf) for leaf in returned]
    traced.inputs, traced.writes_names = arguments.inputs, trace.writes_names
    return traced
