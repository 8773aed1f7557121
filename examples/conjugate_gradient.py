"""Solves a·x = b by conjugate gradients, in one request however many steps it takes.

    python examples/conjugate_gradient.py http://127.0.0.1:7070 system.npz solution.npy

The file holds a symmetric positive definite `a`, and `b`. Python runs `solve` once, to record it.
The server then repeats the step, and decides for itself when to stop.
"""

import argparse
from typing import Any

import numpy as np

import arrayd

Array = Any


def solver(client: arrayd.Client, most_steps: int) -> Any:
    @client.function
    def solve(a: Array, b: Array, tolerance: Array) -> tuple[Array, ...]:
        """Returns x, the number of steps, and the residual's norm as a share of b's."""
        start = b @ b

        def descend(x: Array, residual: Array, direction: Array, error: Array, steps: Array) -> Any:
            image = a @ direction
            length = error / (direction @ image)
            residual = residual - length * image
            next_error = residual @ residual
            turned = residual + next_error / error * direction
            return x + length * direction, residual, turned, next_error, steps + 1

        def is_far(x: Array, residual: Array, direction: Array, error: Array, steps: Array) -> Any:
            return error > tolerance**2 * start

        x, _, _, error, steps = client.loop(
            most_steps, descend, (0 * b, b, b, start, 0), while_=is_far
        )
        return x, steps, np.sqrt(error / np.where(start > 0, start, 1))

    return solve


def main() -> None:
    parser = argparse.ArgumentParser(description="Conjugate gradients in one request.")
    parser.add_argument("url", help="the server's HTTP address")
    parser.add_argument("system", help="an .npz file with a and b")
    parser.add_argument("output", help="the .npy file to write x to")
    parser.add_argument("--tolerance", type=float, default=1e-8, help="of the relative residual")
    parser.add_argument("--most-steps", type=int, default=1000)
    args = parser.parse_args()

    with arrayd.connect(args.url) as client, np.load(args.system) as system:
        a, b = (client.asarray(system[name], "float64") for name in ("a", "b"))
        x, steps, residual = solver(client, args.most_steps)(a, b, args.tolerance)
        report = f"{int(steps)} steps; the relative residual is {float(residual):.3g}"
        if not float(residual) <= args.tolerance:
            raise SystemExit(f"no convergence in {report}")
        np.save(args.output, np.asarray(x))
    print(report)


if __name__ == "__main__":
    main()
