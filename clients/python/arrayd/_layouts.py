"""The dtypes and shapes of a step's results, which only the server knows how to work out."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._caller import Caller
from ._errors import InvalidArgumentError
from ._handle import Layout
from ._operands import BROADCASTING
from ._wire import FunctionName, Resident, Word, encode, map_arguments

_MOST_ANSWERS = 4096


class Layouts:
    """Asks once for each distinct step, by a dry run without data. Any thread may call."""

    def __init__(self) -> None:
        self._answers: dict[bytes, list[Layout]] = {}

    def of_step(
        self,
        caller: Caller,
        op: str,
        args: Mapping[str, Any],
        results: Sequence[str] | None,
        stand_in: Callable[[Resident], Layout | int | float],
    ) -> list[Layout]:
        """`results` is None for an operation that has just one."""

        def describe(value: Any) -> Any:
            if not isinstance(value, Resident):
                return value
            layout = stand_in(value)
            if not isinstance(layout, Mapping):
                return layout
            return {"dtype": Word(layout["dtype"]), "shape": layout["shape"]}

        question = map_arguments(describe, args)
        if op in BROADCASTING:
            question = map_arguments(_without_value, question)
        try:
            return self._recall(caller, op, map_arguments(_without_data, question), results)
        except InvalidArgumentError:
            # A NumPy array may be an argument that the server reads, such as `pad_width`.
            return _ask(caller, op, question, results)

    def _recall(
        self, caller: Caller, op: str, question: Mapping[str, Any], results: Sequence[str] | None
    ) -> list[Layout]:
        if isinstance(op, FunctionName) or _may_name_array(question):  # names change their meaning
            return _ask(caller, op, question, results)
        header, parts = encode({"op": op, "args": question, "results": results})
        key = hashlib.blake2b(b"".join([header, *parts]), digest_size=16).digest()
        try:
            return self._answers[key]
        except KeyError:
            pass
        answer = _ask(caller, op, question, results)
        if len(self._answers) >= _MOST_ANSWERS:
            self._answers.clear()
        self._answers[key] = answer
        return answer


def _without_data(value: Any) -> Any:
    """A single value keeps its data, since it can decide a length, as a histogram's `bins` does."""
    if isinstance(value, np.ndarray) and value.ndim:
        return {"dtype": value.dtype, "shape": value.shape}
    return value


def _without_value(value: Any) -> Any:
    """So that `x * 0.5` and `x * 0.25` are one question. An integer's value may be refused."""
    if isinstance(value, np.ndarray | np.generic):
        return {"dtype": value.dtype, "shape": value.shape}
    return 1.0 if type(value) is float else value


def _may_name_array(value: Any) -> bool:
    if isinstance(value, Mapping | list):
        return any(map(_may_name_array, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str) and not isinstance(value, Word)


def _ask(
    caller: Caller, op: str, question: Mapping[str, Any], results: Sequence[str] | None
) -> list[Layout]:
    out = "out" if results is None else {result: result for result in results}
    reply = caller.request(op, **question, out=out, dry_run=True)
    layouts = [reply.result] if results is None else [reply.result[result] for result in results]
    if any(warning["code"] == "upper_bound" for warning in reply.warnings):
        return [{**layout, "is_bound": True} if layout["shape"] else layout for layout in layouts]
    return layouts
