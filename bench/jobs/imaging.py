"""Imaging: loops over a picture, by FFTs and by stencils."""

import numpy as np

from job import Inputs, Job
from library import Array, Library, State


def richardson_lucy(quick: bool) -> Job:
    side, steps = (16, 3) if quick else (2048, 30)

    def deconvolve(lib: Library, image: Array, spread: Array) -> Array:
        fft = lib.xp.fft
        transfer = fft.rfft2(spread)
        mirrored = transfer.conj()

        def refine(estimate: Array) -> State:
            ratio = image / fft.irfft2(fft.rfft2(estimate) * transfer)
            return (estimate * fft.irfft2(fft.rfft2(ratio) * mirrored),)

        return lib.loop(steps, refine, (image,))[0]

    def inputs(rng: np.random.Generator) -> Inputs:
        profile = np.exp(-(np.fft.fftfreq(side, 1 / side) ** 2) / 8, dtype=np.float32)
        spread = np.outer(profile, profile)
        return 1 + rng.random((side, side), np.float32), spread / spread.sum()

    return Job(f"Richardson-Lucy, {side}x{side}, {steps} steps", deconvolve, inputs, 1e-4)


def total_variation(quick: bool) -> Job:
    """Chambolle's projection, with edges that wrap around."""
    shape, steps = ((9, 16), 3) if quick else ((1080, 1920), 50)
    weight, rate = 0.1, 0.125

    def denoise(lib: Library, image: Array, zeros: Array) -> Array:
        join = lib.xp.concatenate

        def restore(down: Array, across: Array) -> Array:
            above = join([down[-1:], down[:-1]], 0)
            left = join([across[:, -1:], across[:, :-1]], 1)
            return image - weight * (down - above + across - left)

        def project(down: Array, across: Array) -> State:
            u = restore(down, across) * (rate / weight)
            dy, dx = join([u[1:], u[:1]], 0) - u, join([u[:, 1:], u[:, :1]], 1) - u
            scale = 1 + lib.xp.sqrt(dy * dy + dx * dx)
            return (down - dy) / scale, (across - dx) / scale

        return restore(*lib.loop(steps, project, (zeros, zeros)))

    def inputs(rng: np.random.Generator) -> Inputs:
        return rng.random(shape, np.float32), np.zeros(shape, np.float32)

    name = f"Total-variation denoising, {shape[0]}x{shape[1]}, {steps} steps"
    return Job(name, denoise, inputs, 1e-4)
