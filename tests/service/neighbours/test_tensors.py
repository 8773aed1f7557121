"""DLPack in the Python client, with a mock of NVIDIA's driver beside the CPU backend."""

import os
import signal
import socket
import subprocess
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, ROOT, logical_devices, wait_until
from mock_gpu import CPU, CUDA, OldTensor, PackingTensor, Tensor, from_dlpack, name_of
from oracle import assert_same
from samples import DTYPES, sample

MIB = 1 << 20
GRID = np.arange(512 * 512, dtype=np.float32).reshape(512, 512)


@pytest.fixture(autouse=True)
def _import_cupy(driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", types.ModuleType("cupy"))
    yield
    assert wait_until(lambda: driver("mappings").value == driver("allocations").value == 0)


@pytest.fixture
def no_network(near, monkeypatch):
    for transfer in ("put", "get", "_upload"):
        monkeypatch.setattr(near, transfer, None)


@pytest.mark.usefixtures("no_network")
def test_every_dtype_goes_there_and_back_through_one_region(near, sharing, driver, rng):
    for dtype in DTYPES:
        values = np.resize(sample(rng, (1000,), dtype), (7, MIB // 16 // np.dtype(dtype).itemsize))
        tensor = Tensor(values)

        x = near.asarray(tensor)

        assert tensor.streams == [1]
        assert_same(from_dlpack(x), values)
        assert sharing.region_bytes() <= 2 * MIB
    assert driver("allocations").value == 0


@pytest.mark.usefixtures("no_network")
def test_a_tensor_is_a_copy_that_keeps_its_region_whatever_closes(near, sharing, driver):
    x = near.asarray(OldTensor(GRID), device=1)
    first, second = from_dlpack(x), from_dlpack(-x, max_version=None)
    first[:] = 5

    assert x.device == 1
    assert_same(from_dlpack(x), GRID)
    waits = driver("synchronizations").value
    third = from_dlpack(x + 1)
    assert driver("synchronizations").value > waits  # kernels may have been using that region
    assert_same(third, GRID + 1)
    del x, third
    near.close()
    assert sharing.region_bytes() == 4 * MIB
    near._neighbour._regions._hold._socket.shutdown(socket.SHUT_RDWR)  # as a proxy might
    time.sleep(0.8)  # beyond --neighbour-grace
    assert sharing.region_bytes() == 4 * MIB
    assert_same(second, -GRID)
    assert (first == 5).all()


@pytest.mark.usefixtures("no_network")
def test_lazy_arrays_and_other_dtypes(near):
    x = near.xp.from_dlpack(PackingTensor(GRID.T))
    x += 1

    assert_same(from_dlpack(x[::2]), GRID.T[::2] + 1)
    assert_same(from_dlpack(near.asarray(Tensor(GRID), np.int64)), GRID.astype(np.int64))


@pytest.mark.parametrize(
    "values",
    [GRID.T, GRID[::-3, 5::2], GRID[:0], GRID[3, 4, ...], GRID[:2] > 9, GRID[1:, None]],
    ids=["transposed", "strided", "empty", "0-d", "small", "offset"],
)
@pytest.mark.parametrize("device", [(CUDA, 0), (CUDA, 1), (CPU, 0)], ids=str)
def test_layouts_and_devices(near, values, device):
    x = near.asarray(Tensor(values, device))

    assert_same(np.from_dlpack(x), values)
    assert_same(from_dlpack(x), values)
    assert_same(from_dlpack(x, 1, dl_device=(CUDA, 1)), values)


def test_the_network_serves_what_cannot_be_shared(near, remote, driver):
    made = driver("maps_made").value
    arrays = [
        remote.asarray(Tensor(GRID)),
        near.asarray(Tensor(GRID), device="host"),
        near.asarray(Tensor(GRID), shard_axis=0),
    ]
    remote.put("x", Tensor(GRID))

    for x in [*arrays, remote["x"], arrays[0] + Tensor(0 * GRID)]:
        assert_same(from_dlpack(x), GRID)
    assert driver("maps_made").value == made


def test_a_handle_that_cannot_be_opened(near, sharing, driver):
    driver("refuses_to_map").value = 1
    try:
        assert_same(from_dlpack(near.asarray(Tensor(GRID))), GRID)
    finally:
        driver("refuses_to_map").value = 0
    assert sharing.region_bytes() == 0


def test_limits_are_met_through_the_network(start_server, tmp_path, driver):
    (tmp_path / "tokens").write_text("red red write\nblue blue write 2560KiB\n")
    flags = {"devices": logical_devices(1), "device_memory": "8MiB", "region_memory": "2MiB"}
    server = start_server(share_gpu_memory=True, tokens=tmp_path / "tokens", **flags)
    with arrayd.connect(server.url, PATIENCE_S, token="blue") as blue:
        assert_same(np.asarray(blue.asarray(Tensor(GRID))), GRID)  # no room for both
    with arrayd.connect(server.url, PATIENCE_S, token="red") as red:
        x = red.asarray(Tensor(GRID))
        tensors = [from_dlpack(x), from_dlpack(x)]
        assert driver("mappings").value == driver("allocations").value == 1
        assert_same(np.array(tensors), [GRID, GRID])
        del tensors
        red.call("upload_begin", dtype="uint8", shape=[7 * MIB])  # waits for the spare region


def test_where_an_array_is_offered(near, remote, monkeypatch):
    def offered():
        return [client.asarray([1]).__dlpack_device__()[0] for client in (near, remote)]

    assert offered() == [CUDA, CUDA]
    monkeypatch.delitem(sys.modules, "cupy")
    assert offered() == [CPU, CPU]
    for cuda, expected in [(None, [CPU, CPU]), ("13.0", [CUDA, CPU])]:
        torch = types.SimpleNamespace(version=types.SimpleNamespace(cuda=cuda))
        monkeypatch.setitem(sys.modules, "torch", torch)
        assert offered() == expected


def test_capsules_and_refusals(near):
    x = near.asarray(GRID)

    assert name_of(x.__dlpack__(stream=1)) == b"dltensor"  # unconsumed, it frees its region
    assert name_of(x.__dlpack__(stream=-1, max_version=(1, 3))) == b"dltensor_versioned"
    for error, text, attempt in [
        (TypeError, "bfloat16", lambda: near.asarray(Tensor(np.ones(3, "f2"), code=4))),
        (BufferError, "no GPU 2", lambda: near.asarray(Tensor(GRID, (CUDA, 2)))),
        (BufferError, "copy", lambda: x.__dlpack__(stream=1, copy=False)),
        (BufferError, "not to device", lambda: x.__dlpack__(dl_device=(10, 0))),
        (ZeroDivisionError, "zero", lambda: (from_dlpack(x), 1 / 0)),  # a deleter runs meanwhile
    ]:
        with pytest.raises(error, match=text):
            attempt()


def test_threads_get_their_own_values(near):
    def go_round(number):
        return from_dlpack(near.asarray(Tensor(GRID + number)))

    with ThreadPoolExecutor(4) as threads:
        for number, tensor in enumerate(threads.map(go_round, range(24))):
            assert_same(tensor, GRID + number)


NEIGHBOUR = """
import os, sys
import numpy as np
import arrayd, mock_gpu

client = arrayd.connect(sys.argv[1])
options = {"dl_device": (mock_gpu.CUDA, 0)}
tensors = [mock_gpu.from_dlpack(client[name], **options) for name in ("x", "small")]
if sys.argv[2] == "fork" and os.fork() == 0:
    del tensors
    client.close()
    print("child", flush=True)
    sys.stdin.read()
    os._exit(0)
if sys.argv[2] == "exit":
    print(tensors[0][1, 1], flush=True)
sys.stdin.read()
"""


def start_neighbour(sharing, mock_library, mode):
    sharing.client.put("x", GRID)
    sharing.client.put("small", [1])
    paths = f"{ROOT / 'clients/python'}:{ROOT / 'tests/service'}"
    env = {**os.environ, "PYTHONPATH": paths, "LD_LIBRARY_PATH": str(mock_library.parent)}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", NEIGHBOUR]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*command, sharing.url, mode], env=env, text=True, **pipes)


def test_a_stopped_process_keeps_its_memory_and_a_killed_one_does_not(sharing, mock_library):
    with start_neighbour(sharing, mock_library, "fork") as process:
        try:
            assert process.stdout.readline() == "child\n", process.stderr.read()
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.8)  # beyond --neighbour-grace
            assert sharing.region_bytes() == 2 * MIB
        finally:
            process.kill()
        assert wait_until(lambda: sharing.region_bytes() == 0)  # although its child lives


def test_a_process_ends_quietly_with_tensors_alive(sharing, mock_library):
    with start_neighbour(sharing, mock_library, "exit") as process:
        assert process.communicate(timeout=PATIENCE_S) == ("513.0\n", "")
    assert process.returncode == 0
