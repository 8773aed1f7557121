"""Servers that stand for the nodes of a cluster."""

import numpy as np

from harness import logical_devices
from oracle import assert_same

# On a new server, these load a kernel, a plan of cuFFT, cuBLAS and cuSOLVER.
FIRST_CALLS = [
    ("tanh", {"x": np.ones(3)}),
    ("fft", {"x": np.ones(131, np.complex64)}),
    ("matmul", {"a": np.eye(100), "b": np.eye(100)}),
    ("cholesky", {"x": np.eye(200), "on_error": "info"}),
]


def node_flags(name):
    # NCCL refuses two ranks on one GPU unless it takes them for different hosts.
    env = {"NCCL_HOSTID": name}
    return {"env": env, "devices": logical_devices(1), "device_memory": "256MiB"}


def assert_usable(group):
    for total in group.call("all_reduce", x=[[1]] * group.world_size):
        assert_same(total, [group.world_size])
