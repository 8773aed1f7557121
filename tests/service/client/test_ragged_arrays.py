"""`Ragged` gives what Awkward gives."""

import itertools

import numpy as np
import pytest

import arrayd
from samples import offsets_of
from traffic import watch

ak = pytest.importorskip("awkward")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

RECORDS = [[{"a": 1, "b": 0.5}, {"a": 2, "b": 1.5}], [], [{"a": 3, "b": 2.5}]]


@pytest.fixture(params=["tight", "with values in no list"])
def both(request, remote, rng):
    """Records on the server, and the same in Awkward."""
    lengths = [*rng.integers(5, size=10), 0, 4]
    margin = 0 if request.param == "tight" else 2
    offsets = offsets_of(lengths) + margin
    size = offsets[-1] + margin
    fields = {"n": rng.integers(10, size=size), "x": rng.permutation(size) / 4}
    inside = ak.zip({key: x[offsets[0] : offsets[-1]] for key, x in fields.items()})
    return remote.ragged(fields, offsets), ak.unflatten(inside, lengths)


def listed(x):
    if isinstance(x, dict):
        return [
            dict(zip(x, row, strict=True)) for row in zip(*map(listed, x.values()), strict=True)
        ]
    return [listed(item) for item in x] if isinstance(x, tuple) else x.tolist()


def agree(both, ours, theirs=None):
    ragged, awkward = both
    with ragged.offsets.client.program():
        recorded = ours(ragged)
    assert listed(ours(ragged)) == listed(recorded) == listed((theirs or ours)(awkward))


def test_operators(both):
    each = np.arange(12)
    agree(both, lambda r: (-r.x * 2 + r.n, 7 // (r.n + 1), np.sqrt(r.x), ~(r.n > 3) | (r.x == 1)))
    agree(both, lambda r: (each * r.n, r.n - each, divmod(r.n, 3), np.where(r.n > 4, r.x, each)))
    agree(both, lambda r: r.n.sum() - r.n, lambda r: ak.sum(r.n, axis=1) - r.n)
    agree(both, lambda r: (np.sum(r.n, axis=1), np.any(r.n > 7, axis=-1), np.max(r.x)))
    n = changed = both[0].n
    changed += 1
    assert (n + 1).tolist() == changed.tolist()


def test_indexing(both):
    s, wanted = np.s_, np.arange(12) % 3 == 0
    for index in [-1, 10, s[2:9:3], s[::-1], s[4:4], [5, -1, 5], wanted, "x", ["x"], s[11:, -2]]:
        agree(both, lambda r, index=index: r[index])
    for part in itertools.starmap(
        slice, [(1, None), (None, -1), (-9, 9, 2), (-2, 0, -1), (9, None, -2)]
    ):
        agree(both, lambda r, part=part: r.x[:, part])
    agree(both, lambda r: (r[r.n > 4], r[(r.n > 2) & (r.x < 4)].n, r.x[-1, 1:], r.n[1:, ::-1]))
    agree(both, lambda r: r[r.lengths > 1][:, 1], lambda r: r[ak.num(r) > 1][:, 1])
    agree(both, lambda r: r[-1 - r.local_index()], lambda r: r[:, ::-1])
    agree(both, lambda r: r.x[r.n > 4] + r.n[r.n > 4])
    agree(both, lambda r: r.n.flatten(), lambda r: ak.flatten(r.n))


def test_records(both):
    each = np.arange(12.0)
    agree(
        both,
        lambda r: arrayd.Ragged.zip({"r": r, "one": 1, "each": each}).with_fields(one=r.n * 2),
        lambda r: ak.zip({"r": r, "one": r.n * 2, "each": each}),
    )
    agree(
        both,
        lambda r: r.take(r.x.argmax(), -1)["n"],
        lambda r: ak.fill_none(ak.firsts(r.n[ak.argmax(r.x, axis=1, keepdims=True)]), -1),
    )
    agree(both, lambda r: r.concatenate(r[::-1], r), lambda r: ak.concatenate([r, r[::-1], r], 1))
    ragged = both[0]
    assert ragged.fields == ["n", "x"]
    assert ragged.n.offsets is ragged["x"].offsets is (ragged.x + 1).offsets is ragged.offsets


def test_order(both):
    agree(both, lambda r: r.n.sort(), lambda r: ak.sort(r.n))
    agree(both, lambda r: r[r.x.argsort(True)], lambda r: r[ak.argsort(r.x, ascending=False)])


def test_combinatorics(both):
    agree(both, lambda r: r.combinations(3), lambda r: ak.unzip(ak.combinations(r, 3)))
    agree(
        both,
        lambda r: r.n.combinations(2, True),
        lambda r: ak.unzip(ak.combinations(r.n, 2, replacement=True)),
    )
    agree(both, lambda r: r.cartesian(r.x[::-1]), lambda r: ak.unzip(ak.cartesian([r, r.x[::-1]])))

    def ours(r):
        x, n = r.x.cartesian(r.n[::-1], nested=True)
        return r.with_values((x * n).sum())

    def theirs(r):
        x, n = ak.unzip(ak.cartesian([r.x, r.n[::-1]], nested=True))
        return ak.sum(x * n, axis=2)

    agree(both, ours, theirs)


def test_a_block_of_them_is_one_request(remote):
    records = remote.ragged(RECORDS)
    with watch(remote) as requests, remote.program():
        first, second = records[records.b < 2].concatenate(records[:, :1]).combinations()
        total = (first.a * second.b).sum()
    assert len(requests) == 1
    assert total.tolist() == [1 * 1.5 + 1 * 0.5 + 2 * 0.5, 0, 0]


def test_in_a_traced_function(remote):
    @remote.function
    def scaled(records, by):
        return records.with_fields(b=records.b * by - records.a.max())

    for by in (2, 4):
        result = scaled(remote.ragged(RECORDS), by)
        assert result.b.tolist() == [[0.5 * by - 2, 1.5 * by - 2], [], [2.5 * by - 3]]


def test_sources_of_records(remote, tmp_path):
    columns = {key: [[item[key] for item in row] for row in RECORDS] for key in "ab"}
    ak.to_parquet(ak.Array(RECORDS), tmp_path / "awkward.parquet")
    pq.write_table(pa.table(columns), tmp_path / "arrow.parquet", row_group_size=2)
    sources = [RECORDS, columns, ak.Array(RECORDS * 2)[3:], ak.Array(columns), pa.table(columns)]
    sources += [pa.array(RECORDS * 2)[3:], ak.to_arrow(ak.Array(RECORDS)), *tmp_path.iterdir()]
    for source in sources:
        assert remote.ragged(source).tolist() == RECORDS
    assert remote.ragged(str(tmp_path / "arrow.parquet"), columns=["b"]).fields == ["b"]
    assert remote.ragged(np.eye(2)).tolist() == [[1, 0], [0, 1]]
    assert remote.ragged(ak.unflatten(np.eye(3), [1, 2])).values.shape == (3, 3)


def test_tables(remote, tmp_path):
    events = ak.Array({"r": RECORDS, "same": [[4, 5], [], [6]], "met": [{"pt": 7.0}] * 3})
    ak.to_parquet(events, tmp_path / "events.parquet")
    for source in (events, ak.to_arrow_table(events), tmp_path / "events.parquet"):
        table = remote.table(source)
        assert (table["r"].tolist(), table["met"]["pt"].tolist()) == (RECORDS, [7, 7, 7])
        assert table["same"].offsets is table["r"].offsets
        assert list(remote.table(source, ["same"])) == ["same"]
        with pytest.raises(ValueError, match=r"'met'|'pt'"):
            remote.ragged(source)


def test_mistakes(remote):
    records, other = remote.ragged(RECORDS), remote.ragged([[0], [0], [0]])
    for error, text, attempt in [
        (ValueError, "same offsets", lambda: records.a + other),
        (ValueError, "same offsets", lambda: records[other > 0]),
        (ValueError, "same fields", lambda: records.concatenate(other)),
        (ValueError, "differ", lambda: remote.ragged({"a": [1], "b": [1, 2]}, [0, 1])),
        (ValueError, "one level", lambda: remote.ragged(ak.Array([[[1], [2, 3]]]))),
        (ValueError, "missing", lambda: remote.ragged(pa.array([[{"a": None}, {"a": 1}]]))),
        (arrayd.InvalidArgumentError, "list 1", lambda: records[other]),
        (arrayd.InvalidArgumentError, "list 1", lambda: records[:, -1]),
        (arrayd.InvalidArgumentError, None, lambda: records.a + np.ones(2)),
        (IndexError, "3 lists", lambda: records[3]),
        (IndexError, "3 lists", lambda: records[[True, False]]),
        (IndexError, "position or a slice", lambda: records[:, [0]]),
        (ValueError, "np.any", lambda: bool(other == 0)),
        (arrayd.TooLargeError, "tuples", lambda: remote.ragged([range(10**5)]).combinations(4)),
        (IndexError, "float64", lambda: records[records.b]),
        (TypeError, "choose one", lambda: records + 1),
        (TypeError, "flatten", lambda: np.asarray(other)),
        (TypeError, "axis 0", lambda: np.sum(other, axis=0)),
        (AttributeError, "'c'", lambda: records.c),
        (KeyError, "'c'", lambda: records["c"]),
    ]:
        with pytest.raises(error, match=text):
            attempt()
