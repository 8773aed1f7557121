"""Times every case on two builds of the server, which take turns, so that drift falls on both."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import arrayd
from case import Case
from groups import GROUPS, chosen_cases
from groups.network import Load, trials
from measure import attempt, delete_arrays, elapsed_ms
from peers import describe
from process import Server, running_server
from report import divide, number_text, print_row
from study import Setting

NETWORK = "network"
COMPARABLE = [*GROUPS, NETWORK]
MIN_ROUNDS, LOAD_ROUNDS = 4, 7
CASE_MS, TURN_MS = 1000, 20


@dataclass
class Contender:
    client: arrayd.Client
    case: Case
    run_ms: list[float] = field(default_factory=list)
    round_trip_ms: list[float] = field(default_factory=list)

    def run_once(self) -> tuple[float, float]:
        args = self.case.call()
        delete_arrays(self.client, "y")
        start = time.perf_counter()
        stats = self.client.request(args.pop("op"), **args).stats
        return stats["run_us"] / 1e3, elapsed_ms(start)

    def take_turn(self, turn_ms: float) -> None:
        """The first call of a turn wakes the server and its GPU, so a short one does not count."""
        start = time.perf_counter()
        times = [self.run_once()]
        while elapsed_ms(start) < turn_ms:
            times.append(self.run_once())
        for run_ms, round_trip_ms in times[1:] or times:
            self.run_ms.append(run_ms)
            self.round_trip_ms.append(round_trip_ms)


@dataclass
class Line:
    """Each list is this build's median, the other's, and their ratio."""

    group: str
    name: str
    run_ms: list[float | None] = field(default_factory=lambda: [None] * 3)
    round_trip_ms: list[float | None] = field(default_factory=lambda: [None] * 3)
    failure: str | None = None


def medians(this: list[float], other: list[float]) -> list[float | None]:
    a, b = statistics.median(this), statistics.median(other)
    return [a, b, divide(a, b)]


def race(clients: list[arrayd.Client], case: Case, quick: bool, line: Line) -> None:
    """Only this build's result is checked, since that can take longer than the timing."""
    this, other = contenders = [Contender(client, case) for client in clients]
    try:
        for contender in contenders:
            case.create_inputs(contender.client)
            contender.run_once()  # may compile
        start, rounds = time.perf_counter(), 0
        while rounds < MIN_ROUNDS or (not quick and elapsed_ms(start) < CASE_MS):
            for contender in contenders[:: -1 if rounds % 2 else 1]:
                contender.take_turn(0 if quick else TURN_MS)
            rounds += 1
        case.check(this.client)
    finally:
        for client in clients:
            delete_arrays(client)
    line.run_ms = medians(this.run_ms, other.run_ms)
    line.round_trip_ms = medians(this.round_trip_ms, other.round_trip_ms)


def race_loads(
    servers: list[Server], trial: Callable[[Server], dict[str, float]], quick: bool
) -> dict[str, list[float | None]]:
    """The first round makes the plans."""
    figures: list[list[dict[str, float]]] = [[], []]
    for turn in range(2 if quick else 1 + LOAD_ROUNDS):
        for i in (0, 1) if turn % 2 else (1, 0):
            figures[i].append(trial(servers[i]))
    return {
        ending: medians(*([times[ending] for times in rounds[1:]] for rounds in figures))
        for ending in figures[0][0]
    }


def network_lines(servers: list[Server], setting: Setting) -> Iterator[Line]:
    for name, trial in trials(Load(setting)).items():
        try:
            times = race_loads(servers, trial, setting.quick) if setting.wants(name) else {}
        except Exception as error:
            yield Line(NETWORK, name, failure=describe(error))
        else:
            yield from (Line(NETWORK, name + end, round_trip_ms=ms) for end, ms in times.items())


def case_lines(group: str, servers: list[Server], setting: Setting) -> Iterator[Line]:
    clients = [server.client for server in servers]
    for case in chosen_cases(group, setting):
        line = Line(group, case.name)
        line.failure = attempt(partial(race, clients, case, setting.quick, line))
        yield line


def compare_builds(
    groups: list[str], setting: Setting, other_binary: str, save: Callable[[dict[str, Any]], None]
) -> bool:
    memory = "1GiB" if setting.quick else "36GiB"  # both must fit on a GPU of 80 GB
    lines: list[Line] = []
    with (
        running_server(setting.binary, setting.devices, memory) as this,
        running_server(other_binary, setting.devices, memory) as other,
    ):
        print(f"{this.client.devices()[0]['name']}; {setting.binary} beside {other_binary}.")
        print("Times are warm medians in ms. A ratio above 1 means that this build is slower.\n")
        print_row(["Group", "Case", "arrayd", "Other", "Ratio", "Round trip", "Other", "Ratio"])
        print_row(["---", "---", *["--:"] * 6])
        for group in groups:
            servers = [this, other]
            for line in (
                network_lines(servers, setting)
                if group == NETWORK
                else case_lines(group, servers, setting)
            ):
                print_row([group, line.name, *map(number_text, line.run_ms + line.round_trip_ms)])
                lines.append(line)
                save({"beside": [asdict(line) for line in lines]})
    failures = [f"- {line.name} FAILED: {line.failure}" for line in lines if line.failure]
    if failures:
        print("", *failures, sep="\n")
    return not failures
