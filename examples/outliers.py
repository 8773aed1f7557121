"""Finds the strongest spikes in a recording, against each channel's median and MAD.

    python examples/outliers.py http://127.0.0.1:7070 recording.npy --count 10 --threshold 6

The file has a row of samples for each channel. Spikes hardly move the median or the median absolute
deviation (MAD), as they would a mean and a standard deviation. The script prints the channel, the
sample and the score of each spike, the strongest first. The search is one request.
"""

import argparse
from typing import Any

import numpy as np

import arrayd

SIGMAS_PER_MAD = 1.4826  # of a normal distribution


def strongest(client: arrayd.Client, x: Any, count: int) -> tuple[arrayd.RemoteArray, ...]:
    """Scores, in standard deviations of the noise, and their flat positions."""
    deviation = abs(x - np.median(x, axis=1, keepdims=True))
    sigma = SIGMAS_PER_MAD * np.median(deviation, axis=1, keepdims=True)
    scores = np.where(sigma > 0, deviation / sigma, 0)  # a dead channel has no noise to go by
    return client.apply_many("top_k", ["values", "indices"], x=scores.ravel(), k=count)


def main() -> None:
    parser = argparse.ArgumentParser(description="The strongest spikes, by median and MAD.")
    parser.add_argument("url", help="the server's HTTP address")
    parser.add_argument("recording", help="a .npy file of shape (channels, samples)")
    parser.add_argument("--count", type=int, default=10, help="the most spikes to report")
    parser.add_argument("--threshold", type=float, default=6, help="the least score to report")
    args = parser.parse_args()

    recording = np.load(args.recording, mmap_mode="r")
    with arrayd.connect(args.url) as client:
        x = client.asarray(recording)
        with client.program():
            scores, positions = strongest(client, x, min(args.count, x.size))
        for score, position in zip(scores.tolist(), positions.tolist(), strict=True):
            if score >= args.threshold:
                print(*divmod(position, recording.shape[1]), f"{score:.4f}")


if __name__ == "__main__":
    main()
