"""Raw uploads with an inferred length, aligned replies, and what is said of other files."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import struct

import numpy as np
import pytest
import scipy.io
import scipy.io.wavfile

from harness import strict_json
from oracle import assert_same
from samples import DTYPES, from_npy, sample, to_npy


def in_chunks(data):
    return (data[start : start + 7001] for start in range(0, len(data), 7001))


FRAMINGS = pytest.mark.parametrize("frame", [bytes, in_chunks])


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def netcdf(version):
    file = io.BytesIO()
    with scipy.io.netcdf_file(file, "w", version=version) as data:
        data.createDimension("time", 4)
        data.createVariable("t", "f4", ("time",))[:] = [1, 2, 3, 4]
        data.flush()
        return file.getvalue()


WAV = saved(lambda file: scipy.io.wavfile.write(file, 8000, np.arange(100, dtype=np.int16)))
TENSORS = b'{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}  '
FILES = [
    ("NetCDF", netcdf(1)),
    ("NetCDF", netcdf(2)),
    ("HDF5", b"\x89HDF\r\n\x1a\n" + bytes(88)),
    ("HDF5", bytes(512) + b"\x89HDF\r\n\x1a\n" + bytes(88)),
    ("PNG", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(16)),
    ("JPEG", b"\xff\xd8\xff\xe0\0\x10JFIF\0\1"),
    ("TIFF", b"II*\0\x08\0\0\0"),
    ("WAV", WAV),
    ("RF64", b"RF64\xff\xff\xff\xffWAVEds64" + WAV[12:]),
    ("FITS", b"SIMPLE  =                    T".ljust(2880)),
    ("DICOM", bytes(128) + b"DICM" + bytes(8)),
    ("MATLAB", saved(lambda file: scipy.io.savemat(file, {"x": [1.0]}))),
    ("safetensors", struct.pack("<Q", len(TENSORS)) + TENSORS + bytes(3)),
    ("gzip", gzip.compress(to_npy([1]))),
    ("bzip2", bz2.compress(to_npy([1]))),
    ("xz", lzma.compress(to_npy([1]))),
    *(("pickle", pickle.dumps(np.ones(3), protocol)) for protocol in (2, 3, 4, 5)),
    ("CSV", b"1.5,2.5\r\n3.5,4.5\r\n"),
    ("CSV", "time [s];T [\N{DEGREE SIGN}C]\n0;21\n1;22\n".encode("latin-1")),
]
BARE = [
    *(np.full(100, value, np.float32) for value in (1.1, 2.8, 40.05, 43.05)),
    np.float32([0.1, 0.2, 0.3]),
    np.frombuffer(b"a\xb3 A\xe1,\xa2?" * 50, np.float32),
    np.arange(100.0),
    *(np.arange(first, first + 300, dtype=np.int16) for first in (-257, *b"@[{", 0x2D2D)),
    *(np.random.default_rng(seed).normal(size=300).astype(np.float32) for seed in range(20)),
]


@FRAMINGS
@pytest.mark.parametrize(
    ("query", "shape", "order"),
    [
        ("", (24,), "C"),
        ("", (0,), "C"),
        ("&shape=-1", (1,), "C"),
        ("&shape=-1,2", (100_001, 2), "C"),
        ("&shape=[-1,2]", (0, 2), "C"),
        ("&shape=3,-1,2&order=F", (3, 500, 2), "F"),
        ("&shape=", (), "C"),
    ],
)
def test_inferred_length(server, client, rng, frame, query, shape, order):
    x = sample(rng, shape, "float32")
    server.http("PUT", f"/v1/arrays/x?dtype=float32{query}", frame(x.tobytes(order))).json()
    assert_same(client.get("x"), x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_vector_of_each_dtype(server, client, rng, dtype):
    x = sample(rng, 1025, dtype)
    server.http("PUT", f"/v1/arrays/x?dtype={dtype}", x.tobytes()).json()
    assert_same(client.get("x"), x)


@FRAMINGS
@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("float32", bytes(7), "multiple of 4 bytes, but the body has 7"),
        ("int16&shape=-1,3", bytes(2000), "multiple of 6 bytes, but the body has 2000"),
        ("int16&shape=-1,-1", bytes(8), "only one"),
        ("int16&shape=-1,0", b"", "beside one of 0"),
        ("int16&shape=-2,2", bytes(8), "negative"),
        ("float64", to_npy(np.ones(500)), ".npy"),
        ("int16&shape=-1,2", WAV, "WAV"),
        ("uint8", b"[1, 2, 3]", "JSON"),
        ("float32", b"1.5,2.5\n3.5,4.5\n", "CSV"),
        ("uint8", b"--b\r\nContent-Disposition: form-data\r\n\r\n\1\r\n--b--\r\n", "multipart"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_length_that_cannot_be_inferred(server, client, frame, query, body, cause):
    response = server.http("PUT", f"/v1/arrays/x?dtype={query}", frame(body))
    assert cause in response.error("invalid_argument", "invalid_format")["message"]
    assert client.list() == []


def test_a_file_may_be_kept_as_its_bytes(server, client):
    server.http("PUT", "/v1/arrays/x?dtype=uint8", WAV).json()
    assert client.get("x").tobytes() == WAV


def test_only_a_chunked_body_waits_in_main_memory(start_server):
    small = start_server(host_memory="1MiB")
    path, body = "/v1/arrays/x?dtype=float32", bytes(4 << 20)
    response = small.http("PUT", path, in_chunks(body))
    assert "--host-memory" in response.error("out_of_memory")["message"]
    assert small.http("PUT", path, body).json()["shape"] == [1 << 20]
    assert small.host_bytes() == 0


def call_aligned(server, op, call, align):
    header = json.dumps(call)
    fields = {"Arrayd-Header-Length": str(len(header)), "Arrayd-Align": str(align)}
    return server.http("POST", f"/v1/ops/{op}", header, fields)


@pytest.mark.parametrize("align", [1, 16, 4096])
@pytest.mark.parametrize("length", [7, 600_001], ids=["gathered", "streamed"])
def test_aligned_reply(server, client, rng, align, length):
    layouts = [(3, "int8"), (0, "int8"), (length, "uint8"), (2, "complex128"), (5, "int16")]
    arrays = {f"a{i}": sample(rng, *layout) for i, layout in enumerate(layouts)}
    for name, x in arrays.items():
        client.put(name, x)
    steps = [{"op": "copy", "x": name, "out": f"${name}"} for name in arrays]
    call = {"steps": steps, "return": [step["out"] for step in steps]}
    response = call_aligned(server, "run", call, align)
    start = int(response.headers["Arrayd-Header-Length"])
    assert start % align == 0
    assert int(response.headers.get("Arrayd-Align", 1)) == align
    results = strict_json(response.body[:start])["result"]
    assert [results[f"${name}"]["part"] for name in arrays] == list(range(len(arrays)))
    parts = [x.tobytes() + bytes(-x.nbytes % align) for x in arrays.values()]
    assert response.body[start:] == b"".join(parts)


def test_json_is_padded_and_files_are_not(server, client):
    fields, x = {"Arrayd-Align": "64"}, np.int8([1, 2, 3])
    response = server.http("POST", "/v1/ops/sum", {"x": [1, 2]}, fields)
    assert (response.json()["result"]["data"], len(response.body) % 64) == (3, 0)
    body = server.http("POST", "/v1/ops/copy", to_npy(x), fields).body
    assert body.endswith(x.tobytes())
    assert_same(from_npy(body), x)
    client.put("x", x)
    assert server.http("GET", "/v1/arrays/x?format=raw", headers=fields).body == x.tobytes()


@pytest.mark.parametrize("align", [0, 24, 8192, -16, "many", 2**70])
def test_bad_alignment(server, client, align):
    response = call_aligned(server, "copy", {"x": [1], "out": "y"}, align)
    assert "Arrayd-Align" in response.error("invalid_argument")["message"]
    assert client.list() == []


@pytest.mark.parametrize("route", ["PUT /v1/arrays/x", "POST /v1/ops/sum"])
def test_a_file_is_named_and_bare_elements_are_not(server, route):
    def message(body):
        return server.http(*route.split(), body).error("invalid_format")["message"]

    for name, body in FILES:
        assert name in message(body)
        assert "dtype=" not in message(body)
    for x in BARE:
        assert "?dtype=" in message(x.tobytes()), x
