"""A device that fails for good, in a test build of the server (poison.c)."""

import pytest

from harness import BINARY, WRAPPER
from oracle import assert_same


@pytest.mark.skipif(bool(WRAPPER), reason="a sanitizer would report the wild write")
def test_a_lost_device_fails_readiness_and_ends_the_server(start_server, tmp_path):
    server = start_server(binary=f"{BINARY}-poisonable", data_dir=tmp_path / "data")
    server.client.call("put", x=[1, 2], out="x", persist=True)
    assert server.http("GET", "/readyz").status == 200

    poison = {"shape": [13, 13, 13], "value": 1, "out": "x"}
    server.http("POST", "/v1/ops/full", poison).error("device_lost")
    assert server.http("GET", "/readyz").status == 503
    server.http("POST", "/v1/ops/sum", {"x": [1]}).error("device_lost")
    assert server.exit_status() > 0

    assert_same(start_server(data_dir=tmp_path / "data").client.get("x"), [1, 2])
