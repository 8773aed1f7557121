"""What the client must not send as it is: masks, wide integers, and names from elsewhere."""

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, names
from oracle import assert_same

MASKED = np.ma.masked_equal([1, -9999, 0], -9999)


class ReadsAsMasked:
    """As a netCDF variable does."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


def test_masked_values_are_refused_by_every_way_in(remote, stream):
    x = remote.asarray([1, 2, 3])

    def in_block(m):
        with remote.program():
            remote.apply("add", a=x, b=m)

    ways = [
        remote.asarray,
        in_block,
        lambda m: remote.asarray([[m], [m]], float),
        lambda m: remote.asarray(list(m)),
        lambda m: remote.put("m", m),
        lambda m: remote.save({"m": m}),
        lambda m: remote.call("mean", x=m),
        lambda m: remote.call("stack", arrays=[x, m]),
        lambda m: remote.call("copy", x=[1j, *m]),
        lambda m: remote.submit("mean", x=m),
        lambda m: remote.run([{"op": "mean", "x": m, "out": "m"}]),
        lambda m: stream.call("mean", x=m),
        lambda m: x + m,
        lambda m: x < m,
        lambda m: x[m],
        lambda m: x.clip(m),
        lambda m: np.maximum(m, x),
        lambda m: np.where(x > 1, x, m),
        lambda m: np.concatenate([x, m], axis=None),
        lambda m: np.histogram(x, weights=m),
        lambda m: np.pad(x, 1, constant_values=m[1]),
        remote.fft.fft,
        remote.linalg.norm,
        lambda m: remote.ragged([[1], m]),
        lambda m: remote.ragged(m, [0, 3]),
    ]
    for way in ways:
        with pytest.raises(ValueError, match=r"filled.*nanmean"):
            way(MASKED)
    with pytest.raises(ValueError, match="filled"):
        remote.asarray(ReadsAsMasked())
    assert "m" not in remote
    assert (MASKED * x).tolist() == [1, None, 0]  # NumPy downloads x, and keeps the mask
    assert (x + np.ma.array([1, 2, 3], mask=False)).tolist() == [2, 4, 6]
    assert float(np.nanmean(remote.asarray(MASKED.astype(float).filled(np.nan)))) == 0.5


@pytest.mark.parametrize("dtype", ["uint64", "int8", "bool"])
@pytest.mark.parametrize("wide", [2**64, -(2**63) - 1, 10**400], ids=["above", "below", "vast"])
def test_a_wide_integer_never_makes_floats_of_integers(remote, dtype, wide):
    x = remote.asarray(np.ones(2, dtype))
    for use in (
        lambda: x % wide,
        lambda: wide - x,
        lambda: x * [1, wide],
        lambda: np.maximum(x, wide),
        lambda: np.where(x, x, wide),
        lambda: np.where(x, 1, wide),
        lambda: x[0] + wide,
        lambda: remote.asarray(wide),
    ):
        with pytest.raises(OverflowError) as caught:
            use()
        assert isinstance(caught.value, arrayd.InvalidArgumentError)


def test_wide_integers_where_they_have_a_meaning(remote):
    a = np.array([2**63 + 1, 2**64 - 1], np.uint64)
    x = remote.asarray(a)
    assert ((x < 2**64).tolist(), (x == 2**64).tolist()) == ([True, True], [False, False])
    assert (x > -(10**400)).all()
    assert_same(np.asarray(x / 2**64), a / 2.0**64)
    assert_same(np.asarray(x.astype("f4") + 2**70), a.astype("f4") + 2.0**70)
    assert_same(np.asarray(x.clip(-(2**70), 2**70)[: 2**70]), a)
    assert_same(np.asarray(x % [2**63, 10]), np.uint64([1, 5]))
    assert_same(np.asarray(remote.ragged([[2**63 + 1], [1]]).values), np.uint64([2**63 + 1, 1]))
    with pytest.raises(OverflowError):
        remote.asarray([2**63, -1])


def test_a_name_from_another_server_is_refused_by_every_way_in(remote, stream, pool):
    remote.put("w", [1, 2])
    pool.put("w", [10, 20])
    own, foreign = remote["w"], pool["w"]
    group = arrayd.Group("none", [pool, remote], [1, 1])
    for way in (
        lambda: remote.call("add", a="w", b=foreign),
        lambda: remote.request("stack", arrays=["w", foreign]),
        lambda: remote.submit("add", a="w", b=foreign),
        lambda: remote.run([{"op": "copy", "x": foreign, "out": "y"}]),
        lambda: remote.call("copy", x=[0, 0], out=foreign),
        lambda: remote.delete([foreign]),
        lambda: remote.save({"y": foreign}),
        lambda: remote.apply("copy", x=foreign),
        lambda: remote.fft.fft(foreign),
        lambda: np.where(own > 1, own, foreign),
        lambda: own[foreign],
        lambda: stream.call("copy", x=foreign),
        lambda: group.call("all_reduce", x=[foreign, foreign]),
    ):
        with pytest.raises(ValueError, match="another client"):
            way()
    assert (own.tolist(), "y" in remote) == ([1, 2], False)
    assert remote.asarray(foreign).tolist() == [10, 20]


def test_a_name_is_good_by_any_address_of_its_server(server, remote, stream):
    remote.put("w", [1, 2])
    with arrayd.connect(f"localhost:{server.port}") as other:
        assert other.call("sum", x=remote["w"]) == stream.call("sum", x=remote["w"]) == 3
    calls = ({"op": "sum", "x": remote.asarray([i, 1])} for i in range(20))
    assert list(stream.map(calls, window=8)) == list(range(1, 21))


def test_a_name_from_another_namespace_is_refused(start_server, tmp_path):
    (tmp_path / "tokens").write_text("red-secret red write\nblue-secret blue write\n")
    server = start_server(tokens=tmp_path / "tokens")
    red, blue = (
        arrayd.connect(server.url, PATIENCE_S, token=f"{team}-secret") for team in ("red", "blue")
    )
    with red, blue:
        red.put("w", 1)
        blue.put("w", 2)
        with pytest.raises(ValueError, match="namespace"):
            red.call("add", a="w", b=blue["w"])
        assert names(red) == ["w"]
