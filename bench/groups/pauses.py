"""What a pause before a short call costs, with the server's busy polling and without."""

from collections.abc import Iterator

import arrayd
from case import Case
from groups.batched import Batch
from measure import Measurement, time_server
from process import running_server
from study import Cell, Setting, Table

PAUSES_MS = (0, 1, 10)


def times_ms(client: arrayd.Client, case: Case, pause_ms: int) -> list[Cell]:
    result = Measurement(case)
    time_server(client, result, pause_ms)
    case.check(client)
    return [result.run_ms, result.round_trip_ms]


def study(setting: Setting) -> Iterator[Table]:
    case = Batch("cholesky", 1000 if setting.quick else 1_000_000, 4)
    rows: list[list[Cell]] = [[pause_ms] for pause_ms in PAUSES_MS]
    for flags in ([], ["--busy-poll", "0"]):
        with running_server(setting.binary, setting.devices, "1GiB", *flags) as server:
            case.create_inputs(server.client)
            for row, pause_ms in zip(rows, PAUSES_MS, strict=True):
                row += times_ms(server.client, case, pause_ms)
    columns = ["Pause", "arrayd", "Round trip", "arrayd, no polling", "Round trip, no polling"]
    yield Table(f"The {case.name} after a pause, in ms", columns, rows)
