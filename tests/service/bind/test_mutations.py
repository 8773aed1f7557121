"""Every operation's example, with awkward arguments. None may hurt the server."""

import itertools

import numpy as np
import pytest

import arrayd
from harness import ON_GPU
from samples import pick

NUMBERS = [
    0,
    1,
    -1,
    2,
    -2,
    3,
    17,
    0.5,
    np.nan,
    np.inf,
    2**40,
    2**62,
    2**63 - 1,
    -(2**63),
    2**64 - 1,
]
LISTS = [[], [0], [-1], [0, 0], [1, 0], [2, 2], [2**62, 2**62], [1] * 17, [[0, 1], [2, 3]], [None]]
ARRAYS = [
    np.ones(shape, dtype)
    for shape in [(), (0,), (1,), (3,), (2, 0), (0, 0), (2, 2), (2, 3), (3, 2, 2), (1,) * 16]
    for dtype in ["bool", "int64", "float32", "complex128"]
]
OTHERS = [True, "", "x", "host", "float16", {}, np.empty((0, 2**40), np.int8)]
COMMON_KEYS = ["out", "out_device", "devices", "dry_run", "max_device_memory"]
SHARDS = 4
TRIES_PER_PARAM = 1 if ON_GPU else 10  # most new forms cost a GPU a compilation


@pytest.fixture(scope="module")
def computing_ops(server):
    """The list starts with these. What follows `run` waits for ranks, or changes the server."""
    ops = server.http("GET", "/v1/ops").json()["ops"]
    return list(itertools.takewhile(lambda op: op["name"] != "run", ops))


@pytest.mark.parametrize("shard", range(SHARDS))
def test_awkward_arguments(client, computing_ops, rng, shard):
    assert len(computing_ops) > 100
    for op in computing_ops[shard::SHARDS]:
        keys = [param["name"] for param in op["params"]] * 4 + COMMON_KEYS
        for _ in range(TRIES_PER_PARAM * len(op["params"])):
            args = dict(op["example"])
            for _ in range(rng.integers(1, 4)):
                values = pick(rng, [NUMBERS, NUMBERS, LISTS, ARRAYS, ARRAYS, OTHERS])
                args[pick(rng, keys)] = pick(rng, values)
            code = None
            try:
                client.call(op["name"], **args)
            except arrayd.Error as error:
                code = error.code
            assert code not in ("internal", "device_lost"), (op["name"], args)
