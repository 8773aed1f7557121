"""The names of functions: keeping, reading, listing, expiry, roles and limits."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, wait_until
from kept_functions import adding, call, function_names, holding, put, through, weighing
from oracle import assert_same, assert_same_bits
from samples import sample_bits

KIB, MIB = 1 << 10, 1 << 20
TOKENS = "red red write\nreader red read\ncapped red write 1MiB\nblue blue write\n"


@pytest.fixture
def teams(start_server, tmp_path):
    """Starts a server with tokens, and gives a client for each."""
    with contextlib.ExitStack() as clients:

        def start(**flags):
            (tmp_path / "tokens").write_text(TOKENS)
            server = start_server(tokens=tmp_path / "tokens", **flags)
            return {
                token: clients.enter_context(
                    arrayd.connect(server.url, token=token, timeout=PATIENCE_S)
                )
                for token in ("red", "reader", "capped", "blue")
            }

        yield start


def test_a_definition_comes_back_as_it_was_given(client):
    definition = {
        "inputs": ["x", "scale"],
        "defaults": {"scale": 2.5},
        "steps": ["$a = $x * $scale", {"op": "sum", "x": "$a", "out": "$b"}],
        "return": ["$a", "$b"],
        "doc": 'Scales "x" \u00e9\n',
    }
    info = put(client, "f", definition)
    assert info.pop("nbytes") > 0
    described = {"name": "f", "inputs": ["x", "scale"], "results": ["a", "b"]}
    assert info == {**described, "doc": definition["doc"]}
    read = client.call("function_get", name="f")
    assert {key: read[key] for key in definition} == definition
    assert client.call("function_list")["functions"] == [{**info, "nbytes": read["nbytes"]}]


@pytest.mark.parametrize("length", [0, 5, 100_000])
def test_a_binary_constant_is_kept_exactly_and_on_no_device(server, client, rng, length):
    constant = sample_bits(rng, length, "float32")
    put(client, "f", holding(constant))
    assert wait_until(lambda: server.bytes_held() == 0)
    for _ in range(2):
        assert_same_bits(client.call("function_get", name="f")["steps"][0]["x"], constant)
        assert_same_bits(call(client, "f"), constant)


def test_replacing_and_deleting(client, refuse):
    put(client, "f", adding(1))
    put(client, "f", adding(2))
    client.put("f", [7])
    assert call(client, "f", x="f") == 9
    assert client.call("function_delete", name="f") == {"deleted": "f"}
    assert_same(client.get("f"), [7])
    refuse("function_delete", {"name": "f"}, "name", "not_found")
    refuse("function_get", {"name": "f"}, "name", "not_found")
    refuse("function_call", {"function": "f", "x": 1}, "function", "not_found")


def test_a_refused_definition_leaves_the_old_one(client, refuse):
    put(client, "f", adding(1))
    refuse("function_put", {"name": "f", **adding("+")})
    refuse("function_put", {"name": "f", **adding(2), "ttl": 0}, "ttl")
    refuse("function_put", {"name": "f", **adding(2), "persist": True}, "persist", "unsupported")
    assert call(client, "f", x=1) == 2


@pytest.mark.parametrize("name", ["", "../f", "a/b", "a+b", ".f", "f" * 129, "<b>", 7])
def test_bad_names(refuse, name):
    refuse("function_put", {"name": name, **adding(1)}, "name")


def test_only_a_plausible_slip_gets_a_suggestion(client, refuse):
    for name in ("energy", "sort_rows"):
        put(client, name, adding(1))
    for op, args in [
        ("function_get", {"name": "enregy"}),
        ("function_call", {"function": "Energy"}),
        ("run", {"steps": [{"function": "energi", "x": 1, "out": "$y"}]}),
    ]:
        assert 'nearest is "energy"' in refuse(op, args, code="not_found").message
    assert 'nearest is "energy"' in refuse("eval", {"formula": "enegry(1)"}).message
    assert "nearest" not in refuse("function_get", {"name": "power"}, code="not_found").message


def test_listing_in_pages(client):
    names = sorted([f"{prefix}{i}" for prefix in ("a", "b_", "c") for i in range(12)])
    for name in reversed(names):
        put(client, name, adding(1))
    assert function_names(client) == names

    pages, after = [], None
    while after is not None or not pages:
        page = client.call("function_list", prefix="b_", limit=4, after=after)
        pages.append([info["name"] for info in page["functions"]])
        after = page["next"]
    assert pages == [names[12:16], names[16:20], names[20:24]]


def test_a_ttl_ends_the_name_and_each_put_sets_it_anew(server, client):
    idle_bytes = server.host_bytes()
    expires_at = put(client, "long", adding(1), ttl=1000)["expires_at"]
    assert abs(expires_at - time.time() - 1000) < 60
    put(client, "renewed", adding(1), ttl=0.2)
    assert "expires_at" not in put(client, "renewed", adding(1))
    for i in range(300):
        put(client, f"short{i}", weighing(4 * KIB), ttl=0.2)
    assert wait_until(lambda: function_names(client) == ["long", "renewed"])
    assert wait_until(lambda: server.host_bytes() - idle_bytes < 64 * KIB)


def test_a_function_outlives_the_names_of_those_that_it_uses(server, client):
    idle_bytes = server.host_bytes()
    put(client, "inner", weighing(MIB))
    put(client, "outer", {"steps": ["$s = sum(inner())"], "return": ["$s"]})
    put(client, "inner", weighing(1))
    assert call(client, "outer") == MIB
    client.call("function_delete", name="inner")
    assert call(client, "outer") == MIB
    assert server.host_bytes() - idle_bytes >= MIB
    client.call("function_delete", name="outer")
    assert wait_until(lambda: server.host_bytes() == idle_bytes)


def test_wrapping_a_function_in_itself_stops_at_the_depth_limit(client):
    put(client, "f", adding(1))
    with pytest.raises(arrayd.Error, match="16"):  # noqa: PT012
        for _ in range(17):
            put(client, "f", through("f"))
    assert call(client, "f", x=1) == 2


def test_replacing_disturbs_no_call(server):
    def keep_calling(_):
        with arrayd.connect(server.url, timeout=PATIENCE_S) as own:
            return {int(call(own, "f", x=0)) for _ in range(100)}

    put(server.client, "f", adding(0))
    with ThreadPoolExecutor(3) as threads:
        callers = threads.map(keep_calling, range(3))
        for amount in range(100):
            put(server.client, "f", adding(amount))
        assert set().union(*callers) <= set(range(100))


def test_roles_and_namespaces(teams):
    red, reader, _, blue = teams().values()
    put(red, "pure", adding(1))
    put(red, "keeps", {"inputs": ["x"], "steps": ["state = $x + 1"]})
    put(red, "wraps", {"steps": [{"function": "keeps", "x": 1}]})
    assert call(reader, "pure", x=1) == 2
    assert reader.call("function_get", name="keeps")["steps"] == ["state = $x + 1"]
    for op, args in [
        ("function_put", {"name": "new", **adding(1)}),
        ("function_put", {"name": "new", **adding(1), "ttl": 1}),
        ("function_delete", {"name": "pure"}),
        ("function_call", {"function": "pure", "x": 1, "out": "y"}),
        ("function_call", {"function": "keeps", "x": 1}),
        ("function_call", {"function": "wraps"}),
    ]:
        with pytest.raises(arrayd.Error, match="forbidden"):
            reader.call(op, **args)
    assert red.list() == []

    assert function_names(blue) == []
    with pytest.raises(arrayd.Error, match="not_found") as caught:
        call(blue, "pur", x=1)
    assert "pure" not in caught.value.message
    put(blue, "pure", adding(5))
    assert (call(red, "pure", x=1), call(blue, "pure", x=1)) == (2, 6)


def test_max_functions_is_shared(teams):
    red, _, _, blue = teams(max_functions=4).values()
    for client, count in [(red, 4), (blue, 2)]:
        for i in range(count):
            put(client, f"f{i}", adding(1))
        with pytest.raises(arrayd.Error, match=r"too_large.*--max-functions"):
            put(client, "more", adding(1))
        put(client, "f0", adding(2))
    for name in ("f0", "f1", "f2"):
        red.call("function_delete", name=name)
    put(red, "more", adding(1))


def test_function_memory_is_shared(teams):
    red, _, _, blue = teams(function_memory="1MiB").values()
    put(red, "f", weighing(900 * KIB))
    put(blue, "f", weighing(400 * KIB))
    for client in (red, blue):
        with pytest.raises(arrayd.Error, match=r"too_large.*--function-memory"):
            put(client, "g", weighing(200 * KIB))
    put(red, "f", weighing(900 * KIB))


def test_the_quota_counts_versions_that_are_still_used(teams):
    capped = teams()["capped"]
    put(capped, "f", weighing(600 * KIB))
    put(capped, "f", weighing(600 * KIB))
    put(capped, "user", {"steps": ["$c = f()"], "return": ["$c"]})
    with pytest.raises(arrayd.Error, match="quota"):
        put(capped, "f", weighing(600 * KIB))
    capped.call("function_delete", name="f")
    with pytest.raises(arrayd.Error, match="quota"):
        capped.put("x", np.ones(600 * KIB, np.uint8))
    capped.call("function_delete", name="user")
    capped.put("x", np.ones(MIB, np.uint8))
    with pytest.raises(arrayd.Error, match="quota"):
        put(capped, "f", adding(1))


def test_functions_count_in_the_host_budget(start_server):
    server = start_server(host_memory="8MiB", function_memory="1GiB")
    with pytest.raises(arrayd.Error, match="--host-memory"):  # noqa: PT012
        for i in range(9):
            put(server.client, f"f{i}", weighing(MIB))
    for name in function_names(server.client):
        server.client.call("function_delete", name=name)
    assert wait_until(lambda: server.host_bytes() == 0)


@pytest.mark.slow  # and a sanitizer's own memory would hide the server's
def test_a_definition_that_swells_is_stopped_within_the_host_budget(start_server):
    server = start_server(host_memory="16MiB", function_memory="1GiB")
    before = server.peak_resident_bytes()
    with pytest.raises(arrayd.Error, match=r"too large to define.*--host-memory"):
        put(server.client, "f", {"steps": [f"$y = [{'1,' * 4000}] + 1"] * 500})
    assert wait_until(lambda: server.host_bytes() == 0)
    assert server.peak_resident_bytes() - before < 64 * MIB
