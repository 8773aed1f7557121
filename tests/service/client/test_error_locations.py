"""An error in a recorded step points at the line that recorded it."""

import linecache
import pickle

import numpy as np
import pytest

import arrayd


def mismatched(client, x):
    y = x + 1
    y = y + np.ones(3)  # here
    return y * 2


def asked_for_its_shape(client, x):
    y = x @ np.ones(3)  # here
    return y * len(y + 1)


def singular(client, x):
    y = x * 0
    y = np.linalg.inv(y)  # here
    return y + 1


def singular_in_a_later_pass(client, x):
    def body(i, y):
        shrunk = x * (2 - i)
        inverse = np.linalg.inv(shrunk)  # here
        return y + inverse

    x = client.loop(2, lambda y: y + 0, x)
    return client.loop(5, body, x, index=True)


def out_of_bounds_in_an_inner_loop(client, x):
    def inner(j, z):
        row = x[j]  # here
        return z + row

    def outer(y):
        y = client.loop(2, lambda i, z: z + x[i], y, index=True)
        return client.loop(3, inner, y * 2, index=True)

    return client.loop(2, outer, x)


def changed_shape(client, x):
    y = client.loop(2, lambda y: y[1:], x)  # here
    return y + 1


def assert_points_here(error, compute):
    filename, line, _ = pickle.loads(pickle.dumps(error)).location
    source = linecache.getline(filename, line).strip()
    assert (filename, source[-6:]) == (__file__, "# here")
    assert 0 < line - compute.__code__.co_firstlineno < 5
    assert f'"{filename}", line {line}' in str(error)
    assert source in str(error)


@pytest.mark.parametrize("place", ["block", "function", "stream"])
@pytest.mark.parametrize(
    "compute",
    [
        mismatched,
        asked_for_its_shape,
        singular,
        singular_in_a_later_pass,
        out_of_bounds_in_an_inner_loop,
        changed_shape,
    ],
)
def test_an_error_points_at_the_users_line(remote, stream, compute, place):
    def in_block(x):
        with remote.program():
            return compute(remote, x)

    traced = remote.function(lambda x: compute(remote, x))
    run = {"block": in_block, "function": traced, "stream": lambda x: stream.call(traced, x)}[place]
    with pytest.raises(arrayd.Error) as caught:
        run(remote.asarray(np.eye(2)))
    assert_points_here(caught.value, compute)
    if compute is singular_in_a_later_pass:
        assert (caught.value.code, caught.value.details["iteration"]) == ("singular", 2)


def test_an_eager_error_needs_no_location(remote):
    with pytest.raises(arrayd.SingularError) as caught:
        singular(remote, remote.asarray(np.eye(2)))
    assert caught.value.location is None
