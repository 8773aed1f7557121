import contextlib

import pytest

import arrayd
from harness import Server
from nodes import node_flags


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with contextlib.ExitStack() as running:
        started = []
        for index in range(4):
            started.append(Server(tmp_path_factory.mktemp("node"), **node_flags(f"node{index}")))
            running.callback(started[-1].stop)
        yield started


@pytest.fixture
def nodes(servers):
    yield [server.client for server in servers]
    for server in servers:
        server.clear()


@pytest.fixture(params=[2, 4], ids=["two-nodes", "four-nodes"])
def group(request, nodes):
    with arrayd.join(nodes[: request.param]) as joined:
        yield joined


@pytest.fixture
def pair(nodes):
    with arrayd.join(nodes[:2]) as joined:
        yield joined
