"""Servers that stand for the nodes of a cluster."""

from harness import logical_devices
from oracle import assert_same


def node_flags(name):
    # NCCL refuses two ranks on one GPU unless it takes them for different hosts.
    env = {"NCCL_HOSTID": name}
    return {"env": env, "devices": logical_devices(1), "device_memory": "256MiB"}


def assert_usable(group):
    for total in group.call("all_reduce", x=[[1]] * group.world_size):
        assert_same(total, [group.world_size])
