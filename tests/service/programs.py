"""Other programs that tests run."""

import os
import shutil

import pytest

from harness import ROOT

# Debian keeps nginx off a user's PATH, and scripts/test puts helm in an environment of its own.
SEARCHED = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", str(ROOT / ".venv/helm/bin")])


def need(program):
    """The program's path. Without it the test is skipped, or in CI fails."""
    path = shutil.which(program, path=SEARCHED)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path
