"""The GNU Radio example. That is a large install, so only `scripts/test gnuradio` runs it."""

import os
import socket
import subprocess

from harness import PATIENCE_S, ROOT

# Debian installs GNU Radio for its own Python only.
PYTHON = "/usr/bin/python3"


def test_a_tone_comes_back_whole_with_its_peak_in_the_right_bin(start_server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        source, sink = (f"tcp://127.0.0.1:{free.getsockname()[1]}" for free in (a, b))
    server = start_server(pipeline_endpoints=f"{source},{sink}")
    command = [PYTHON, ROOT / "examples/gnuradio_tone.py", server.url, "--hertz=200300"]
    command += ["--source", source, "--sink", sink]
    env = {**os.environ, "no_proxy": "*", "HOME": str(tmp_path)}

    printed = subprocess.check_output(command, env=env, text=True, timeout=PATIENCE_S)

    print(printed)
    assert "2097152 samples out and 2097152 back, in 128 blocks" in printed
    assert "the peak is in bin 200," in printed
