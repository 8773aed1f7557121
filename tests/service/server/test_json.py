"""Arrays and calls as JSON text."""

import json

import numpy as np
import pytest

from oracle import assert_same, assert_same_bits
from samples import DTYPES, sample_bits

MALFORMED = ["{", '{"x":[1,2}', '{"x":[1,]}', "{'x':[1]}", '{"x":[1]} {}', '{"x":[NaN]}', b"\xff\0"]
BAD_LITERALS = [
    [[1, 2], [3]],
    [1, [2]],
    [1, "two"],
    [1, None],
    {"dtype": "float128", "data": [1]},
    {"dtype": "int8", "data": [128]},
    {"dtype": "uint8", "data": [-1]},
    {"dtype": "int32", "data": [1.5]},
    {"dtype": "int32", "data": ["NaN"]},
    {"dtype": "int64", "data": [2**63]},
    {"dtype": "complex64", "shape": [1], "data": [[1, 2, 3]]},
    {"dtype": "float32", "shape": [3], "data": [1, 2]},
    {"dtype": "float32", "shape": [-1], "data": [1]},
    {"dtype": "float32", "shape": [2]},
    {"dtype": "float32", "data": [1], "colour": "red"},
    np.ones((1,) * 17).tolist(),
]


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("[[1,2],[3,4]]", np.array([[1, 2], [3, 4]])),
        ("[1,2.5]", np.array([1, 2.5])),
        ("[1.0,1e3]", np.array([1.0, 1000.0])),
        ("[true,false]", np.array([True, False])),
        ("2.5", np.array(2.5)),
        ('[1,"NaN","Infinity","-Infinity"]', np.array([1, np.nan, np.inf, -np.inf])),
        ('{"dtype":"int8","data":[[1],[2]]}', np.array([[1], [2]], np.int8)),
        ('{"dtype":"uint16","shape":[2,2],"data":[1,2,3,4]}', np.uint16([[1, 2], [3, 4]])),
        ('{"dtype":"complex64","shape":[2],"data":[[1,0],[0,1]]}', np.complex64([1, 1j])),
        ('{"dtype":"float32","shape":[0,3],"data":[]}', np.empty((0, 3), np.float32)),
    ],
)
def test_literals(server, client, literal, expected):
    server.http("PUT", "/v1/arrays/x", literal).json()
    assert_same(client.get("x"), expected)


@pytest.mark.parametrize(
    ("dtype", "data"),
    [
        ("int64", [9007199254740993, -(2**63), 2**63 - 1]),
        ("uint64", [2**64 - 1, 2**63 + 1]),
        ("float64", [0.30000000000000004, 5e-324, 1.7976931348623157e308]),
        ("float64", ["NaN", "Infinity", "-Infinity"]),
        ("complex128", [["NaN", 1], [0.1, "-Infinity"]]),
    ],
)
def test_numbers_come_back_exactly(server, dtype, data):
    literal = {"dtype": dtype, "shape": [len(data)], "data": data}
    assert server.http("POST", "/v1/ops/copy", {"x": literal}).json()["result"] == literal


def test_untyped_integer_past_double_precision(server):
    reply = server.http("POST", "/v1/ops/copy", '{"x":[9007199254740993]}').json()
    assert reply["result"]["data"] == [9007199254740993]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_value_survives_json(server, client, rng, dtype):
    x = sample_bits(rng, (20, 25), dtype).copy()
    x[np.isnan(x)] = -0.0
    client.put("x", x)
    response = server.http("GET", "/v1/arrays/x?format=json")
    assert response.json()["shape"] == [20, 25]
    server.http("PUT", "/v1/arrays/y", response.body).json()
    assert_same_bits(client.get("y"), x)


@pytest.mark.parametrize(
    ("x", "data"), [(np.int8(3), 3), (np.complex64(1j), [0, 1]), (np.empty((2, 0)), [[], []])]
)
def test_data_nests_as_the_shape(server, client, x, data):
    client.put("x", x)
    literal = server.http("GET", "/v1/arrays/x", headers={"Accept": "application/json"}).json()
    assert literal == {"dtype": x.dtype.name, "shape": list(x.shape), "data": data}


@pytest.mark.parametrize("body", MALFORMED)
def test_malformed_json(server, body):
    server.http("POST", "/v1/ops/sum", body).error("invalid_format")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"x":[1],\r\n}', "trailing comma"),
        ("```json\n{}\n```", "Markdown"),
        ("// a\n{}", "comment"),
    ],
)
def test_habits_from_elsewhere_are_named(server, body, cause):
    assert cause in server.http("POST", "/v1/ops/sum", body).error("invalid_format")["message"]


def test_deep_nesting(server):
    body = '{"x":' + "[" * 100_000 + "]" * 100_000 + "}"
    server.http("POST", "/v1/ops/sum", body).error("invalid_format", "too_large")


@pytest.mark.parametrize("literal", BAD_LITERALS, ids=json.dumps)
def test_bad_literal(refuse, literal):
    assert refuse("copy", {"x": literal, "out": "y"}).param.startswith("x")


def test_duplicate_key(server):
    response = server.http("POST", "/v1/ops/sum", '{"x":[1],"axis":0,"axis":0}')
    assert response.error("invalid_argument")["param"] == "axis"


def test_reply_with_too_many_elements(server, client):
    client.put("x", np.zeros(17_000_000, bool))
    server.http("GET", "/v1/arrays/x?format=json").error("too_large")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings_are_named(server, encoding):
    response = server.http("POST", "/v1/ops/sum", '{"x": [1, 2]}'.encode(encoding))
    assert "UTF-16" in response.error("invalid_format")["message"]


def test_json_as_an_editor_saves_it(server):
    body = '{\r\n\t"x": [1, 1e3]\r\n}\r\n'.encode("utf-8-sig")
    assert server.http("POST", "/v1/ops/sum", body).json()["result"]["data"] == 1001


def test_a_message_cut_inside_a_character_is_still_utf8(server):
    response = server.http("POST", "/v1/ops/sum", {"x": [1], "a" + "é" * 100: 0})
    response.body.decode()
    response.error("invalid_argument")


def test_empty_array_with_too_many_rows(server, client):
    client.put("x", np.empty((1 << 40, 0), bool))
    server.http("GET", "/v1/arrays/x?format=json").error("too_large")
