"""Schemathesis against a server. It takes minutes, so only `scripts/test schema` runs it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# These would make the server listen for other ranks, connect to them or wait for them. With
# `after`, the last two would wait for a name that nobody writes.
LEFT_OUT = "^/v1/ops/(group_id|group_join|group_create|send|recv|send_recv|get|info)$"

# 501 (`unsupported`) and 507 (`out_of_memory`) are proper answers to some valid requests.
CONFIG = """
[checks.not_a_server_error]
expected-statuses = ["2xx", "4xx", "501", "507"]

[[operations]]
include-operation-id = ["getArray", "getInfo"]
parameters = { after = 1 }
"""
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


@pytest.mark.timeout(1800)
def test_no_server_error_and_no_reply_outside_the_schema(start_server, tmp_path):
    server = start_server(device_memory="16MiB", host_memory="64MiB", log_level="error")
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--checks", ",".join(CHECKS), "--exclude-path-regex", LEFT_OUT]
    command += ["--phases", "examples,fuzzing", "--max-examples", "15", "--seed", "1"]
    command += ["--suppress-health-check", "all", "--max-redirects", "0"]
    done = subprocess.run(command, cwd=tmp_path, env={**os.environ, "no_proxy": "*"})
    assert done.returncode == 0
    assert server.log_entries() == []
