"""Fixtures. Each worker shares one server, which every test must leave empty."""

import contextlib
import gc
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
import zmq

pytest.register_assert_rewrite("harness", "matrices", "oracle", "random_programs", "ranks", "tight")

import arrayd  # noqa: E402
from harness import ON_GPU, PATIENCE_S, STATUS_OF, Peer, Server, logical_devices, wait_until  # noqa: E402
from tight import SMALL_DEVICE, Tight  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--one-case", action="store_true", help="of each test not marked every_case")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """The choice goes by a hash, which favours no parameter's first value."""
    if not config.getoption("one_case"):
        return
    shuffled = sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode()))
    chosen = set({item.nodeid.partition("[")[0]: item for item in shuffled}.values())
    chosen.update(item for item in items if item.get_closest_marker("every_case"))
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]


def pytest_collection_finish():
    """Spares every later collection of garbage a walk through thousands of tests and modules."""
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("huge") and not ON_GPU:
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("server"))
    yield running
    running.stop()


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(autouse=True)
def _leave_server_empty(server):
    if not server.alive():
        pytest.skip("the server died in an earlier test")
    yield
    try:
        server.clear()
    except OSError:
        pytest.fail(f"the server stopped answering:\n{server.log()}", pytrace=False)


@pytest.fixture(scope="session")
def pool_server(tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("pool"), devices=logical_devices(3))
    yield running
    running.stop()


@pytest.fixture
def pool(pool_server):
    """A client of a second shared server, which has three devices."""
    yield pool_server.client
    pool_server.clear()


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts further servers, as `start_server(device_memory="8MiB")`. Each takes 2 s on a GPU."""
    with contextlib.ExitStack() as running:

        def start(**flags):
            started = Server(tmp_path_factory.mktemp("server"), **flags)
            running.callback(started.stop)
            return started

        yield start


@pytest.fixture
def remote(server):
    """A client of its own, for remote arrays, which go when it closes."""
    with arrayd.connect(server.url, timeout=PATIENCE_S) as connected:
        yield connected
    assert wait_until(lambda: not server.client.list("_tmp."))


@pytest.fixture
def stream(server):
    with arrayd.Stream(server.endpoint, timeout=PATIENCE_S) as connected:
        yield connected


@pytest.fixture
def connect(server):
    """Opens bare ZeroMQ sockets, as `connect(to=server, rcvhwm=1)`."""
    context = zmq.Context()
    context.rcvtimeo = PATIENCE_S * 1000
    peers = []

    def open_peer(kind=zmq.DEALER, to=server, **options):
        peers.append(Peer(context.socket(kind)))
        for name, value in options.items():
            setattr(peers[-1].socket, name, value)
        peers[-1].socket.connect(to.endpoint)
        return peers[-1]

    yield open_peer
    context.destroy(linger=0)


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that it draws the same numbers however tests are selected."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def refuse(client):
    """Makes a call that must fail with `code`, blame `param` if given, and change no array."""

    def call(op, args, param=None, code="invalid_argument"):
        before = client.list()
        with pytest.raises(arrayd.Error) as caught:
            client.call(op, **args)
        error = caught.value
        assert (error.code, error.status) == (code, STATUS_OF[code]), error.message
        assert error.message
        assert param is None or error.param == param, error.message
        assert client.list() == before
        return error

    return call


@pytest.fixture
def plans(client):
    """Empties device 0's plan cache, gives a function that reads it, and restores its limits."""
    client.call("plans_clear", device=0)
    before = client.call("plans", device=0)
    yield lambda: client.call("plans", device=0)
    client.call("plans_configure", device=0, size=before["size"], memsize=before["memsize"])


@pytest.fixture
def shell(server, tmp_path):
    """Runs a curl command line in `tmp_path`, with the server's port for 7070; returns stdout."""
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")

    def run(command):
        done = subprocess.run(
            command.replace("localhost:7070", f"localhost:{server.port}"),
            shell=True,
            cwd=tmp_path,
            env={**os.environ, "no_proxy": "*"},
            capture_output=True,
            timeout=PATIENCE_S,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def data_dir():
    if not os.environ.get("ARRAYD_TEST_DATA"):
        pytest.skip("ARRAYD_TEST_DATA is not set")
    return Path(os.environ["ARRAYD_TEST_DATA"])


@pytest.fixture(scope="session")
def _small_server(tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("small"), device_memory=SMALL_DEVICE)
    yield running
    running.stop()


@pytest.fixture(params=["cap", "small device"])
def tight(request, client):
    """Both ways of having too little device memory."""
    if request.param == "cap":
        yield Tight(client)
    else:
        small = request.getfixturevalue("_small_server")
        yield Tight(small.client, SMALL_DEVICE, is_cap=False)
        small.clear()
