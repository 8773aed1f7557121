"""Uploads in pieces, and the client's use of them and of ranged reads."""

import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from arrayd import _pieces
from harness import logical_devices, wait_until
from oracle import assert_same, assert_same_bits
from samples import sample_bits

LARGE = 1_500_001  # goes straight to its place, and fills more than a chunk of the ring


def begin(client, size, **args):
    return client.call("upload_begin", dtype="uint8", shape=[size], **args)["upload"]


def begin_write(server, upload, offset, size):
    """A socket on which only the piece's bytes remain to be sent."""
    x = {"dtype": "uint8", "shape": [size], "part": 0}
    call = json.dumps({"upload": upload, "offset": offset, "x": x}).encode()
    fields = f"Arrayd-Header-Length: {len(call)}\r\n"
    peer = server.begin("POST", "/v1/ops/upload_write", len(call) + size, fields)
    peer.sendall(call)
    return peer


def outcome(client, op, **args):
    try:
        client.call(op, **args)
    except arrayd.Error as error:
        return error.code
    return None


@pytest.mark.parametrize("device", [0, "host"])
@pytest.mark.parametrize("order", "CF")
def test_pieces_in_any_order_and_at_once(client, rng, device, order):
    x = np.asarray(sample_bits(rng, (700, 900), "complex64"), order=order)
    data = x.ravel(order).view(np.uint8)
    cuts = [0, 1, 1, 77, 200_003, 200_003 + LARGE, 4_000_000, data.size]
    begun = client.call("upload_begin", dtype=x.dtype, shape=x.shape, order=order, device=device)

    def write(i):
        piece = data[cuts[i] : cuts[i + 1]]
        return client.call("upload_write", upload=begun["upload"], offset=cuts[i], x=piece)

    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(write, rng.permutation(len(cuts) - 1)))
    assert sum(result["written"] for result in results) == begun["nbytes"] == x.nbytes
    info = client.call("upload_commit", upload=begun["upload"], out="x")
    assert (info, info["device"]) == (client.info("x"), device)
    assert_same_bits(client.get("x"), x)


def test_a_pipelined_commit_waits_for_its_writes(stream, rng):
    x = sample_bits(rng, (20, 100_000), "uint8")
    upload = begin(stream, x.size)
    calls = [
        {"op": "upload_write", "upload": upload, "offset": i * row.size, "x": row}
        for i, row in enumerate(x)
    ]
    calls += [{"op": "upload_commit", "upload": upload, "out": "x"}, {"op": "get", "name": "x"}]
    assert_same(list(stream.map(calls))[-1], x.ravel())


def test_overlaps_and_gaps_against_a_model(client, refuse, rng):
    upload, model = begin(client, 200), np.full(200, -1)
    while (model < 0).any():
        gap = refuse("upload_commit", {"upload": upload, "out": "x"}, "upload").details
        first, end = gap["offset"], gap["offset"] + gap["length"]
        assert (model[:first] >= 0).all()
        assert (model[first:end] < 0).all()
        assert end == 200 or model[end] >= 0
        offset = int(rng.choice([first, rng.integers(200)]))
        piece = sample_bits(rng, min(int(rng.integers(25)), 200 - offset), "uint8")
        client.call("upload_write", upload=upload, offset=offset, x=piece)
        model[offset : offset + piece.size] = piece
    client.call("upload_commit", upload=upload, out="x")
    assert_same(client.get("x"), model.astype(np.uint8))


def test_a_big_endian_file_as_a_piece(server, client):
    x, file = np.arange(100_001, dtype=">i4"), io.BytesIO()
    np.save(file, x[1:])
    upload = client.call("upload_begin", dtype="int32", shape=x.shape)["upload"]
    server.http("POST", f"/v1/ops/upload_write?upload={upload}&offset=4", file.getvalue()).json()
    client.call("upload_write", upload=upload, offset=0, x={"dtype": "int32", "data": [0]})
    client.call("upload_commit", upload=upload, out="x")
    assert_same(client.get("x"), x.astype(np.int32))


@pytest.mark.parametrize("size", [4, LARGE])
def test_bad_writes_leave_the_upload_as_it_was(client, refuse, size):
    upload, ones = begin(client, size), np.ones(size, np.uint8)
    client.call("upload_write", upload=upload, offset=0, x=ones)
    good = {"upload": upload, "offset": 0, "x": ones + 1}
    for change in [
        {"offset": 1},
        {"offset": -1},
        {"offset": 2**63 - 1},
        {"offset": ones},
        {"x": "name"},
        {"x": [1]},
        {"x": [ones]},
        {"x": {"dtype": "uint8", "data": ones}},
        {"x": np.zeros((2, size // 2), np.uint8, order="F")},
        {"dry_run": True},
        {"extra": ones},
    ]:
        refuse("upload_write", {**good, **change})
    refuse("upload_write", {**good, "upload": "absent"}, "upload", "not_found")
    refuse("upload_commit", {"upload": upload, "out": "no name"}, "out")
    client.call("upload_commit", upload=upload, out="x")
    refuse("upload_write", good, "upload", "not_found")
    assert_same(client.get("x"), ones)


def test_a_write_under_way_holds_off_commits_and_a_lost_one_leaves_a_gap(server, client, refuse):
    upload, ones = begin(client, LARGE), np.ones(LARGE, np.uint8)
    probe, commit = {"upload": upload, "offset": 9, "x": ones[:1]}, {"upload": upload, "out": "x"}
    with begin_write(server, upload, 1, LARGE - 1) as peer:
        peer.sendall(bytes(300_000))
        assert wait_until(lambda: outcome(client, "upload_commit", **commit) == "conflict")
        refuse("upload_write", probe, "offset", "conflict")
        client.call("upload_write", upload=upload, offset=0, x=ones[:1])
    assert wait_until(lambda: outcome(client, "upload_commit", **commit) == "invalid_argument")
    assert refuse("upload_commit", commit).details == {"offset": 1, "length": LARGE - 1}
    client.call("upload_write", upload=upload, offset=1, x=ones[1:])
    client.call("upload_commit", **commit)
    assert_same(client.get("x"), ones)


def test_writes_that_race_a_commit_never_change_the_array(client):
    def rewrite(upload):
        for value in range(1, 30):
            x = np.full(200_000, value, np.uint8)
            if outcome(client, "upload_write", upload=upload, offset=0, x=x):
                return value - 1
        return value

    with ThreadPoolExecutor(1) as thread:
        for _ in range(10):
            upload = begin(client, 200_000)
            last = thread.submit(rewrite, upload)
            while code := outcome(client, "upload_commit", upload=upload, out="x"):
                assert code in ("conflict", "invalid_argument")
            assert_same(client.get("x"), np.full(200_000, last.result(), np.uint8))


def test_abort_during_a_write_frees_the_memory_after_it(server, client, refuse):
    upload = begin(client, LARGE)
    commit = {"upload": upload, "out": "x"}
    with begin_write(server, upload, 0, LARGE) as peer:
        peer.sendall(bytes(1000))
        assert wait_until(lambda: outcome(client, "upload_commit", **commit) == "conflict")
        client.call("upload_abort", upload=upload)
        peer.sendall(bytes(LARGE - 1000))
        assert peer.recv(12) == b"HTTP/1.1 200"
    refuse("upload_commit", commit, "upload", "not_found")
    assert server.bytes_held() == 0


def test_limits_spills_and_stopping_with_uploads_open(start_server):
    client = start_server(max_uploads=2, max_upload_ranges=2, device_memory="2MiB").client
    small, large, x = begin(client, 5), begin(client, LARGE), np.arange(LARGE).astype(np.uint8)
    with pytest.raises(arrayd.Error, match=r"overloaded.*--max-uploads"):
        begin(client, 1)
    for offset in (0, 2):
        client.call("upload_write", upload=small, offset=offset, x=x[:1])
    with pytest.raises(arrayd.Error, match=r"too_large.*--max-upload-ranges"):
        client.call("upload_write", upload=small, offset=4, x=x[:1])
    for offset in (1, 4):
        client.call("upload_write", upload=small, offset=offset, x=x[:1])

    client.call("upload_write", upload=large, offset=0, x=x[:700_000])
    client.put("pressure", x)
    client.call("upload_write", upload=large, offset=700_000, x=x[700_000:])
    client.call("upload_commit", upload=large, out="x")
    assert_same(client.get("x"), x)


@pytest.mark.parametrize("end", ["spill", "abort"])
def test_an_upload_that_loses_its_memory_before_any_write(start_server, rng, end):
    client = start_server(devices=logical_devices(1), device_memory="2MiB").client
    upload, x = begin(client, LARGE), sample_bits(rng, LARGE, "uint8")
    if end == "abort":
        client.call("upload_abort", upload=upload)
    client.put("x", x)
    assert_same(client.get("x"), x)


def test_idle_uploads_expire(start_server):
    server = start_server(upload_idle="50ms")
    upload = begin(server.client, LARGE)
    assert wait_until(lambda: server.bytes_held() == 0)
    with pytest.raises(arrayd.Error, match=r"not_found.*--upload-idle"):
        server.client.call("upload_commit", upload=upload, out="x")


@pytest.fixture
def _small_pieces(monkeypatch):
    monkeypatch.setattr(_pieces, "PIECE_BYTES", 300_001)


@pytest.mark.usefixtures("_small_pieces")
@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, lambda x: x[::2], lambda x: x.astype(">i8")]
)
def test_the_client_moves_large_arrays_in_pieces(client, rng, layout, capsys):
    x = layout(sample_bits(rng, (600, 500), "int64"))
    assert client.put("x", x) == client.info("x")
    assert_same(client.get("x"), x.astype(np.int64))
    assert capsys.readouterr().err == ""


@pytest.mark.usefixtures("_small_pieces")
def test_the_client_shows_progress_on_a_terminal(client, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    client.put("x", np.ones(300_000))
    client.get("x")
    put, get, rest = capsys.readouterr().err.split("\n")
    assert ("put x: 100%" in put, "get x: 100%" in get, rest) == (True, True, "")


@pytest.mark.usefixtures("_small_pieces")
def test_the_client_never_mixes_versions_or_leaves_an_upload(server, client, monkeypatch):
    client.put("x", np.ones(100_000))
    move_pieces = _pieces.move_pieces

    def replace_first(*args):
        client.call("negative", x="x", out="x")
        move_pieces(*args)

    monkeypatch.setattr(_pieces, "move_pieces", replace_first)
    with pytest.raises(arrayd.Error, match="conflict"):
        client.get("x")
    client.delete("x")
    with pytest.raises(arrayd.Error, match="not_found"):
        client.put("y", np.ones(100_000))
    assert server.bytes_held() == 0
