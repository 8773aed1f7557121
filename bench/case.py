"""What a group of benchmarks declares about each of its lines."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import arrayd
from library import Work
from peers import Peer


@dataclass(frozen=True)
class Target:
    """A bound on arrayd's time as a multiple of the fastest peer's, PyTorch's, or the floor."""

    baseline: Literal["peer", "PyTorch", "floor"]
    ratio: float

    def __str__(self) -> str:
        if self.ratio < 1:
            return f"{1 / self.ratio:.3g}x faster than {self.baseline}"
        return f"≤ {self.ratio:g}x {self.baseline}"


class Case(ABC):
    """One call on resident arrays, which leaves its result in the array "y"."""

    name: str
    target: Target | None = None
    moved_bytes: int | None = None  # the least that must be read and written, for the floor
    specialists: tuple[str, ...] = ()  # the peers that join the others for this case

    @abstractmethod
    def create_inputs(self, client: arrayd.Client) -> None: ...

    @abstractmethod
    def call(self) -> dict[str, Any]:
        """The operation, under "op", and its arguments."""

    @abstractmethod
    def check(self, client: arrayd.Client) -> None:
        """Raises if "y" is wrong."""

    @abstractmethod
    def peer_work(self, peer: Peer) -> Work | None:
        """Makes the peer's inputs and returns the same work, or None if it has no such call."""
