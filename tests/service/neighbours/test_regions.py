"""The operations on regions, as a program in any language would use them."""

import contextlib
import json
import signal

import numpy as np
import pytest

import arrayd
import shim
from harness import PATIENCE_S, logical_devices, wait_until
from oracle import assert_same

MIB = 1 << 20


def hold(server, name="me", token=None):
    """Returns the connection, whose closing ends the hold."""
    body = json.dumps({"neighbour": name}).encode()
    fields = f"Authorization: Bearer {token}\r\n" if token else ""
    peer = server.begin("POST", "/v1/ops/neighbour_hold", len(body), fields)
    peer.sendall(body)
    return peer


def open_region(client, nbytes=1, device=0, name="me"):
    return client.call("region_open", neighbour=name, device=device, nbytes=nbytes)


def refusal(client, op, **args):
    with pytest.raises(arrayd.Error) as caught:
        client.call(op, **args)
    return caught.value


@contextlib.contextmanager
def mapped(gpu, region):
    address = gpu.map(bytes.fromhex(region["handle"]))
    try:
        yield address
    finally:
        gpu.unmap(address)


def read(gpu, address, nbytes):
    data = np.empty(nbytes, np.uint8)
    gpu.copy(data.ctypes.data, address, nbytes)
    return data


def write(gpu, address, values):
    gpu.copy(address, values.ctypes.data, values.nbytes)


def test_nothing_is_shared_without_the_flag(client, refuse):
    calls = {"neighbour_hold": {}, "region_open": {"device": 0, "nbytes": 1}}
    for op, args in calls.items():
        error = refuse(op, {"neighbour": "me", **args}, code="unsupported")
        assert "--share-gpu-memory" in error.message
    assert "uuid" not in client.devices()[0]


def test_a_region_shows_only_its_own_copy(sharing, gpu):
    client, x = sharing.client, np.arange(1000, dtype=np.int32)
    client.put("x", x, device=0)
    assert client.devices()[0]["uuid"] == gpu.uuid
    with hold(sharing):
        for _ in range(2):  # the second is likely to get the first one's memory
            region = open_region(client, 4000)
            assert region["nbytes"] == sharing.region_bytes() == 2 * MIB
            with mapped(gpu, region) as address:
                assert not read(gpu, address, 2 * MIB).any()
                layout = client.call("region_get", region=region["region"], name="x")
                assert (layout["dtype"], layout["shape"]) == ("int32", [1000])
                seen = read(gpu, address, 2 * MIB)
                assert_same(seen[:4000].view(np.int32), x)
                assert not seen[4000:].any()
                write(gpu, address, np.full(2 * MIB, 7, np.uint8))
                client.call(
                    "region_put", region=region["region"], dtype="uint8", shape=[3], out="y"
                )
                write(gpu, address, np.full(2 * MIB, 9, np.uint8))
            assert_same(client.get("x"), x)
            assert_same(client.get("y"), np.uint8([7, 7, 7]))
            client.call("region_close", region=region["region"])
            assert sharing.region_bytes() == 0


def test_bad_arguments(sharing):
    client = sharing.client
    client.put("large", np.zeros(2 * MIB + 1, np.uint8), device=0)
    client.put("elsewhere", [1], device=1)
    client.put("host", [1], device="host")
    client.put("sharded", [1, 2], shard_axis=0)
    with hold(sharing):
        own = {"region": open_region(client)["region"]}
        put, new = {**own, "dtype": "int16", "out": "y"}, {"neighbour": "me", "device": 0}
        for op, args, code, param in [
            ("region_open", {**new, "nbytes": 0}, "invalid_argument", "nbytes"),
            ("region_open", {**new, "nbytes": 2**63 - 1}, "too_large", "nbytes"),
            ("region_open", {**new, "nbytes": 1, "device": "host"}, "invalid_argument", "device"),
            ("region_put", {**put, "shape": [MIB + 1]}, "invalid_argument", "shape"),
            ("region_put", {**put, "shape": [2**62, 2**62]}, "invalid_argument", "shape"),
            ("region_put", {**put, "shape": [1] * 30}, "invalid_argument", "shape"),
            ("region_put", {**put, "shape": [1], "if_version": {"y": 5}}, "conflict", "if_version"),
            ("region_get", {**own, "name": "large"}, "invalid_argument", "name"),
            ("region_get", {**own, "name": "absent"}, "not_found", "name"),
            ("region_get", {**own, "name": "elsewhere"}, "device_mismatch", "name"),
            ("region_get", {**own, "name": "host"}, "device_mismatch", "name"),
            ("region_get", {**own, "name": "sharded"}, "device_mismatch", "name"),
            ("region_close", {"region": "other"}, "not_found", "region"),
            ("neighbour_hold", {"neighbour": ""}, "invalid_argument", "neighbour"),
        ]:
            error = refusal(client, op, **args)
            assert (error.code, error.param) == (code, param), (op, args, error.message)
        assert "y" not in client
        assert client.call("region_put", **put, shape=[0, 3])["shape"] == [0, 3]
        client.call("region_close", **own)


def test_regions_last_as_long_as_a_hold(sharing, connect):
    client = sharing.client
    with hold(sharing):
        region = open_region(client)["region"]
    peer = connect(to=sharing)
    peer.send({"op": "neighbour_hold", "neighbour": "me", "id": 1})
    assert "error" not in peer.exchange([{"op": "devices"}])[0]

    error = refusal(client, "region_open", neighbour="other", device=0, nbytes=1)  # takes a second

    assert (error.code, error.param) == ("not_found", "neighbour")
    assert sharing.region_bytes() == 2 * MIB
    peer.socket.close(linger=0)
    assert wait_until(lambda: sharing.region_bytes() == 0)
    assert "--neighbour-grace" in refusal(client, "region_close", region=region).message


def test_namespaces_roles_and_limits(start_server, tmp_path):
    (tmp_path / "tokens").write_text("red red write\nreader red read\nblue blue write 3MiB\n")
    flags = {"max_regions": 2, "device_memory": "16MiB", "region_memory": "50%"}
    server = start_server(
        share_gpu_memory=True, tokens=tmp_path / "tokens", devices=logical_devices(1), **flags
    )
    new = {"neighbour": "me", "device": 0, "nbytes": 1}
    with contextlib.ExitStack() as stack:
        red, reader, blue = (
            stack.enter_context(arrayd.connect(server.url, PATIENCE_S, token=token))
            for token in ("red", "reader", "blue")
        )
        for token in ("red", "blue"):
            stack.enter_context(hold(server, token=token))
        assert refusal(reader, "neighbour_hold", neighbour="me").code == "forbidden"
        assert refusal(reader, "region_open", **new).code == "forbidden"
        first = open_region(red, 4 * MIB)
        assert "--region-memory" in refusal(red, "region_open", **new | {"nbytes": 5 * MIB}).message
        assert "quota" in refusal(blue, "region_open", **new | {"nbytes": 3 * MIB}).message
        assert open_region(red)["may_linger"]
        assert "--max-regions" in refusal(red, "region_open", **new).message
        assert not open_region(blue)["may_linger"]
        assert "quota" in refusal(blue, "full", shape=[MIB // 4], value=1.0, out="x").message
        assert refusal(blue, "region_close", region=first["region"]).code == "not_found"
        memory = red.devices()[0]["memory"]
        assert memory["used"] == memory["regions"] == 8 * MIB
        error = refusal(red, "upload_begin", dtype="uint8", shape=[9 * MIB], device=0)
        assert error.code == "out_of_memory"


def test_a_hold_does_not_delay_a_stop(start_server):
    server = start_server(share_gpu_memory=True, drain_timeout="1h")
    with hold(server) as peer:
        open_region(server.client)
        server.send_signal(signal.SIGTERM)
        assert b"cancelled" in b"".join(iter(lambda: peer.recv(4096), b""))
    assert server.exit_status() == 0


@shim.needs_shim
def test_regions_of_several_gpus_in_the_cuda_backend(tmp_path):
    flags = {"devices": "cuda:1,cuda:2", "device_memory": "64MiB", "neighbour_grace": "0s"}
    server = shim.ShimServer(tmp_path, {}, share_gpu_memory=True, **flags)
    client, x = server.client, np.arange(MIB, dtype=np.float32)
    try:
        with hold(server):
            for device in (1, 0):
                region = open_region(client, x.nbytes + 1, device)["region"]
                client.put("x", x, device=device)
                client.call("region_get", region=region, name="x")
                client.call("region_put", region=region, dtype="float32", shape=[MIB + 1], out="y")
                assert client.info("y")["device"] == device
                assert_same(client.get("y"), np.append(x, np.float32(0)))
        assert wait_until(lambda: server.region_bytes() == 0)
    finally:
        server.stop()
