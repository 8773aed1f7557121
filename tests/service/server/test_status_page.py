"""The status page, as served and as a browser runs it."""

import re

import numpy as np
import pytest
import zmq

from browser import Browser
from kept_functions import adding, put


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    running = Browser(tmp_path_factory.mktemp("browser"))
    yield running
    running.close()


def test_page_stands_alone(server):
    response = server.http("GET", "/")
    assert response.status == 200
    assert response.headers["Content-Type"] == "text/html; charset=utf-8"
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy
    assert not re.search(r"https?:|innerHTML|localStorage", response.body.decode())


@pytest.mark.slow
def test_page_follows_the_server(browser, server, client):
    client.put("signal", np.ones((3, 512), np.float32))
    client.call("fft", x="signal")
    browser.open(server.url)
    assert browser.shows("arrays", "signal\tfloat32\t3 × 512\t6.0 KiB")  # noqa: RUF001
    assert browser.shows("memory", "of 2.0 GiB, 0 in the queue")
    assert browser.shows("plans", "single")
    job = client.submit("sum", x="signal")
    assert browser.shows("jobs", f"{job.id}\tsum\tdone\t100%")
    assert job.wait() == 3 * 512
    assert browser.evaluate("getComputedStyle(document.querySelector('main')).display") == "grid"

    client.delete("signal")
    assert browser.shows("arrays", "No arrays.")
    assert re.search(r"^fft\t[\d.]+\t[1-9]", browser.text("calls"), re.MULTILINE)


@pytest.mark.slow
def test_page_shows_functions_and_their_docs_as_text(browser, server, client):
    doc = "<img src=x> &amp; </td>"
    put(client, "shift", adding(1, doc=doc))
    browser.open(server.url)
    assert browser.shows("functions", "shift(x)\ty\t")
    assert doc in browser.text("functions")
    assert browser.evaluate("document.querySelectorAll('img').length") == 0


@pytest.mark.slow
def test_page_shows_a_pipeline_and_its_last_error(browser, start_server):
    server = start_server(pipeline_endpoints="tcp://127.0.0.1:*")
    put(server.client, "factor", {"inputs": ["x"], "steps": ["L = cholesky($x)"]})
    source = {"endpoint": "tcp://127.0.0.1:*", "bind": True}
    info = server.client.call(
        "pipeline_open",
        name="dish",
        function="factor",
        dtype="float32",
        shape=[1, 1],
        source=source,
    )
    browser.open(server.url)
    assert browser.shows("pipelines", "dish\tfactor\twaiting\t0\t0")
    with zmq.Context() as context, context.socket(zmq.PUSH) as radio:
        radio.connect(info["source"]["endpoint"])
        radio.send(np.float32([1, 4, -1]))
        assert browser.shows("pipelines", "dish\tfactor\tfailing\t2\t1\t12 B")
    assert re.search("dish, block 2: .*positive", browser.text("pipelines"))


@pytest.mark.slow
def test_page_asks_for_a_token(browser, start_server, tmp_path):
    def enter(token):
        browser.evaluate(
            f"document.getElementById('token').value = {token!r};"
            "document.getElementById('login').requestSubmit()"
        )

    (tmp_path / "tokens").write_text("secret team read")
    guarded = start_server(tokens=tmp_path / "tokens")
    browser.open(guarded.url)
    assert browser.shows("login", "needs a token")
    enter("wrong")
    assert browser.shows("state", "refused")
    assert browser.evaluate("sessionStorage.length") == 0
    enter("secret")
    assert browser.shows("arrays", "No arrays.")
    stores = "[Object.values(sessionStorage), localStorage.length, document.cookie, location.href]"
    assert browser.evaluate(stores) == [["secret"], 0, "", f"{guarded.url}/"]
