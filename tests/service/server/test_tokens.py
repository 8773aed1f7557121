"""Tokens on both transports, their file, and fairness between namespaces."""

import signal

import pytest

from harness import Server, error_codes, logical_devices, refusal, wait_until

RED, RED_READER, BLUE = "red-secret", "red-reader-secret", "blue+secret/=="
TEAMS = (
    f"\ufeff# teams\r\n\r\n{RED} red admin\r\n"
    f"  {RED_READER}\tred\tread  # dashboards\r\n{BLUE} blue write 1KiB"
)
SUM = {"op": "sum", "x": [1, 2]}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def write_tokens(directory, text=TEAMS):
    path = directory / "tokens"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guarded")
    running = Server(directory, tokens=write_tokens(directory), log_level="debug")
    yield running
    running.stop()
    assert "secret" not in str(running.log_entries())


@pytest.mark.parametrize(
    "headers",
    [{}, bearer(""), bearer(RED[:-1]), bearer(RED + "t"), {"Authorization": f"Basic {RED}"}],
)
def test_http_needs_a_valid_token(guarded, headers):
    for method, path in [
        ("GET", "/v1/ops"),
        ("GET", "/metrics"),
        ("GET", "/x"),
        ("PUT", "/readyz"),
    ]:
        response = guarded.http(method, path, headers=headers)
        assert "secret" not in response.error("unauthenticated")["message"]
        assert response.headers["WWW-Authenticate"].startswith("Bearer")


def test_what_each_route_needs(guarded):
    for path in ("/healthz", "/readyz", "/"):
        assert guarded.http("GET", path).status == 200
    lower_case = {"authorization": f"bearer  {RED_READER}"}
    assert guarded.http("GET", "/metrics", headers=lower_case).status == 200


def test_a_stranger_is_refused_before_the_body(guarded):
    with guarded.begin("PUT", "/v1/arrays/x", 1 << 20) as peer:
        assert peer.recv(12) == b"HTTP/1.1 401"


def test_any_host_may_call_but_no_foreign_page(guarded):
    headers = {**bearer(RED), "Host": "gpu.example"}
    assert guarded.http("GET", "/v1/devices", headers=headers).status == 200
    headers["Origin"] = "http://other.example"
    guarded.http("GET", "/v1/devices", headers=headers).error("forbidden")


def test_zmq_needs_a_valid_token(guarded, connect):
    calls = [SUM, *({**SUM, "token": token} for token in (None, 7, "", RED[:-1], RED))]
    codes = error_codes(connect(to=guarded).exchange(calls))
    assert codes == ["unauthenticated"] * 5 + [None]


def test_a_server_without_tokens_ignores_them(server, connect):
    assert server.http("GET", "/v1/arrays", headers=bearer(RED)).status == 200
    assert error_codes(connect().exchange([{**SUM, "token": RED}])) == [None]


def test_a_token_gives_its_namespace_role_and_quota(guarded, connect):
    guarded.http("PUT", "/v1/arrays/x", "[1]", bearer(RED)).json()
    assert guarded.http("GET", "/v1/arrays/x", headers=bearer(RED_READER)).status == 200
    guarded.http("DELETE", "/v1/arrays/x", headers=bearer(RED_READER)).error("forbidden")
    guarded.http("GET", "/v1/arrays/x", headers=bearer(BLUE)).error("not_found")
    guarded.http("DELETE", "/v1/devices/0/plans", headers=bearer(BLUE)).error("forbidden")
    assert b"quota" in guarded.http("PUT", "/v1/arrays/y", str([1] * 200), bearer(BLUE)).body
    calls = [{"op": "delete", "name": "x", "token": token} for token in (BLUE, RED_READER, RED)]
    codes = error_codes(connect(to=guarded).exchange(calls))
    assert codes == ["not_found", "forbidden", None]


def test_a_chain_fails_within_its_namespace(guarded, connect):
    calls = [
        {**SUM, "chain": "c", "token": "wrong"},
        {"op": "sum", "x": "absent", "chain": "c", "token": RED},
        {**SUM, "chain": "c", "token": BLUE},
        {**SUM, "chain": "c", "token": RED_READER},
    ]
    codes = error_codes(connect(to=guarded).exchange(calls))
    assert codes == ["unauthenticated", "not_found", None, "cancelled"]


@pytest.fixture
def start_teams(start_server, tmp_path):
    return lambda **flags: start_server(
        tokens=write_tokens(tmp_path), devices=logical_devices(2), group_wait="1h", **flags
    )


def endless_call(server, group):
    """Red's call that waits for a rank, which never sends."""
    server.http("POST", "/v1/ops/group_create", {"group": group, "devices": [0, 1]}, bearer(RED))
    return {"op": "recv", "group": group, "rank": 0, "peer": 1, "token": RED}


def test_a_name_is_not_held_up_by_another_namespace(start_teams, connect):
    teams = start_teams()
    peer = connect(to=teams)
    peer.send({**endless_call(teams, "g"), "out": "x"})
    peer.send({"op": "info", "name": "x", "token": RED, "id": "red"})
    peer.send({"op": "info", "name": "x", "token": BLUE, "id": "blue"})
    assert peer.receive()[0]["id"] == "blue"


def test_many_peers_take_neither_every_worker_nor_the_whole_queue(start_teams, connect):
    teams = start_teams(zmq_workers=4, max_queued=8)
    for call in [endless_call(teams, f"g{i}") for i in range(8)]:
        connect(to=teams).send(call)
    assert wait_until(
        lambda: b"\narrayd_queued_calls 8" in teams.http("GET", "/metrics", None, bearer(RED)).body
    )
    error = teams.http("GET", "/v1/arrays", headers=bearer(RED)).error("overloaded")
    assert "--max-queued" in error["message"]
    assert teams.http("GET", "/v1/arrays", headers=bearer(BLUE)).status == 200
    replies = connect(to=teams).exchange([{**SUM, "token": token} for token in (RED, BLUE)])
    assert error_codes(replies) == ["overloaded", None]


def test_reloading(start_teams, tmp_path):
    teams = start_teams()
    teams.http("PUT", "/v1/arrays/x", "[1]", bearer(RED)).json()

    def status(token):
        return teams.http("GET", "/v1/arrays/x", headers=bearer(token)).status

    write_tokens(tmp_path, "new-secret red read\nnewer-secret red\n")
    teams.send_signal(signal.SIGHUP)
    assert wait_until(lambda: "line 2" in teams.log())
    assert (status(RED), status("new-secret")) == (200, 401)

    write_tokens(tmp_path, "new-secret red read\n")
    teams.send_signal(signal.SIGHUP)
    assert wait_until(lambda: status(RED) == 401)
    assert status("new-secret") == 200
    assert "secret" not in teams.log()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# none\n", "no line"),
        ("\nsecret\n", "line 2: expected TOKEN"),
        ("secret red read 8 GiB", "line 1: expected TOKEN"),
        ("red read secret", "line 1: the role"),
        ("red secret/= read", "line 1: a namespace"),
        ("secret .. read", "line 1: a namespace"),
        ("secret NaN read", "line 1: a namespace"),
        ("a red read secret", "line 1: the quota"),
        ("secret red read 0", "line 1: the quota"),
        ('"secret" red read', "line 1: a token"),
        ("secret\u00a0red read", "no-break space"),
        ("secret red read\r#\rsecret blue read", "line 3 repeats the token of line 1"),
        ("secret red read".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_file_is_refused_without_showing_it(tmp_path_factory, text, cause):
    said = refusal(tokens=write_tokens(tmp_path_factory.mktemp("bad"), text))
    assert cause in said
    assert "secret" not in said


def test_tokens_allow_a_listener_beyond_loopback(tmp_path):
    # Consent is checked first, so getting as far as the file shows it without listening there.
    assert "cannot read --tokens" in refusal(http="0.0.0.0:0", tokens=tmp_path / "absent")
