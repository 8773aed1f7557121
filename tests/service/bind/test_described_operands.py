"""Dry runs on operands that have a dtype and a shape, and no data."""

import pytest

from samples import step


def described(dtype, *shape):
    return {"dtype": dtype, "shape": list(shape)}


@pytest.mark.parametrize(
    ("op", "args", "dtype", "shape"),
    [
        ("add", {"a": described("int8", 3, 1), "b": described("float32", 5)}, "float32", [3, 5]),
        ("add", {"a": described("int8"), "b": 1}, "int8", []),
        ("rfft", {"x": described("float32", 7, 64)}, "complex64", [7, 33]),
        ("stack", {"arrays": [described("bool", 2), [1, 2]]}, "int64", [2, 2]),
        ("reshape", {"x": described("uint16", 0, 4), "shape": [0]}, "uint16", [0]),
        ("cholesky", {"x": described("float64", 9, 40, 40)}, "float64", [9, 40, 40]),
    ],
)
def test_a_dry_run_gives_the_result(client, op, args, dtype, shape):
    result = client.call(op, **args, dry_run=True)
    assert (result["dtype"], result["shape"]) == (dtype, shape)
    program = {"steps": [step(op, "$y", **args)], "return": ["$y"]}
    assert client.call("run", **program, dry_run=True)["$y"] == result


def test_only_a_dry_run_does_without_data(refuse):
    assert "dry run" in refuse("abs", {"x": described("int8", 2)}, "x").message
    refuse("run", {"steps": [step("abs", "y", x=described("int8", 2))]}, "x")
    refuse("abs", {"x": {"dtype": "int8"}, "dry_run": True}, "x")
    refuse("abs", {"x": described("int8", 2**40, 2**40), "dry_run": True}, "x")
    refuse("arange", {"stop": described("int8"), "dry_run": True}, "stop")


def test_a_described_array_may_stand_for_a_number(client):
    number = {"dtype": "float64", "shape": []}
    kernel = {"name": "gaussian", "sigma": number}
    points = {"dtype": "float64", "shape": [5, 2]}
    assert client.call("kernel_matrix", x=points, kernel=kernel, dry_run=True)["shape"] == [5, 5]
