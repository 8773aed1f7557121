"""Records the body of a function or a loop, which runs only later, and perhaps many times."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._caller import Caller
from ._convert import Array
from ._errors import InvalidArgumentError
from ._handle import Handle, Scalar
from ._layouts import Layouts
from ._operands import NEVER_INTEGER
from ._recorder import Recorder, Recording, UnknownShapeError
from ._steps import Step
from ._wire import FunctionName, Word, dtype_name, map_arguments

# Arguments whose precision a Python number among them takes.
_PEERS = ("a", "b", "x", "y", "min", "max", "values", "fill", "constant_values")
# Arguments that are arrays in every operation that has them. The server is asked about the others.
_ARRAYS = frozenset([*_PEERS, "arrays", "condition", "factor", "index", "indices", "offsets"])


class Trace(Recorder):
    """`upload` puts a NumPy array that the steps use on the server, so that no call has to."""

    def __init__(
        self,
        caller: Caller,
        layouts: Layouts,
        parent: Recorder | None = None,
        upload: Callable[[Array], Handle] | None = None,
    ) -> None:
        super().__init__(caller, layouts, parent)
        self.upload: Callable[[Array], Handle] | None = (
            parent.upload if isinstance(parent, Trace) else upload
        )
        self.writes_names = False
        self._has_ended = False

    @contextlib.contextmanager
    def active(self, recording: Recording) -> Iterator[list[Step]]:
        """Takes this thread's operations, and gives the list that they are added to."""
        outer, recording.recorder = recording.recorder, self
        try:
            yield self._steps
        finally:
            recording.recorder, self._has_ended = outer, True
            for step in self._steps:
                for output in step.outputs:
                    output.stay_temporary()
            self._steps, self.upload = [], None

    def run(self) -> None:
        if self._has_ended:
            raise RuntimeError(
                "this array exists only inside a traced function or a loop; return it from there"
            )
        raise TypeError(
            "this array has no values while a function or a loop is being traced. For `if`, use "
            "np.where; for `while`, client.loop; and for x[i : i + 4], x[i + np.arange(4)]"
        )

    def _find_by_running(self) -> None:
        raise UnknownShapeError

    def _describe(self, wanted: Any, exact: bool) -> Any:
        if self._has_ended:
            self.run()
        return super()._describe(wanted, exact)

    def write(self, name: str, x: Any, options: Mapping[str, Any]) -> None:
        """Has each call keep `x` under a name."""
        if self.parent:
            raise TypeError("a loop's body cannot save; carry the array, and save it afterwards")
        if options:
            raise TypeError(f"in a traced function, save takes no {min(options)}")
        self.writes_names = True
        self._record("put", {"x": x, "out": name}, None, [])

    def _record(
        self,
        op: str,
        args: Mapping[str, Any],
        results: Sequence[str] | None,
        out: Sequence[Handle],
        like: Any = None,
    ) -> None:
        args = map_arguments(self._settle, args)

        def place(key: str, value: Any) -> Any:
            is_array = isinstance(value, np.ndarray) and value.ndim and self.upload
            if not is_array and not _is_known(value):
                return value
            may_be_named = key in _ARRAYS or isinstance(op, FunctionName)
            if may_be_named or self._may_be_named(op, args, results, value):
                return self.upload(value) if is_array and self.upload else value
            return value if is_array else value.number.pin()

        placed = {
            key: map_arguments(lambda item, key=key: place(key, item), value)  # type: ignore[misc]
            for key, value in args.items()
        }
        if not isinstance(op, FunctionName):
            self._weaken_numbers(op, placed)
        super()._record(op, placed, results, out, like)

    def _may_be_named(
        self, op: str, args: Mapping[str, Any], results: Sequence[str] | None, candidate: Any
    ) -> bool:
        """Whether the server can do without this argument's values until the step runs."""

        def substitute(value: Any) -> Any:
            if value is not candidate:
                return value.number.value if _is_known(value) else value
            example = np.asarray(value.number.value if _is_known(value) else value)
            return {"dtype": Word(dtype_name(example.dtype)), "shape": example.shape}

        try:
            layouts = self._ask(op, map_arguments(substitute, args), results)
        except (InvalidArgumentError, UnknownShapeError):
            return False
        return not any("is_bound" in layout for layout in layouts)

    def _weaken_numbers(self, op: str, args: dict[str, Any]) -> None:
        """Python's numbers take the precision of the arrays beside them. To the server, one that it
        has computed is an array like any other, so that has to be spelled out.
        """
        numbers = {key: number for key in _PEERS if (number := _python_number(args.get(key)))}
        if all(number.is_plain for number in numbers.values()):
            return
        others = [args.get(key) for key in _PEERS if key not in numbers]
        dtypes = [self._layout_of(x)["dtype"] for x in others if isinstance(x, Handle)]
        dtypes += [x.dtype for x in others if isinstance(x, np.ndarray | np.generic)]
        for key, number in numbers.items():
            dtype = _beside(op, number.value, np.result_type(*dtypes)) if dtypes else None
            if dtype is not None and not number.is_plain:
                cast = Handle()
                cast.layout = {"dtype": dtype_name(dtype), "shape": ()}
                super()._record("astype", {"x": args[key], "dtype": dtype}, None, [cast])
                args[key] = cast


def _is_known(value: Any) -> bool:
    return isinstance(value, Handle) and value.number is not None and value.number.is_known


def _python_number(value: Any) -> Scalar | None:
    number = value.number if isinstance(value, Handle) else None
    return number if number and type(number.value) in (int, float, complex) else None


def _beside(op: str, number: Any, strong: np.dtype[Any]) -> np.dtype[Any] | None:
    """The dtype that a Python number takes beside an array, or None if its own will do."""
    if strong.kind in "fc":
        is_complex = type(number) is complex
        return np.result_type(strong, np.complex64) if is_complex else np.finfo(strong).dtype
    is_narrowed = type(number) is int and strong.kind in "iu" and op not in NEVER_INTEGER
    return strong if is_narrowed else None
