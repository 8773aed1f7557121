import ctypes
import subprocess

import pytest

import arrayd
from arrayd import _cuda
from harness import ON_GPU, PATIENCE_S, ROOT, Server, logical_devices, wait_until


@pytest.fixture(scope="session")
def _sharing_server(tmp_path_factory):
    running = Server(
        tmp_path_factory.mktemp("sharing"),
        devices=logical_devices(2),
        share_gpu_memory=True,
        neighbour_grace="300ms",
    )
    yield running
    running.stop()


@pytest.fixture
def sharing(_sharing_server):
    """A server with --share-gpu-memory and two devices, which must get all its memory back."""
    yield _sharing_server
    _sharing_server.clear()


@pytest.fixture
def near(sharing):
    with arrayd.connect(sharing.url, timeout=PATIENCE_S) as connected:
        yield connected
    assert wait_until(lambda: not sharing.client.list("_tmp."))


@pytest.fixture(scope="session")
def mock_library(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    source = ROOT / "tests/service/mock_driver.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, source], check=True)
    return path


@pytest.fixture
def driver(request, monkeypatch):
    """Gives the client the mock driver. `driver("mappings").value` is one of its variables."""
    if ON_GPU:
        pytest.skip("the mock driver maps only the CPU backend's memory")
    path = str(request.getfixturevalue("mock_library"))
    monkeypatch.setattr(_cuda, "LIBRARY", path)
    return lambda name: ctypes.c_int.in_dll(ctypes.CDLL(path), name)


@pytest.fixture
def gpu(request):
    """The server's GPU as the client sees it, be it real or not."""
    if not ON_GPU:
        request.getfixturevalue("driver")
    return _cuda.gpu(0)
