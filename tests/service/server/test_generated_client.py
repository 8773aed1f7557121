"""A client that openapi-python-client makes from the served document."""

import importlib
import io
import json
import subprocess
import sys

import numpy as np
import pytest

from bundles import to_npz
from harness import PATIENCE_S
from kept_functions import adding, put
from oracle import assert_close
from samples import from_npy, sample, to_npy

# Its hooks only reformat the code.
CONFIG = "post_hooks: []"


def generate(document, directory):
    (directory / "openapi.json").write_text(json.dumps(document))
    (directory / "config.yaml").write_text(CONFIG)
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--path=openapi.json"]
    command += ["--config=config.yaml", "--meta=none", "--output-path=made", "--fail-on-warning"]
    done = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_it_has_every_endpoint_and_uploads_transforms_and_downloads(
    server, client, rng, tmp_path, monkeypatch
):
    pytest.importorskip("openapi_python_client")
    put(client, "get", adding(1))
    document = server.http("GET", "/openapi.json").json()
    generate(document, tmp_path)
    endpoints = [key for path in document["paths"].values() for key in path if key != "parameters"]
    assert len(list(tmp_path.glob("made/api/*/[a-z]*.py"))) == len(endpoints)

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    made, models, types = (importlib.import_module(f"made{m}") for m in ("", ".models", ".types"))
    connection = made.Client(server.url, httpx_args={"trust_env": False})

    def call(endpoint, *path, tag="default", **args):
        module = importlib.import_module(f"made.api.{tag}.{endpoint}")
        return module.sync(*path, client=connection, **args)

    with connection:
        x = sample(rng, (4, 16))
        assert call("put_array", "x", body=types.File(io.BytesIO(to_npy(x)))).shape == [4, 16]
        kept = call("fft", body=models.ArgsFft(x="x", axis=0, out="f"))
        assert (kept.result.name, kept.stats.compiled in ("hit", "miss")) == ("f", True)
        assert_close(from_npy(call("get_array", "f").payload.read()), np.fft.fft(x, axis=0))

        literal = models.TypedLiteral(models.Dtype.INT8, [[1, 2], [3, 4]])
        assert call("sum_", body=models.ArgsSum(x=literal, axis=[0])).result.data == [4, 6]
        loop = models.LoopStep(models.LoopStepOp.LOOP, 3, ["$y = $y * 2"])
        step = models.CallStep("negative", out="$z")
        step["x"] = "$y"
        program = models.ArgsRun(["$y = arange(stop=3)", loop, step], return_=["$z"])
        assert call("run", body=program).result["$z"].data == [0, -8, -16]
        body = models.FunctionGetBody(x=[1, 2])
        assert call("function_get", tag="functions", body=body).result.data == [2, 3]

        form = models.PutArrayFilesBody(types.File(io.BytesIO(to_npz(a=x)), "m.npz"))
        assert [info.name for info in call("put_array", "m", body=form).arrays] == ["m.a"]
        assert call("info", body=models.ArgsInfo("m.a")).result.nbytes == x.nbytes
        assert call("get_info", "absent").error.code == "not_found"
