"""The C files, and the folders that hold them, depend on each other one way."""

import graphlib
import re
from collections import defaultdict
from pathlib import PurePath

import pytest

from harness import ROOT

# Each may include only itself and those listed.
BELOW = {
    "server": {"engine", "ops", "core", "kernels"},
    "engine": {"ops", "core"},
    "ops": {"core"},
    "kernels": {"core"},
    "core": set(),
}


def includes():
    for top in BELOW:
        for path in (ROOT / top).rglob("*.[ch]"):
            for included in re.findall(r'#include "(.*/.*)"', path.read_text()):
                if (ROOT / included).exists():  # or else the build makes it
                    yield path.relative_to(ROOT), PurePath(included)


@pytest.mark.parametrize(
    "unit", [lambda path: path.with_suffix(""), lambda path: path.parent], ids=["files", "folders"]
)
def test_nothing_depends_on_itself(unit):
    graph = defaultdict(set)
    for source, included in includes():
        if unit(source) != unit(included):
            graph[unit(source)].add(unit(included))

    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 20


def test_the_layers_keep_their_order():
    for source, included in includes():
        assert included.parts[0] in {source.parts[0], *BELOW[source.parts[0]]}, (source, included)
