"""Random programs give what NumPy gives. random_programs.py says how to run more of them."""

import collections

import pytest

from harness import ON_GPU
from random_programs import Program, Scale, check, seeds
from random_steps import ROWS

# A GPU compiles most kernels of each program.
COUNT = 6 if ON_GPU else 150


@pytest.mark.timeout(0)  # the run can be made any length, and each call has its own deadline
@pytest.mark.every_case
@pytest.mark.parametrize(
    ("scale", "count"),
    [
        (Scale(), COUNT),
        (Scale(elements=60, devices=3), COUNT),
        (Scale(elements=20_000, rows=12, devices=3), COUNT / 10),
    ],
    ids=["one device", "three devices", "large"],
)
def test_against_numpy(client, pool, scale, count):
    for seed in seeds(count):
        check(pool if scale.devices > 1 else client, Program(seed, scale, ROWS))


def test_programs_are_graphs_of_every_row():
    """So that a change to the generator cannot quietly leave it making easy programs."""
    programs = [Program(seed, Scale(devices=3), ROWS) for seed in range(40)]
    steps = [step for program in programs for step in program.steps]
    ops = collections.Counter(step["op"] for step in steps)
    windows = ["slice", "transpose", "reshape", "frame", "diagonal", "view"]
    others = ["take", "pad", "concatenate", "compress", "cumsum", "sum", "matmul", "rfft", "ifftn"]
    ordered = ["sort", "top_k", "quantile", "unique_all", "isin", "cumprod"]
    assert [op for op in windows + others + ordered if not ops[op]] == []
    assert sum(op.startswith("segment_") for op in ops) > 4
    assert {"device", "out_device", "overwrite"} <= {key for step in steps for key in step}
    assert sum(any(value.reads > 2 for value in p.values) for p in programs) > 20
    assert sum(len({str(s["out"]) for s in p.steps}) < len(p.steps) for p in programs) > 20
    assert sum(len(p.returns) > 1 for p in programs) > 20
