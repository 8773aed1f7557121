"""Libraries that are written for the array API run on remote arrays, and leave the data there.

SciPy reads its switch for the standard when it is imported, so they run in a process of their own.
"""

import importlib.metadata
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S
from traffic import count_received

pytestmark = pytest.mark.slow
KINDS = ["lazy", "eager"]


@pytest.fixture(scope="module")
def _process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        with mock.patch.dict(os.environ, SCIPY_ARRAY_API="1"):
            process.submit(int).result(PATIENCE_S)
        yield process


@pytest.fixture
def compare(_process, server):
    """Gives the bytes of arrays that were downloaded, once the results have matched NumPy's."""

    def run(job, arrays, kind, rtol=1e-9):
        future = _process.submit(both_ways, server.url, job, arrays, kind)
        expected, actual, are_remote, received = future.result(PATIENCE_S)
        for got, wanted in zip(actual, expected, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=rtol * abs(wanted).max())
        return are_remote, received

    return run


def both_ways(url, job, arrays, kind):
    function, *args = job
    with warnings.catch_warnings(), arrayd.connect(url, timeout=PATIENCE_S) as client:
        warnings.simplefilter("error", arrayd.ServerWarning)
        expected = function(*args, *[array.copy() for array in arrays])
        inputs = [(client.xp if kind == "lazy" else client).asarray(array) for array in arrays]
        with count_received(client) as received:
            results = function(*args, *inputs)
        for x, array in zip(inputs, arrays, strict=True):
            np.testing.assert_array_equal(np.asarray(x), array)
        are_remote = all(isinstance(result, arrayd.RemoteArray) for result in results)
        return [*map(np.asarray, expected)], [*map(np.asarray, results)], are_remote, received


def find(path):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def fit(path, options, method, attributes, x, y):
    with find("sklearn.config_context")(array_api_dispatch=True):
        model = find(f"sklearn.{path}")(**options).fit(x, y)
        return [getattr(model, method)(x), *(getattr(model, name) for name in attributes.split())]


MIXTURE = {"n_components": 3, "init_params": "random_from_data", "random_state": 0, "tol": 0.01}
ESTIMATORS = [
    ("decomposition.PCA", {"n_components": 3, "svd_solver": "full"}, "transform", "components_"),
    ("decomposition.PCA", {"svd_solver": "covariance_eigh"}, "transform", "explained_variance_"),
    ("linear_model.Ridge", {"solver": "svd"}, "predict", "coef_ intercept_"),
    ("discriminant_analysis.LinearDiscriminantAnalysis", {}, "predict_proba", "coef_ means_"),
    ("linear_model.LogisticRegression", {"C": 0.01}, "predict_proba", "coef_ intercept_"),
    ("mixture.GaussianMixture", MIXTURE, "predict", "means_ covariances_ weights_"),
    ("preprocessing.StandardScaler", {}, "transform", "mean_ scale_"),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: each[0].partition(".")[2])
def test_scikit_learn(compare, rng, estimator, kind):
    require("scikit-learn", "1.9")
    y = rng.integers(3, size=4000)
    x = rng.normal(size=(len(y), 6)) * np.arange(1, 7) + 4 * rng.normal(size=(3, 6))[y]
    y = y + rng.normal(size=len(y)) if "Ridge" in estimator[0] else y

    are_remote, received = compare((fit, *estimator), [x, y], kind, rtol=1e-7)

    assert are_remote
    assert max(received, default=0) <= 1024
    assert sum(received) < y.nbytes


def require(package, version):
    try:
        found = importlib.metadata.version(package)
    except ImportError:
        pytest.skip(f"needs {package}")
    if [*map(int, found.split(".")[:2])] < [*map(int, version.split("."))]:
        pytest.skip(f"needs {package} {version}")


def call(path, options, *arrays):
    return [find(f"scipy.{path}")(*arrays, **options)]


SIGNALS, FILTER = (3, 5000), (1, 33)
ON_THE_SERVER = [
    ("signal.fftconvolve", {"mode": "same", "axes": 1}, [SIGNALS, FILTER]),
    ("signal.oaconvolve", {"axes": 1}, [SIGNALS, FILTER]),
    ("signal.oaconvolve", {"mode": "valid"}, [(200, 300), (5, 7)]),
    ("signal.hilbert", {}, [SIGNALS]),
    ("signal.resample", {"num": 1234, "axis": 1}, [SIGNALS]),
    ("signal.resample", {"num": 6001, "axis": 1, "window": "hann"}, [SIGNALS]),
    ("special.erf", {}, [SIGNALS]),
    ("stats.zscore", {"axis": 1, "ddof": 1}, [SIGNALS]),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("path", "options", "shapes"), ON_THE_SERVER)
def test_scipy(compare, rng, path, options, shapes, kind):
    require("scipy", "1.17")
    arrays = [rng.normal(size=shape) for shape in shapes]

    are_remote, received = compare((call, path, options), arrays, kind)

    assert are_remote
    assert sum(received) <= 1024
