"""One sample of /metrics."""

import re


def metric(server, sample, headers=None):
    """`sample` is the name, less `arrayd_`, with its labels as the server spells them."""
    text = server.http("GET", "/metrics", headers=headers).body.decode()
    return float(re.search(rf"^arrayd_{re.escape(sample)} (\S+)$", text, re.MULTILINE)[1])
