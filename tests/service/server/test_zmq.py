"""The ZeroMQ transport."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq

import arrayd
from harness import PATIENCE_S, error_codes, wait_until
from metrics import metric
from oracle import assert_close, assert_same, assert_same_bits, widen
from samples import DTYPES, sample, sample_bits

PART = {"dtype": "float32", "shape": [4], "part": 0}
DATA = np.float32([1, 2, 3, 4])


@pytest.mark.parametrize("kind", [zmq.REQ, zmq.DEALER], ids=["REQ", "DEALER"])
def test_frames(connect, kind):
    peer = connect(kind)
    for call_id in (7, "seven", 2**53 + 1):
        peer.send({"op": "negative", "id": call_id, "x": PART}, DATA)
        reply, parts = peer.receive()
        assert (reply["id"], reply["result"], reply["warnings"]) == (call_id, PART, [])
        assert "run_us" in reply["stats"]
        assert parts == [(-DATA).tobytes()]


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_are_shared_with_http(stream, client, rng, dtype):
    for shape in [(), (0, 2), (3, 5)]:
        x = sample_bits(rng, shape, dtype).T
        assert stream.call("put", x=x, out="x") == client.info("x")
        assert_same_bits(client.get("x"), x)
        assert_same_bits(stream.call("get", name="x"), x)


def test_several_results(stream):
    result = stream.call("histogram", x=[0.5, 1.5, 1.6], bins=2, range=[0, 2])
    assert_same(result["counts"], [1, 2])
    assert_same(result["edges"], [0.0, 1.0, 2.0])


def test_a_thousand_pipelined_fft_batches(stream, rng):
    batches = sample(rng, (1000, 8, 256), "complex64")
    spectra = list(stream.map({"op": "fft", "x": batch} for batch in batches))
    assert_close(np.stack(spectra), np.fft.fft(widen(batches)), "complex64")


def test_calls_on_one_name_keep_their_order(stream):
    calls = [{"op": "put", "x": [0], "out": "n"}]
    for _ in range(100):
        calls += [{"op": "add", "a": "n", "b": 1, "out": "n"}, {"op": "get", "name": "n"}]
    results = list(stream.map(calls, window=len(calls)))
    assert_same(np.concatenate(results[2::2]), np.arange(1, 101))


def test_a_write_waits_for_earlier_reads(stream):
    calls = []
    for value in range(30):
        calls += [
            {"op": "put", "x": np.full(50_000, value), "out": "x"},
            {"op": "run", "steps": [{"op": "max", "x": "x", "out": "$m"}], "return": ["$m"]},
            {"op": "delete", "name": "x"},
        ]
    assert [result["$m"] for result in list(stream.map(calls))[1::3]] == list(range(30))


def test_chain_runs_in_order(connect):
    calls = [{"op": "put", "x": [i], "out": f"x{i}", "chain": "c"} for i in range(20)]
    *_, last = connect().exchange([*calls, {"op": "list", "chain": "c"}])
    assert len(last["result"]["arrays"]) == 20


def test_failure_cancels_the_rest_of_its_chain_only(connect, client):
    replies = connect().exchange(
        [
            {"op": "put", "x": [1], "out": "before", "chain": "c"},
            {"op": "cholesky", "x": [[-1.0]], "chain": "c"},
            {"op": "put", "x": [1], "out": "after", "chain": "c"},
            {"op": "put", "x": [1], "out": "other", "chain": "d"},
            {"op": "put", "x": [1], "out": "free"},
        ]
    )
    assert error_codes(replies) == [None, "not_positive_definite", "cancelled", None, None]
    assert {info["name"] for info in client.list()} == {"before", "other", "free"}


def test_a_bad_call_fails_alone(connect):
    calls = [{"op": "fft", "x": [1, 2], "axis": int(i % 5 == 2)} for i in range(50)]
    expected = ["invalid_argument" if call["axis"] else None for call in calls]
    assert error_codes(connect().exchange(calls)) == expected


@pytest.mark.parametrize(
    "frames",
    [
        [b"not json"],
        [b'{"op":"sum","x":[1]'],
        [b"[1]"],
        [b"\xff\xfe\0"],
        [{"id": 1, "x": [1]}],
        [{"id": 1, "op": 5}],
        [{"id": 1, "op": "sum", "x": PART}],
        [{"id": 1, "op": "sum", "x": PART}, bytes(15)],
        [{"id": 1, "op": "sum", "x": PART}, bytes(17)],
        [{"id": 1, "op": "sum", "x": {**PART, "part": 1}}, bytes(16)],
    ],
)
def test_malformed_message_gets_one_error(connect, frames):
    peer = connect()
    peer.send(*frames)
    reply, parts = peer.receive()
    assert reply["error"]["code"] in ("invalid_format", "invalid_argument")
    assert (reply.get("id"), parts) == (1 if isinstance(frames[0], dict) else None, [])
    assert error_codes(peer.exchange([{"op": "sum", "x": [1]}])) == [None]


def test_a_peer_that_does_not_read_delays_nobody(connect, stream):
    idle = connect()
    for index in range(50):
        idle.send({"op": "full", "id": index, "shape": [100_000], "value": 1.0})
    assert stream.call("sum", x=[1, 2]) == 3
    assert sorted(idle.receive()[0]["id"] for _ in range(50)) == list(range(50))


def test_a_long_call_that_came_alone_delays_nobody(connect, start_server):
    server = start_server()
    endless = {"op": "loop", "times": 10**8, "steps": ["$x = sin($x)"]}
    alone, other = connect(to=server), connect(to=server)
    other.send({"op": "info", "name": "x", "after": 0, "timeout_ms": 300})
    assert wait_until(lambda: metric(server, "watchers") == 1)
    alone.send({"op": "run", "steps": ["$x = [1.0, 2]", endless], "return": ["$x"]})

    assert error_codes([other.receive()[0]]) == ["timeout"]
    for peer in (other, alone, other):
        assert error_codes(peer.exchange([{"op": "sum", "x": [1]}])) == [None]
    assert metric(server, "queued_calls") == 1


def test_peers_that_wait_for_each_reply_get_their_own(connect):
    def converse(peer):
        for size in range(1, 300):
            assert peer.exchange([{"op": "arange", "stop": size}])[0]["result"]["shape"] == [size]

    with ThreadPoolExecutor() as threads:
        list(threads.map(converse, [connect(), connect()]))


def test_more_unread_replies_than_libzmq_queues(connect, client):
    idle = connect(rcvhwm=1, sndhwm=0)
    for index in range(3000):
        idle.send({"op": "full", "id": index, "shape": [2000], "value": 1.0, "chain": "c"})
    idle.send({"op": "put", "id": 3000, "x": [1], "out": "done", "chain": "c"})
    assert wait_until(client.list, PATIENCE_S)
    assert [idle.receive()[0]["id"] for _ in range(3001)] == list(range(3001))


def test_unread_replies_are_bounded_and_leave_with_their_peer(connect, start_server):
    limited = start_server(window_size="8MiB")
    baseline = limited.host_bytes()
    idle = connect(to=limited, rcvhwm=1)
    for _ in range(200):
        idle.send({"op": "full", "shape": [100_000], "value": 1.0})
    assert wait_until(lambda: limited.host_bytes() >= 8 << 20)
    assert not wait_until(lambda: limited.host_bytes() > 20 << 20, seconds=0.3)
    assert error_codes(connect(to=limited).exchange([{"op": "sum", "x": [1]}])) == [None]
    idle.socket.close(linger=0)
    assert wait_until(lambda: limited.host_bytes() == baseline)


def test_stopping_with_calls_and_replies_outstanding(connect, start_server):
    stopping = start_server()
    idle = connect(to=stopping, rcvhwm=1)
    for _ in range(500):
        idle.send({"op": "full", "shape": [50_000], "value": 1.0})
    idle.receive()
    stopping.stop()


def test_limits_name_their_flags(connect, start_server):
    peer = connect(to=start_server(max_frame_size=1000, max_parts=2, window_size=1500))
    for flag, sizes in [
        ("--max-frame-size", [1001]),
        ("--max-parts", [1] * 50),
        ("--window-size", [900, 900]),
    ]:
        peer.send({"op": "sum", "id": flag}, *map(bytes, sizes))
        reply, _ = peer.receive()
        assert (reply["id"], reply["error"]["code"]) == (flag, "too_large")
        assert flag in reply["error"]["message"]


def test_a_call_beyond_the_window_is_overloaded_and_breaks_its_chain(connect, start_server):
    peer = connect(to=start_server(window_calls=2))
    call = {"op": "full", "shape": [4_000_000], "value": 1.0, "out": "x", "chain": "c"}
    codes = error_codes(peer.exchange([call] * 50))
    first = codes.index("overloaded")
    assert first >= 2
    assert set(codes[:first]) == {None}
    assert set(codes[first:]) <= {"overloaded", "cancelled"}
    assert error_codes(peer.exchange([call, {**call, "chain": "d"}])) == ["cancelled", None]


def test_a_long_header_keeps_its_place(stream):
    calls = [{"op": "put", "x": [1] * 100_000, "out": "x"}, {"op": "sum", "x": "x"}]
    assert list(stream.map(calls))[1] == 100_000


def test_a_deep_pipeline_keeps_its_order(connect, client):
    """Workers decode these, since they pile up behind the first until the last releases it."""
    client.call("group_create", group="g", devices=[0])
    calls = [{"op": "recv", "group": "g", "peer": 0, "out": "n"}]
    for i in range(1, 900):
        wanted = {"op": "full", "shape": [i], "value": 0, "out": "n"}
        long = {"op": "put", "x": [0] * i, "out": "n", "token": " " * 70_000}
        calls += [long if i % 100 == 0 else wanted, {"op": "info", "name": "n"}, {"op": 5}]
    replies = connect().exchange([*calls, {"op": "send", "group": "g", "peer": 0, "x": [1]}])
    client.call("group_leave", group="g")
    assert [reply["result"]["shape"] for reply in replies[2::3]] == [[i] for i in range(1, 900)]
    assert set(error_codes(replies[3::3])) == {"invalid_argument"}


def test_req_that_numbers_its_requests(connect):
    assert error_codes(connect(zmq.REQ, req_correlate=1).exchange([{"op": "list"}])) == [None]


def test_large_replies_from_main_memory(stream, rng):
    x = sample_bits(rng, 200_000, "uint8")
    stream.call("put", x=x, out="x", device="host")
    assert_same(stream.call("get", name="x", offset=7, length=100_000), x[7:100_007])


def test_stream_raises_in_turn_and_stays_usable(stream):
    results = stream.map({"op": op, "x": [1, 2]} for op in ["sum", "no_such_op", "prod"])
    assert next(results) == 3
    with pytest.raises(arrayd.Error) as caught:
        next(results)
    assert (caught.value.code, caught.value.status) == ("not_found", None)
    assert stream.call("sum", x=[5]) == 5


def test_stream_gives_up_on_a_silent_server():
    with zmq.Context() as context, context.socket(zmq.ROUTER) as silent:
        silent.bind("tcp://127.0.0.1:*")
        endpoint = silent.last_endpoint.decode()
        with arrayd.Stream(endpoint, timeout=0.05) as stream, pytest.raises(TimeoutError):
            stream.call("sum", x=[1])
