"""What a Python client sends."""

import contextlib
import json
import threading
from unittest import mock


@contextlib.contextmanager
def watch(client, every_thread=False):
    """Gives a growing list of this thread's requests, as (path, the call's JSON or None)."""
    requests, exchange, watcher = [], client._connections.exchange, threading.current_thread()

    def note(method, path, body=(), headers=None):
        if every_thread or threading.current_thread() is watcher:
            requests.append((path, json.loads(body[0]) if method == "POST" else None))
        return exchange(method, path, body, headers)

    with mock.patch.object(client._connections, "exchange", note):
        yield requests


@contextlib.contextmanager
def count_received(client):
    """Gives a growing list of the bytes of arrays in each reply."""
    sizes, exchange = [], client._connections.exchange

    def note(method, path, body=(), headers=None):
        response = exchange(method, path, body, headers)
        if method == "POST":
            sizes.append(response.length - response.json_length)
        elif "Range" in (headers or {}):
            sizes.append(response.length)
        return response

    with mock.patch.object(client._connections, "exchange", note):
        yield sizes
