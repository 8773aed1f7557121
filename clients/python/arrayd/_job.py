"""A call that goes on in the background."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Callable
from typing import Any

from . import _warnings
from ._errors import NotFoundError, error_from_json
from ._progress import Progress

_FIRST_PAUSE_S = 0.002
_LONGEST_PAUSE_S = 0.25
_TOO_LATE = {"code": "cancelled", "message": "the job had just ended; only its reply was dropped"}


class Job:
    """What `Client.submit` returns. One thread at a time may use it.

    The server reads a job's inputs when it starts, so hold the Job while it needs remote arrays
    that nothing else holds. A forked child can follow it too, and leaves it for the parent.
    """

    def __init__(
        self, call: Callable[..., Any], job_id: str, label: str | None, inputs: object
    ) -> None:
        self.id = job_id
        self._call = call
        self._label = label
        self._inputs = inputs
        self._pid = os.getpid()
        self._final: dict[str, Any] | None = None

    @property
    def state(self) -> str:
        """One of queued, running, done, failed and cancelled."""
        return str(self._report()["state"])

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        return float(self._report()["progress"])

    def wait(self, timeout: float | None = None) -> Any:
        """Returns or raises what `Client.call` would have. Ctrl-C cancels the job.

        After `timeout` seconds this raises TimeoutError, and the job goes on.
        """
        try:
            reply = self._follow(math.inf if timeout is None else timeout)["reply"]
        except KeyboardInterrupt:
            if self._is_own():
                self.cancel()
            raise
        if "error" in reply:
            raise error_from_json(reply["error"])
        _warnings.show(reply.get("warnings", []))
        return reply["result"]

    def cancel(self) -> bool:
        """Returns whether the job was stopped, in which case it has kept nothing."""
        self._report()
        if self._final is None:
            report = self._call("job_cancel", id=self.id)
            if report["state"] in ("done", "failed"):  # that call has made the server forget it
                self._finish({**report, "reply": {"error": _TOO_LATE}})
        return self.state == "cancelled"

    def _follow(self, timeout: float) -> dict[str, Any]:
        deadline, pause = time.monotonic() + timeout, _FIRST_PAUSE_S
        with Progress(self._label) as progress:
            while True:
                report = self._report()
                progress.show(report["progress"], report["state"])
                if self._final is not None:
                    return report
                left = deadline - time.monotonic()
                if left <= 0:
                    raise TimeoutError(f"job {self.id} is still {report['state']}")
                time.sleep(min(pause, left))
                pause = min(1.5 * pause, _LONGEST_PAUSE_S)

    def _report(self) -> dict[str, Any]:
        report: dict[str, Any] = self._final or self._call("job", id=self.id)
        if self._final is None and report["state"] not in ("queued", "running"):
            self._finish(report)
            # The server holds a finished job's results until it is told to forget them.
            if self._is_own():
                with contextlib.suppress(NotFoundError):
                    self._call("job_cancel", id=self.id)
        return report

    def _is_own(self) -> bool:
        return self._pid == os.getpid()

    def _finish(self, report: dict[str, Any]) -> None:
        self._final, self._inputs = report, None
