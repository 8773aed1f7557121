"""Starts and stops the server under test, and speaks plain HTTP to it.

ARRAYD_TEST_BINARY   the server; default build/arrayd
ARRAYD_TEST_DEVICES  its --devices; default cpu
ARRAYD_TEST_WRAPPER  a command to put before it, such as compute-sanitizer
ARRAYD_TEST_DATA     a directory of public data files; the tests that read them skip without it
"""

import contextlib
import http.client
import json
import os
import queue
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import arrayd

ROOT = Path(__file__).resolve().parents[2]
BINARY = str(Path(os.environ.get("ARRAYD_TEST_BINARY", ROOT / "build/arrayd")).resolve())
DEVICES = os.environ.get("ARRAYD_TEST_DEVICES", "cpu")
WRAPPER = shlex.split(os.environ.get("ARRAYD_TEST_WRAPPER", ""))
ON_GPU = "cuda" in DEVICES
PATIENCE_S = 120

DEFAULT_FLAGS = {
    "devices": DEVICES,
    "http": "127.0.0.1:0",
    "zmq": "tcp://127.0.0.1:*",
    "device_memory": "2GiB",
    "drain_timeout": "100ms",
}
ENVIRONMENT = {"ARRAYD_CPU_STRICT": "1", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
READY_LINE = re.compile(r"listening (https?://127\.0\.0\.1:(\d+)) (tcp://127\.0\.0\.1:\d+)")

STATUS_OF = {
    "invalid_argument": 400,
    "invalid_format": 400,
    "device_mismatch": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "not_positive_definite": 422,
    "singular": 422,
    "overloaded": 429,
    "cancelled": 499,
    "unsupported": 501,
    "collective_failed": 502,
    "device_lost": 503,
    "timeout": 504,
    "out_of_memory": 507,
}


def command_line(**flags):
    """The binary and its flags: `device_memory="8MiB"` is `--device-memory 8MiB`; None omits."""
    command = [BINARY]
    for name, value in {**DEFAULT_FLAGS, **flags}.items():
        if value is True:
            command.append(f"--{name.replace('_', '-')}")
        elif value is not None:
            command += [f"--{name.replace('_', '-')}", str(value)]
    return command


def refusal(**flags):
    """What a server that must not start says."""
    done = subprocess.run(command_line(**flags), capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode > 0
    assert "listening" not in done.stdout
    return done.stderr


def run_example(name, *args):
    path = os.pathsep.join(filter(None, [str(ROOT / "clients/python"), os.getenv("PYTHONPATH")]))
    command = [sys.executable, ROOT / "examples" / name, *args]
    env = {**os.environ, "PYTHONPATH": path}
    return subprocess.check_output(command, env=env, text=True, timeout=PATIENCE_S)


def logical_devices(count):
    """--devices for a pool that shares the one GPU, or the CPU."""
    return ",".join(["cuda:0" if ON_GPU else "cpu"] * count)


def wait_until(condition, seconds=10):
    """Polls, and returns whether the condition came true."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def strict_json(text):
    def reject(constant):
        raise AssertionError(f"a bare {constant} is not JSON")

    return json.loads(text, parse_constant=reject)


def error_codes(replies):
    return [reply.get("error", {}).get("code") for reply in replies]


def names(client):
    return [info["name"] for info in client.list()]


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        """The body of a successful response."""
        assert self.status == 200, self.body
        return strict_json(self.body)

    def error(self, *codes):
        """The error object of a response that must have failed with one of the codes."""
        assert self.status >= 400, self.body[:500]
        error = strict_json(self.body)["error"]
        assert error["code"] in codes, error
        assert self.status == STATUS_OF[error["code"]]
        assert error["message"]
        return error


class Server:
    """A running server: `url`, `port`, its ZeroMQ `endpoint` and a connected `client`."""

    def __init__(self, directory, env=None, binary=BINARY, **flags):
        self._binary = binary
        self._log_path = directory / "server.log"
        self._output = []
        self._crashed = False
        self._ready = queue.Queue()
        with self._log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [*WRAPPER, binary, *command_line(**flags)[1:]],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **ENVIRONMENT, **(env or {})},
                text=True,
                errors="replace",
            )
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()
        ready = None
        with contextlib.suppress(queue.Empty):
            ready = self._ready.get(timeout=PATIENCE_S)
        if ready is None:
            self._kill()
            raise RuntimeError(f"the server did not start:\n{self.log()}")
        self.url, self.port, self.endpoint = ready[1], int(ready[2]), ready[3]
        plain = self.url.startswith("http:")
        self.client = arrayd.connect(self.url, timeout=PATIENCE_S) if plain else None

    def _read_output(self):
        # Reading goes on after the ready line, so that a wrapper's reports never fill the pipe.
        with self._process.stdout as lines:
            for line in lines:
                self._output.append(line)
                if ready := READY_LINE.fullmatch(line.strip()):
                    self._ready.put(ready)
        self._ready.put(None)

    def pid(self):
        """The server's own process: a wrapper may not pass signals on to it."""
        family = [self._process.pid]
        for pid in family:
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/exe").resolve() == Path(self._binary):
                    return pid
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    family += map(int, children.read_text().split())
        return self._process.pid

    def send_signal(self, number):
        if self.alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid(), number)

    def _kill(self):
        self.send_signal(signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._reader.join(timeout=5)

    def crash(self):
        """Ends the process as a power cut would. `stop` then expects nothing of it."""
        self._crashed = True
        self._kill()

    def exit_status(self):
        """Waits for the server to end by itself. `stop` then expects nothing of it."""
        self._crashed = True
        return self._process.wait(PATIENCE_S)

    def alive(self):
        return self._process.poll() is None

    def log(self):
        """The end of what the server and its wrapper have printed."""
        return (
            "".join(self._output)[-20_000:] + self._log_path.read_text(errors="replace")[-20_000:]
        )

    def log_entries(self):
        """Every whole line of the log, parsed."""
        return [strict_json(line) for line in self._log_path.read_bytes().split(b"\n")[:-1]]

    def stop(self):
        """Requires a clean exit, which is how a sanitizer's report fails the run."""
        if self.client:
            self.client.close()
        self.send_signal(signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(PATIENCE_S)
        self._kill()
        code = self._process.returncode
        if code != 0 and not self._crashed:
            raise AssertionError(f"the server exited with {code}:\n{self.log()}")

    def bytes_held(self):
        """Device memory in use for anything but cached plans, over the whole pool."""
        memories = [device["memory"] for device in self.client.devices()]
        return sum(memory["used"] - memory["plans"] for memory in memories)

    def region_bytes(self):
        return sum(device["memory"]["regions"] for device in self.client.devices())

    def host_bytes(self):
        return self.client.call("devices")["host"]["used"]

    def clear(self):
        """Deletes every array and function, and requires that the devices' memory comes back."""
        for info in self.client.call("function_list")["functions"]:
            self.client.call("function_delete", name=info["name"])
        for info in self.client.list():
            self.client.delete(info["name"])
        assert wait_until(lambda: self.bytes_held() == 0), self.client.devices()

    def resident_bytes(self, field="VmRSS"):
        status = Path(f"/proc/{self.pid()}/status").read_text()
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])

    def peak_resident_bytes(self):
        return self.resident_bytes("VmHWM")

    def http(self, method, path, body=None, headers=None):
        """One request on a new connection. A dict is sent as JSON, and an iterator in chunks."""
        if isinstance(body, dict):
            body = json.dumps(body)
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        with contextlib.closing(connection):
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def begin(self, method, path, content_length=0, fields=""):
        """Sends only a request's head and returns the socket, for a client that misbehaves."""
        peer = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE_S)
        head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n{fields}"
        peer.sendall(f"{head}Content-Length: {content_length}\r\n\r\n".encode())
        return peer


class Peer:
    """A bare socket, so that tests see exactly the frames that travel."""

    def __init__(self, socket):
        self.socket = socket

    def send(self, call, *parts):
        header = call if isinstance(call, bytes) else json.dumps(call).encode()
        self.socket.send_multipart([header, *parts])

    def receive(self):
        header, *parts = self.socket.recv_multipart()
        return strict_json(header), parts

    def exchange(self, calls):
        """Sends every call before reading, and returns the replies in the order of the calls."""
        for index, call in enumerate(calls):
            self.send({**call, "id": index})
        replies = sorted((self.receive()[0] for _ in calls), key=lambda reply: reply["id"])
        assert [reply["id"] for reply in replies] == list(range(len(calls)))
        return replies
