"""Streams a tone from GNU Radio through a pipeline that takes its FFT, and back.

    build/arrayd --pipeline-endpoints tcp://127.0.0.1:5555,tcp://127.0.0.1:5556
    /usr/bin/python3 examples/gnuradio_tone.py http://localhost:7070

The flowgraph has only stock blocks. Two HTTP requests set the server up, and one ends the pipeline.
"""

import argparse
import json
import time
import urllib.request
from typing import Any

import numpy as np
from gnuradio import analog, blocks, gr, zeromq  # type: ignore[import-not-found]

RATE = 1_024_000
ROWS, POINTS = 16, 1024
PATIENCE_S = 60


def call(url: str, op: str, args: dict[str, Any]) -> Any:
    with urllib.request.urlopen(f"{url}/v1/ops/{op}", json.dumps(args).encode()) as reply:
        return json.load(reply)["result"]


def run_flowgraph(hertz: float, count: int, source: str, sink: str) -> tuple[Any, Any]:
    """Returns the samples that went out, and the spectra that came back."""
    graph, item = gr.top_block(), gr.sizeof_gr_complex
    tone, head = analog.sig_source_c(RATE, analog.GR_COS_WAVE, hertz, 1), blocks.head(item, count)
    push, pull = zeromq.push_sink(item, 1, source), zeromq.pull_source(item, 1, sink)
    sent, received = blocks.vector_sink_c(), blocks.vector_sink_c()
    graph.connect(tone, head, push)
    graph.connect(head, sent)
    graph.connect(pull, received)
    graph.start()
    deadline = time.monotonic() + PATIENCE_S
    while received.nitems_read(0) < count and time.monotonic() < deadline:
        time.sleep(0.01)
    graph.stop()  # a stream over ZeroMQ has no end of its own
    graph.wait()
    return np.reshape(sent.data(), (-1, POINTS)), np.reshape(received.data(), (-1, POINTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--source", default="tcp://127.0.0.1:5555", help="GNU Radio binds this")
    parser.add_argument("--sink", default="tcp://127.0.0.1:5556", help="arrayd binds this")
    parser.add_argument("--hertz", type=float, default=125_123)
    parser.add_argument("--blocks", type=int, default=128)
    args = parser.parse_args()

    spectrum = {"inputs": ["x"], "steps": ["$y = fft($x)"], "return": ["$y"]}
    call(args.url, "function_put", {"name": "spectrum", **spectrum})
    pipeline = {
        "name": "tone",
        "function": "spectrum",
        "dtype": "complex64",
        "shape": [ROWS, POINTS],
        "source": {"endpoint": args.source, "type": "pull"},
        "sink": {"endpoint": args.sink, "type": "push", "bind": True},
    }
    call(args.url, "pipeline_open", pipeline)
    try:
        count = args.blocks * ROWS * POINTS
        sent, spectra = run_flowgraph(args.hertz, count, args.source, args.sink)
    finally:
        info = call(args.url, "pipeline_close", {"name": "tone"})

    # A lost sample would shift the phase of every later row.
    np.testing.assert_allclose(spectra, np.fft.fft(sent), atol=1e-2)
    peaks = np.unique(abs(spectra).argmax(axis=1)).tolist()
    print(f"{sent.size} samples out and {spectra.size} back, in {info['blocks']} blocks")
    print(f"the peak is in bin {' or '.join(map(str, peaks))}, of {RATE // POINTS} Hz each")


if __name__ == "__main__":
    main()
