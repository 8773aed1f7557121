"""Seeded random programs, each with NumPy's value for every name that it defines.

A program is a graph: its steps read any earlier value, any number of times or never. Values are
integers, which wrap alike in NumPy and the server, so a mismatch is never rounding. What the steps
can be is a table of rows, in random_steps.py.

ARRAYD_TEST_PROGRAMS  multiplies the number of programs; default 1
ARRAYD_TEST_SEED      the first seed; default 0
"""

import itertools
import math
import os
from dataclasses import dataclass

import numpy as np

from oracle import assert_same, quietly
from samples import broadcastable, pick

DTYPES = ["int64", "int64", "int64", "int32", "int32", "int16", "int8", "uint8"]
MOST_IN_A_LITERAL = 64


@dataclass(frozen=True)
class Scale:
    elements: int = 40  # in an ordinary input; no value has over four times as many
    rows: int = 24  # the most in a program; some make several steps
    devices: int = 1
    # The largest arrays that may be told to live on a device.
    input_bytes: float = math.inf
    result_bytes: float = math.inf


@dataclass(eq=False)
class Value:
    arg: object  # what a step says to mean it: a name, a literal or an array
    array: np.ndarray
    reads: int = 0

    @property
    def name(self):
        return self.arg if isinstance(self.arg, str) else None


def each_value(arg):
    return [v for v in (arg if isinstance(arg, list) else [arg]) if isinstance(v, Value)]


def spell(arg):
    if isinstance(arg, list):
        return [spell(item) for item in arg]
    return arg.arg if isinstance(arg, Value) else arg


class Program:
    """`rows` maps a function, which adds steps to the program that it is given, to its weight."""

    def __init__(self, seed, scale, rows):
        self.seed, self.scale, self.rng = seed, scale, np.random.default_rng(seed)
        self.steps = []
        self.ranks = {}  # by step: that of its result, if it has just one
        self.history = []  # (op, args, expected) of steps that can be repeated, with Values in args
        self.inputs = {}  # name: (array, place), to put beforehand
        self.names = {}  # name: the Value that it has now
        self.places = {}  # name: where it was told to live
        self.values = []  # those that later rows may read
        self._in_use = []  # by the row that is being made, so their names must not be given away
        self.queue = []  # values that the next rows should start from
        self._numbers = itertools.count()
        self._spread = scale.devices > 1 and self.chance(0.6)

        weights = np.array(list(rows.values())) / sum(rows.values())
        with quietly():
            for _ in range(self.rng.integers(scale.rows // 4, scale.rows + 1)):
                list(rows)[self.rng.choice(len(rows), p=weights)](self)
                self._in_use = []
        self.returns = [
            name
            for name, value in self.names.items()
            if value in self.values and self.chance(0.08 if value.reads else 0.8)
        ]

    def chance(self, probability):
        return self.rng.random() < probability

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def fits(self, shape):
        return math.prod(shape) <= 4 * self.scale.elements and len(shape) <= 5

    def shape(self):
        """One of about `elements` elements."""
        shares = self.rng.dirichlet([2] * pick(self.rng, [1, 2, 2, 2, 3, 3, 4]))
        return tuple(round(self.scale.elements**share) for share in shares)

    def _place(self, array, most_bytes):
        on_device = array.nbytes <= most_bytes and self.chance(0.65)
        return self.integer(0, self.scale.devices - 1) if on_device else "host"

    def given(self, array):
        """The array as an input, in any of the ways that one can travel."""
        array = np.asarray(array)
        ways = ["resident", "resident", "C", "F"]
        way = pick(self.rng, ways + ["literal"] * (0 < array.size <= MOST_IN_A_LITERAL))
        if way == "literal":
            return Value({"dtype": array.dtype.name, "data": array.tolist()}, array)
        if way != "resident":
            return Value(np.array(array, order=way), array)
        name = f"in{next(self._numbers)}"
        stored = np.array(array, order=pick(self.rng, "CF"))
        self.inputs[name] = (stored, self._place(array, self.scale.input_bytes))
        self.names[name] = Value(name, array)
        self._in_use.append(self.names[name])
        return self.names[name]

    def fresh(self, shape, dtype=None):
        """A new input, which later rows may read too."""
        dtype = np.dtype(dtype or pick(self.rng, DTYPES))
        value = self.given(self.rng.integers(-50 * (dtype.kind == "i"), 100, shape, dtype))
        self.values.append(value)
        return value

    def choose(self, accepts=lambda array: True):
        """An earlier value that is accepted, more often a recent one; or None."""
        found = [value for value in self.values if accepts(value.array)]
        if not found:
            return None
        value = pick(self.rng, found[-3:] if self.chance(0.6) else found)
        self._in_use.append(value)
        return value

    def value(self, rank=0):
        """Any value that is not empty and has at least this rank; now and then a new input."""
        while self.queue:
            value = self.queue.pop(0)
            if value in self.values and value.array.ndim >= rank:
                self._in_use.append(value)
                return value
        least = self.scale.elements // 8 if self.chance(0.7) else 1
        value = self.choose(lambda x: x.ndim >= rank and x.size >= least)
        if value and self.chance(0.93):
            return value
        shape = self.shape()
        while len(shape) < rank:
            shape = self.shape()
        return self.fresh(shape)

    def number(self, rank=0):
        """As `value`, but never boolean."""
        x = self.value(rank)
        return self.cast(x, "int32") if x.array.dtype == bool else x

    def partner(self, x):
        """A second operand that broadcasts to `x`: an earlier value, an input or a literal."""
        shape, dtype = x.array.shape, x.array.dtype

        def broadcasts(y):
            pairs = zip(y.shape[::-1], shape[::-1], strict=False)
            return y.ndim <= len(shape) and all(m in (n, 1) for m, n in pairs)

        if self.chance(0.5) and (earlier := self.choose(broadcasts)):
            return earlier
        if self.chance(0.6):
            return self.fresh(shape if self.chance(0.6) else broadcastable(self.rng, shape))
        small = shape[-1:] if self.chance(0.3) and shape[-1:] <= (MOST_IN_A_LITERAL,) else ()
        literal = np.asarray(self.rng.integers(1, 10, small), "int64" if dtype == "bool" else dtype)
        return Value(literal.tolist(), literal)

    def cast(self, x, dtype, **options):
        return self.emit("astype", x.array.astype(dtype), x=x, dtype=dtype, **options)

    def _out(self, private):
        idle = [value.name for value in self.values if value.name and value not in self._in_use]
        if idle and not private and self.chance(0.15):
            return pick(self.rng, idle)
        return f"{'$t' if private or self.chance(0.93) else 'kept'}{next(self._numbers)}"

    def emit(self, op, expected, *, over=None, private=False, **args):
        """Adds a step, whose result NumPy says is `expected`.

        The result takes the name of `over`, if that is a temporary. No later row reads a `private`
        one, and it is not checked, so it may be inexact.
        """
        expected = np.asarray(expected)
        hidden = private or expected.dtype == np.uint64
        replaces = over is not None and (over.name or "").startswith("$")
        out = over.name if replaces else self._out(hidden)
        step = {"op": op, **{key: spell(arg) for key, arg in args.items()}, "out": out}
        self.places.pop(out, None)
        if "overwrite" not in args:
            if not private:
                self.history.append((op, args, expected))
            if self._spread and self.chance(0.2):
                step["device"] = self.integer(0, self.scale.devices - 1)
            if self.chance(0.02 if out.startswith("$") else 0.5):
                step["out_device"] = self.places[out] = self._place(
                    expected, self.scale.result_bytes
                )
        self.ranks[len(self.steps)] = expected.ndim
        self.steps.append(step)

        for arg in args.values():
            for value in each_value(arg):
                value.reads += 1
        self.values = [value for value in self.values if value.name != out]
        result = self.names[out] = Value(out, expected)
        self._in_use.append(result)
        if not hidden:
            self.values.append(result)
        elif not private:  # beside a signed integer, a uint64 would become a float
            return self.cast(result, "int64")
        return result

    def is_current(self, arg):
        """Whether an earlier step's argument still means what it did."""
        return all(not v.name or self.names[v.name] is v for v in each_value(arg))

    def __str__(self):
        def brief(arg):
            if isinstance(arg, np.ndarray):
                return f"{arg.dtype}{list(arg.shape)}{'F' if np.isfortran(arg) else ''}"
            return f"[{', '.join(map(brief, arg))}]" if isinstance(arg, list) else str(arg)

        lines = [f"seed {self.seed}, {self.scale}"]
        lines += [f"{name} = {brief(x)} on {place}" for name, (x, place) in self.inputs.items()]
        for index, step in enumerate(self.steps):
            args = ", ".join(f"{k}={brief(v)}" for k, v in step.items() if k not in ("op", "out"))
            lines.append(f"{index}: {step['out']} = {step['op']}({args})")
        return "\n".join([*lines, f"return {', '.join(self.returns)}"])


def seeds(count):
    first = int(os.environ.get("ARRAYD_TEST_SEED", 0))
    return range(first, first + math.ceil(count * float(os.environ.get("ARRAYD_TEST_PROGRAMS", 1))))


def check(client, program, **keys):
    """Runs the program, checks its results and every name, deletes those, and gives the stats."""
    resident = {name: value for name, value in program.names.items() if not name.startswith("$")}
    try:
        for name, (array, place) in program.inputs.items():
            client.put(name, array, place)
        reply = client.request("run", steps=program.steps, **{"return": program.returns}, **keys)
        assert set(reply.result) == set(program.returns)
        for name in program.returns:
            assert_same(reply.result[name], program.names[name].array, name)
        assert set(reply.kept) == set(resident) & {str(step["out"]) for step in program.steps}
        for name, info in reply.kept.items():
            assert info["device"] == program.places.get(name, info["device"]), name
        for name, value in resident.items():
            assert_same(client.get(name), value.array, name)
            client.delete(name)
    except Exception as error:
        raise AssertionError(f"{error}\n\nin the program of {program}") from error
    return reply.stats
