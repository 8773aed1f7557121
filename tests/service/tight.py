"""Calls on arrays that are several times larger than the device memory they may use."""

from dataclasses import dataclass

import numpy as np

import arrayd
from samples import sample

CAP = 256 << 10
SMALL_DEVICE = 512 << 10
LARGE = 4 * SMALL_DEVICE


def large(rng, trailing=(), dtype="float32", nbytes=LARGE, draw=sample):
    """An array of just over `nbytes`. Its first axis is odd, so that the last piece is short."""
    row_bytes = np.dtype(dtype).itemsize * int(np.prod(trailing))
    return draw(rng, (nbytes // row_bytes + 1 | 1, *trailing), dtype)


@dataclass
class Tight:
    """A client whose every call must stay within `limit`: a cap, or else the device's budget."""

    client: arrayd.Client
    limit: int = CAP
    is_cap: bool = True

    def host(self, **arrays):
        for name, array in arrays.items():
            self.client.put(name, array, "host")

    def request(self, op, **args):
        cap = self.limit if self.is_cap else None
        reply = self.client.request(op, max_device_memory=cap, **args)
        assert reply.stats["peak_device_bytes"] <= self.limit
        return reply

    def call(self, op, **args):
        return self.request(op, **args).result

    def run(self, steps, *returns):
        """The last step's result, or a list of those that are asked for."""
        names = list(returns) or [steps[-1]["out"]]
        result = self.call("run", steps=steps, **{"return": names})
        return [result[name] for name in names] if returns else result[names[0]]
