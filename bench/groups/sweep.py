"""arrayd's own kernels over many lengths and orders, beside the libraries that the peers call."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from case import Case, Target
from groups.batched import Batch
from groups.fft_chains import filling
from groups.matrices import Determinants, Products, Systems
from measure import measure
from process import running_server
from report import divide
from study import Row, Setting, Table

MOST_RATIO = 1.05
DTYPES = ["float32", "float64", "complex64", "complex128"]
# Powers of two, of the other primes, and mixtures, from end to end of what is served.
LENGTHS = [16, 21, 60, 128, 250, 343, 512, 630, 1000, 1458, 2048, 2880, 3125, 4096]
LONGER = [4802, 6144, 6561, 7203, 7938, 8192]
COLUMN_LENGTHS = [16, 60, 250, 343, 1024, 1458, 2048, 2880, 4096]
ORDERS, MEDIUM_ORDERS = [3, 11, 21, 32], [33, 57, 97, 128]


@dataclass(frozen=True)
class Point:
    work: str
    dtype: str
    size: int
    case: Case


def transforms(quick: bool) -> Iterator[Point]:
    size_bytes, columns = (1 << 18, 16) if quick else (256 << 20, 512)
    lengths, longer = ([60], []) if quick else (LENGTHS, LONGER)
    even = [n for n in lengths + longer if n % 2 == 0]
    for work, text, dtype, sizes in [
        ("fft", "fft(x)", "complex64", lengths + longer),
        ("fft", "fft(x)", "complex128", lengths),
        ("rfft", "rfft(x)", "float32", even),
        ("rfft", "rfft(x)", "float64", even[::2]),
        ("filter", "ifft(fft(x) * h)", "complex64", lengths + longer),
        ("filter", "irfft(rfft(x) * h)", "float32", even),
    ]:
        yield from (Point(work, dtype, n, filling(size_bytes, text, (n,), dtype)) for n in sizes)
    for dtype, more in [("complex64", [6144, 8192]), ("complex128", [])]:
        for n in lengths if quick else COLUMN_LENGTHS + more:
            case = filling(size_bytes, "fft(x, axis=1)", (n, columns), dtype)
            yield Point("fft by columns", dtype, n, case)
    for n in lengths if quick else [128, 1000, 2048]:
        yield Point("fft2", "complex64", n, filling(size_bytes, "fft2(x)", (n, n), "complex64"))


def matrices(quick: bool) -> Iterator[Point]:
    def count(n: int, dtype: str) -> int:
        return 3 if quick else min(10**6, (128 << 20) // (n * n * np.dtype(dtype).itemsize))

    for dtype in DTYPES:
        for n in MEDIUM_ORDERS[: 1 if quick else None]:
            yield Point("cholesky", dtype, n, Batch("cholesky", count(n, dtype), n, dtype=dtype))
        for n in ORDERS[: 1 if quick else None]:
            many = count(n, dtype)
            for op in ("solve", "cho_solve", "solve_triangular"):
                yield Point(op, dtype, n, Systems(op, many, n, dtype))
            yield Point("slogdet", dtype, n, Determinants(many, n, dtype))
            yield Point("matmul", dtype, n, Products(many, n, dtype, Target("peer", MOST_RATIO)))


def study(setting: Setting) -> Iterator[Table | str]:
    points = [*transforms(setting.quick), *matrices(setting.quick)]
    points = [point for point in points if setting.wants(f"{point.work}, {point.dtype}")]
    ratios: list[float] = []
    failures: list[str] = []
    with running_server(setting.binary, setting.devices, "4GiB") as server:
        roster = setting.load_peers()

        def rows() -> Iterator[Row]:
            for point in points:
                result = measure(server.client, roster.peers, point.case, setting.quick)
                own_ms = None if result.failure else result.run_ms
                peer_ms = min(result.peer_ms.values(), default=None)
                ratio = divide(own_ms, peer_ms)
                ratios.extend([ratio] if ratio else [])
                failures.extend([f"{point.case.name}: {result.failure}"] if result.failure else [])
                yield [point.work, point.dtype, point.size, own_ms, peer_ms, ratio]

        columns = ["Work", "dtype", "Size", "arrayd", "Fastest peer", "/ peer"]
        yield Table(f"A sweep of sizes, in ms. {'; '.join(roster.versions())}", columns, rows())
    slower = sum(ratio > MOST_RATIO for ratio in ratios)
    yield f"{slower} of {len(ratios)} cases take over {MOST_RATIO} times as long as the peer."
    yield from roster.notes()
    yield from failures
    if failures:
        raise RuntimeError(f"arrayd failed {len(failures)} of {len(points)}")
