"""Principal components, and a least-squares fit on them, with the data kept on the server.

    python examples/pca_regression.py http://127.0.0.1:7070 data.npz model.npz --components 5

The input holds the samples `x`, one in each row, and their `targets`. The output holds the
`components`, the `variances` along them, and `weights` and an `intercept` that predict a target
from a sample. Only those are downloaded.
"""

import argparse
from typing import Any

import numpy as np

import arrayd


def fit(x: Any, targets: Any, count: int) -> dict[str, Any]:
    """It would run on NumPy's arrays, too."""
    xp = x.__array_namespace__()
    mean, level = xp.mean(x, axis=0), xp.mean(targets)
    centred = x - mean
    variances, vectors = xp.linalg.eigh(centred.T @ centred / (x.shape[0] - 1))
    components = xp.flip(vectors, axis=1)[:, :count]
    # Unlike the normal equations, lstsq does not square the condition number.
    on_components, residual, _, _ = xp.linalg.lstsq(centred @ components, targets - level)
    weights = components @ on_components
    return {
        "components": components.T,
        "variances": xp.flip(variances)[:count],
        "weights": weights,
        "intercept": level - mean @ weights,
        "error": xp.sqrt(xp.sum(residual) / x.shape[0]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Regression on principal components.")
    parser.add_argument("url", help="the server's HTTP address")
    parser.add_argument("data", help="an .npz file of x and targets")
    parser.add_argument("model", help="the .npz file to write")
    parser.add_argument("--components", type=int, default=5, help="how many to keep")
    args = parser.parse_args()

    with arrayd.connect(args.url) as client, np.load(args.data) as data:
        x, targets = client.xp.asarray(data["x"]), client.xp.asarray(data["targets"])
        if not 1 <= args.components <= x.shape[-1]:
            parser.error(f"--components must be from 1 to {x.shape[-1]}")
        model: dict[str, Any] = {
            name: np.asarray(array) for name, array in fit(x, targets, args.components).items()
        }
    np.savez(args.model, **model)
    print(f"root-mean-square error {model['error']:.6g}")


if __name__ == "__main__":
    main()
