"""The scripts under examples/, run as a user runs them."""

import itertools
import json
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import scipy.sparse.linalg
import scipy.stats

from harness import BINARY, PATIENCE_S, ROOT, run_example
from matrices import kernel_matrix
from oracle import assert_close, assert_same, widen
from samples import offsets_of, sample


def test_welch(server, tmp_path, rng):
    rate, count = 1_024_000, 300_001
    tone = 3000 * np.exp(2j * np.pi * -125_000 * np.arange(count) / rate) + 200
    iq = (np.c_[tone.real, tone.imag] + rng.normal(0, 500, (count, 2))).astype("<i2")
    capture, output = tmp_path / "capture.iq", tmp_path / "density.npy"
    iq.tofile(capture)

    printed = run_example("welch.py", server.endpoint, capture, output, f"--rate={rate}")

    _, density = scipy.signal.welch(iq @ [1, 1j], rate, nperseg=1024, return_onesided=False)
    np.testing.assert_allclose(np.load(output), density, rtol=1e-4)
    assert "-125000 Hz" in printed


def leading_eta_with_numpy(pt, eta, offsets):
    good = (pt > 20) & (np.abs(eta) < 2.5)
    events = (start + np.flatnonzero(good[start:end]) for start, end in itertools.pairwise(offsets))
    return eta[[jets[pt[jets].argmax()] for jets in events if jets.size]]


def leading_eta_with_awkward(pt, eta, offsets):
    ak = pytest.importorskip("awkward")
    jets = ak.unflatten(ak.zip({"pt": pt, "eta": eta}), np.diff(offsets))
    good = jets[(jets.pt > 20) & (abs(jets.eta) < 2.5)]
    leading = good[ak.argmax(good.pt, axis=1, keepdims=True)]
    return ak.to_numpy(ak.flatten(leading.eta, axis=None))


@pytest.mark.parametrize("leading_eta", [leading_eta_with_numpy, leading_eta_with_awkward])
def test_ragged_events(server, tmp_path, rng, leading_eta):
    offsets = offsets_of(rng.poisson(4, 20_000))
    events = {
        "pt": rng.exponential(25, offsets[-1]).astype(np.float32),
        "eta": rng.normal(0, 2, offsets[-1]).astype(np.float32),
        "offsets": offsets,
    }
    counts, edges = np.histogram(leading_eta(**events).astype(float), 20, (-2.5, 2.5))
    np.savez(tmp_path / "events.npz", **events)

    printed = run_example("ragged_events.py", server.url, tmp_path / "events.npz")

    assert_same(np.loadtxt(printed.splitlines()), np.c_[edges[:-1], edges[1:], counts])


def test_curl(server, shell, tmp_path, rng):
    signal = sample(rng, 1000, "float64")
    np.save(tmp_path / "signal.npy", signal)

    printed = shell(f"'{ROOT}/examples/spectrum.sh' {server.url} signal.npy magnitudes.npy")

    magnitudes = np.abs(np.fft.rfft(signal))
    assert_close(np.load(tmp_path / "magnitudes.npy"), magnitudes)
    assert json.loads(printed)["result"]["data"] == magnitudes.argmax()
    assert server.client.list() == []


def test_a_function_with_curl(server, shell, tmp_path, rng):
    signal = rng.standard_t(2, 1000)
    np.save(tmp_path / "signal.npy", signal)

    printed = shell(f"'{ROOT}/examples/despike.sh' {server.url} signal.npy clipped.npy 2.5")

    reach = 2.5 * signal.std()
    clipped = signal.clip(signal.mean() - reach, signal.mean() + reach)
    assert (clipped != signal).any()
    assert_close(np.load(tmp_path / "clipped.npy"), clipped)
    assert json.loads(printed.splitlines()[-1])["result"]["data"] == [1, 1, 1, 1, 7]
    server.client.call("function_delete", name="despike")


def test_javascript(server, tmp_path, rng):
    if not shutil.which("node") or subprocess.run(["node", "-e", "fetch"]).returncode:
        pytest.skip("needs Node.js 18 or later")
    signal = sample(rng, 1000, "float32")
    signal.tofile(tmp_path / "samples")
    command = ["node", ROOT / "examples/spectrum.mjs", server.url, "samples", "magnitudes"]

    printed = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=PATIENCE_S)

    magnitudes = np.abs(np.fft.rfft(widen(signal)))
    assert_close(np.fromfile(tmp_path / "magnitudes", np.float32), magnitudes, "float32")
    assert printed == f"the strongest of 501 bins is {magnitudes.argmax()}\n"
    assert server.client.list() == []


def test_stream_fft_in_c(server, tmp_path, rng):
    x = sample(rng, (1500, 1000), "complex64")
    x.tofile(tmp_path / "samples")
    command = [Path(BINARY).with_name("stream-fft"), server.endpoint, "1000", "samples", "spectra"]

    printed = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=PATIENCE_S)

    spectra = np.fromfile(tmp_path / "spectra", np.complex64).reshape(x.shape)
    assert_close(spectra, np.fft.fft(widen(x)), "complex64")
    assert printed == "12 batches\n"


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("float64", 1e-8)])
def test_falkon(server, tmp_path, rng, dtype, tolerance):
    x, queries = rng.normal(size=(800, 3)).astype(dtype), rng.normal(size=(50, 3)).astype(dtype)
    targets = np.sin(x.sum(axis=1)) + rng.normal(0, 0.1, len(x))
    data, output = tmp_path / "data.npz", tmp_path / "predictions.npy"
    np.savez(data, x=x, targets=targets, queries=queries)

    flags = ["--centres=80", "--sigma=1.5", "--penalty=1e-3", "--jitter=1e-2", "--iterations=40"]
    run_example("falkon.py", server.url, data, output, *flags)

    k, k_centres, k_queries = (
        kernel_matrix(points, x[::10], {"name": "gaussian", "sigma": 1.5})
        for points in (x, x[::10], queries)
    )
    system = k.T @ k / len(x) + 1e-3 * (k_centres + 1e-2 * np.eye(80))
    weights = scipy.linalg.solve(system, k.T @ targets / len(x), assume_a="pos")
    np.testing.assert_allclose(np.load(output), k_queries @ weights, atol=tolerance)


def save_system(path, rng, condition):
    q = np.linalg.qr(rng.normal(size=(200, 200)))[0]
    a, b = q * np.linspace(1, condition, 200) @ q.T, rng.normal(size=200)
    np.savez(path, a=a, b=b)
    return a, b


def calls_so_far(server):
    with urllib.request.urlopen(f"{server.url}/metrics") as metrics:
        counts = re.findall(r"^arrayd_calls_total\S* (\d+)", metrics.read().decode(), re.MULTILINE)
    return sum(map(int, counts))


def test_conjugate_gradient(server, tmp_path, rng):
    system, output = tmp_path / "system.npz", tmp_path / "x.npy"
    a, b = save_system(system, rng, 100)
    before = calls_so_far(server)

    printed = run_example("conjugate_gradient.py", server.url, system, output, "--tolerance=1e-9")

    passes = []
    expected, _ = scipy.sparse.linalg.cg(a, b, rtol=1e-9, callback=passes.append)
    np.testing.assert_allclose(np.load(output), expected, atol=1e-8)
    steps = int(printed.split()[0])
    assert abs(steps - len(passes)) <= 1
    assert 0 < calls_so_far(server) - before < steps


def test_conjugate_gradient_says_when_it_gives_up(server, tmp_path, rng, capfd):
    system, output = tmp_path / "system.npz", tmp_path / "x.npy"
    save_system(system, rng, 100)

    with pytest.raises(subprocess.CalledProcessError):
        run_example("conjugate_gradient.py", server.url, system, output, "--most-steps=5")

    assert "no convergence in 5 steps" in capfd.readouterr().err
    assert not output.exists()


@pytest.mark.parametrize(("channels", "taps"), [(64, 8), (100, 3)])
def test_filter_bank(server, tmp_path, rng, channels, taps):
    # Several blocks, of which the last is shorter than the state that is carried.
    rows = 5 * (65536 // channels) + 1
    x = sample(rng, rows * channels + 7, "complex64")
    capture, output = tmp_path / "capture", tmp_path / "channels"
    x.tofile(capture)

    flags = f"--channels={channels}", f"--taps={taps}"
    printed = run_example("filter_bank.py", server.endpoint, capture, output, *flags)

    # By the definition: shift a channel down to zero, filter it, and keep one sample in each row.
    result = np.fromfile(output, np.complex64).reshape(rows, channels)
    low_pass = scipy.signal.firwin(channels * taps, 1 / channels)
    for k in (0, 1, channels // 2, channels - 1):
        shifted = x * np.exp(-2j * np.pi * k * np.arange(len(x)) / channels)
        filtered = scipy.signal.fftconvolve(shifted, low_pass)[channels - 1 :: channels][:rows]
        np.testing.assert_allclose(result[:, k], filtered, atol=1e-5 * abs(filtered).max())
    assert printed == f"{rows} rows of {channels} channels\n"
    assert server.client.list() == []


def test_pca_regression(server, tmp_path, rng):
    x = rng.normal(size=(500, 8)) * np.geomspace(10, 0.1, 8) @ rng.normal(size=(8, 8)) + 3
    targets = x @ rng.normal(size=8) + rng.normal(size=500)
    data, output = tmp_path / "data.npz", tmp_path / "model.npz"
    np.savez(data, x=x, targets=targets)

    printed = run_example("pca_regression.py", server.url, data, output, "--components=3")

    _, s, vh = scipy.linalg.svd(x - x.mean(0), full_matrices=False)
    design = np.c_[x @ vh[:3].T, np.ones(500)]
    solution, residual, *_ = scipy.linalg.lstsq(design, targets)
    with np.load(output) as model:
        np.testing.assert_allclose(abs(model["components"] @ vh[:3].T), np.eye(3), atol=1e-10)
        np.testing.assert_allclose(model["variances"], s[:3] ** 2 / 499)
        np.testing.assert_allclose(x @ model["weights"] + model["intercept"], design @ solution)
    assert float(printed.split()[-1]) == pytest.approx(np.sqrt(residual / 500), 1e-5)


def test_outliers(server, tmp_path, rng):
    x = (rng.normal(size=(6, 2000)) * np.c_[[1, 50, 0.1, 3, 0, 8]] + 100).astype("float32")
    spikes = {(2, 77): -4, (1, 1999): 1000, (5, 0): 96}
    for place, height in spikes.items():
        x[place] += height
    np.save(tmp_path / "recording.npy", x)

    printed = run_example("outliers.py", server.url, tmp_path / "recording.npy")

    rows = [widen(x[channel]) for channel, _ in spikes]
    scores = [
        abs(x[place] - np.median(row)) / scipy.stats.median_abs_deviation(row, scale="normal")
        for place, row in zip(spikes, rows, strict=True)
    ]
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), np.c_[[*spikes], scores], 1e-3)
