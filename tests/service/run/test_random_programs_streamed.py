"""Every random program succeeds, though its arrays are several times the memory that it may use."""

import pytest

from harness import ON_GPU
from random_programs import Program, Scale, check, seeds
from random_steps import ROWS
from tight import CAP

pytestmark = pytest.mark.timeout(0)  # the run can be any length, and each call has its own deadline
COUNT = 3 if ON_GPU else 12


def test_one_device(tight):
    # In int64, an input is four times the limit.
    placed = {} if tight.is_cap else {"input_bytes": tight.limit // 64}
    scale = Scale(elements=tight.limit // 2, rows=10, result_bytes=CAP // 64, **placed)
    for seed in seeds(COUNT):
        program = Program(seed, scale, ROWS)
        stats = check(tight.client, program, max_device_memory=CAP if tight.is_cap else None)
        assert stats["peak_device_bytes"] <= tight.limit, str(program)


@pytest.mark.parametrize(
    "scale",
    [
        Scale(elements=CAP // 2, rows=10, devices=3, result_bytes=CAP // 64),
        Scale(elements=CAP // 32, devices=3, result_bytes=CAP // 64),
    ],
    ids=["no input fits", "each input fits"],
)
def test_three_devices(pool, scale):
    for seed in seeds(COUNT):
        program = Program(seed, scale, ROWS)
        stats = check(pool, program, max_device_memory=CAP)
        assert stats["peak_device_bytes"] <= CAP, str(program)
