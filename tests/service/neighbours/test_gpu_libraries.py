"""Tensors to and from PyTorch and CuPy, on a real GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest

from harness import ON_GPU, ROOT, wait_until
from oracle import assert_same
from samples import DTYPES, sample

pytestmark = pytest.mark.skipif(not ON_GPU, reason="needs a GPU")

MIB = 1 << 20
GRID = np.arange(1024 * 1024, dtype=np.float32).reshape(1024, 1024)
SPIN_CYCLES = 200_000_000  # about 0.1 s


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["torch", "cupy"])
def library(request):
    return pytest.importorskip(request.param)


def to_gpu(library, values):
    is_torch = library.__name__ == "torch"
    return library.from_numpy(values).cuda() if is_torch else library.asarray(values)


def to_host(tensor):
    if hasattr(tensor, "get"):
        return tensor.get()
    assert tensor.is_cuda
    return tensor.cpu().numpy()


@pytest.fixture
def no_network(near, monkeypatch):
    """A fallback fails the test, with the refusal that led to it."""
    regions, lease = near._neighbour._regions, near._neighbour._regions.lease

    def lease_or_fail(*args):
        try:
            return lease(*args)
        except Exception as error:
            pytest.fail(f"no region: {error!r}")

    def fail(*_, **__):
        pytest.fail(f"it took the network; the shared GPUs are {near._neighbour.shared_gpus()}")

    monkeypatch.setattr(regions, "lease", lease_or_fail)
    for transfer in ("put", "get", "_upload"):
        monkeypatch.setattr(near, transfer, fail)


@pytest.mark.usefixtures("no_network")
def test_every_dtype_goes_there_and_back(near, sharing, library, rng):
    for dtype in DTYPES:
        values = np.resize(sample(rng, (1000,), dtype), (513, 515))

        x = near.asarray(to_gpu(library, values))

        assert_same(sharing.client.get(x._resident_name()), values, dtype)
        assert_same(to_host(library.from_dlpack(x)), values, dtype)


@pytest.mark.usefixtures("no_network")
def test_views_and_copies(near, library):
    grid = to_gpu(library, GRID)
    for pick in [lambda x: x.T, lambda x: x[1::2, ::3], lambda x: x[100:]]:
        x = near.asarray(pick(grid))
        tensor = library.from_dlpack(x)
        tensor += 1

        assert_same(to_host(library.from_dlpack(x)), pick(GRID))
        assert_same(to_host(tensor), pick(GRID) + 1)


def test_through_the_network(near, remote, library):
    for values in [GRID[:0], np.array(2.5), GRID[:2] > 9, GRID]:
        for client, place in [(near, {}), (near, {"device": "host"}), (remote, {})]:
            x = client.asarray(to_gpu(library, values), **place)
            tensor = library.from_dlpack(x)

            assert_same(np.from_dlpack(x), values, (values.shape, place))
            is_on_cpu = client is remote and not getattr(tensor, "is_cuda", True)
            assert_same(tensor.numpy() if is_on_cpu else to_host(tensor), values, place)
    sharded = near.asarray(to_gpu(library, GRID), shard_axis=0)
    assert_same(to_host(library.from_dlpack(sharded)), GRID)


def test_the_kinds_of_tensor_in_pytorch(near, torch):
    grid = to_gpu(torch, GRID)
    turned = torch.complex(grid, grid).conj()
    for tensor, expected in [
        (grid.clone().requires_grad_() * 2, 2 * GRID),
        (turned, (GRID - 1j * GRID).astype(np.complex64)),
        (turned.imag, -GRID),
        (grid[0].expand(300, -1), np.broadcast_to(GRID[0], (300, 1024))),
        (torch.from_numpy(GRID).clone().requires_grad_(), GRID),
        (torch.from_numpy(GRID).pin_memory(), GRID),
    ]:
        assert_same(np.asarray(near.asarray(tensor)), expected)
    assert_same(torch.from_dlpack(near.asarray(grid), device="cpu").numpy(), GRID)
    with pytest.raises(TypeError, match="bfloat16"):
        near.asarray(grid.bfloat16())


@pytest.mark.usefixtures("no_network")
def test_work_that_is_pending_on_another_stream(near, torch):
    ones, twos = (near.asarray(torch.full((MIB,), value, device="cuda")) for value in (1.0, 2.0))
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(2):  # the first pass loads kernels and allocates, which waits for the GPU
            source = torch.zeros(MIB, device="cuda")
            torch.cuda._sleep(SPIN_CYCLES)
            x = near.asarray(source.add_(3))
            assert (to_host(torch.from_dlpack(x)) == 3).all(), "the producer was not awaited"

            dropped = torch.from_dlpack(ones)
            torch.cuda._sleep(SPIN_CYCLES)
            kept = dropped.clone()
            del dropped
            assert (to_host(torch.from_dlpack(twos)) == 2).all()
            assert (to_host(kept) == 1).all(), "a region was reused under a kernel"


NEIGHBOUR = """
import sys
import arrayd, cupy

client = arrayd.connect(sys.argv[1])
tensors = [cupy.from_dlpack(client["x"]) for _ in range(4)]
print(tensors[-1][-1].get(), flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("is_killed", [True, False], ids=["killed", "ends"])
def test_a_neighbour_leaves_no_memory_behind(sharing, is_killed):
    runtime = pytest.importorskip("cupy").cuda.runtime
    sharing.client.call("full", shape=[128 * MIB], dtype="uint8", value=7, out="x", device=0)
    env = {**os.environ, "PYTHONPATH": str(ROOT / "clients/python")}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command, free_bytes = [sys.executable, "-c", NEIGHBOUR, sharing.url], runtime.memGetInfo()[0]

    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        assert process.stdout.readline() == "7\n", process.communicate()
        assert sharing.region_bytes() == 512 * MIB
        if is_killed:
            process.kill()
        errors = process.communicate()[1]

    assert is_killed or (process.returncode, errors) == (0, "")
    assert wait_until(lambda: sharing.region_bytes() == 0), sharing.client.devices()
    if "PYTEST_XDIST_WORKER" not in os.environ:  # or other tests are using the GPU too
        is_back = wait_until(lambda: runtime.memGetInfo()[0] > free_bytes - 64 * MIB)
        assert is_back, f"{free_bytes} bytes were free, and now {runtime.memGetInfo()[0]}"
