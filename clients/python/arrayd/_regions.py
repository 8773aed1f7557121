"""The lifetime of the server's memory that this process maps.

The server keeps it while a call of `neighbour_hold` is under way, which takes nothing but an open
socket. A region that falls out of use lingers for a moment, as the next tensor is often like the
last. One thread gives back the rest, and makes the call again if something has cut it.
"""

from __future__ import annotations

import contextlib
import json
import queue
import secrets
import threading
import time
from dataclasses import dataclass

from ._caller import CALL_FAILURES, Caller
from ._cuda import DriverError, Gpu
from ._errors import Error
from ._forks import PerProcess
from ._http import Connections
from ._link import Link

_LINGER_S = 0.25  # a call that lacks memory waits for longer than this
_MOST_SPARES = 4
_POLL_S = 0.1
_IDLE_HOLD_S = 10
_GRAIN_BYTES = 2 << 20


@dataclass(eq=False)
class Region:
    id: str
    device: int
    gpu: Gpu
    nbytes: int
    may_linger: bool
    address: int = 0
    due: float = 0  # when it is given back, if it is spare
    was_lent: bool = False  # to a library, whose kernels may still be using it

    def suits(self, device: int, nbytes: int) -> bool:
        fits = nbytes <= self.nbytes <= max(2 * nbytes, _GRAIN_BYTES)
        return fits and self.device == device and self.may_linger


class _Spares:
    """It has no lock, as finalisers run on any thread, in the midst of anything."""

    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._now = time.monotonic  # the module may have gone, when Python ends

    def add(self, region: Region) -> None:
        region.due = self._now() + (_LINGER_S if region.may_linger else 0)
        self.regions.append(region)
        if not region.may_linger:
            self.bell.put(None)

    def claim(self, region: Region) -> bool:
        try:
            self.regions.remove(region)
        except ValueError:  # another thread has it
            return False
        return True


class Lease:
    """A region is this object's until it goes."""

    def __init__(self, region: Region, spares: _Spares) -> None:
        self.region, self._spares = region, spares

    def __del__(self) -> None:
        self._spares.add(self.region)


class Regions(PerProcess):
    """Any thread may call. Its own thread runs only while it has a hold."""

    def __init__(self, server: Connections) -> None:
        self._server = server
        self._caller = Caller(server, piece_threads=1, progress=False)
        super().__init__()

    def _start(self) -> None:
        # In a forked child, the parent's leases still report to the old spares, which nobody reads.
        self._spares = _Spares()
        self._lock = threading.Lock()
        self._name = ""  # empty while there is no thread
        self._hold: Link | None = None
        self._count = 0  # of regions, with those that are being opened
        self._idle_until = 0.0

    def _forked(self) -> None:
        if self._hold:
            self._hold.close()  # or the parent's regions would outlive the parent
        self._start()

    def lease(self, device: int, gpu: Gpu, nbytes: int) -> Lease:
        """Raises the server's refusal, or a DriverError if the region cannot be mapped."""
        for region in reversed(self._spares.regions.copy()):
            if region.suits(device, nbytes) and self._spares.claim(region):
                lease = Lease(region, self._spares)
                if region.was_lent:
                    gpu.synchronize()
                    region.was_lent = False
                return lease
        self.give_back(_MOST_SPARES - 1)
        if self._spares.regions:
            with contextlib.suppress(Error):
                return Lease(self._open(device, gpu, nbytes), self._spares)
            self.give_back()  # which may make room
        return Lease(self._open(device, gpu, nbytes), self._spares)

    def give_back(self, kept: int = 0) -> None:
        """Closes the spares that are due, and all but the `kept` latest."""
        now = time.monotonic()
        for age, region in enumerate(reversed(self._spares.regions.copy())):
            if (age >= kept or region.due <= now) and self._spares.claim(region):
                self._close(region)

    def close(self) -> None:
        """Those that are leased stay, and so does the hold until they have gone."""
        self.give_back()
        self._idle_until = 0
        self._spares.bell.put(None)

    def _open(self, device: int, gpu: Gpu, nbytes: int) -> Region:
        name, region = self._count_one(), None
        try:
            made = self._caller.call("region_open", neighbour=name, device=device, nbytes=nbytes)
            region = Region(made["region"], device, gpu, made["nbytes"], made["may_linger"])
            region.address = gpu.map(bytes.fromhex(made["handle"]))
        except BaseException:
            self._close(region)
            raise
        return region

    def _close(self, region: Region | None) -> None:
        """What the server does not hear of, or is still mapped, goes when the hold ends."""
        try:
            with contextlib.suppress(DriverError, *CALL_FAILURES):
                if region and region.address:
                    region.gpu.unmap(region.address)
                if region:
                    self._caller.call("region_close", region=region.id)
        finally:
            with self._lock:
                self._count -= 1

    def _count_one(self) -> str:
        with self._lock:
            name = self._name or secrets.token_hex(16)
            self._keep_hold(name)
            if not self._name:
                threading.Thread(target=self._run, name="arrayd-regions", daemon=True).start()
            self._name = name
            self._count += 1
            self._idle_until = time.monotonic() + _IDLE_HOLD_S
            return name

    def _keep_hold(self, name: str) -> None:
        """Needs the lock. Any reply means that the hold has ended."""
        if self._hold is None or self._hold.is_spoiled():
            self._hold = None
            body = json.dumps({"neighbour": name}).encode()
            self._hold = self._server.post_aside("/v1/ops/neighbour_hold", body)

    def _run(self) -> None:
        while self._hold_or_retire():
            with contextlib.suppress(queue.Empty):
                self._spares.bell.get(timeout=_POLL_S)
            self.give_back(_MOST_SPARES)
        self._server.close_own()

    def _hold_or_retire(self) -> bool:
        with self._lock:
            if self._count:
                with contextlib.suppress(OSError):
                    self._keep_hold(self._name)
            elif time.monotonic() >= self._idle_until:
                self._name, self._hold = "", None  # a link closes when it goes
            return bool(self._name)
