"""Functions under a name, and calls of any function over a stream."""

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, names, wait_until
from oracle import assert_close, assert_same


def test_a_saved_function_outlives_its_client(server, client):
    with arrayd.connect(server.url, PATIENCE_S) as author:
        h = author.asarray(np.float32([1, 2]))

        @author.function
        def scale(x, times, gain=2.0, flip=False):
            """Scales."""
            for _ in range(times):
                x = x * h * (gain / 2) + np.float32([0, 1])
            return -x if flip else x

        saved = scale.save("scale", np.ones(2, "f4"), 2)
    assert wait_until(lambda: not client.list("_tmp."))
    assert (saved.inputs, saved.results, saved.doc) == (["x", "gain"], ["result"], "Scales.")
    assert repr(client.functions["scale"]) == repr(saved)
    reply = server.http("POST", "/v1/functions/scale", {"x": {"dtype": "float32", "data": [1, 1]}})
    assert reply.json()["result"]["data"] == [1, 7]
    assert_same(client.functions["scale"].call(np.ones(2, "f4"), gain=4), np.float32([4, 21]))
    del client.functions["scale"]
    assert (list(client.functions), names(client)) == ([], [])
    assert "scale" not in client.functions


def test_results_and_nested_inputs_are_named(remote):
    @remote.function
    def swap(x, y, extra):
        return {"x": y, "y": x, "more": (extra[0] + extra[1], 1)}

    saved = swap.save("swap", 1.0, np.ones(2), (2, 3))
    assert saved.inputs == ["x", "y", "extra_0", "extra_1"]
    results = {key: x.tolist() for key, x in saved.call(5.0, [1, 2], 3, extra_1=4).items()}
    assert results == {"x": [1, 2], "y": 5, "more_0": 7, "more_1": 1}
    pair = remote.function(lambda x: (x, -x)).save("pair", np.ones(1))
    assert pair.results == ["result_0", "result_1"]
    for bad in (lambda: pair(1, 2), lambda: pair(1, x=2)):
        with pytest.raises(TypeError, match="pair"):
            bad()


def test_saving_again_replaces_what_was_captured(remote):
    for value in (1, 2):
        remote.function(lambda x, value=value: x + np.full(2, value)).save(
            "add", np.ones(2), ttl=60
        )
        (captured,) = remote.list("add.")
        assert "expires_at" in captured
    with pytest.raises(arrayd.InvalidArgumentError):
        remote.function(lambda out: out + np.ones(2)).save("add", np.ones(2))
    assert remote.list("add.") == [captured]
    assert remote.functions["add"].call([0, 1]).tolist() == [2, 3]


def test_a_persisted_function_keeps_what_it_captured(start_server, tmp_path):
    first = start_server(data_dir=tmp_path)
    h = first.client.asarray([1.0, 2.0])
    first.client.function(lambda x: x * h).save("f", h, persist=True)
    first.stop()
    assert start_server(data_dir=tmp_path).client.functions["f"].call([3, 3]).tolist() == [3, 6]


def test_a_named_function_works_wherever_an_operation_does(remote):
    steps = ["$s = sum($x) * $k", "$m = $x * 2"]
    f = remote.functions.put("f", steps, ["$s", "$m"], inputs=["x", "k"], defaults={"k": 1})
    x = remote.asarray([1, 2])
    assert [y.tolist() for y in f(x)] == [3, [2, 4]]
    with remote.program():
        total, doubled = f(x + 1, k=2)
        assert doubled.shape == (2,)
    assert int(total) == 10
    traced = remote.function(lambda x, k: remote.loop(2, lambda y: f(y)[1] + f(y, k)[0], x))
    assert traced(x, 1).tolist() == [22, 26]
    assert f.submit(x, 3).wait()["s"] == 9
    assert f.call(x, out={"s": "s", "m": "m"})["m"]["name"] == "m"
    assert list(remote.functions) == ["f"]  # and not the private one

    bump = remote.functions.put("bump", ["s = s + 1"])
    assert (bump(), remote.get("s")) == (None, 4)


def test_a_stream_calls_functions(remote, stream):
    @remote.function
    def power(x, h, gain=1.0):
        spectrum = abs(np.fft.rfft(x * h)) * gain
        return spectrum, {"peak": spectrum.max()}

    blocks, h = np.arange(40.0).reshape(5, 8), remote.asarray(np.hanning(8))
    calls = ({"function": power, "x": x, "h": h, "gain": x[0]} for x in blocks)
    for x, (spectrum, rest) in zip(blocks, stream.map(calls, window=2), strict=True):
        assert_close(spectrum, abs(np.fft.rfft(x * np.hanning(8))) * x[0])
        assert rest == {"peak": spectrum.max()}
    info, rest = stream.call(power, blocks[1], h, out=["s", None])
    assert (info["name"], remote.get("s").max()) == ("s", rest["peak"])

    saved = remote.function(lambda x: -x).save("negate", h)
    assert stream.call(saved, [1]) == next(stream.map([{"function": "negate", "x": [1]}])) == -1


def test_a_stream_keeps_its_order_when_a_function_is_lost(remote, stream):
    @remote.function
    def push(digit):
        return (remote["number"] * 10 + digit).save("number")

    def calls():
        for digit in range(1, 10):
            if digit == 4:
                (lost,) = remote.call("function_list")["functions"]
                assert wait_until(lambda: remote.get("number") == 123)
                remote.call("function_delete", name=lost["name"])
            yield {"function": push, "digit": digit}

    remote.put("number", 0)
    assert list(stream.map(calls(), window=4)) == [int("123456789"[:n]) for n in range(1, 10)]
    remote.delete("number")
    with pytest.raises(arrayd.NotFoundError, match="number"):
        stream.call(push, 1)


def test_a_stream_refuses_another_servers_function(start_server, stream):
    traced = start_server().client.function(lambda x: -x)
    with pytest.raises(ValueError, match="another client"):
        stream.call(traced, np.ones(1))
