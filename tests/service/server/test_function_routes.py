"""Functions and `eval` over HTTP, and what the server says about them."""

import json
import re

import numpy as np
import pytest

import arrayd
from kept_functions import adding, function_names, put
from oracle import assert_close, assert_same
from samples import from_npy, sample, to_npy

AFFINE = {
    "inputs": ["x", "a", "b"],
    "defaults": {"b": 0},
    "steps": ["$y = $a * $x + $b"],
    "return": ["$y"],
}


def test_a_function_with_curl_alone(client, shell, tmp_path, rng):
    signal, h = sample(rng, (3, 64), "complex64"), sample(rng, 64, "complex64")
    np.save(tmp_path / "signal.npy", signal)
    client.put("signal", signal)
    client.put("h", h)
    shell("""curl -f -X PUT localhost:7070/v1/functions/energy -d '{"inputs": ["x"],
      "steps": ["$e = sum(abs(ifft(fft($x) * h)) ** 2, axis=1)"], "return": ["$e"]}'""")
    shell("curl -f localhost:7070/v1/functions/energy --data-binary @signal.npy -o energy.npy")
    shell("""curl -f localhost:7070/v1/functions/energy -d '{"x": "signal", "out": "e"}'""")
    expected = (abs(np.fft.ifft(np.fft.fft(signal.astype(complex)) * h)) ** 2).sum(1)
    assert_close(np.load(tmp_path / "energy.npy"), expected, "float32")
    assert_close(client.get("e"), expected, "float32")


def test_the_life_of_a_name(server):
    info = server.http("PUT", "/v1/functions/f?ttl=100", adding(1)).json()
    assert "expires_at" in info
    assert server.http("GET", "/v1/functions").json() == {"functions": [info], "next": None}
    assert server.http("GET", "/v1/functions?prefix=g").json()["functions"] == []
    assert server.http("GET", "/v1/functions/f").json() == {**info, **adding(1)}
    assert server.http("DELETE", "/v1/functions/f").json() == {"deleted": "f"}
    for method in ("GET", "DELETE", "POST"):
        server.http(method, "/v1/functions/f").error("not_found")
    response = server.http("PATCH", "/v1/functions/f")
    assert (response.status, response.headers["Allow"]) == (405, "PUT, POST, GET, DELETE")


@pytest.mark.parametrize("length", [3, 100_000])
@pytest.mark.parametrize("path", ["/v1/functions/f?", "/v1/ops/function_call?function=f&"])
def test_a_npy_body_is_the_first_input(server, client, rng, length, path):
    x = sample(rng, length, "int32")
    put(client, "f", AFFINE)
    client.put("offset", np.int32(5))
    assert_same(from_npy(server.http("POST", f"{path}a=2", to_npy(x)).body), 2 * x)
    info = server.http("POST", f"{path}a=2&b=offset&out=y&ttl=100", to_npy(x)).json()["result"]
    assert "expires_at" in info
    assert_same(client.get("y"), 2 * x + 5)


def test_the_query_alone_and_parts(server, client):
    put(client, "f", AFFINE)
    reply = server.http("POST", "/v1/functions/f?x=1,2&a=[3,4]").json()
    assert reply["result"]["data"] == [3, 8]
    reply = server.http("POST", "/v1/functions/f?x=1,2&a=3&dry_run").json()
    assert "data" not in reply["result"]

    x = np.arange(3, dtype=np.int16)
    header, parts = arrayd._wire.encode({"x": x, "a": x})
    fields = {"Arrayd-Header-Length": str(len(header))}
    response = server.http("POST", "/v1/functions/f", b"".join([header, *parts]), fields)
    assert response.body[int(response.headers["Arrayd-Header-Length"]) :] == (x * x).tobytes()


def test_several_results_of_a_npy_body_come_as_json(server, client):
    put(client, "f", {"inputs": ["x"], "steps": ["$y = -$x"], "return": ["$x", "$y"]})
    result = server.http("POST", "/v1/functions/f", to_npy([1])).json()["result"]
    assert {key: value["data"] for key, value in result.items()} == {"x": [1], "y": [-1]}


def test_bad_requests_name_their_cause(server, client):
    put(client, "f", adding(1))
    put(client, "constant", {"steps": ["$y = arange(stop=2)"], "return": ["$y"]})
    for method, path, body, code, words in [
        ("POST", "f", None, "invalid_format", 'f needs "x"'),
        ("POST", "f?y=1", to_npy([1]), "invalid_argument", '"y"'),
        ("POST", "f?x=1", to_npy([1]), "invalid_argument", "twice"),
        ("POST", "f", {"function": "constant", "x": 1}, "invalid_argument", "twice"),
        ("POST", "constant", to_npy([1]), "invalid_argument", "constant does not take a .npy"),
        ("POST", "constnat", to_npy(np.ones(1 << 18)), "not_found", 'nearest is "constant"'),
        ("PUT", "g", None, "invalid_format", '"steps"'),
        ("PUT", "g", to_npy([1]), "invalid_argument", ".npy"),
        ("PUT", "g", {"name": "h", **adding(1)}, "invalid_argument", "twice"),
    ]:
        assert words in server.http(method, f"/v1/functions/{path}", body).error(code)["message"]
    server.http("PUT", "/v1/functions/g", adding(1), {"If-None-Match": "*"}).error("unsupported")
    assert function_names(client) == ["constant", "f"]


def test_eval_takes_a_npy_body_as_x(server, client):
    client.put("offset", [10, 20])
    response = server.http("POST", "/v1/ops/eval?formula=$x*$k%2B$b&k=3&b=offset", to_npy([1, 2]))
    assert_same(from_npy(response.body), [13, 26])


def test_the_served_schema_has_the_functions_of_the_caller(start_server, tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    (tmp_path / "tokens").write_text("red red write\nblue blue write\n")
    server = start_server(tokens=tmp_path / "tokens")
    red, blue = ({"Authorization": f"Bearer {token}"} for token in ("red", "blue"))
    doc = 'A "doc" </script>\n'
    for name in ("affine", "_private"):
        server.http("PUT", f"/v1/functions/{name}", {**AFFINE, "doc": doc}, red).json()

    document = server.http("GET", "/openapi.json", headers=red).json()
    others = server.http("GET", "/openapi.json", headers=blue).json()
    assert set(document["paths"]) - set(others["paths"]) == {"/v1/functions/affine"}
    assert "affine" not in json.dumps(others)
    post = document["paths"]["/v1/functions/affine"]["post"]
    assert post["summary"] == doc
    schema = post["requestBody"]["content"]["application/json"]["schema"]
    validator = jsonschema.Draft202012Validator({**schema, "components": document["components"]})
    validator.validate({"x": [1], "a": "resident", "out": "y", "timeout_ms": 5})
    assert not validator.is_valid({"x": [1]})
    assert not validator.is_valid({"x": [1], "a": 1, "c": 1})


def test_the_log_names_the_function_and_the_metrics_do_not(start_server):
    server = start_server(log_level="debug")
    put(server.client, "uncommon", adding(1))
    request_ids = [
        server.http("POST", f"/v1/functions/{name}", body).headers["X-Request-Id"]
        for name, body in [("uncommon", {"x": 1}), ("absent", {}), ("n" * 200, {})]
    ]
    entries = {entry.get("request_id"): entry for entry in server.log_entries()}
    assert [(entries[i]["op"], entries[i].get("function")) for i in request_ids] == [
        ("function_call", "uncommon"),
        ("function_call", "absent"),
        ("function_call", None),
    ]
    metrics = server.http("GET", "/metrics").body.decode()
    assert re.search(r'^arrayd_calls_total\{op="function_call"\} 3$', metrics, re.MULTILINE)
    assert "uncommon" not in metrics
