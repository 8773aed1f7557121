"""Headless Chromium, driven over a pipe by its DevTools protocol."""

import json
import subprocess

from harness import wait_until
from programs import need

# Chromium reads commands from descriptor 3 and answers on 4. It can resolve no host but loopback.
COMMAND = (
    "exec chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-proxy-server "
    "--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' "
    "--remote-debugging-pipe --user-data-dir=profile 3<&0 4>&1 </dev/null >browser.log 2>&1"
)


class Browser:
    def __init__(self, directory):
        need("chromium")
        self._process = subprocess.Popen(
            COMMAND, shell=True, cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._tab = {}

    def _receive(self):
        message = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has exited"
            message += byte
        return json.loads(message)

    def command(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._tab}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (reply := self._receive()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, url):
        if not self._tab:
            target = self.command("Target.createTarget", url="about:blank")
            self._tab = self.command("Target.attachToTarget", **target, flatten=True)
        self.command("Page.navigate", url=url)

    def evaluate(self, script):
        outcome = self.command(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in outcome, outcome
        return outcome["result"].get("value")

    def text(self, element_id):
        """What a reader sees of an element."""
        found = f"document.getElementById({element_id!r})"
        return self.evaluate(f"{found}?.checkVisibility() ? {found}.innerText : ''")

    def shows(self, element_id, text):
        return wait_until(lambda: text in self.text(element_id), seconds=60)

    def close(self):
        self._process.terminate()
        self._process.communicate()
