"""A real nginx in front, with the settings that docs/deployment.md gives and with none."""

import contextlib
import http.client
import re
import socket
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import arrayd
from browser import Browser
from harness import PATIENCE_S, ROOT, Response, wait_until
from oracle import assert_same
from programs import need

DOCUMENTED = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)[1]
DEFAULT = "server { listen 8080; location / { proxy_pass http://127.0.0.1:7070; } }"
# One process, so that it keeps the user's rights and needs nothing outside its directory.
FRAME = """
daemon off; master_process off; pid pid; error_log stderr;
events {}
http {
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    %s
}
"""


@contextlib.contextmanager
def nginx(settings, server):
    """Gives the port of a proxy for the server."""
    program = need("nginx")
    with tempfile.TemporaryDirectory() as directory, socket.socket() as reserved:
        # A bound socket keeps other tests off the port, and does not stop nginx from listening.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        settings = settings.replace("listen 8080;", f"listen 127.0.0.1:{port};")
        settings = settings.replace("127.0.0.1:7070;", f"127.0.0.1:{server.port};")
        assert set(re.findall(r"(?:listen |127.0.0.1:)(\d+);", settings)) == {
            str(port),
            str(server.port),
        }
        Path(directory, "nginx.conf").write_text(FRAME % settings)
        with subprocess.Popen([program, "-p", directory, "-c", "nginx.conf"]) as process:
            try:
                assert wait_until(Path(directory, "pid").exists, PATIENCE_S)
                yield port
            finally:
                process.kill()


@pytest.fixture
def port(server):
    with nginx(DOCUMENTED, server) as port:
        yield port


def request(port, method, path, body=None, headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
    with contextlib.closing(connection):
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


def post_as_a_page(port, host, origin, **fields):
    fields |= {"Host": host, "Origin": f"http://{origin}"}
    return request(port, "POST", "/v1/ops/sum", '{"x":[1,2]}', fields)


def test_the_client_works_through_it(port):
    x = np.arange(2_500_000.0)  # it travels in pieces, of far more than nginx's default of 1 MiB
    with arrayd.connect(f"http://127.0.0.1:{port}", timeout=PATIENCE_S) as client:
        client.put("x", x)
        assert_same(client.get("x"), x)
        assert_same(client.call("negative", x=x[:300_000]), -x[:300_000])
        assert client.submit("max", x="x").wait() == x[-1]
    assert request(port, "PUT", "/v1/arrays/x", "[1]", {"If-None-Match": "*"}).status == 412


def test_an_upload_streams_through_it(server, port):
    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as peer:
        head = "PUT /v1/arrays/x?dtype=uint8 HTTP/1.1\r\nHost: localhost\r\n"
        peer.sendall(f"{head}Content-Length: 4000000\r\n\r\n".encode() + bytes(1_000_000))
        assert wait_until(lambda: server.bytes_held() >= 4_000_000)
        peer.sendall(bytes(3_000_000))
        assert peer.recv(12) == b"HTTP/1.1 200"


def test_only_its_own_pages_may_call(start_server, tmp_path):
    (tmp_path / "tokens").write_text("secret team read")
    own, token = "gpu.example:8080", {"Authorization": "Bearer secret"}
    with nginx(DOCUMENTED, start_server(tokens=tmp_path / "tokens")) as port:
        assert post_as_a_page(port, own, own, **token).json()["result"]["data"] == 3
        post_as_a_page(port, own, "other.example", **token).error("forbidden")


def test_refusals_say_what_a_proxy_needs(server, port):
    own = "gpu.example:8080"
    assert "--tokens" in post_as_a_page(port, own, own).error("forbidden")["message"]
    with nginx(DEFAULT, server) as bare:
        assert "pass on the Host" in post_as_a_page(bare, own, own).error("forbidden")["message"]


@pytest.mark.slow
def test_the_status_page_reads_and_posts_through_it(client, port, tmp_path):
    client.put("signal", [1, 2])
    with contextlib.closing(Browser(tmp_path)) as browser:
        browser.open(f"http://127.0.0.1:{port}/")
        assert browser.shows("arrays", "signal\tint64")
        post = """fetch("v1/ops/sum", {method: "POST", body: '{"x": "signal"}'})"""
        assert browser.evaluate(f"{post}.then(reply => reply.json())")["result"]["data"] == 3
