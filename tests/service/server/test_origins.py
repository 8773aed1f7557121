"""--allow-origin, as header fields and as a browser applies them."""

import contextlib
import functools
import http.server
import threading

import numpy as np
import pytest

import arrayd
from browser import Browser
from harness import ROOT, Server, refusal

TOKEN = {"Authorization": "Bearer secret"}
LAB = "https://lab.example"


@contextlib.contextmanager
def serving_examples():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=ROOT / "examples")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}"
        finally:
            site.shutdown()


@pytest.fixture(scope="module")
def site():
    with serving_examples() as origin:
        yield origin


@pytest.fixture(scope="module")
def welcoming(tmp_path_factory, site):
    directory = tmp_path_factory.mktemp("welcoming")
    (directory / "tokens").write_text("secret team write")
    running = Server(directory, tokens=directory / "tokens", allow_origin=f"{LAB}, {site}")
    yield running
    running.stop()


def test_a_preflight_needs_no_token(welcoming):
    asking = {"Origin": LAB, "Access-Control-Request-Method": "PUT"}
    response = welcoming.http("OPTIONS", "/v1/arrays/x", headers=asking)
    assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (204, LAB)
    assert "PUT" in response.headers["Access-Control-Allow-Methods"]
    assert "Authorization" in response.headers["Access-Control-Allow-Headers"]
    welcoming.http("OPTIONS", "/v1/arrays/x").error("unauthenticated")


def test_replies_and_refusals_can_be_read(welcoming):
    for headers, status in [(TOKEN, 200), ({}, 401)]:
        response = welcoming.http("GET", "/v1/arrays", headers={"Origin": LAB, **headers})
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (status, LAB)
        assert "ETag" in response.headers["Access-Control-Expose-Headers"]
    assert welcoming.http("GET", "/v1/arrays", headers=TOKEN).headers["Vary"] == "Origin"


@pytest.mark.parametrize("origin", [f"{LAB}.invalid", LAB[:-1], "http://lab.example", "null", ""])
def test_other_origins_stay_out(welcoming, origin):
    for method in ("OPTIONS", "GET"):
        response = welcoming.http(method, "/v1/arrays", headers={"Origin": origin, **TOKEN})
        assert "--allow-origin" in response.error("forbidden")["message"]
        assert "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize("origin", ["*", "lab.example", f"{LAB}/"])
def test_the_flag_takes_only_origins(origin):
    assert "--allow-origin" in refusal(allow_origin=origin)


@pytest.mark.slow
def test_a_page_on_another_origin_follows_an_array(welcoming, site, tmp_path):
    page = f"follow.html?name=live&server={welcoming.url}#secret"
    with (
        contextlib.closing(Browser(tmp_path)) as browser,
        arrayd.connect(welcoming.url, token="secret") as client,
        serving_examples() as stranger,
    ):
        browser.open(f"{site}/{page}")
        assert browser.shows("state", "live: waiting")
        for peak in (3, 11, 5):
            client.put("live", np.eye(16)[peak])
            assert browser.shows("state", f"16 values, the largest at {peak}")
        client.delete("live")
        assert browser.shows("state", "deleted")

        browser.open(f"{stranger}/{page}")
        assert browser.shows("state", "Failed to fetch")
