"""Factors, solves and products of small and middle-sized matrices, and a float16 product."""

from typing import Any

import numpy as np

import arrayd
from case import Case, Target
from data import SINGLE_TOLERANCE, expect_close, normal_steps, sample_positions, step, take, widen
from groups.batched import Batch
from library import Work
from peers import Peer

HALF_TOLERANCE = 1e-3


class Systems(Batch):
    """One right-hand side for each matrix."""

    def __init__(self, op: str, count: int, n: int, dtype: str = "float32") -> None:
        super().__init__(op, count, n, Target("peer", 1 / 5 if op == "solve" else 1 / 3), dtype)
        self.sides = (count, n, 1)
        self.moved_bytes = np.dtype(dtype).itemsize * count * (n * n + 2 * n)

    def create_inputs(self, client: arrayd.Client) -> None:
        super().create_inputs(client)
        client.run(normal_steps("b", self.sides, self.dtype))

    def call(self) -> dict[str, Any]:
        return step(self.op, "y", **{"factor" if self.op == "cho_solve" else "a": "x"}, b="b")

    def check(self, client: arrayd.Client) -> None:
        positions = sample_positions(self.shape[0], 64)
        a, b, y = (widen(take(client, name, positions, 0)) for name in "xby")
        if self.op != "solve":
            a = np.tril(a)
        if self.op == "cho_solve":
            a = a @ a.swapaxes(1, 2).conj()
        expect_close(y, np.linalg.solve(a, b), SINGLE_TOLERANCE)

    def peer_work(self, peer: Peer) -> Work:
        solve = {
            "solve": peer.xp.linalg.solve,
            "cho_solve": peer.solve_factored,
            "solve_triangular": peer.solve_lower,
        }[self.op]
        return peer.bind(solve, self.peer_matrices(peer), peer.normal(self.sides, self.dtype))


class Determinants(Batch):
    def __init__(self, count: int, n: int, dtype: str = "float32") -> None:
        super().__init__("slogdet", count, n, Target("peer", 1 / 3), dtype)
        self.moved_bytes = np.dtype(dtype).itemsize * count * (n * n + 2)

    def call(self) -> dict[str, Any]:
        return {"op": "slogdet", "x": "x", "out": {"sign": "y_sign", "logabsdet": "y"}}

    def check(self, client: arrayd.Client) -> None:
        positions = sample_positions(self.shape[0], 64)
        expected = np.linalg.slogdet(widen(take(client, "x", positions, 0)))
        # A real sign is exact. A complex one is a rounded phase.
        sign_tolerance = SINGLE_TOLERANCE if np.iscomplexobj(expected.sign) else 0
        expect_close(take(client, "y_sign", positions, 0), expected.sign, sign_tolerance)
        expect_close(take(client, "y", positions, 0), expected.logabsdet, SINGLE_TOLERANCE)

    def peer_work(self, peer: Peer) -> Work:
        return peer.bind(lambda x: peer.xp.linalg.slogdet(x)[1], self.peer_matrices(peer))


class Products(Case):
    def __init__(self, count: int, n: int, dtype: str, target: Target) -> None:
        self.shape, self.dtype, self.target = (count, n, n), dtype, target
        self.name = f"{dtype} matmul of {count} matrices {n}x{n}"
        self.moved_bytes = 3 * count * n * n * np.dtype(dtype).itemsize

    def create_inputs(self, client: arrayd.Client) -> None:
        for seed, name in enumerate("ab"):
            draw = normal_steps("$x", self.shape, "float32", seed)
            client.run([*draw, step("astype", name, x="$x", dtype=self.dtype)])

    def call(self) -> dict[str, Any]:
        return step("matmul", "y", a="a", b="b")

    def check(self, client: arrayd.Client) -> None:
        matrices, lines = sample_positions(self.shape[0], 64), sample_positions(self.shape[1], 32)

        def sampled(name: str, *axes: int) -> Any:
            steps = [step("take", "$0", x=name, indices=matrices, axis=0)]
            for i, axis in enumerate(axes):
                steps.append(step("take", f"${i + 1}", x=f"${i}", indices=lines, axis=axis))
            return widen(client.run(steps, [f"${len(axes)}"])[f"${len(axes)}"])

        tolerance = HALF_TOLERANCE if self.dtype == "float16" else SINGLE_TOLERANCE
        expect_close(sampled("y", 1, 2), sampled("a", 1) @ sampled("b", 2), tolerance)

    def peer_work(self, peer: Peer) -> Work:
        like = peer.upload(np.empty(0, self.dtype))
        a, b = (peer.cast(peer.normal(self.shape, "float32"), like) for _ in range(2))
        return peer.bind(peer.xp.matmul, a, b)


def cases(quick: bool) -> list[Case]:
    def many(count: int) -> int:
        return count // 1000 if quick else count

    small = [(many(1_000_000), 4), (many(100_000), 16), (many(50_000), 32)]
    level, near_floor = Target("peer", 1.05), Target("floor", 1.5)
    return [
        *(
            Batch("cholesky", many(2**26 // n**2), n, Target("peer", 1 / 4 if n <= 96 else 1 / 2))
            for n in (33, 64, 96, 128)
        ),
        *(Products(count, n, "float32", near_floor) for count, n in small[:2]),
        Products(many(50_000), 31, "float32", level),
        Products(many(50_000), 32, "float32", level),
        Products(many(25_000), 32, "float64", level),
        Products(1, 64 if quick else 8192, "float16", level),
        *(
            Systems(op, *size)
            for op in ("solve", "cho_solve", "solve_triangular")
            for size in small
        ),
        *(Determinants(*size) for size in small),
    ]
