"""Metrics, the log and request ids."""

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from harness import refusal, wait_until

FORGERY = 'x"} 1\r\n{"level":"error"}\x1b\\'


def scrape(server):
    """Returns a function from a sample's name, without `arrayd_`, and labels to its value."""
    response = server.http("GET", "/metrics")
    assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    samples = {}
    for family in text_string_to_metric_families(response.body.decode()):
        assert family.documentation
        assert family.type in ("counter", "gauge", "histogram")
        for sample in family.samples:
            key = sample.name, frozenset(sample.labels.items())
            assert key not in samples
            samples[key] = sample.value
    return lambda name, **labels: samples.get((f"arrayd_{name}", frozenset(labels.items())))


def test_calls_are_counted_once(start_server, connect):
    server = start_server(max_json_elements=8)
    server.client.call("fft", x=[1, 2], device=0)
    calls = [{"op": "fft", "x": [1, 2], "device": 0}, {"op": "fft"}, {"op": FORGERY}, {}]
    connect(to=server).exchange(calls)
    server.http("POST", "/v1/ops/fft", {"x": "absent"}).error("not_found")
    server.http("POST", "/v1/ops/fft", "{").error("invalid_format")
    server.http("POST", "/v1/ops/copy", {"x": [1] * 9}).error("too_large")
    server.http("POST", "/v1/ops/made_up", {}).error("not_found")
    assert server.http("POST", "/v1/ops/sum", {"x": [1], "async": True}).status == 202
    assert wait_until(lambda: scrape(server)("calls_total", op="sum") == 1)

    metric = scrape(server)
    calls = {op: metric("calls_total", op=op) for op in ("fft", "copy", "unknown", "made_up")}
    assert calls == {"fft": 5, "copy": 1, "unknown": 3, "made_up": None}
    for code in ("invalid_argument", "invalid_format", "not_found"):
        assert metric("errors_total", op="fft", code=code) == 1
    assert metric("errors_total", op="copy", code="too_large") == 1
    for name in ("queue_seconds", "run_seconds"):
        assert metric(f"{name}_bucket", op="fft", le="+Inf") == 2
        assert metric(f"{name}_count", op="fft") == 2
    assert [metric("plan_lookups_total", device="0", result=r) for r in ("hit", "miss")] == [1, 1]


def test_bytes_memory_and_spills(start_server, connect):
    server = start_server(device_memory="4MiB")
    size = 3 << 20
    for name in "ab":
        server.http("PUT", f"/v1/arrays/{name}?dtype=uint8&shape={size}&device=0", bytes(size))
    server.http("GET", "/v1/arrays/b")
    connect(to=server).exchange([{"op": "get", "name": "b"}])
    metric = scrape(server)
    assert metric("received_bytes_total", transport="http") == 2 * size
    assert 0 < metric("received_bytes_total", transport="zmq") < 100
    for transport in ("http", "zmq"):
        assert size < metric("sent_bytes_total", transport=transport) < size + 1000
    assert metric("memory_bytes", device="0", kind="arrays") == size
    assert metric("memory_budget_bytes", device="0") == 4 << 20
    assert metric("memory_bytes", device="host", kind="all") >= size
    assert metric("spills_total", device="0") == 1
    assert metric("spilled_bytes_total", device="0") == size
    assert metric("connections", transport="http") >= 1
    assert (metric("jobs"), metric("queued_calls"), metric("ready")) == (0, 0, 1)


def entries_by_request(server):
    return {entry["request_id"]: entry for entry in server.log_entries() if "request_id" in entry}


def test_failures_are_logged_under_the_id_in_their_reply(start_server, connect):
    server = start_server()
    assert server.http("POST", "/v1/ops/sum", {"x": [1]}).headers["X-Request-Id"]
    over_http = server.http("POST", "/v1/ops/sum", {"x": [1], FORGERY: 1})
    no_route = server.http("GET", "/%ff%0d%0aX-Forged:1")
    (over_zmq,) = connect(to=server).exchange([{"op": "sum", "x": "absent"}])

    entries = entries_by_request(server)
    assert len(entries) == 3
    entry = entries[over_http.headers["X-Request-Id"]]
    assert (entry["level"], entry["op"], entry["code"]) == ("info", "sum", "invalid_argument")
    assert FORGERY in entry["message"]
    assert np.datetime64(entry["time"].removesuffix("Z")) > np.datetime64("2020")
    assert "\ufffd\r\nX-Forged" in entries[no_route.headers["X-Request-Id"]]["message"]
    assert "X-Forged" not in no_route.headers
    assert entries[over_zmq["request_id"]]["code"] == "not_found"


def test_log_levels(start_server):
    verbose, quiet = start_server(log_level="debug"), start_server(log_level="error")
    request = verbose.http("POST", "/v1/ops/sum", {"x": [1]}).headers["X-Request-Id"]
    assert {"queue_us", "run_us", "namespace"} <= entries_by_request(verbose)[request].keys()
    quiet.http("GET", "/v1/arrays/absent").error("not_found")
    assert quiet.log_entries() == []
    assert "--log-level" in refusal(log_level="loud")
