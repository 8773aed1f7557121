"""What the server says about itself: the operation list and the OpenAPI document."""

import json
import subprocess

import pytest

from harness import BINARY, PATIENCE_S, ROOT, strict_json

SCHEMA = ROOT / "schemas/openapi.json"


@pytest.fixture(scope="module")
def examples(server):
    ops = server.http("GET", "/v1/ops").json()["ops"]
    assert len({op["name"] for op in ops}) == len(ops) > 100
    return {op["name"]: op["example"] for op in ops}


@pytest.mark.usefixtures("plans")
def test_examples_run_and_their_replies_match_the_schema(server, examples):
    jsonschema = pytest.importorskip("jsonschema")
    document = server.http("GET", "/openapi.json").json()
    components, failures = document["components"], {}
    for name, example in examples.items():
        if name in ("group_join", "read_file"):  # these need another server's id, and a directory
            continue
        if name in ("neighbour_hold", "region_open"):  # and these --share-gpu-memory
            continue
        response = server.http("POST", f"/v1/ops/{name}", example)
        error = strict_json(response.body).get("error")
        names_an_absent_array = error and error["code"] == "not_found" and error["param"] in example
        if error and not names_an_absent_array:
            failures[name] = error
        if not error:
            declared = document["paths"][f"/v1/ops/{name}"]["post"]["responses"]["200"]["$ref"]
            content = components["responses"][declared.split("/")[-1]]["content"]
            schema = {**content["application/json"]["schema"], "components": components}
            jsonschema.Draft202012Validator(schema).validate(response.json())
    assert failures == {}


@pytest.mark.parametrize(
    ("flag", "path"),
    [("--print-openapi", "schemas/openapi.json"), ("--print-reference", "docs/operations.md")],
)
def test_generated_file_is_fresh(flag, path):
    printed = subprocess.check_output([BINARY, flag], timeout=PATIENCE_S)
    fresh = printed == (ROOT / path).read_bytes()
    assert fresh, f"run build/arrayd {flag} > {path}"


def test_served_schema_is_the_committed_one(server):
    assert server.http("GET", "/openapi.json").json() == json.loads(SCHEMA.read_text())


def test_schema_accepts_each_example_and_no_unknown_key(server, examples):
    jsonschema = pytest.importorskip("jsonschema")
    document = server.http("GET", "/openapi.json").json()
    for name, example in examples.items():
        body = document["paths"][f"/v1/ops/{name}"]["post"]["requestBody"]
        schema = body["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator.check_schema(schema)
        validator = jsonschema.Draft202012Validator(
            {**schema, "components": document["components"]}
        )
        validator.validate(example)
        takes_inputs = name in ("eval", "function_call", "function_plan")
        assert validator.is_valid({**example, "no_such_key": 1}) == takes_inputs, name
        assert not validator.is_valid({**example, "no_such_key": {}}), name


def test_replies_match_the_schema(server, client):
    jsonschema = pytest.importorskip("jsonschema")
    document = server.http("GET", "/openapi.json").json()
    client.call("fft", x=[1, 2], device=0, out="x")
    client.call("function_put", name="x", steps=["y = x"], doc="Copies.", ttl=100)
    for path, methods in document["paths"].items():
        if "get" not in methods or path == "/metrics":
            continue
        for name in ("x", "absent"):
            url = path.format(name=name, id=0)
            response = server.http("GET", url, headers={"Accept": "application/json"})
            declared = methods["get"]["responses"]["200" if response.status == 200 else "default"]
            if "$ref" in declared:
                declared = document["components"]["responses"][declared["$ref"].split("/")[-1]]
            schema = declared["content"]["application/json"]["schema"]
            jsonschema.validate(
                strict_json(response.body), {**schema, "components": document["components"]}
            )
