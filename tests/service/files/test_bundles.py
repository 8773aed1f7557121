""".npz and safetensors files: as bodies, through read_file, and as replies."""

import io
import struct
import zipfile

import numpy as np
import pytest

import arrayd
from bundles import from_npz, tensor, to_npz, with_tensors
from harness import Server, logical_devices, names, wait_until
from kept_functions import put
from npy_files import with_shape
from oracle import assert_close, assert_same, assert_same_bits
from samples import DTYPES, from_npy, sample, to_npy

X = np.arange(6.0)


def zipped(entries, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file.getvalue()


def claiming(archive, size_bytes):
    """The directory gives the only member another size."""
    at = archive.rindex(b"PK\1\2") + 24
    return archive[:at] + struct.pack("<I", size_bytes) + archive[at + 4 :]


GOOD = to_npz(a=X, x=X)
TENSORS = with_tensors({"x": tensor("F32", [2], 0, 8)}, bytes(8))
HUGE_HEADER = with_shape((1 << 27,))
DAMAGED = {
    "npz-only-the-magic": (GOOD[:4], "cut short"),
    "npz-half": (GOOD[: len(GOOD) // 2], "cut short"),
    "npz-a-byte-short": (GOOD[:-1], "cut short"),
    "npz-changed-data": (GOOD.replace(X.tobytes(), X[::-1].tobytes()), "CRC"),
    "npz-short-member": (zipped({"x.npy": to_npy(X)[:-8]}), "calls for 48 bytes"),
    "npz-false-size": (
        claiming(zipped({"x.npy": HUGE_HEADER}, zipfile.ZIP_DEFLATED), len(HUGE_HEADER) + 2**30),
        "claims more",
    ),
    "npz-inflates-past-its-size": (
        claiming(zipped({"x.npy": to_npy(X) + bytes(1 << 20)}, zipfile.ZIP_DEFLATED), 176),
        "longer than",
    ),
    "npz-empty": (to_npz(), "no arrays"),
    "npz-pickle": (to_npz(x=np.array([{}])), "pickled"),
    "npz-bzip2": (zipped({"x.npy": to_npy(X)}, zipfile.ZIP_BZIP2), "deflate"),
    "npz-twice": (GOOD.replace(b"a.npy", b"x.npy"), "two members"),
    "pytorch": (zipped({"model/data.pkl": b"\x80\2"}), "PyTorch"),
    "tensors-cut-in-the-header": (TENSORS[:20], "inside its header"),
    "tensors-a-byte-short": (TENSORS[:-1], "ends early"),
    "tensors-a-byte-long": (TENSORS + b"\0", "goes on"),
    "tensors-not-json": (TENSORS.replace(b":", b";"), "JSON"),
    "tensors-wrong-span": (with_tensors({"x": tensor("F32", [3], 0, 8)}, bytes(8)), "offsets"),
    "tensors-negative": (with_tensors({"x": tensor("U8", [-1], 0, 0)}), "shape"),
    "tensors-overlap": (with_tensors(dict.fromkeys("xy", tensor("U8", [], 0, 1)), b"1"), "overlap"),
    "tensors-float8": (with_tensors({"x": tensor("F8_E4M3", [], 0, 1)}, b"1"), "F8_E4M3"),
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("exchange")


@pytest.fixture(scope="module")
def _small(tmp_path_factory, shared):
    limits = {"device_memory": "8MiB", "host_memory": "32MiB", "max_member_index": "16KiB"}
    directory = tmp_path_factory.mktemp("small")
    running = Server(
        directory, devices=logical_devices(2), exchange_dir=shared, max_members=50, **limits
    )
    yield running
    running.stop()


@pytest.fixture
def small(_small):
    yield _small
    _small.clear()
    assert wait_until(lambda: _small.host_bytes() == 0)


@pytest.fixture(params=["PUT", "read_file"])
def keep(request, small, shared):
    """Sends a file in one of the two ways, to be kept as m.member, and returns the response."""

    def send(body, query=""):
        if request.param == "PUT":
            return small.http("PUT", f"/v1/arrays/m?{query}", body)
        (shared / "file").write_bytes(body)
        return small.http("POST", f"/v1/ops/read_file?path=file&out=m&{query}")

    return send


def kept_infos(response):
    reply = response.json()
    return reply.get("result", reply)["arrays"]


def expect_kept(client, response, members):
    assert kept_infos(response) == client.list()
    assert names(client) == sorted(f"m.{name}" for name in members)
    for name, x in members.items():
        assert_same_bits(client.get(f"m.{name}"), x.astype(x.dtype.name, order="C"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_as_numpy_saves_it(small, keep, rng, save):
    members = {dtype: sample(rng, (3, 4, 5), dtype) for dtype in DTYPES}
    members |= {f"{k}.F": x.astype(x.dtype.newbyteorder(">"), "F") for k, x in members.items()}
    members |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3))}
    members["large"] = sample(rng, (301, 403), "complex64").astype(">c8", "F")
    expect_kept(small.client, keep(to_npz(save=save, **members)), members)


def test_zip64(small, keep, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 8)
    body = to_npz(a=X, b=-X, save=np.savez_compressed)
    assert b"PK\6\6" in body
    expect_kept(small.client, keep(body), {"a": X, "b": -X})


def test_safetensors_as_its_library_saves_them(small, keep, rng):
    save = pytest.importorskip("safetensors.numpy").save
    members = {f"layer.{d}": sample(rng, (3, 4), d) for d in DTYPES if "complex" not in d}
    members |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3)), "large": sample(rng, 100_001)}
    expect_kept(small.client, keep(save(members, {"format": "pt"})), members)


def test_bfloat16_widens_with_a_warning(small, keep):
    bits = np.arange(3 << 16).astype(np.uint16)
    body = with_tensors({"x": tensor("BF16", [bits.size], 0, bits.nbytes)}, bits.tobytes())
    response = keep(body)
    expect_kept(small.client, response, {"x": (bits.astype(np.uint32) << 16).view(np.float32)})
    assert [warning["code"] for warning in response.json()["warnings"]] == ["widened"]
    assert small.http("POST", "/v1/ops/copy", body).headers["Arrayd-Warnings"] == "widened"


@pytest.mark.parametrize("name", ["compressed.npz", "fftw_single_ref.npz", "fftw_double_ref.npz"])
def test_public_files(server, client, data_dir, name):
    body = (data_dir / name).read_bytes()
    expect_kept(client, server.http("PUT", "/v1/arrays/m", body), from_npz(body))


@pytest.mark.parametrize("device", [1, "host"])
def test_keys_apply_to_every_member(small, keep, device):
    members = {"few": X, "many": np.ones((200, 300), order="F")}
    response = keep(to_npz(**members), f"device={device}&ttl=100")
    expect_kept(small.client, response, members)
    assert {(info["device"], "expires_at" in info) for info in kept_infos(response)} == {
        (device, True)
    }


def test_a_file_larger_than_a_device(small, keep):
    members = {name: np.full(3 << 20, ord(name), np.uint8) for name in "abcd"}
    members["whole"] = np.ones(9 << 20, np.uint8)
    expect_kept(small.client, keep(to_npz(save=np.savez_compressed, **members)), members)


def test_members_are_kept_together_or_not_at_all(small, keep):
    before = [small.client.put("m.x", [1])]
    assert "a/b" in keep(to_npz(**{"x": X, "a/b": X})).error("invalid_argument")["message"]
    keep(GOOD, 'if_version={"m.x":0}').error("conflict")
    small.http("PUT", "/v1/arrays/m", GOOD, {"If-None-Match": "*"}).error("unsupported")
    assert small.client.list() == before


@pytest.mark.parametrize("name", DAMAGED)
def test_damaged_files(small, keep, name):
    body, cause = DAMAGED[name]
    assert cause in keep(body).error("invalid_format")["message"]
    assert cause in small.http("POST", "/v1/ops/sum", body).error("invalid_format")["message"]
    assert names(small.client) == []


def test_limits(small, keep):
    resident = small.client.put("resident", np.ones(4 << 20, np.uint8), 0)
    zeros = {f"z{i}": np.zeros(4 << 20, np.uint8) for i in range(12)}
    for body, code, flag in [
        (to_npz(save=np.savez_compressed, **zeros), "out_of_memory", "--host-memory"),
        (to_npz(*[X] * 51), "too_large", "--max-members"),
        (zipped({f"{i:01000}": b"" for i in range(100)}), "too_large", "--max-member-index"),
        (with_tensors({"__metadata__": {"a": "a" * 20_000}}), "too_large", "--max-member-index"),
    ]:
        assert flag in keep(body).error(code)["message"]
    assert small.client.list() == [resident]


def test_roles_and_quotas(start_server, tmp_path):
    (tmp_path / "tokens").write_text("reader a read\nwriter b write 1MiB")
    server = start_server(tokens=tmp_path / "tokens", transit_memory="3MiB")
    reader, writer = ({"Authorization": f"Bearer {token}"} for token in ("reader", "writer"))
    two, four = (to_npz(x=np.zeros(n << 20, np.uint8), save=np.savez_compressed) for n in (2, 4))
    server.http("PUT", "/v1/arrays/m", GOOD, reader).error("forbidden")
    assert "quota" in server.http("PUT", "/v1/arrays/m", two, writer).error("too_large")["message"]
    assert from_npy(server.http("POST", "/v1/ops/max", two, reader).body) == 0
    refused = server.http("POST", "/v1/ops/max", four, reader).error("too_large")
    assert "--transit-memory" in refused["message"]


def test_read_file_returns_members_over_zeromq(small, shared):
    (shared / "two.npz").write_bytes(to_npz(a=X, b=X.reshape(2, 3).T))
    with arrayd.Stream(small.endpoint) as stream:
        members = stream.call("read_file", path="two.npz")
    assert_same(members["a"], X)
    assert_same(members["b"], X.reshape(2, 3).T)


def test_members_are_arguments(server, client, rng):
    a, b = sample(rng, (300, 200)), sample(rng, (200, 3))
    for body in (to_npz(a=a, b=b), to_npz(a, b), iter([to_npz(b=b, a=a)])):
        assert_close(from_npy(server.http("POST", "/v1/ops/matmul", body).body), a @ b)
    summed = server.http("POST", "/v1/ops/sum", to_npz(x=a, axis=[1], keepdims=True, device=0))
    assert_close(from_npy(summed.body), a.sum(1, keepdims=True))
    put(client, "f", {"inputs": ["p", "q"], "steps": ["$r = $p - $q"], "return": ["$r"]})
    assert_same(from_npy(server.http("POST", "/v1/functions/f", to_npz(X, 2 * X)).body), -X)
    assert server.http("POST", "/v1/ops/sum", GOOD).error("invalid_argument")["param"] == "a"


def test_results_as_one_file(server, rng):
    x = sample(rng, (300, 200))
    steps = {"steps": ["$a = -x", "$b = x.T[:0]", "kept = x"], "return": ["$a", "$b", "x"]}
    server.http("PUT", "/v1/arrays/x", to_npy(x)).json()
    members = from_npz(server.http("POST", "/v1/ops/run?format=npz", steps).body)
    assert set(members) == {"a", "b", "x"}
    for name, expected in [("a", -x), ("b", x.T[:0]), ("x", x)]:
        assert_same(members[name], expected)

    factors = from_npz(server.http("POST", "/v1/ops/qr?format=npz", to_npy(x)).body)
    assert_close(np.matmul(*factors.values()), x)
    single = server.http("POST", "/v1/ops/sum?format=npz", {"x": [1, 2]})
    assert (single.headers["Content-Type"], from_npz(single.body)) == (
        "application/x-npz",
        {"result": 3},
    )
    kept = server.http("POST", "/v1/ops/sum?format=npz", {"x": [1, 2], "out": "s"})
    assert kept.json()["result"]["name"] == "s"


def test_a_reply_without_room_keeps_nothing(small):
    steps = {"steps": ["$a = full([20000000], 0, dtype='uint8')", "kept = 1"], "return": ["$a"]}
    small.http("POST", "/v1/ops/run?format=npz", steps).error("out_of_memory")
    assert names(small.client) == []
