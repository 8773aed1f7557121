"""GPUs and drivers other than the one that the server was tuned on."""

import os
import re
from pathlib import Path

import pytest

import shim
from harness import ON_GPU, ROOT

pytestmark = shim.needs_shim


def ordinals(server):
    return [device["ordinal"] for device in server.client.devices()]


@pytest.mark.parametrize(("devices", "gpus"), [("cuda:0", 2), ("cuda", 1)])
def test_a_gpu_that_is_too_old_is_refused(devices, gpus):
    message = shim.refusal(devices, architectures=70, gpus=gpus)
    assert "has compute capability 7.0, and CUDA 13 compiles only for 7.5 and later" in message


@pytest.mark.parametrize(("gpus", "backend", "kept"), [(2, "cuda", [1]), (1, "cpu", [0])])
def test_a_gpu_that_is_too_old_is_passed_over(tmp_path_factory, gpus, backend, kept):
    with shim.running(tmp_path_factory, "auto", architectures=70, gpus=gpus) as server:
        assert (server.client.devices()[0]["backend"], ordinals(server)) == (backend, kept)
        assert "compute capability 7.0" in server.log()
        assert 0 not in server.traced("context")


def test_a_gpu_that_nvrtc_does_not_know_is_served_through_ptx(tmp_path_factory):
    # There is no 9.1, and the PTX for it runs on an H100 and on anything later.
    with shim.running(tmp_path_factory, "cuda:0,cuda:1", architectures="90,91") as server:
        total = server.client.call("sum", x=[1, 2], device=1)
        assert total == 3 or not ON_GPU
        assert set(server.traced("ptx")) == {1}


@pytest.mark.parametrize(
    ("version", "advice"),
    [(0, "driver is missing"), (12040, "is for CUDA 12.4, and this build needs one for CUDA 13")],
)
def test_the_driver_that_is_needed_is_named(version, advice):
    assert advice in shim.refusal("cuda", driver=version)


@pytest.mark.skipif(not os.environ.get("CI"), reason="other machines may have another NCCL")
def test_the_image_has_the_nccl_that_is_tested():
    headers = [Path(top, "include/nccl.h") for top in ("/usr/local/cuda", "/usr")]
    header = next(path for path in headers if path.exists()).read_text()
    tested = ".".join(re.findall(r"#define NCCL_(?:MAJOR|MINOR|PATCH) (\d+)", header))
    assert f"ARG NCCL_PACKAGE={tested}-" in (ROOT / "docker/Dockerfile").read_text()
