"""TLS for HTTP and CURVE for ZeroMQ."""

import contextlib
import http.client
import ssl
import subprocess

import numpy as np
import pytest
import zmq

import arrayd
from harness import BINARY, PATIENCE_S, refusal
from oracle import assert_same
from samples import to_npy


def make_certificate(directory, name):
    flags = {"tls_cert": directory / f"{name}.crt", "tls_key": directory / f"{name}.key"}
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    files = ["-out", flags["tls_cert"], "-keyout", flags["tls_key"]]
    subprocess.run(command.split() + files, check=True, capture_output=True, timeout=PATIENCE_S)
    return flags


def test_https(start_server, tmp_path):
    flags = make_certificate(tmp_path, "server")
    secure = start_server(**flags)
    assert secure.url.startswith("https://")

    def open_trusting(certificate):
        context = ssl.create_default_context(cafile=certificate)
        return contextlib.closing(
            http.client.HTTPSConnection("127.0.0.1", secure.port, context=context)
        )

    with pytest.raises((OSError, http.client.HTTPException)):
        secure.http("GET", "/healthz")
    other = make_certificate(tmp_path, "other")["tls_cert"]
    with open_trusting(other) as doubter, pytest.raises(ssl.SSLCertVerificationError):
        doubter.connect()
    body = to_npy(np.arange(300_000))
    with open_trusting(flags["tls_cert"]) as connection:
        connection.request("PUT", "/v1/arrays/x", body)
        assert b'"nbytes":2400000' in connection.getresponse().read()
        connection.request("GET", "/v1/arrays/x")
        assert connection.getresponse().read() == body
        connection.request("PUT", "/v1/arrays/x", b"[" * 2000, {"Content-Length": str(1 << 40)})
        assert b"--max-json-size" in connection.getresponse().read()


def test_python_client_with_tokens_and_encryption(start_server, tmp_path, monkeypatch):
    public, secret = zmq.curve_keypair()
    (tmp_path / "key").write_bytes(secret)
    (tmp_path / "tokens").write_text("secret team write")
    flags = make_certificate(tmp_path, "server")
    secure = start_server(**flags, curve_key=tmp_path / "key", tokens=tmp_path / "tokens")
    trusting = {"timeout": PATIENCE_S, "ca_file": flags["tls_cert"]}
    x = np.arange(300_000)

    monkeypatch.setenv("ARRAYD_TOKEN", "secret\n")
    with arrayd.connect(secure.url) as doubter, pytest.raises(ssl.SSLCertVerificationError):
        doubter.list()
    stranger = arrayd.connect(secure.url, token="wrong", **trusting)
    with stranger, pytest.raises(arrayd.UnauthenticatedError):
        stranger.put("x", x)
    with arrayd.connect(secure.url, **trusting) as client:
        remote = client.asarray(x) + 1
        assert_same(np.asarray(remote), x + 1)
        with arrayd.Stream(secure.endpoint, server_key=public.decode()) as stream:
            assert stream.call("max", x=remote) == len(x)
    keys = {"server_key": public, "keypair": zmq.curve_keypair()}
    stream = arrayd.Stream(secure.endpoint, token="wrong", **keys)
    with stream, pytest.raises(arrayd.UnauthenticatedError):
        stream.call("list")


def test_bad_certificates(tmp_path):
    cert, key = make_certificate(tmp_path, "one").values()
    other_key = make_certificate(tmp_path, "other")["tls_key"]
    assert "both --tls-cert and --tls-key" in refusal(tls_cert=cert)
    assert "cannot read --tls-key" in refusal(tls_cert=cert, tls_key=tmp_path / "absent")
    assert "PEM" in refusal(tls_cert=key, tls_key=cert)
    assert "do not match" in refusal(tls_cert=cert, tls_key=other_key)


def test_curve(start_server, connect, tmp_path):
    secret = subprocess.check_output([BINARY, "--print-curve-key"], timeout=PATIENCE_S).strip()
    (tmp_path / "key").write_bytes(secret + b"\r\n")
    secure = start_server(curve_key=tmp_path / "key")
    public = zmq.curve_public(secret)
    assert public.decode() in secure.log()
    assert secret.decode() not in secure.log()

    own = dict(zip(("curve_publickey", "curve_secretkey"), zmq.curve_keypair(), strict=True))
    for options in ({}, {**own, "curve_serverkey": own["curve_publickey"]}):
        with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:
            stranger.linger = 0
            for name, value in options.items():
                setattr(stranger, name, value)
            events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
            with stranger.get_monitor_socket(events) as monitor:
                stranger.connect(secure.endpoint)
                event = int.from_bytes(monitor.recv_multipart()[0][:2], "little")
                stranger.disable_monitor()
        assert event == zmq.EVENT_DISCONNECTED

    peer = connect(to=secure, curve_serverkey=public, **own)
    peer.send({"op": "sum", "x": [1, 2]})
    assert peer.receive()[1] == [np.int64(3).tobytes()]


@pytest.mark.parametrize("text", ["", "short", '"' * 40])
def test_bad_curve_key(tmp_path, text):
    (tmp_path / "key").write_text(text)
    assert "--print-curve-key" in refusal(curve_key=tmp_path / "key")
