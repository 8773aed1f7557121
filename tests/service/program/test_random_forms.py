"""A random program gives the same bits as a function, as a replayed one, and as a loop."""

import numpy as np
import pytest

import arrayd
from harness import ON_GPU
from oracle import assert_same_bits
from random_programs import Program, Scale, check, seeds
from random_steps import ROWS

COUNT = 5 if ON_GPU else 40
SCALES = pytest.mark.parametrize(
    "scale", [Scale(), Scale(elements=60, devices=3)], ids=["one device", "three devices"]
)
NOT_ARRAYS = ("op", "dtype", "out_device", "mode", "norm", "reducer")


def rewrite(steps, change):
    """Applies `change` to each argument that may be an array or a name."""

    def one(arg):
        return [one(item) for item in arg] if isinstance(arg, list) else change(arg)

    return [{k: v if k in NOT_ARRAYS else one(v) for k, v in step.items()} for step in steps]


class AsFunction:
    """A client that turns `run` into a call of a function, whose inputs are the program's data."""

    def __init__(self, client, program):
        self.client, self.inputs, self.returns = client, {}, program.returns
        steps = rewrite(program.steps, self._to_input)
        definition = {"inputs": list(self.inputs), "steps": steps, "return": self.returns}
        client.call("function_put", name="random", **definition)

    def _to_input(self, arg):
        if not isinstance(arg, np.ndarray) or len(self.inputs) == 64:
            return arg
        name = f"x{len(self.inputs)}"
        self.inputs[name] = arg
        return "$" + name

    def __getattr__(self, name):
        return getattr(self.client, name)

    def request(self, op, **ignored):
        reply = self.client.request("function_call", function="random", **self.inputs)
        several = len(self.returns) != 1
        result = {n: reply.result[n.lstrip("$")] if several else reply.result for n in self.returns}
        return type("Reply", (), {"result": result, "kept": reply.kept or {}, "stats": reply.stats})


@pytest.mark.timeout(0)
@SCALES
def test_as_a_function(client, pool, scale):
    for seed in seeds(COUNT):
        program = Program(seed, scale, ROWS)
        caller = AsFunction(pool if scale.devices > 1 else client, program)
        for _ in range(5):
            check(caller, program)
        caller.call("function_delete", name="random")


def as_pass(program):
    """Steps whose inputs depend on `$state`, and which fold every result back into it."""
    temporary = {name: "$" + name for name in program.names if not name.startswith("$")}
    steps = [
        f"${name} = {name} ^ astype($state & 1, '{array.dtype}')"
        for name, (array, _) in program.inputs.items()
    ]
    steps += rewrite(program.steps, lambda a: temporary.get(a, a) if isinstance(a, str) else a)
    for name in program.returns:
        steps.append(f"$state = $state * 3 + sum(astype({temporary.get(name, name)}, 'int64'))")
    return steps


def outcome(client, steps):
    try:
        start = {"op": "copy", "x": np.array(0), "out": "$state"}
        return client.call("run", steps=[start, *steps], **{"return": ["$state"]})["$state"]
    except arrayd.Error as error:  # the changed inputs may be bad positions or lengths
        return error.code


@pytest.mark.filterwarnings("ignore::arrayd.ServerWarning")
@pytest.mark.timeout(0)
@SCALES
def test_as_a_loop(client, pool, scale):
    client = pool if scale.devices > 1 else client
    sound = 0
    for seed in seeds(COUNT):
        program = Program(seed, scale, ROWS)
        for name, (array, place) in program.inputs.items():
            client.put(name, array, place)
        body = as_pass(program)
        looped = outcome(client, [{"op": "loop", "times": 9, "steps": body}])
        unrolled = outcome(client, body * 9)
        if isinstance(unrolled, str):
            assert looped == unrolled, str(program)
        else:
            assert_same_bits(looped, unrolled)
            sound += 1
        client.delete(list(program.inputs))
    assert sound >= COUNT / 3
