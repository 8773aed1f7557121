"""Whole jobs, as functions, beside the peers and by the caller's clock."""

import statistics
from collections.abc import Iterator
from contextlib import closing

from job import Race, Trial, failure_notes, prepare, run_race
from jobs import FIELDS
from library import Library
from remote import Traced
from report import divide
from study import Row, Setting, Table


def job_row(field: str, trial: Trial, race: Race, contenders: list[Library]) -> Row:
    target = trial.job.target
    verdict = race.verdict((lambda own, peer: own <= target.ratio * peer) if target else None)
    ratio = divide(race.own_ms, race.peer_ms)
    return [field, trial.job.name, *race.cells(contenders), ratio, str(target or "-"), verdict]


def summary(races: dict[str, Race]) -> Iterator[str]:
    ratios = {
        name: ratio for name, race in races.items() if (ratio := divide(race.own_ms, race.peer_ms))
    }
    if not ratios:
        return
    mean = statistics.geometric_mean(ratios.values())
    losses = sorted((name for name in ratios if ratios[name] > 1), key=lambda name: -ratios[name])
    yield (
        f"In the geometric mean of {len(ratios)} jobs, arrayd takes {mean:.2f} times as long as "
        f"the fastest peer. It is behind on {len(losses)}."
    )
    for name in losses:
        winner = min(races[name].warm_ms.items(), key=lambda entry: entry[1])[0]
        yield f"{name}: {ratios[name]:.2f} times as long as {winner}."


def study(setting: Setting) -> Iterator[Table | str]:
    listed = [(field, make(setting.quick)) for field, makers in FIELDS.items() for make in makers]
    chosen = [(field, job) for field, job in listed if setting.wants(f"{field} {job.name}")]
    races: dict[str, Race] = {}
    preparing = prepare(job for _, job in chosen)
    with closing(Traced(setting)) as own:
        roster = setting.load_peers()
        trials = list(preparing)
        contenders = [own, *roster.peers]
        names = [library.name for library in contenders]

        def rows() -> Iterator[Row]:
            for (field, job), trial in zip(chosen, trials, strict=True):
                race = races[job.name] = run_race(trial, contenders, setting.quick)
                yield job_row(field, trial, race, contenders)

        setup = "; ".join([own.device_name(), *roster.versions()])
        yield Table(
            f"Whole jobs, in ms by the caller's clock. {setup}",
            ["Field", "Job", *names, "/ peer", "Target", "Verdict"],
            rows(),
        )
    yield from summary(races)
    yield Table(
        "Their first calls, in ms, with whatever each contender had in its caches on disk",
        ["First call of", *names],
        [[name, *map(race.first_ms.get, names)] for name, race in races.items()],
    )
    yield from roster.notes()
    yield from failure_notes(races)
