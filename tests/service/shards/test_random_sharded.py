"""Random programs on sharded inputs give what NumPy gives."""

import pytest

from harness import ON_GPU
from random_programs import Program, Scale, seeds
from random_steps import ROWS
from sharded_programs import check_sharded

COUNT = 8 if ON_GPU else 120
SMALL, LARGE = Scale(elements=60, devices=3), Scale(elements=20_000, rows=12, devices=3)


@pytest.mark.timeout(0)  # the run can be made any length, and each call has its own deadline
@pytest.mark.every_case
@pytest.mark.parametrize(
    ("scale", "count"),
    [
        (Scale(elements=60, devices=3), COUNT),
        (Scale(elements=20_000, rows=12, devices=3), COUNT / 8),
    ],
    ids=["small", "large"],
)
def test_on_a_pool(pool, scale, count):
    moved = [
        check_sharded(pool, Program(seed, scale, ROWS), 3).stats["moved_bytes"]
        for seed in seeds(count)
    ]
    assert any(moved)
