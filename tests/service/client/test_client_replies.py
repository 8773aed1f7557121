"""What the client makes of the server's warnings, and of a proxy's errors."""

import http.server
import pickle
import threading
import warnings

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S

UNSPLIT = {"x": [1, 2], "devices": [0, 1]}


def test_warnings_point_at_the_users_line(pool_server, pool):
    def block():
        with remote.program():
            kept.append(remote.apply("sum", **UNSPLIT))

    kept = []
    remote = arrayd.connect(pool_server.url, PATIENCE_S)
    with remote, arrayd.Stream(pool_server.endpoint, PATIENCE_S) as stream:
        here, there = remote.asarray([1], device=0), remote.asarray([2], device=1)
        uses = [
            ("not_split", lambda: remote.call("sum", **UNSPLIT)),
            ("not_split", lambda: remote.linalg.norm([1], devices=[0, 1])),
            ("not_split", lambda: remote.run([{"op": "sum", **UNSPLIT, "out": "$s"}], ["$s"])),
            ("not_split", lambda: remote.submit("sum", **UNSPLIT).wait()),
            ("not_split", lambda: stream.call("sum", **UNSPLIT)),
            ("not_split", lambda: list(stream.map([{"op": "sum", **UNSPLIT}]))),
            ("not_split", block),
            ("lossy_cast", lambda: remote.apply("set_diagonal", x=np.int8([[1]]), values=0.5)),
            ("implicit_transfer", lambda: here + there),
            ("upper_bound", lambda: remote.call("compress", x=[1], condition=[1], dry_run=True)),
        ]
        for code, use in uses:
            with pytest.warns(arrayd.ServerWarning, match=code) as caught:
                use()
            (warning,) = caught
            line = use.__code__.co_firstlineno + (use is block)  # that of its `with`
            assert (warning.filename, warning.lineno) == (__file__, line)
            assert pickle.loads(pickle.dumps(warning.message)).code == code

        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert remote.request("sum", **UNSPLIT).warnings
            with remote.program():
                assert here[here > 0].shape == (1,)
            with pytest.raises(arrayd.ServerWarning):
                block()
        assert int(kept[-1]) == 3


class Proxy(http.server.BaseHTTPRequestHandler):
    """Answers with the status that the path starts with."""

    def do_GET(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        _, status, form = self.path.split("/")[:3]
        body = {
            "html": b"<html>\r\n<body><h1>No luck</h1></body></html>",
            "json": b'{"error": {"code": 7, "message": "No luck"}}',
            "empty": b"",
        }[form]
        self.send_response(int(status), "No luck")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def proxy():
    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as running:
        thread = threading.Thread(target=running.serve_forever, args=(0.01,))
        thread.start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()
        thread.join()


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (308, arrayd.InvalidArgumentError),
        (401, arrayd.UnauthenticatedError),
        (403, arrayd.ForbiddenError),
        (404, arrayd.NotFoundError),
        (413, arrayd.TooLargeError),
        (429, arrayd.OverloadedError),
        (502, arrayd.InternalError),
        (503, arrayd.OverloadedError),
        (504, arrayd.DeadlineError),
    ],
)
def test_a_proxys_error_has_the_class_of_its_status(proxy, status, kind):
    for form in ("html", "json", "empty"):
        with arrayd.connect(f"{proxy}/{status}/{form}", PATIENCE_S) as client:
            for use in (client.get, client.call, client.__contains__, lambda x: client.put(x, 1)):
                with pytest.raises(kind, match=f"HTTP {status} from a proxy.*No luck") as caught:
                    use("x")
                assert (caught.value.status, caught.value.details) == (status, {"proxy": True})
                assert "<" not in caught.value.message
