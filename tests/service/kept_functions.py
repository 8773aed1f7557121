"""Definitions, and the requests that keep and call them, for tests of how functions are stored."""

import numpy as np

from harness import strict_json


def adding(amount, **more):
    return {"inputs": ["x"], "steps": [f"$y = $x + {amount}"], "return": ["$y"], **more}


def through(*callees):
    """Passes its input through each of these functions in turn."""
    return {"inputs": ["x"], "steps": [f"$x = {name}($x)" for name in callees], "return": ["$x"]}


def holding(constant):
    """Returns the constant, which travels as a binary part."""
    return {"steps": [{"op": "copy", "x": constant, "out": "$c"}], "return": ["$c"]}


def weighing(size_bytes):
    return holding(np.ones(size_bytes, np.uint8))


def put(client, name, definition, **options):
    return client.call("function_put", name=name, **definition, **options)


def call(client, name, **args):
    return client.call("function_call", function=name, **args)


def function_names(client):
    return [info["name"] for info in client.call("function_list")["functions"]]


def accepted(response):
    """The id of the job that a call has become."""
    assert response.status == 202, response.body
    return strict_json(response.body)["job"]
