"""The .npy format, and the files that people send in its place."""

import numpy as np
import pytest

from npy_files import with_header, with_shape
from oracle import assert_close, assert_same, assert_same_bits
from samples import DTYPES, from_npy, sample, sample_bits, to_npy

GOOD = to_npy(np.arange(6.0))
PUBLIC_FILES = [
    "data_float32_scalar_corder.npy",
    "example_bool_standard.npy",
    "example_c64_big_endian_fortran.npy",
    "example_c64_little_endian_standard.npy",
    "example_f64_big_endian_fortran.npy",
    "example_f64_big_endian_standard.npy",
    "example_f64_little_endian_fortran.npy",
    "nans_inf.npy",
]


DAMAGED = {
    "only-the-magic": GOOD[:6],
    "cut-in-the-header": GOOD[:40],
    "no-data": GOOD[:-48],
    "a-byte-short": GOOD[:-1],
    "a-byte-long": GOOD + b"\0",
    "unknown-version": GOOD[:6] + b"\x09\x00" + GOOD[8:],
    "not-a-dict": with_header("[1, 2]"),
    "no-shape": with_header("{'descr': '<f8', 'fortran_order': False}", bytes(8)),
    "open-string": with_header("{'descr': '<f8"),
    "negative-length": with_shape("(-1,)"),
    "fractional-length": with_shape("(1.5,)", bytes(8)),
}
OVERSIZED = {
    "4-GiB-header": b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
    "count-wraps-to-zero": with_shape((2**32, 2**32)),
    "bytes-wrap-to-eight": with_shape((2**61 + 1,), bytes(8)),
    "length-past-64-bits": with_shape((2**64 + 1,), bytes(8)),
    "17-dimensions": with_shape((1,) * 17, bytes(8)),
}
FOREIGN = {
    "object": to_npy(np.array([{}, None])),
    "structured": to_npy(np.zeros(2, [("a", "f4"), ("b", "i4")])),
    "csv": b"time,value\n0,1.5\n1,2.5\n",
}


@pytest.fixture
def reject(server, client):
    """Sends a body to both routes that take a file, and returns the errors."""
    info = client.put("x", [1, 2])

    def send(body, *codes):
        routes = [("PUT", "/v1/arrays/x"), ("POST", "/v1/ops/sum")]
        errors = [server.http(*route, body).error(*codes) for route in routes]
        assert client.list() == [info]
        assert_same(client.get("x"), [1, 2])
        return errors

    return send


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("byte_order", ["<", ">"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_byte_and_memory_order(server, client, rng, dtype, byte_order, order):
    x = sample(rng, (3, 4, 5), dtype)
    body = to_npy(x.astype(x.dtype.newbyteorder(byte_order), order=order))
    assert server.http("PUT", "/v1/arrays/x", body).json()["dtype"] == dtype
    assert_same(client.get("x"), x)


def test_large_big_endian_fortran_file(server, client, rng):
    x = sample(rng, (1501, 1703), "complex64")
    server.http("PUT", "/v1/arrays/x", to_npy(x.astype(">c8", order="F"))).json()
    assert_same(client.get("x"), x)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_header_versions(server, client, rng, version):
    x = sample(rng, (2, 3))
    server.http("PUT", "/v1/arrays/x", to_npy(x, version)).json()
    assert_same(client.get("x"), x)


def test_header_from_another_writer(server, client):
    header = '{"shape":(2,1),"fortran_order":False,"descr":"<i2"}'
    server.http("PUT", "/v1/arrays/x", with_header(header, b"\1\0\2\0")).json()
    assert_same(client.get("x"), np.array([[1], [2]], np.int16))


@pytest.mark.parametrize("name", PUBLIC_FILES)
def test_public_files(server, client, data_dir, name):
    server.http("PUT", "/v1/arrays/x", (data_dir / name).read_bytes()).json()
    expected = np.load(data_dir / name)
    assert_same(client.get("x"), expected.astype(expected.dtype.name))


@pytest.mark.parametrize("order", ["C", "F"])
def test_download(server, client, rng, order):
    x = sample_bits(rng, (3, 4, 5), "int32")
    client.put("x", x)
    response = server.http("GET", f"/v1/arrays/x?order={order}")
    assert int(response.headers["Content-Length"]) == len(response.body)
    assert_same_bits(from_npy(response.body), x)
    assert from_npy(response.body).flags[order]


def test_file_posted_to_an_operation_takes_arguments_from_the_query(server, rng):
    x = sample(rng, (4, 6, 3), "float64")
    response = server.http("POST", "/v1/ops/fftn?axes=0,1&norm=ortho", to_npy(x))
    assert_close(from_npy(response.body), np.fft.fftn(x, axes=(0, 1), norm="ortho"))
    response = server.http("POST", "/v1/ops/sum?axis=-1&keepdims=true", to_npy(x.T))
    assert_close(from_npy(response.body), x.T.sum(axis=-1, keepdims=True))


@pytest.mark.parametrize(
    ("query", "param"), [("nrom=ortho", "nrom"), ("n=x", "n"), ("n=2&n=3", "n")]
)
def test_bad_query(server, query, param):
    error = server.http("POST", f"/v1/ops/fft?{query}", GOOD).error("invalid_argument")
    assert error["param"] == param


@pytest.mark.parametrize("case", DAMAGED)
def test_damaged_file(reject, case):
    reject(DAMAGED[case], "invalid_format")


@pytest.mark.parametrize("case", OVERSIZED)
def test_impossible_size_is_refused_before_allocating(reject, case):
    reject(OVERSIZED[case], "invalid_format", "invalid_argument", "too_large")


@pytest.mark.parametrize("descr", ["<U2", "|S8", "<M8[s]", "<f16", "<i3"])
def test_unknown_dtype(reject, descr):
    reject(with_shape((0,), descr=descr), "invalid_format")


@pytest.mark.parametrize("kind", FOREIGN)
def test_foreign_format_is_named(reject, kind):
    for error in reject(FOREIGN[kind], "invalid_format"):
        assert kind in error["message"].lower()


def test_corrupted_headers_are_read_or_refused(server, rng):
    for _ in range(200):
        body = bytearray(GOOD)
        body[rng.integers(6, 70)] = rng.integers(256)
        assert server.http("PUT", "/v1/arrays/x", bytes(body)).status in (200, 400, 413)
