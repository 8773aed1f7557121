"""Maps that use reductions of their own rows, which need to read and write only once."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import arrayd
from case import Case, Target
from data import expect_close, normal_steps, sample_positions, shape_text, take, widen
from library import Array, Work
from peers import Peer

ROWS = {"axis": 1, "keepdims": True}


def shift(xp: Any, x: Array) -> Array:
    return x - xp.amax(x, **ROWS)


def softmax(xp: Any, x: Array, w: Array) -> Array:
    powers = xp.exp(shift(xp, x))
    return powers / powers.sum(**ROWS)


def log_softmax(xp: Any, x: Array, w: Array) -> Array:
    shifted = shift(xp, x)
    return shifted - xp.log(xp.exp(shifted).sum(**ROWS))


def standardise(xp: Any, x: Array, w: Array) -> Array:
    return (x - x.mean(**ROWS)) / x.std(**ROWS)


def layer_norm(xp: Any, x: Array, w: Array) -> Array:
    return (x - x.mean(**ROWS)) / xp.sqrt(x.var(**ROWS) + 1e-5) * w + w


def unit_length(xp: Any, x: Array, w: Array) -> Array:
    return x / xp.linalg.norm(x, **ROWS)


@dataclass(frozen=True)
class RowJob:
    name: str
    steps: list[str]  # in which "..." stands for the arguments in ROWS
    function: Callable[[Any, Array, Array], Array]
    in_pytorch: Callable[[Any, Array, Array], Array]  # its own kernel, given torch.nn.functional


SOFTMAX = RowJob(
    "softmax",
    ["$e = exp(x - max(x, ...))", "y = $e / sum($e, ...)"],
    softmax,
    lambda nn, x, w: nn.softmax(x, 1),
)
LOG_SOFTMAX = RowJob(
    "log-softmax",
    ["$s = x - max(x, ...)", "y = $s - log(sum(exp($s), ...))"],
    log_softmax,
    lambda nn, x, w: nn.log_softmax(x, 1),
)
STANDARDISE = RowJob(
    "standardise",
    ["y = (x - mean(x, ...)) / std(x, ...)"],
    standardise,
    lambda nn, x, w: nn.layer_norm(x, w.shape, eps=0),
)
LAYER_NORM = RowJob(
    "layer norm",
    ["y = (x - mean(x, ...)) / sqrt(var(x, ...) + 1e-5) * w + w"],
    layer_norm,
    lambda nn, x, w: nn.layer_norm(x, w.shape, w, w),
)
UNIT_LENGTH = RowJob(
    "unit length", ["y = x / norm(x, ...)"], unit_length, lambda nn, x, w: nn.normalize(x)
)


class RowMap(Case):
    target = Target("floor", 1.4)

    def __init__(self, job: RowJob, shape: tuple[int, int], dtype: str) -> None:
        self.job, self.shape, self.dtype = job, shape, dtype
        self.name = f"{job.name}, {dtype} {shape_text(shape)}"
        self.moved_bytes = 2 * math.prod(shape) * np.dtype(dtype).itemsize

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(normal_steps("x", self.shape, self.dtype))
        client.run(normal_steps("w", self.shape[1:], self.dtype, seed=2))

    def call(self) -> dict[str, Any]:
        steps = [step.replace("...", "axis=1, keepdims=True") for step in self.job.steps]
        return {"op": "run", "steps": steps}

    def check(self, client: arrayd.Client) -> None:
        rows = sample_positions(self.shape[0])
        expected = self.job.function(np, widen(take(client, "x", rows, 0)), widen(client.get("w")))
        expect_close(take(client, "y", rows, 0), expected, 32 * float(np.finfo(self.dtype).eps))

    def peer_work(self, peer: Peer) -> Work:
        drawn = "float32" if self.dtype == "float16" else self.dtype  # CuPy draws no float16
        like = peer.upload(np.zeros(1, self.dtype))
        x, w = (peer.cast(peer.normal(s, drawn), like) for s in (self.shape, self.shape[1:]))
        if peer.name == "PyTorch":
            return peer.bind(functools.partial(self.job.in_pytorch, peer.xp.nn.functional), x, w)
        return peer.bind(functools.partial(self.job.function, peer.xp), x, w)


def cases(quick: bool) -> list[Case]:
    lines = [
        (SOFTMAX, 4096, "float32"),
        (STANDARDISE, 1024, "float32"),
        (SOFTMAX, 10, "float32"),
        (SOFTMAX, 128, "float32"),
        (SOFTMAX, 1001, "float32"),
        (SOFTMAX, 16384, "float32"),
        (SOFTMAX, 4096, "float16"),
        (SOFTMAX, 2048, "float64"),
        (LOG_SOFTMAX, 1000, "float32"),
        (STANDARDISE, 67, "float32"),
        (STANDARDISE, 4095, "float32"),
        (STANDARDISE, 1024, "float64"),
        (LAYER_NORM, 768, "float32"),
        (UNIT_LENGTH, 256, "float32"),
    ]
    return [
        RowMap(job, (3 if quick else (1 << 26) // length, length), dtype)
        for job, length, dtype in lines
    ]
