"""Evolves the Allen-Cahn equation, u' = ε²∇²u + u - u³, in a periodic cube.

    python examples/spectral_solver.py start.npy end.npy http://127.0.0.1:7070
    python examples/spectral_solver.py start.npy end.npy http://127.0.0.1:7070 --shard
    python examples/spectral_solver.py start.npy end.npy http://node0:7070 http://node1:7070

These run on one device, on a server's whole pool, and on a group of servers. Only the upload
differs: `solver` does not know where its array is.
"""

import argparse
import contextlib
from typing import Any

import numpy as np

import arrayd

Array = Any


def solver(client: arrayd.Client, steps: int, step_time: float, width: float) -> Any:
    @client.function
    def solve(u: Array, kx: Array, ky: Array, kz: Array) -> tuple[Array, Array]:
        """Diffusion is implicit, and the reaction explicit. Also returns the mean of u²."""

        def step(u: Array) -> Array:
            spectrum = np.fft.rfftn(u + step_time * (u - u**3))
            damping = 1 + step_time * width**2 * (kx**2 + ky**2 + kz**2)
            return np.fft.irfftn(spectrum / damping, u.shape, axes=(0, 1, 2))

        u = client.loop(steps, step, u)
        return u, np.mean(u * u)

    return solve


def wavenumbers(shape: tuple[int, ...]) -> tuple[Array, ...]:
    x, y, z = shape
    axes = np.fft.fftfreq(x, 1 / x), np.fft.fftfreq(y, 1 / y), np.fft.rfftfreq(z, 1 / z)
    return tuple(np.meshgrid(*(2 * np.pi * k for k in axes), indexing="ij", sparse=True))


def main() -> None:
    parser = argparse.ArgumentParser(description="A 3-D spectral solver.")
    parser.add_argument("start", help="a .npy file with a real 3-D array")
    parser.add_argument("end", help="the .npy file to write the result to")
    parser.add_argument("urls", nargs="+", help="each server's HTTP address")
    parser.add_argument("--shard", action="store_true", help="use all of one server's devices")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--step-time", type=float, default=0.1)
    parser.add_argument("--width", type=float, default=0.02, help="ε, the width of a wall")
    args = parser.parse_args()

    start = np.load(args.start)
    if start.ndim != 3:
        raise SystemExit(f"{args.start} has shape {start.shape}, and needs three axes")
    with contextlib.ExitStack() as held:
        nodes = [held.enter_context(arrayd.connect(url)) for url in args.urls]
        client = held.enter_context(arrayd.join(nodes)).client if len(nodes) > 1 else nodes[0]
        u = client.asarray(start, "float64", shard_axis=0 if args.shard or nodes[1:] else None)
        solve = solver(client, args.steps, args.step_time, args.width)
        u, mean_square = solve(u, *wavenumbers(start.shape))
        np.save(args.end, np.asarray(u))
        print(f"the mean of u^2 is {float(mean_square):.6f}, on device {u.device}")


if __name__ == "__main__":
    main()
