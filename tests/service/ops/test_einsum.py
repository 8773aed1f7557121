"""Einstein summation."""

import string

import numpy as np
import pytest

from oracle import assert_close, assert_same, widen
from samples import SOME_DTYPES, pick, sample

GRID = np.arange(12).reshape(3, 4)


def random_case(rng):
    """Labels repeat within an operand and between them, and some axes broadcast."""
    lengths = {label: pick(rng, [0, 1, *[2, 3, 4] * 4]) for label in "abcAB"}
    batch = pick(rng, [(), (), (3,), (2, 3)])
    inputs, shapes = [], []
    for _ in range(rng.integers(1, 5)):
        labels = [pick(rng, [*lengths]) for _ in range(rng.integers(4))]
        own = {label: 1 if rng.random() < 0.1 else n for label, n in lengths.items()}
        shape, at = [own[label] for label in labels], rng.integers(len(labels) + 1)
        if batch and rng.random() < 0.7:
            labels.insert(at, "...")
            shape[at:at] = [pick(rng, [n, n, 1]) for n in batch[rng.integers(len(batch) + 1) :]]
        inputs.append("".join(labels))
        shapes.append(shape)
    text = pick(rng, [",", ", "]).join(inputs)
    output = [label for label in lengths if label in text and rng.random() < 0.5] + ["..."]
    return text + pick(rng, ["", *["->" + "".join(rng.permutation(output))] * 3]), shapes


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_random_subscripts(client, rng, dtype):
    for _ in range(150):
        subscripts, shapes = random_case(rng)
        operands = [sample(rng, shape, "int8").astype(dtype) for shape in shapes]
        actual = client.call("einsum", subscripts=subscripts, operands=operands)
        assert_same(actual, np.einsum(subscripts, *operands), (subscripts, shapes))


@pytest.mark.parametrize("dtype", SOME_DTYPES)
def test_every_dtype(client, rng, dtype):
    a, b, c = (sample(rng, shape, dtype) for shape in [(2, 9, 40), (2, 40, 11), (11, 3)])
    for subscripts, operands in [("bij,bjk,kl->bi", [a, b, c]), ("ij,kl", [c, c]), ("ij->", [c])]:
        expected = np.einsum(subscripts, *map(widen, operands))
        actual = client.call("einsum", subscripts=subscripts, operands=operands)
        assert_close(actual, expected, dtype, scale=max(1, np.abs(expected * 1.0).max()))


def test_a_chain_of_products_makes_no_large_array(client, rng):
    u, v = sample(rng, (20_000, 2), "float64"), sample(rng, 20_000, "float64")
    reply = client.request("einsum", subscripts="ik,jk,j->i", operands=[u, u, v])
    assert_close(reply.result, u @ (u.T @ v), ulps=100)
    assert reply.stats["peak_device_bytes"] < 64 << 20


def test_the_most_operands(client):
    labels = string.ascii_letters
    subscripts = ",".join(labels[i : i + 2] for i in range(32))
    step = np.array([[1, 1], [1, 0]])
    actual = client.call("einsum", subscripts=subscripts, operands=[step] * 32)
    assert_same(actual, np.linalg.matrix_power(step, 32))
    everywhere = [np.ones(4, bool)] * 32
    subscripts = ",".join(labels[:32]) + "->"
    assert_same(client.call("einsum", subscripts=subscripts, operands=everywhere), True)


@pytest.mark.parametrize(
    ("subscripts", "operands", "words"),
    [
        ("ij", [], "1 to 32"),
        ("," * 32, [1] * 33, "1 to 32"),
        ("ij,jk", [GRID], "more operands"),
        ("ij", [GRID, GRID], "fewer operands"),
        ("ij,jk", [GRID, GRID], '"j" has length 3'),
        ("ii", [GRID], '"i" has length 4'),
        ("...,...", [GRID, GRID.T], '"..." has length 4'),
        ("i", [GRID], "1 subscripts"),
        ("ijk...", [GRID], "3 subscripts"),
        ("i" * 99, [GRID], "at most 16"),
        ("i1", [GRID], "letters"),
        ("ié", [GRID], "letters"),
        ("..i", [GRID], "letters"),
        ("......", [GRID], "letters"),
        ("ij-i", [GRID], "letters"),
        ("ij->k", [GRID], "no input"),
        ("ij->ii", [GRID], "twice"),
        ("ij->i,j", [GRID], "only one"),
        ("ij->i->j", [GRID], "only one"),
        ("i...->i", [GRID], 'needs "..."'),
        ("ab,cd,ef,gh,ij,kl,mn,op,qr", [GRID] * 9, "the most is 16"),
    ],
)
def test_bad_input(refuse, subscripts, operands, words):
    assert words in refuse("einsum", {"subscripts": subscripts, "operands": operands}).message


def test_a_result_that_no_memory_holds(refuse):
    args = {"subscripts": "a,b,c,d,e,f,g,h", "operands": [np.ones(5000, bool)] * 8}
    refuse("einsum", args, code="out_of_memory")
