"""Eigenvalues, QR and singular values, of large matrices and of many small ones."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import arrayd
from case import Case, Target
from data import expect_close, normal_steps, sample_positions, shape_text, take, widen
from library import Array, Work
from peers import Peer

RESULTS = {
    "eigh": ["eigenvalues", "eigenvectors"],
    "eig": ["eigenvalues", "eigenvectors"],
    "qr": ["Q", "R"],
    "svd": ["U", "S", "Vh"],
}
# Beyond this, the peers' library call for each matrix of `eig` or `qr` takes many seconds.
MOST_PEER_CALLS = 1000


def adjoint(x: NDArray[Any]) -> NDArray[Any]:
    return x.conj().swapaxes(-1, -2)


class Decomposition(Case):
    def __init__(
        self, op: str, shape: tuple[int, ...], dtype: str, target: Target | None = None
    ) -> None:
        self.op, self.shape, self.dtype, self.target = op, shape, dtype, target
        self.name = f"{dtype} {op} of {shape_text(shape)}"
        self.options = {"full_matrices": False} if op == "svd" else {}

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(normal_steps("x", self.shape, self.dtype))

    def call(self) -> dict[str, Any]:
        out = {name: f"y{name}" for name in RESULTS[self.op]}
        return {"op": self.op, "x": "x", "out": out, **self.options}

    def sampled(self, client: arrayd.Client, name: str) -> NDArray[Any]:
        """Some matrices of a batch, or all of a single one."""
        if len(self.shape) == 2:
            return widen(client.get(name))
        return widen(take(client, name, sample_positions(self.shape[0], 64), 0))

    def check(self, client: arrayd.Client) -> None:
        """By residuals on a few random vectors, which cost no more than reading the factors."""
        x, *found = (self.sampled(client, name) for name in ["x", *self.call()["out"].values()])
        tolerance = float(np.finfo(self.dtype).eps) * 100 * math.sqrt(self.shape[-1])
        probes = np.random.default_rng(0).normal(size=(self.shape[-1], 4))
        if self.op == "eigh":
            strict = np.tril(x, -1)
            x = strict + adjoint(strict) + x.real * np.eye(self.shape[-1])
        if self.op == "qr":
            basis, ours, theirs = found[0], found[0] @ (found[1] @ probes), x @ probes
        elif self.op == "svd":
            basis, values, vh = found
            ours, theirs = basis @ (values[..., None] * (vh @ probes)), x @ probes
        else:
            values, basis = found
            ours, theirs = basis @ (values[..., None] * probes), x @ (basis @ probes)
        expect_close(ours, theirs, tolerance)
        if self.op != "eig":
            back = adjoint(basis) @ (basis @ probes)
            expect_close(back, np.broadcast_to(probes, back.shape), tolerance)

    def peer_work(self, peer: Peer) -> Work | None:
        count = math.prod(self.shape[:-2])
        if self.op in ("eig", "qr") and count > MOST_PEER_CALLS:
            return None
        function = getattr(peer.xp.linalg, self.op)

        # `bind` wants one array, and no compiler can skip the vectors.
        def vectors(x: Array) -> Array:
            return function(x, **self.options)[1 if self.op.startswith("eig") else 0]

        return peer.bind(vectors, peer.normal(self.shape, self.dtype))


def cases(quick: bool) -> list[Case]:
    def many(count: int) -> int:
        return max(count // 1000, 2) if quick else count

    def long(length: int) -> int:
        return length // 32 if quick else length

    far_ahead, level = Target("peer", 1 / 20), Target("peer", 1.05)
    small = [(many(1_000_000), 3), (many(100_000), 8), (many(20_000), 32)]
    return [
        *(Decomposition("eigh", (many(1_000_000), n, n), "float32", far_ahead) for n in (2, 3, 4)),
        *(
            Decomposition("eigh", (many(1_000_000), 3, 3), dtype, far_ahead)
            for dtype in ("float64", "complex64")
        ),
        *(
            Decomposition("eigh", (many(2**24 // n**2), n, n), "float32", level)
            for n in (7, 16, 32, 64, 128)
        ),
        *(
            Decomposition("eigh", (long(n), long(n)), dtype, level)
            for n, dtype in [(4096, "float32"), (3001, "float64"), (500, "complex64")]
        ),
        *(
            Decomposition("svd", (long(m), long(n)), dtype, level)
            for m, n, dtype in [
                (100_000, 256, "float32"),
                (30_001, 500, "float64"),
                (1_000_000, 32, "float32"),
                (1024, 1024, "float32"),
            ]
        ),
        Decomposition("qr", (long(100_000), long(256)), "float32", level),
        Decomposition("eig", (long(512), long(512)), "float64", level),
        *(
            Decomposition(op, (count, n, n), "float32")
            for op in ("qr", "svd", "eig")
            for count, n in [*small, (many(MOST_PEER_CALLS), 16)]
        ),
    ]
