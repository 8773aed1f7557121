"""Flags, the environment and refusals to start."""

import re
import subprocess

import pytest

from harness import BINARY, PATIENCE_S, ROOT, refusal


@pytest.mark.parametrize("flags", [{"http": "0.0.0.0:0"}, {"zmq": "tcp://0.0.0.0:*"}])
def test_listening_beyond_loopback_needs_consent(flags):
    assert "--no-auth" in refusal(**flags)


@pytest.mark.parametrize(
    ("flag", "value", "blamed"),
    [
        ("no_such_flag", "1", "no-such-flag"),
        ("devices", "abacus", "abacus"),
        ("device_memory", "plenty", "device-memory"),
        ("device_memory", "101%", "device-memory"),
        ("plan_cache_size", "many", "plan-cache-size"),
        ("plan_cache_size", "-2", "plan-cache-size"),
        ("memory_wait", "1 fortnight", "memory-wait"),
        ("busy_poll", "1s", "busy-poll"),
        ("http", "127.0.0.1", "--http"),
        ("http", "127.0.0.1:65536", "--http"),
    ],
)
def test_bad_flag(flag, value, blamed):
    assert blamed in refusal(**{flag: value})


def test_port_in_use(server):
    assert str(server.port) in refusal(http=f"127.0.0.1:{server.port}")
    assert server.endpoint in refusal(zmq=server.endpoint)


def test_help_and_the_manual_list_the_same_flags():
    printed = subprocess.check_output([BINARY, "--help"], text=True, timeout=PATIENCE_S)
    manual = (ROOT / "docs/protocol.md").read_text().partition("## Flags")[2]
    assert set(re.findall(r"--[a-z-]+", printed)) == set(re.findall(r"`(--[a-z-]+)", manual))


def test_auto_says_when_it_falls_back_to_the_cpu(start_server):
    started = start_server(devices="auto")
    on_cpu = started.client.devices()[0]["backend"] == "cpu"
    assert ("running on the CPU" in started.log()) == on_cpu
    if on_cpu:
        assert "cuda" in refusal(devices="cuda")


def test_flags_come_from_the_environment_unless_given(start_server):
    env = {"ARRAYD_PLAN_CACHE_SIZE": "3", "ARRAYD_PLAN_CACHE_MEMORY": "1MiB"}
    cache = start_server(env=env, plan_cache_memory="2MiB").client.call("plans", device=0)
    assert (cache["size"], cache["memsize"]) == (3, 2 << 20)
