"""The server under measurement."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import arrayd

READY_LINE = re.compile(r"listening (http://\S+) (\S+)")
PATIENCE_S = 120


@dataclass(frozen=True)
class Server:
    client: arrayd.Client
    url: str
    endpoint: str
    pid: int
    command: list[str]

    def resident_bytes(self, peak: bool = False) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0])


@contextlib.contextmanager
def running_server(
    binary: str,
    devices: str,
    device_memory: str,
    *flags: str,
    env: Mapping[str, str] | None = None,
    patience_s: float = PATIENCE_S,
) -> Iterator[Server]:
    """Starts a server on free loopback ports. Its log goes to standard error."""
    command = [binary, "--http", "127.0.0.1:0", "--zmq", "tcp://127.0.0.1:*"]
    command += ["--devices", devices, "--device-memory", device_memory, *flags]
    try:
        server = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}
        )
    except OSError as error:
        raise SystemExit(f"{error}; build the server, or set ARRAYD_BENCH_BINARY") from None
    with server:
        try:
            ready = next(filter(None, map(READY_LINE.match, server.stdout or ())), None)
            if not ready:
                raise SystemExit(f"the server did not start with --devices {devices}")
            with arrayd.connect(ready[1], timeout=patience_s) as client:
                yield Server(client, ready[1], ready[2], server.pid, command)
        finally:
            server.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(patience_s)
            server.kill()
