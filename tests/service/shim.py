"""Servers that see several GPUs through tests/shim. With a GPU their values can be checked too."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, ON_GPU, PATIENCE_S, Server, command_line

SHIM = BINARY.removesuffix("-shim") + "-shim"
needs_shim = pytest.mark.skipif(not Path(SHIM).exists(), reason="needs the CUDA toolkit")


def environment(**settings):
    """`peers="none"` is ARRAYD_SHIM_PEERS=none."""
    settings = {"forward": int(ON_GPU), "deal": 0, **settings}
    return {f"ARRAYD_SHIM_{name.upper()}": str(value) for name, value in settings.items()}


class ShimServer(Server):
    def __init__(self, directory, settings, **flags):
        self._trace = directory / "trace"
        self._trace.touch()
        super().__init__(directory, environment(trace=self._trace, **settings), SHIM, **flags)

    def traced(self, event):
        """The GPU of each time that the shim has seen the event."""
        lines = [line.split() for line in self._trace.read_text().splitlines()]
        return sorted(int(gpu) for name, gpu in lines if name == event)

    def library_bytes(self):
        return [device["memory"]["plans"] for device in self.client.devices()]


@contextlib.contextmanager
def running(tmp_path_factory, devices="cuda:1,cuda:2,cuda:3", device_memory="256MiB", **settings):
    """The server must also end cleanly, which it does not once the shim has objected."""
    directory = tmp_path_factory.mktemp("shim")
    server = ShimServer(directory, settings, devices=devices, device_memory=device_memory)
    try:
        yield server
    finally:
        server.stop()


def refusal(devices, **settings):
    """What a server that must not start says. No GPU is used."""
    done = subprocess.run(
        [SHIM, *command_line(devices=devices)[1:]],
        env=os.environ | environment(forward=0, **settings),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert done.returncode > 0, done.stderr
    return done.stderr
