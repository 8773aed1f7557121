"""What a pause before a short call costs, with the server's busy polling and without."""

from collections.abc import Iterator

import numpy as np

import arrayd
from case import Case
from groups.batched import Batch
from measure import Measurement, time_server
from process import running_server
from study import Cell, Setting, Table

PAUSES_MS = (0, 1, 10)
ROUNDS = 7


def times_ms(client: arrayd.Client, case: Case, pause_ms: int, quick: bool) -> list[float | None]:
    result = Measurement(case)
    time_server(client, result, quick, pause_ms)
    case.check(client)
    return [result.run_ms, result.round_trip_ms]


def compare(clients: list[arrayd.Client], case: Case, pause_ms: int, quick: bool) -> list[Cell]:
    """The servers take turns, since a host's wake-up time drifts by more than they differ."""
    rounds = 1 if quick else ROUNDS
    times = [[times_ms(client, case, pause_ms, quick) for client in clients] for _ in range(rounds)]
    return [pause_ms, *np.median(np.array(times), axis=0).ravel().tolist()]


def study(setting: Setting) -> Iterator[Table]:
    case = Batch("cholesky", 1000 if setting.quick else 1_000_000, 4)
    with (
        running_server(setting.binary, setting.devices, "1GiB") as polling,
        running_server(setting.binary, setting.devices, "1GiB", "--busy-poll", "0") as sleeping,
    ):
        clients = [polling.client, sleeping.client]
        for client in clients:
            case.create_inputs(client)
        rows = [compare(clients, case, pause_ms, setting.quick) for pause_ms in PAUSES_MS]
    columns = ["Pause", "arrayd", "Round trip", "arrayd, no polling", "Round trip, no polling"]
    yield Table(f"The {case.name} after a pause, in ms", columns, rows)
