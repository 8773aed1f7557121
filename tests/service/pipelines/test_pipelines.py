"""Functions on streams of bare frames."""

import contextlib
import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq

import arrayd
from harness import PATIENCE_S, Server, error_codes, logical_devices, wait_until
from kept_functions import adding, put
from metrics import metric
from oracle import assert_close, assert_same, widen
from samples import sample

ANY_PORT = "tcp://127.0.0.1:*"
BOUND = {"endpoint": ANY_PORT, "bind": True}
OPENING = {"name": "p", "function": "f", "dtype": "int32", "shape": 2}
OPENING |= {"source": BOUND, "sink": BOUND}
LIMITS = {"device_memory": "16MiB", "host_memory": "32MiB", "max_frame_size": "4MiB"}


def infos(client):
    return client.call("pipeline_list")["pipelines"]


class Lab:
    """Opens the pipeline "p" on a server, and plays the programs at its two ends."""

    def __init__(self, server, context, directory):
        self.server, self.client, self._context = server, server.client, context
        self.paths = [f"ipc://{directory}/{name}" for name in "ab"]
        self._sockets = []

    def open(self, definition, **args):
        put(self.client, "f", definition)
        return self.client.call("pipeline_open", **{**OPENING, **args})

    def socket(self, kind):
        self._sockets.append(self._context.socket(kind))
        return self._sockets[-1]

    def join(self, side, kind=None, **options):
        socket = self.socket(kind or (zmq.PUSH if side == "source" else zmq.PULL))
        for name, value in options.items():
            setattr(socket, name, value)
        socket.connect(self.info()[side]["endpoint"])
        return socket

    def ends(self):
        return self.join("source"), self.join("sink")

    def info(self):
        return infos(self.client)[0]

    def reaches(self, **wanted):
        return wait_until(lambda: wanted.items() <= self.info().items())


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("ipc")


@pytest.fixture(scope="module")
def _piping(directory):
    listed = f"{ANY_PORT},ipc://{directory}/a,ipc://{directory}/b,nonsense"
    running = Server(directory, devices=logical_devices(2), pipeline_endpoints=listed, **LIMITS)
    yield running
    running.stop()


@pytest.fixture
def context():
    made = zmq.Context()
    made.rcvtimeo = made.sndtimeo = PATIENCE_S * 1000
    made.linger = 0
    yield made
    made.destroy(linger=0)


@pytest.fixture
def lab(_piping, context, directory):
    opened = Lab(_piping, context, directory)
    yield opened
    for info in infos(_piping.client):
        _piping.client.call("pipeline_close", name=info["name"])
    _piping.clear()
    assert wait_until(lambda: _piping.host_bytes() == 0)


def receive(socket, dtype=np.int32):
    (frame,) = socket.recv_multipart()
    return np.frombuffer(frame, dtype)


@pytest.mark.parametrize("shape", [(3, 5), (40, 4096)])
def test_frames_of_any_length_become_blocks_in_order(lab, rng, shape):
    blocks, window = sample(rng, (9, *shape), "complex64"), sample(rng, shape[1], "float32")
    lab.client.put("hann", window)
    spectrum = {"inputs": ["window", "x"], "steps": ["$y = fft($x * $window)"], "return": ["$y"]}
    lab.open(spectrum, input="x", dtype="complex64", shape=shape, args={"window": "hann"})
    radio, screen = lab.ends()
    stream, size = blocks.tobytes(), blocks[0].nbytes
    cuts = [0, 0, 1, 4, size, 2 * size, 4 * size + 3, *range(5 * size, 9 * size, size // 7)]
    for start, stop in itertools.pairwise([*cuts, len(stream)]):
        radio.send(stream[start:stop])

    for block in blocks:
        got = receive(screen, np.complex64).reshape(shape)
        assert_close(got, np.fft.fft(widen(block) * window), "complex64")
    counts = {"blocks": 9, "received_bytes": len(stream), "sent_bytes": len(stream)}
    assert lab.reaches(state="running", error=None, **counts)
    assert counts.items() <= lab.client.call("pipeline_close", name="p").items()
    assert infos(lab.client) == []


def test_out_carries_state_and_the_first_other_result_leaves(lab):
    lab.client.put("total", np.int32([0, 0]))
    steps = ["$t = $sum + $x", "$a = -$t", "$b = $x"]
    running = {"inputs": ["x", "sum"], "steps": steps, "return": ["$t", "$a", "$b"]}
    lab.open(running, args={"sum": "total", "device": 1}, out={"t": "total"})
    lab.client.call("function_delete", name="f")
    radio, screen = lab.ends()
    x = np.arange(400, dtype=np.int32).reshape(-1, 2)
    radio.send(x)
    assert_same(np.array([receive(screen) for _ in x]), -x.cumsum(0, dtype=np.int32))
    assert_same(lab.client.get("total"), x.sum(0, dtype=np.int32))
    assert lab.client.info("total")["device"] == 1


def test_without_a_sink_it_feeds_watchers(lab):
    assert lab.open(adding(1), out="latest", sink=None)["sink"] is None
    lab.join("source").send(np.int32([1, 2]))
    assert_same(lab.client.get("latest", after=0), np.int32([2, 3]))


def test_sub_and_pub_that_connect_and_are_opened_over_zeromq(lab, connect):
    radio, screen = lab.socket(zmq.XPUB), lab.socket(zmq.SUB)
    screen.subscribe(b"")
    radio.bind(lab.paths[0])
    screen.bind(lab.paths[1])
    ports = {"source": {"endpoint": lab.paths[0], "type": "sub"}}
    ports["sink"] = {"endpoint": lab.paths[1], "type": "pub"}
    calls = [{"op": "function_put", "name": "f", **adding(1)}]
    calls.append({"op": "pipeline_open", **OPENING, **ports})
    assert error_codes(connect(to=lab.server).exchange(calls)) == [None, None]
    assert radio.recv() == b"\1"  # the subscription
    assert wait_until(lambda: radio.send(np.int32([1, 2])) or screen.poll(10))
    assert_same(receive(screen), np.int32([2, 3]))


def test_a_block_that_fails_is_counted_and_the_rest_go_on(lab):
    failed_before = metric(lab.server, 'pipeline_blocks_total{result="failed"}')
    logged_before = len(lab.server.log_entries())
    factor = {"inputs": ["x"], "steps": ["$y = cholesky($x)"], "return": ["$y"]}
    lab.open(factor, dtype="float64", shape=[1, 1])
    radio, screen = lab.ends()
    radio.send(np.float64([4, -1, -1, -1]))
    assert lab.reaches(state="failing", blocks=1, failed_blocks=3)
    radio.send(np.float64([9]))

    assert [receive(screen, np.float64)[0] for _ in range(2)] == [2, 3]
    info = lab.info()
    assert (info["state"], info["error"]["code"]) == ("running", "not_positive_definite")
    assert info["error"]["details"]["block"] == 3
    assert metric(lab.server, 'pipeline_blocks_total{result="failed"}') == failed_before + 3
    assert [entry["request_id"] for entry in lab.server.log_entries()[logged_before:]] == ["p"]


def test_a_source_that_vanishes_is_counted_and_another_goes_on(lab):
    assert lab.open(adding(0))["state"] == "waiting"
    radio, screen = lab.ends()
    radio.send(np.int32([1, 2, 3]))
    assert lab.reaches(state="running", received_bytes=12)
    radio.close()
    assert lab.reaches(state="waiting", disconnects=1)
    assert metric(lab.server, 'pipelines{state="waiting"}') == 1

    lab.join("source").send(bytes(5 << 20))  # beyond --max-frame-size
    assert lab.reaches(disconnects=2)
    lab.join("source").send(np.int32([4]))
    assert [receive(screen).tolist() for _ in range(2)] == [[1, 2], [3, 4]]


def test_a_stalled_sink_holds_the_source_back_within_bounds_and_loses_nothing(lab):
    count, length = 100, 1 << 18
    lab.open(adding(1), shape=length)
    radio = lab.join("source", sndhwm=1)
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(
            lambda: [radio.send(np.full(length, i, np.int32)) for i in range(count)]
        )
        try:
            assert lab.reaches(state="stalled", stalls=1)
            assert lab.info()["received_bytes"] <= 8 << 20  # four blocks and four results
            assert lab.server.bytes_held() + lab.server.host_bytes() < 9 << 20
            assert not sending.done()
            assert lab.client.call("sum", x=[1, 2]) == 3
        finally:
            screen = lab.join("sink")
            seen = [(block.min(), block.max()) for block in map(receive, [screen] * count)]
    assert seen == [(i + 1, i + 1) for i in range(count)]
    assert lab.reaches(state="running", blocks=count, failed_blocks=0)


def test_a_lack_of_memory_loses_nothing(lab):
    lab.open(adding(1), shape=1 << 18)
    lab.client.call("full", shape=(63 << 19,), value=0, dtype="uint8", out="all", out_device="host")
    radio, screen = lab.ends()
    radio.send(np.ones(1 << 18, np.int32))
    assert lab.reaches(state="failing")
    assert lab.info()["error"]["code"] == "out_of_memory"
    lab.client.delete("all")
    assert (receive(screen) == 2).all()
    assert lab.reaches(state="running")


def test_blocks_too_large_for_a_device_stay_in_main_memory(lab):
    total = {"inputs": ["x"], "steps": ["$y = sum($x)"], "return": ["$y"]}
    lab.open(total, dtype="uint8", shape=6 << 20)
    radio, screen = lab.ends()
    for _ in range(2):
        radio.send(np.ones(3 << 20, np.uint8))
    assert receive(screen, np.uint64)[0] == 6 << 20


def test_closing_ends_a_long_block_and_frees_the_endpoint(lab):
    endless = {"op": "loop", "times": 10**8, "steps": ["$x = $x * 3 + 1"]}
    source = {"endpoint": lab.paths[0], "bind": True}
    lab.open({"inputs": ["x"], "steps": [endless], "return": ["$x"]}, source=source)
    lab.join("source").send(np.arange(21, dtype=np.int32))
    assert lab.reaches(received_bytes=84)
    for taken in ({}, {"name": "other", "source": source}):
        with pytest.raises(arrayd.ConflictError):
            lab.client.call("pipeline_open", **{**OPENING, **taken})

    closed = lab.client.call("pipeline_close", name="p")
    assert (closed["blocks"], closed["failed_blocks"], lab.server.bytes_held()) == (0, 0, 0)
    assert lab.open(adding(1), source=source)["source"]["endpoint"] == lab.paths[0]


@pytest.mark.parametrize(
    ("mistake", "code", "param"),
    [
        ({"function": "absent"}, "not_found", "function"),
        ({"input": "z"}, "invalid_argument", "input"),
        ({"shape": [0]}, "invalid_argument", "shape"),
        ({"shape": [1 << 28]}, "out_of_memory", None),
        ({"args": [1]}, "invalid_argument", "args"),
        ({"args": {"x": 1}}, "invalid_argument", "args"),
        ({"args": {"async": True}}, "invalid_argument", "args"),
        ({"args": {"odd": 1}}, "invalid_argument", "odd"),
        ({"out": "kept"}, "invalid_argument", "sink"),
        ({"source": {"endpoint": "tcp://127.0.0.1:1"}}, "forbidden", "source"),
        ({"sink": {"endpoint": ANY_PORT[:-1]}}, "forbidden", "sink"),
        ({"source": {"endpoint": "nonsense"}}, "invalid_argument", "source"),
        ({"source": {**BOUND, "type": "push"}}, "invalid_argument", None),
    ],
    ids=str,
)
def test_mistakes_open_nothing(lab, mistake, code, param):
    with pytest.raises(arrayd.Error) as caught:
        lab.open(adding(1), **mistake)
    assert caught.value.code == code, caught.value.message
    assert param in (None, caught.value.param), caught.value.message
    assert infos(lab.client) == []


def test_no_endpoint_is_allowed_by_default(client, refuse):
    put(client, "f", adding(1))
    assert "--pipeline-endpoints" in refuse("pipeline_open", OPENING, code="forbidden").message


def test_roles_namespaces_limits_and_stopping(start_server, context, tmp_path):
    (tmp_path / "tokens").write_text("r red admin\nw red write\nb blue admin 64KiB")
    server = start_server(
        tokens=tmp_path / "tokens",
        pipeline_endpoints=f"{ANY_PORT},ipc://{tmp_path}/a",
        max_pipelines=2,
        transit_memory="1MiB",
    )
    shared = {"endpoint": f"ipc://{tmp_path}/a"}

    def refusal(client, op="pipeline_open", **args):
        with pytest.raises(arrayd.Error) as caught:
            client.call(op, **({**OPENING, **args} if op == "pipeline_open" else {"name": "p"}))
        return caught.value

    with contextlib.ExitStack() as stack:
        red, writer, blue = (
            stack.enter_context(arrayd.connect(server.url, token=t)) for t in "rwb"
        )
        for client in (red, blue):
            put(client, "f", adding(1))
        red.call("pipeline_open", **{**OPENING, "name": "z", "source": shared})
        info = red.call("pipeline_open", **OPENING)
        assert [listed["name"] for listed in infos(writer)] == ["p", "z"]
        assert "--max-pipelines" in refusal(red, name="third").message
        assert refusal(writer).code == refusal(writer, "pipeline_close").code == "forbidden"
        assert (infos(blue), refusal(blue, "pipeline_close").code) == ([], "not_found")
        assert refusal(blue, source=shared).code == "conflict"
        assert "--transit-memory" in refusal(blue, shape=1 << 20).message
        assert blue.call("pipeline_open", **OPENING)["name"] == "p"

        with context.socket(zmq.PUSH) as radio:
            radio.connect(info["source"]["endpoint"])
            radio.send(bytes(1001))
            assert wait_until(lambda: infos(red)[0]["state"] == "stalled")
            server.send_signal(signal.SIGTERM)
            assert server.exit_status() == 0
    assert "exiting without" not in server.log()
