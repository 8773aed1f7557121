"""What a name costs, and work on very many of them."""

import time

import pytest

import arrayd
from harness import PATIENCE_S, names, wait_until
from samples import step

NAME_BYTES, FREE_NAMES = 512, 1024


def create(client, prefix, count, nbytes=0, **args):
    """Names over one buffer, which are quick to make."""
    for start in range(0, count, 250):
        steps = [step("full", "$x", shape=[nbytes], value=0, dtype="uint8")]
        steps += [step("put", f"{prefix}{i:05}", x="$x") for i in range(start, count)[:250]]
        client.call("run", steps=steps, **args)


@pytest.fixture
def teams(start_server, tmp_path):
    """A server, and clients of two namespaces. The first has a quota of 1 MiB."""
    clients = []

    def start(**flags):
        tokens = tmp_path / "tokens"
        tokens.write_text(f"{'r' * 32} red admin 1MiB\n{'b' * 32} blue admin\n")
        tokens.chmod(0o600)
        server = start_server(tokens=tokens, **flags)
        clients.extend(arrayd.connect(server.url, token=c * 32, timeout=PATIENCE_S) for c in "rb")
        return clients

    yield start
    for client in clients:
        client.close()


def host_bytes(client):
    return client.call("devices")["host"]["used"]


def test_empty_arrays_count_against_the_quota_and_the_ledger(teams):
    red, _ = teams()
    create(red, "a", FREE_NAMES)
    assert host_bytes(red) == 0
    create(red, "b", (1 << 20) // NAME_BYTES)
    assert host_bytes(red) == 1 << 20
    with pytest.raises(arrayd.Error, match=r"too_large.*512 bytes.*quota"):
        create(red, "c", 1)
    create(red, "a", 10)
    assert host_bytes(red) == 1 << 20
    red.call("delete", names=names(red))
    assert host_bytes(red) == 0
    create(red, "whole", 1, nbytes=1 << 20)


def test_arrays_of_exactly_the_quota_fit_however_many(teams):
    red, _ = teams()
    create(red, "a", 2048, nbytes=NAME_BYTES)
    with pytest.raises(arrayd.Error, match="quota"):
        create(red, "b", 1, nbytes=1)


def test_names_stop_at_the_host_budget(start_server):
    server = start_server(host_memory="4MiB")
    create(server.client, "a", FREE_NAMES)
    server.client.call(
        "full",
        shape=[(4 << 20) - 3 * NAME_BYTES],
        value=0,
        dtype="uint8",
        out="a00000",
        out_device="host",
    )
    for name in "bcd":
        server.client.call("abs", x=1, out=name, ttl=1000)
    with pytest.raises(arrayd.Error, match=r"out_of_memory.*name.*--host-memory"):
        server.client.call("abs", x=1, out="e")
    server.client.delete("a00000")
    assert server.host_bytes() == 2 * NAME_BYTES
    server.client.call("renew", prefix="", ttl=0.001)
    assert wait_until(lambda: server.host_bytes() == 0)


def test_one_namespace_cannot_take_every_name(teams):
    red, blue = teams(max_arrays=10)
    create(red, "a", 10)
    create(blue, "a", 5)
    for client in (red, blue):
        with pytest.raises(arrayd.Error, match=r"too_large.*--max-arrays"):
            create(client, "b", 1)


def test_each_name_expires_at_its_own_time(server, client, rng):
    ttls = rng.permutation([0.05, 0.1, 0.15, 1000, 2000, 3000] * 20)
    for i, ttl in enumerate(ttls):
        client.call("put", x=[i], out=f"x{i}", ttl=1000 if i % 3 == 0 else ttl)
    client.call("delete", names=[f"x{i}" for i in range(1, len(ttls), 3)])
    for i in range(0, len(ttls), 3):
        client.call("put", x=[i], out=f"x{i}", ttl=ttls[i])
    lasting = sorted(f"x{i}" for i, ttl in enumerate(ttls) if ttl > 1 and i % 3 != 1)
    assert wait_until(lambda: server.bytes_held() == 8 * len(lasting))
    assert names(client) == lasting


def test_long_visits_miss_no_name(start_server):
    """More names than one turn at the lock takes."""
    server = start_server()
    client = server.client
    create(client, "t", 11_000, ttl=1000)
    client.put("u", [1])
    assert client.call("renew", prefix="t", ttl=2000) == {"renewed": 11_000}
    last = client.call("list", prefix="t", after="t10235", limit=10)["arrays"]
    assert [info["expires_at"] > time.time() + 1500 for info in last] == [True] * 10
    client.call("renew", prefix="t", ttl=0.001)
    assert wait_until(lambda: names(client) == ["u"] and server.host_bytes() == 0)
