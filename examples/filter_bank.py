"""A polyphase filter bank, which splits a stream of complex64 samples into narrow channels.

    python examples/filter_bank.py tcp://127.0.0.1:7071 capture.c64 channels.c64 --channels 256

It writes one row of channels for each `--channels` samples. A row also depends on the samples just
before it, and those stay on the server between blocks, so each sample is sent once. Many blocks are
in flight at a time: calls that write the same name take effect in the order sent.
"""

import argparse
import uuid
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

import arrayd

BLOCK_SAMPLES = 1 << 16
TTL_S = 3600  # for what this script leaves behind if it is killed


def low_pass(channels: int, taps: int) -> NDArray[np.float32]:
    """A windowed sinc that is one channel wide, as a row for each tap."""
    length = channels * taps
    weights = np.sinc((np.arange(length) - (length - 1) / 2) / channels) * np.hamming(length)
    return np.asarray(weights / weights.sum(), np.float32).reshape(taps, channels)


def definition(channels: int, taps: int) -> dict[str, Any]:
    steps = [
        "$samples = concatenate([$history, $x])",
        f"$frames = frame($samples, length={taps * channels}, step={channels})",
        f"$rows = fft(sum(reshape($frames, shape=[-1, {taps}, {channels}]) * $weights, axis=1))",
        f"$tail = $samples[-{(taps - 1) * channels}:]",
    ]
    return {"inputs": ["x", "history", "weights"], "steps": steps, "return": ["$rows", "$tail"]}


def blocks(source: BinaryIO, channels: int) -> Iterator[NDArray[np.complex64]]:
    """Whole rows only, so the last few samples of the file may be left out."""
    row_bytes = channels * np.dtype(np.complex64).itemsize
    block_bytes = max(BLOCK_SAMPLES // channels, 1) * row_bytes
    while rows := len(data := source.read(block_bytes)) // row_bytes:
        yield np.frombuffer(data, np.complex64, rows * channels)


def main() -> None:
    parser = argparse.ArgumentParser(description="Polyphase filter bank over ZeroMQ.")
    parser.add_argument("endpoint", help="the server's ZeroMQ endpoint")
    parser.add_argument("capture", help="a file of complex64 samples")
    parser.add_argument("output", help="the file to write complex64 rows to")
    parser.add_argument("--channels", type=int, default=256)
    parser.add_argument("--taps", type=int, default=8, help="for each channel")
    args = parser.parse_args()
    channels, taps = args.channels, args.taps
    if channels < 1 or taps < 2:
        parser.error("it takes at least 1 channel and 2 taps")

    bank = f"bank-{uuid.uuid4().hex}"
    history, weights = f"{bank}.history", f"{bank}.weights"
    # The function's result `tail` is kept under the name that its input `history` came from.
    call = {"function": bank, "history": history, "weights": weights, "out": {"tail": history}}
    count = 0
    with (
        arrayd.Stream(args.endpoint) as stream,
        open(args.capture, "rb") as source,
        open(args.output, "wb") as sink,
    ):
        stream.call("function_put", name=bank, ttl=TTL_S, **definition(channels, taps))
        stream.call("put", x=low_pass(channels, taps), out=weights, ttl=TTL_S)
        stream.call("put", x=np.zeros((taps - 1) * channels, np.complex64), out=history, ttl=TTL_S)
        for result in stream.map({**call, "x": x, "ttl": TTL_S} for x in blocks(source, channels)):
            result["rows"].tofile(sink)
            count += len(result["rows"])
        stream.call("delete", names=[history, weights])
        stream.call("function_delete", name=bank)
    print(f"{count} rows of {channels} channels")


if __name__ == "__main__":
    main()
