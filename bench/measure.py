"""Runs one case on the server and on each peer."""

import gc
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import arrayd
from case import Case
from library import Library, Work
from peers import Peer, describe

MIN_RUNS, MAX_RUNS = 3, 25
ENOUGH_MS = 150
# After an idle spell, a host's cores take longer to reach their speed than 25 short runs last.
WARM_UP_MS = 50
# A peer this far behind the fastest so far is timed once: its exact time decides nothing.
HOPELESS_RATIO = 3


@dataclass
class Measurement:
    """Times are warm medians. `failure` says why arrayd has none, or why they do not count."""

    case: Case
    run_ms: float | None = None
    round_trip_ms: float | None = None
    peer_ms: dict[str, float] = field(default_factory=dict)
    peer_failures: dict[str, str] = field(default_factory=dict)
    failure: str | None = None

    def fastest_ms(self) -> float:
        return min([self.run_ms or math.inf, *self.peer_ms.values()])


def repeat(
    run_once: Callable[[], float], fastest_ms: float = math.inf, quick: bool = False
) -> list[float]:
    """Calls a function that returns its own time, and keeps the times of the last, warm runs."""
    run_once()  # may compile
    start = time.perf_counter()
    times = [run_once()]
    if quick or times[0] > max(HOPELESS_RATIO * fastest_ms, ENOUGH_MS):
        return times
    while elapsed_ms(start) < WARM_UP_MS:
        times = [run_once()]
    while len(times) < MIN_RUNS or (len(times) < MAX_RUNS and sum(times) < ENOUGH_MS):
        times.append(run_once())
    return times


def elapsed_ms(start_s: float) -> float:
    return (time.perf_counter() - start_s) * 1e3


def delete_arrays(client: arrayd.Client, prefix: str | None = None) -> None:
    for info in client.list(prefix):
        client.delete(info["name"])


def time_server(
    client: arrayd.Client, result: Measurement, quick: bool, pause_ms: float = 0
) -> None:
    args = result.case.call()
    op = args.pop("op")
    round_trips = []

    def run_once() -> float:
        delete_arrays(client, "y")  # as a peer drops its last result, so that the memory is reused
        if pause_ms:
            time.sleep(pause_ms / 1e3)
        start = time.perf_counter()
        reply = client.request(op, **args)
        round_trips.append(elapsed_ms(start))
        return float(reply.stats["run_us"]) / 1e3

    times = repeat(run_once, quick=quick)
    result.run_ms = statistics.median(times)
    result.round_trip_ms = statistics.median(round_trips[-len(times) :])


def time_once(library: Library, work: Work) -> float:
    library.synchronize()
    start = time.perf_counter()
    output = work()
    library.synchronize()
    taken_ms = elapsed_ms(start)
    del output  # only now, so that freeing it is not timed
    return taken_ms


def time_work(library: Library, work: Work, fastest_ms: float, quick: bool) -> float:
    return statistics.median(repeat(lambda: time_once(library, work), fastest_ms, quick))


def time_peer(peer: Peer, result: Measurement, quick: bool) -> None:
    if peer.is_specialist and peer.name not in result.case.specialists:
        return
    if work := result.case.peer_work(peer):
        result.peer_ms[peer.name] = time_work(peer, work, result.fastest_ms(), quick)


def attempt(action: Callable[[], None]) -> str | None:
    """Returns what went wrong, on one line."""
    try:
        action()
    except Exception as error:
        return describe(error)
    return None


def measure_peer(peer: Peer, result: Measurement, quick: bool) -> None:
    failure = attempt(lambda: time_peer(peer, result, quick))
    if failure:
        result.peer_failures[peer.name] = failure
        gc.collect()  # the traceback may have kept the arrays alive
    attempt(peer.release_memory)


def measure(client: arrayd.Client, peers: list[Peer], case: Case, quick: bool) -> Measurement:
    result = Measurement(case)

    def run_and_check() -> None:
        try:
            case.create_inputs(client)
            time_server(client, result, quick)
            case.check(client)
        finally:
            delete_arrays(client)

    result.failure = attempt(run_and_check)
    for peer in peers:
        measure_peer(peer, result, quick)
    return result
