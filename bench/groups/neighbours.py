"""Tensors to the server and back, from a library in this process that uses the same GPU."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import arrayd
from data import WrongResult
from library import Library
from measure import time_once, time_work
from peers import load_peers
from process import running_server
from study import Row, Rows, Setting, Table

GIB = 1 << 30
MOST_MS_PER_GIB = 5
SIZES = {"1 GiB": GIB, "1.3 GiB": 4 * 349_000_001, "64 MiB": 64 << 20, "1 MiB": 1 << 20}
IDLE_S = 0.7  # by then the client has given back its spare regions
COLUMNS = ["Tensor", "Copy", "To arrayd", "Back", "First to", "First back", "Target", "Verdict"]


def exchange(client: arrayd.Client, library: Library, size_bytes: int, quick: bool) -> Row:
    tensor = library.upload(np.random.default_rng(1).random(size_bytes // 4, np.float32))
    x = client.asarray(tensor)
    if not bool((library.xp.from_dlpack(x + x) == tensor + tensor).all()):
        raise WrongResult("the tensor came back changed")
    send, fetch = partial(client.asarray, tensor), partial(library.xp.from_dlpack, x)
    copy_ms, *warm_ms = (
        time_work(library, work, math.inf, quick) for work in (lambda: tensor * 1, send, fetch)
    )
    first_ms = []
    for work in (send, fetch):
        time.sleep(0 if quick else IDLE_S)
        first_ms.append(time_once(library, work))
    if size_bytes < GIB:
        return [copy_ms, *warm_ms, *first_ms, "", "measured"]
    most_ms = MOST_MS_PER_GIB * size_bytes / GIB
    verdict = "met" if max(warm_ms) <= most_ms else "missed"
    return [copy_ms, *warm_ms, *first_ms, f"≤ {most_ms:.2g}", verdict]


def study(setting: Setting) -> Iterator[Table | str]:
    """Without those libraries, NumPy's arrays take the network."""
    names = [name for name in setting.peers if name in ("PyTorch", "CuPy")]
    roster = load_peers(names, "cuda" in setting.devices)
    libraries: list[Library] = [*roster.peers]
    sizes = {"1 MiB": 1 << 20} if setting.quick else SIZES
    with running_server(setting.binary, setting.devices, "24GiB", "--share-gpu-memory") as server:
        rows = Rows(setting, *libraries)
        cases: dict[str, Callable[[], Row]] = {
            f"{library.name}, {size}": partial(
                exchange, server.client, library, size_bytes, setting.quick
            )
            for library in libraries or [Library()]
            for size, size_bytes in sizes.items()
        }
        yield rows.table("Neighbours, in ms by the caller's clock", COLUMNS, cases)
        yield "A first exchange makes and maps its region, and the warm ones reuse it."
        yield from (f"{name} is missing: {reason}" for name, reason in roster.missing.items())
        yield from rows.notes()
