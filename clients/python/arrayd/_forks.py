"""State that a forked process must not share with its parent."""

from __future__ import annotations

import os
import weakref


class PerProcess:
    """`_start` makes the sockets, threads and locks. It runs again in each forked child."""

    def __init__(self) -> None:
        self._start()
        _instances.add(self)

    def _start(self) -> None:
        raise NotImplementedError

    def _forked(self) -> None:
        """Runs while the child has one thread. The locks that it inherited may be held for good."""
        self._start()


_instances: weakref.WeakSet[PerProcess] = weakref.WeakSet()


def _restart_all() -> None:
    for instance in list(_instances):
        instance._forked()


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_restart_all)
