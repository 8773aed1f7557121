"""Calls on arrays that are sharded over two logical devices, beside the same calls unsharded.

Both devices are one GPU, so this measures what cutting and exchanging add. It says nothing about
the speed of several GPUs.
"""

import functools
import statistics
from collections.abc import Iterator

import arrayd
from process import running_server
from study import Row, Rows, Setting, Table

WARM_UPS, RUNS = 2, 5
COLUMNS = ["case", "sharded ms", "unsharded ms", "ratio", "moved MiB", "target", "verdict"]


def run_ms(client: arrayd.Client, step: str, out: str) -> tuple[float, int]:
    """The median, and the bytes that crossed between the devices."""
    replies = []
    for _ in range(WARM_UPS + RUNS):
        client.delete([out])
        replies.append(client.request("run", steps=[f"{out} = {step}"]))
    if replies[-1].warnings:
        raise AssertionError(replies[-1].warnings[0]["message"])
    times = [reply.stats["run_us"] / 1000 for reply in replies[WARM_UPS:]]
    return statistics.median(times), replies[-1].stats["moved_bytes"]


def measure(client: arrayd.Client, data: str, step: str, target: float, tolerance: float) -> Row:
    client.delete(["x", "whole", "cut"])
    client.call("eval", formula=data, device=0, out="x")
    whole_ms, _ = run_ms(client, step, "whole")
    client.call("put", x="x", shard={"axis": 0}, out="x")
    cut_ms, moved = run_ms(client, step, "cut")
    client.delete("x")
    error = client.call("eval", formula="max(abs(cut - whole)) / max(abs(whole))")
    if not error <= tolerance:
        raise AssertionError(f"the results differ by {error:.2g} of the largest value")
    ratio = cut_ms / whole_ms
    verdict = "met" if ratio <= target else "missed"
    return [cut_ms, whole_ms, ratio, moved / 2**20, f"≤ {target}x", verdict]


def normal(shape: list[int]) -> str:
    return f'random("normal", shape={shape}, dtype="float32", seed=1)'


def definite(n: int, dtype: str) -> str:
    positions = f'arange({n}, dtype="{dtype}")'
    return f"1 / (1 + abs({positions} - reshape({positions}, [-1, 1]))) + eye({n}, dtype={dtype!r})"


def study(setting: Setting) -> Iterator[Table | str]:
    side, odd, n, count = (16, 15, 256, 1 << 12) if setting.quick else (512, 405, 32768, 1 << 29)
    fused = "sum(x * x + abs(x))"
    cases = {
        f"fftn, complex64 {side}³": (f"{normal([side] * 3)} + 1j", "fftn(x)", 1.7, 1e-5),
        f"fftn, complex64 {odd}³": (f"{normal([odd] * 3)} + 1j", "fftn(x)", 1.7, 1e-5),
        f"cholesky, float64 {n}²": (definite(n, "float64"), "cholesky(x)", 1.25, 1e-12),
        f"cholesky, float32 {n - 7}²": (definite(n - 7, "float32"), "cholesky(x)", 1.25, 1e-4),
        f"{fused}, float32 {count}": (normal([count]), fused, 1.15, 1e-5),
        f"std, axis 0, float32 {count // 256}x256": (
            normal([count // 256, 256]),
            "std(x, axis=0)",
            1.15,
            1e-5,
        ),
    }
    devices = ",".join([setting.devices.split(",")[0]] * 2)
    with running_server(setting.binary, devices, "1GiB" if setting.quick else "34GiB") as server:
        rows = Rows(setting)
        measured = {
            name: functools.partial(measure, server.client, *case) for name, case in cases.items()
        }
        yield rows.table("Sharded over two logical devices of one GPU", COLUMNS, dict(measured))
        yield from rows.notes()
