"""Groups that start their own servers, measure in their own way and give their own tables."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from library import Library
from measure import attempt
from peers import Roster, describe, load_peers
from report import number_text, print_row

Cell = str | int | float | None
Row = list[Cell]


@dataclass(frozen=True)
class Setting:
    binary: str
    devices: str
    quick: bool
    peers: list[str]
    only: str

    def load_peers(self, specialists: Iterable[str] = ()) -> Roster:
        return load_peers(self.peers, "cuda" in self.devices, specialists)

    def wants(self, name: str) -> bool:
        return self.only.lower() in name.lower()


@dataclass(frozen=True)
class Table:
    """`rows` may be a generator that measures each as it is asked for."""

    title: str
    columns: list[str]
    rows: Iterable[Row]


# Yields tables, and notes to go under them. Raises if a result is wrong.
Study = Callable[[Setting], Iterable[Table | str]]


class Rows:
    """Measures rows one by one. One that fails says so, and the libraries recover for the next."""

    def __init__(self, setting: Setting, *libraries: Library) -> None:
        self._setting, self._libraries = setting, libraries
        self._failures: list[str] = []

    def table(self, title: str, columns: list[str], cases: dict[str, Callable[[], Row]]) -> Table:
        """A case gives the cells after its name, of which the last is a verdict."""
        chosen = filter(self._setting.wants, cases)
        return Table(title, columns, (self._row(name, cases[name], columns) for name in chosen))

    def _row(self, name: str, case: Callable[[], Row], columns: list[str]) -> Row:
        try:
            return [name, *case()]
        except Exception as error:
            self._failures.append(f"{name}: arrayd failed: {describe(error)}")
        for library in self._libraries:
            attempt(library.recover)
        return [name, *[None] * (len(columns) - 2), "FAILED"]

    def notes(self) -> Iterator[str]:
        """What went wrong. Raises at the end if anything did."""
        yield from self._failures
        if self._failures:
            raise RuntimeError(f"arrayd failed {len(self._failures)}")


@dataclass
class Findings:
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failure: str | None = None


def record_table(table: Table, findings: Findings, save: Callable[[Findings], None]) -> None:
    rows: list[Row] = []
    findings.tables.append(replace(table, rows=rows))
    for row in table.rows:
        if not rows:
            print(f"\n{table.title}\n")
            print_row(table.columns)
            print_row("---" if isinstance(cell, str) else "--:" for cell in row)
        print_row(str(cell) if isinstance(cell, str | int) else number_text(cell) for cell in row)
        rows.append(row)
        save(findings)


def conduct(name: str, study: Study, setting: Setting, save: Callable[[Findings], None]) -> bool:
    """Prints and saves each row at once, so that a run that is cut short leaves its figures."""
    findings = Findings()

    def collect() -> None:
        gap = "\n"  # between a table and its notes
        for item in study(setting):
            if isinstance(item, str):
                findings.notes.append(item)
                print(f"{gap}- {item}", flush=True)
            else:
                record_table(item, findings, save)
            gap = "" if isinstance(item, str) else "\n"

    findings.failure = attempt(collect)
    if findings.failure:
        print(f"\n- {name} FAILED: {findings.failure}", flush=True)
    save(findings)
    return not findings.failure
