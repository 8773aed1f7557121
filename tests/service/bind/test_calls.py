"""What every call shares: binding arguments, `out`, `device`, stats and dry runs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S
from oracle import assert_close, assert_same
from samples import sample


def test_without_out_nothing_stays(client):
    reply = client.request("negative", x=np.ones(1000))
    assert_same(reply.result, -np.ones(1000))
    assert reply.warnings == []
    assert client.list() == []


def test_stats(client):
    stats = client.request("full", shape=[100_000], value=1.0, out="x").stats
    assert set(stats) >= {"device", "queue_us", "run_us", "peak_device_bytes", "plan"}
    assert stats["device"] == client.info("x")["device"]
    assert min(stats["queue_us"], stats["run_us"]) >= 0
    assert 800_000 <= stats["peak_device_bytes"] < 1_600_000
    assert stats["plan"] is None


def test_out_keeps_the_result(client):
    info = client.call("negative", x=[1, 2], out="y")
    assert client.list() == [info]
    assert_same(client.get("y"), [-1, -2])


def test_out_for_several_results(client):
    result = client.call("histogram", x=[0, 1, 1], bins=2, out={"counts": "c", "edges": "e"})
    assert result == {"counts": client.info("c"), "edges": client.info("e")}
    assert_same(client.get("c"), [1, 2])


def test_failed_call_keeps_the_old_output(client, refuse):
    client.put("y", [1, 2])
    refuse("cholesky", {"x": [[-1.0]], "out": "y"}, code="not_positive_definite")
    assert_same(client.get("y"), [1, 2])


def test_calls_run_where_asked_or_where_their_inputs_are(client):
    for device in [device["id"] for device in client.devices()]:
        assert client.put("x", np.ones(100), device=device)["device"] == device
        assert client.request("sum", x="x").stats["device"] == device
        assert client.call("negative", x=[1], device=device, out="y")["device"] == device


@pytest.mark.parametrize("n", [3, 3.0, [3]])
def test_spellings_of_a_scalar(client, n):
    assert client.call("fft", x=[1, 2], n=n).shape == (3,)


@pytest.mark.parametrize(
    ("op", "key", "nearest"), [("fft", "nrom", "norm"), ("sum", "axes", "axis")]
)
def test_unknown_key_suggests_the_nearest(refuse, op, key, nearest):
    assert nearest in refuse(op, {"x": [1], key: 0}, key).message


def test_unknown_operation(refuse):
    assert "cholesky" in refuse("choleski", {"x": [[1]]}, code="not_found").message


def test_missing_input(refuse):
    assert "absent" in refuse("sum", {"x": "absent"}, "x", code="not_found").message


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("fft", {}, "x"),
        ("add", {"a": 1}, "b"),
        ("fft", {"x": "$t"}, "x"),
        ("fft", {"x": [1], "n": 2.5}, "n"),
        ("fft", {"x": [1], "n": "four"}, "n"),
        ("fft", {"x": [1], "n": [2, 3]}, "n"),
        ("fft", {"x": [1], "n": 2**70}, "n"),
        ("fft", {"x": [1], "norm": "unitary"}, "norm"),
        ("sum", {"x": [1], "keepdims": "perhaps"}, "keepdims"),
        ("sum", {"x": [1], "out": 5}, "out"),
        ("sum", {"x": [1], "device": 999}, "device"),
        ("sum", {"x": [1], "device": -1}, "device"),
        ("histogram", {"x": [1], "out": {"totals": "t"}}, "out"),
    ],
)
def test_bad_argument(refuse, op, args, param):
    refuse(op, args, param)


def test_dry_run_describes_the_call_and_runs_nothing(client):
    client.put("x", np.ones((64, 1000), np.float32))
    before = client.list()
    reply = client.request("rfft", x="x", out="y", dry_run=True)
    assert reply.result == {"dtype": "complex64", "shape": [64, 501], "nbytes": 64 * 501 * 8}
    assert reply.stats["peak_device_bytes"] >= reply.result["nbytes"]
    assert reply.stats["device"] == before[0]["device"]
    assert client.list() == before


def test_dry_run_checks_shapes_but_not_values(client, refuse):
    assert client.call("cholesky", x=[[-1.0]], dry_run=True)["shape"] == [1, 1]
    refuse("cholesky", {"x": [[1.0, 2.0]], "dry_run": True}, "x")


def test_concurrent_calls_do_not_mix(client, rng):
    signals = [sample(rng, (3, 16 + index % 7), "float64") for index in range(200)]
    with ThreadPoolExecutor(8) as threads:
        spectra = list(threads.map(lambda signal: client.call("fft", x=signal), signals))
    for signal, spectrum in zip(signals, spectra, strict=True):
        assert_close(spectrum, np.fft.fft(signal))


def test_a_call_whose_reply_cannot_be_sent_keeps_nothing(start_server):
    server = start_server(max_json_elements=3, host_memory="1MiB")
    split = {"x": [0, 1], "bins": 4, "out": {"counts": "kept"}}
    server.http("POST", "/v1/ops/histogram", split).error("too_large")
    steps = [{"op": "full", "shape": [500_000], "value": 1.0, "out": "kept"}]
    program = {"steps": steps, "return": ["kept"]}
    server.http("POST", "/v1/ops/run", program).error("too_large")
    stream = arrayd.Stream(server.endpoint, timeout=PATIENCE_S)
    with stream, pytest.raises(arrayd.Error, match="--host-memory"):
        stream.call("run", **program)
    assert server.client.list() == []
