"""The copy that every floor rests on, long enough for launching and waiting not to count."""

from typing import Any

import arrayd
from case import Case
from data import expect_close, normal_steps, sample_positions, step, take
from library import Work
from peers import Peer


class Copy(Case):
    def __init__(self, length: int) -> None:
        self.length = length
        self.name = "copy"
        self.moved_bytes = 2 * 4 * length

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(normal_steps("x", (self.length,), "float32"))

    def call(self) -> dict[str, Any]:
        # Arrays are immutable, so arrayd's own `copy` need not move anything.
        return step("negative", "y", x="x")

    def check(self, client: arrayd.Client) -> None:
        positions = sample_positions(self.length)
        expect_close(take(client, "y", positions, 0), -take(client, "x", positions, 0), 0)

    def peer_work(self, peer: Peer) -> Work | None:
        if peer.name == "jax.jit":  # which would keep the memory
            return None
        x = peer.normal((self.length,), "float32")
        work: Work = x.clone if peer.name == "PyTorch" else x.copy
        return work


def case(quick: bool) -> Case:
    return Copy(1 << (16 if quick else 30))
