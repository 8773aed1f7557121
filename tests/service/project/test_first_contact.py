"""The commands that a newcomer types first, and real matrices sent with curl."""

import re

import numpy as np
import pytest
import scipy.io

from harness import ROOT, strict_json
from oracle import assert_close
from samples import sample

LOG_DETERMINANTS = {
    "494_bus.mtx": 1628.406033,
    "LFAT5.mtx": 73.53277614,
    "bcsstk01.tri": 818.9775299,
    "bcsstk02.tri": 499.4682358,
    "bcsstk13.mtx": 38330.04462,
}


def read_lower_triangle(path):
    if path.suffix == ".mtx":
        return np.tril(scipy.io.mmread(path).toarray())
    sizes, *entries = (line.split() for line in path.read_text().splitlines() if line[:1] != "%")
    matrix = np.zeros((int(sizes[0]), int(sizes[1])))
    for row, column, value in filter(None, entries):
        matrix[int(row) - 1, int(column) - 1] = float(value)
    return matrix


def readme_block(start):
    return re.search(rf"```\w+\n({start}.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]


def test_the_readme_with_curl(shell, tmp_path, rng):
    signals = sample(rng, (8, 100), "float64")
    np.save(tmp_path / "signals.npy", signals)
    np.save(tmp_path / "cov.npy", 4 * np.eye(3))

    assert b'"data":[0.25,0' in shell(readme_block("curl"))
    assert_close(np.load(tmp_path / "power.npy"), (abs(np.fft.rfft(signals)) ** 2).mean(0))


def test_the_readme_in_python(server, capsys):
    names = {}
    exec(readme_block("import").replace("http://localhost:7070", server.url), names)
    names["client"].close()

    assert [float(word) for word in capsys.readouterr().out.strip("[]\n").split()] == [2**24, 0, 0]


def test_fft_of_json(shell):
    reply = strict_json(shell("""curl localhost:7070/v1/ops/fft -d '{"x":[1,2,3,4]}'"""))
    data = [[10, 0], [-2, 2], [-2, 0], [-2, -2]]
    assert reply["result"] == {"dtype": "complex128", "shape": [4], "data": data}
    assert reply["warnings"] == []


@pytest.mark.parametrize("length", [1000, 1 << 19], ids=["small", "with-expect-100-continue"])
def test_fft_of_a_file(shell, tmp_path, rng, length):
    signal = sample(rng, length)
    np.save(tmp_path / "signal.npy", signal)
    shell("curl -f localhost:7070/v1/ops/fft --data-binary @signal.npy -o spectrum.npy")
    assert_close(np.load(tmp_path / "spectrum.npy"), np.fft.fft(signal.astype(float)), "complex64")


def test_factor_and_solve(shell, tmp_path):
    cov = np.array([[4.0, 2, 1], [2, 5, 3], [1, 3, 6]])
    np.save(tmp_path / "cov.npy", cov)
    info = strict_json(shell("curl -T cov.npy localhost:7070/v1/arrays/cov"))
    assert (info["name"], info["dtype"], info["shape"]) == ("cov", "float64", [3, 3])
    reply = shell("""curl localhost:7070/v1/ops/cholesky -d '{"x":"cov","out":"L"}'""")
    assert strict_json(reply)["result"]["name"] == "L"
    reply = shell("""curl localhost:7070/v1/ops/cho_solve -d '{"factor":"L","b":[1,0,0]}'""")
    assert_close(np.array(strict_json(reply)["result"]["data"]), np.linalg.solve(cov, [1, 0, 0]))


@pytest.mark.parametrize("option", ["-d @signal.npy", "-X POST"])
def test_wrong_curl_option_suggests_the_right_one(shell, tmp_path, option):
    np.save(tmp_path / "signal.npy", np.arange(100.0))
    error = strict_json(shell(f"curl localhost:7070/v1/ops/fft {option}"))["error"]
    assert error["code"] == "invalid_format"
    assert "--data-binary @" in error["message"]


def test_upload_from_a_pipe(shell, client, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(100_000.0))
    shell("cat x.npy | curl -f -T - localhost:7070/v1/arrays/x")
    assert_close(client.get("x"), np.arange(100_000.0), ulps=0)


@pytest.mark.parametrize(("name", "log_determinant"), LOG_DETERMINANTS.items())
def test_log_determinant_of_a_public_matrix(shell, tmp_path, data_dir, name, log_determinant):
    lower = read_lower_triangle(data_dir / name)
    np.save(tmp_path / "a.npy", lower + np.tril(lower, -1).T)
    shell("curl -f -T a.npy localhost:7070/v1/arrays/a")
    shell("""curl -f localhost:7070/v1/ops/cholesky -d '{"x":"a","out":"L"}'""")
    reply = shell("""curl -f localhost:7070/v1/ops/diagonal -d '{"x":"L"}'""")
    diagonal = strict_json(reply)["result"]["data"]
    assert 2 * np.log(diagonal).sum() == pytest.approx(log_determinant, rel=1e-9)
