"""How the Python client encodes arguments and reports errors."""

import ast
import graphlib
import pickle
from pathlib import Path

import numpy as np
import pytest

import arrayd
from arrayd import _errors, _wire
from harness import STATUS_OF
from oracle import assert_same

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)
LAYOUTS = {
    "row-major": GRID,
    "column-major": GRID.T,
    "strided": GRID[::-2, 1::2],
    "strided-column-major": GRID.T[::2],
    "one-column": GRID[:, 1],
    "broadcast": np.broadcast_to(GRID[0], (3, 6)),
    "big-endian": GRID.astype(">f4"),
    "scalar": np.float32(2.5),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_travels(client, layout):
    x = LAYOUTS[layout]
    client.put("x", x)
    assert_same(client.get("x"), x.astype(np.float32))
    assert_same(client.call("copy", x=x), x.astype(np.float32))


@pytest.mark.parametrize("x", [GRID, GRID.T], ids=["row-major", "column-major"])
def test_contiguous_arrays_are_not_copied(x):
    _, (part,) = _wire.encode({"x": x})
    assert np.shares_memory(np.asarray(part), x)


@pytest.mark.parametrize("x", [2, True, [1.5, np.nan, -np.inf], 1 - 2j, [[1j, 2], [3, np.inf]]])
def test_python_values(client, x):
    assert_same(client.call("copy", x=x), x)


def test_numpy_scalars_are_typed_and_python_numbers_are_not(client):
    assert client.call("add", a=GRID, b=1.0).dtype == np.float32
    assert client.call("add", a=GRID, b=np.float64(1)).dtype == np.float64


@pytest.mark.parametrize("dtype", ["int16", np.int16, np.dtype("int16")])
def test_dtype_arguments(client, dtype):
    assert_same(client.call("astype", x=GRID, dtype=dtype), GRID.astype(np.int16))


def test_results_are_writable(client):
    client.put("x", GRID)
    assert client.get("x").flags.writeable
    assert client.call("copy", x="x").flags.writeable


def test_arrays_of_other_things_are_refused_before_sending(client):
    with pytest.raises(TypeError, match="object"):
        client.put("x", np.array([None]))
    with pytest.raises(TypeError, match="U1"):
        client.call("copy", x=np.array(["a"]))


def test_list_returns_more_than_a_page(client):
    names = [f"x{i:04}" for i in range(1100)]
    client.run([{"op": "reshape", "x": [1], "shape": [], "out": name} for name in names])
    assert sorted(info["name"] for info in client.list()) == names
    assert len(client.list(prefix="x10")) == 100


def test_errors_can_cross_processes(refuse):
    error = refuse("cholesky", {"x": [[-1.0]]}, code="not_positive_definite")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), vars(copy)) == (arrayd.NotPositiveDefiniteError, vars(error))
    assert error.message in str(copy)


def test_each_code_has_an_exported_exception():
    def kind(code):
        return type(_errors.error_from_json({"code": code, "message": "?"}))

    kinds = {kind(code) for code in [*STATUS_OF, "internal", "device_lost"]}
    assert kinds == set(arrayd.Error.__subclasses__())
    assert {kind.__name__ for kind in kinds} <= set(arrayd.__all__)
    assert kind("from_the_future") is arrayd.Error


def test_address_must_be_http(server):
    with pytest.raises(ValueError, match="http://"):
        arrayd.connect(server.endpoint)


def test_no_files_import_each_other_in_a_circle():
    def imports(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                yield from [node.module] if node.module else [name.name for name in node.names]

    graph = {path.stem: set(imports(path)) for path in Path(arrayd.__file__).parent.glob("*.py")}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises on a circle
    assert order.index("_array") < order.index("_client")
