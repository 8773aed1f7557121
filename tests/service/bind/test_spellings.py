"""Other ways to write a call or a file, and what is said about mistakes in them."""

import numpy as np
import pytest

from harness import error_codes
from npy_files import with_header, with_shape
from oracle import assert_same


@pytest.mark.parametrize("op", ["fftn", "ifftn", "fft2", "ifft2"])
@pytest.mark.parametrize("dtype", ["int8", "complex64"])
def test_a_transform_over_no_axes_changes_nothing(client, op, dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    assert_same(client.call(op, x=x, axes=[], norm="ortho"), x)
    assert_same(client.call(op, x=x, axes=[], s=[]), x)


def test_other_calls_with_no_axes(client, refuse):
    assert_same(client.call("fftn", x=np.float32(3)), np.float32(3))
    assert_same(client.call("fftshift", x=[1, 2], axes=[]), [1, 2])
    assert client.call("fft_plan", transform="fftn", shape=[4], dtype="float32", axes=[]) == 0
    for op in ("rfftn", "irfftn", "rfft2", "irfft2"):
        refuse(op, {"x": np.ones((2, 2)), "axes": []}, "axes")


def test_every_spelling_of_a_dtype_in_a_npy_header(server, client):
    letters = [order + letter for order in ("", "<", ">") for letter in "?bBhHiIlLqQpPefdFD"]
    names = "bool int8 uint64 float32 complex128 int float complex half single double intc ubyte"
    for descr in [*letters, *names.split()]:
        x = np.array([1, 0, 3]).astype(descr)
        server.http("PUT", "/v1/arrays/x", with_shape((3,), x.tobytes(), descr)).json()
        assert_same(client.get("x"), x.astype(x.dtype.name), descr)


@pytest.mark.parametrize(
    "header",
    [
        "{u'descr': u'<i2', u'fortran_order': False, u'shape': (2L,), }",
        "{r'descr': U\"<h\", 'fortran_order': False, # by hand\n 'shape': (2,)} # the end",
    ],
)
def test_npy_headers_that_numpy_reads(server, client, header):
    server.http("PUT", "/v1/arrays/x", with_header(header, b"\1\0\2\0")).json()
    assert_same(client.get("x"), np.int16([1, 2]))


@pytest.mark.parametrize(
    ("x", "parts"),
    [
        ([1, "N/A"], ["x[1]", '"N/A"', '"NaN"']),
        (["N/A"], ["x[0]", '"N/A"']),
        ([[1, 2], [None, 4]], ["x[1][0] is null", '"NaN"']),
        ({"dtype": "float32", "data": [1, 2, "3"]}, ["x[2]", '"3"', "quotes"]),
        ({"dtype": "uint8", "data": [[1, 300]]}, ["x[0][1] is 300"]),
        ([[1, 2], None], ["x[1] is null"]),
        ([[1, 2], [3, 4], [5]], ["x[2] has 1"]),
        ([1, [2]], ["x[1] is a list", "nest evenly"]),
    ],
)
def test_a_mistake_in_a_literal_is_named_and_placed(refuse, x, parts):
    message = refuse("copy", {"x": x}, "x").message
    assert all(part in message for part in parts), message


@pytest.mark.parametrize(
    ("op", "args"),
    [("pow", {"a": [2, 4], "b": [1, -1]}), ("histogram", {"x": [1], "bins": [5, 7, 6]})],
)
def test_a_position_does_not_read_like_a_value(refuse, op, args):
    error = refuse(op, args)
    assert "at position 1" in error.message
    assert error.details["position"] == 1


@pytest.mark.parametrize(
    ("key", "nearest"),
    [("keep_dims", "keepdims"), ("Axis", "axis"), ("axsi", "axis"), ("dtype", None), ("y", None)],
)
def test_only_a_slip_in_a_key_gets_a_suggestion(refuse, key, nearest):
    message = refuse("max", {"x": [1], key: 0}, key).message
    assert (f'nearest is "{nearest}"' if nearest else "it takes x, axis, keepdims") in message


@pytest.mark.parametrize(
    ("op", "nearest"),
    [("FFT", "fft"), ("fftt", "fft"), ("cholesy", "cholesky"), ("sqtr", "sqrt"), ("sart", "sort")]
    + [
        (word, None)
        for word in ("sprt", "dot", "logm", "sinc", "xinv", "blip", "smd", "frobnicate")
    ],
)
def test_only_a_slip_in_an_operation_gets_a_suggestion(refuse, op, nearest):
    message = refuse(op, {}, "op", "not_found").message
    assert f'nearest is "{nearest}"' in message if nearest else "nearest" not in message
    assert "`ops`" in message


def test_a_list_of_one_name(client):
    client.call("put", x=[1.0, 2.0], out=["x"], device=["host"])
    assert_same(client.call("astype", x=["x"], dtype=["int8"], device=[0]), np.int8([1, 2]))
    assert_same(client.call("stack", arrays=[["x"], "x"]), [[1.0, 2.0]] * 2)
    assert_same(client.call("stack", arrays=["x"]), [[1.0, 2.0]])
    client.call("histogram", x=["x"], bins=1, out={"counts": ["counts"]})
    assert_same(client.call("get", name=["counts"]), [2])
    client.call("sum", x=["x"], free=[["x"]])
    client.call("delete", names=[["counts"]])
    assert client.list() == []


def test_a_list_of_one_number_stays_a_literal(client):
    assert_same(client.call("copy", x=["NaN"]), [np.nan])
    assert_same(client.call("copy", x=["-Infinity"]), [-np.inf])


def test_lists_of_one_in_a_program(server):
    steps = [
        {"op": ["negative"], "x": {"dtype": ["int8"], "data": [1]}, "out": ["$a"]},
        {"op": ["add"], "a": ["$a"], "b": ["$a"], "out": ["$b"]},
    ]
    reply = server.http("POST", "/v1/ops/run", {"steps": steps, "return": [["$b"]]}).json()
    assert reply["result"]["$b"]["data"] == [-2]


def test_lists_of_one_over_zeromq_keep_their_order(connect):
    peer = connect()
    part = {"dtype": ["int64"], "shape": [1], "order": ["C"], "part": [0]}
    peer.send({"op": ["put"], "x": part, "out": ["x"], "chain": ["c"]}, np.int64([0]).tobytes())
    for _ in range(30):
        peer.send({"op": ["add"], "a": ["x"], "b": 1, "out": ["x"]})
    peer.send({"op": ["sum"], "x": ["x"], "out": ["total"]})
    peer.send({"op": ["delete"], "name": ["x"]})
    peer.send({"op": ["get"], "name": ["total"], "id": "last"})
    replies = [peer.receive() for _ in range(34)]
    assert not any("error" in reply for reply, _ in replies)
    (parts,) = (parts for reply, parts in replies if reply.get("id") == "last")
    assert parts == [np.int64(30).tobytes()]


def test_a_token_as_a_list_of_one(start_server, connect, tmp_path):
    token = "0123456789abcdef" * 2
    (tmp_path / "tokens").write_text(f"{token} red write\n")
    peer = connect(to=start_server(tokens=tmp_path / "tokens"))
    calls = [{"op": "sum", "x": [1], "token": given} for given in ([token], [token, token])]
    assert error_codes(peer.exchange(calls)) == [None, "unauthenticated"]
