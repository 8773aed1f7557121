"""Machine learning: matrix products with elementwise work and reductions between them."""

import numpy as np

from job import Inputs, Job, normal
from library import Array, Library, State


def k_means(quick: bool) -> Job:
    n, width, k, steps = (100, 8, 3, 2) if quick else (500_000, 32, 64, 10)

    def cluster(lib: Library, x: Array, centres: Array, numbers: Array) -> Array:
        def move(centres: Array) -> State:
            nearest = ((centres * centres).sum(axis=1) - 2 * (x @ centres.T)).argmin(axis=1)
            members = lib.cast(nearest[:, None] == numbers, x)
            return (members.T @ x / members.sum(axis=0)[:, None],)

        return lib.loop(steps, move, (centres,))[0]

    def inputs(rng: np.random.Generator) -> Inputs:
        # The clusters lie apart, so that rounding seldom decides where a point belongs.
        x = normal(rng, (n, width)) + 2 * normal(rng, (k, width))[np.arange(n) % k]
        return x, x[:k].copy(), np.arange(k)

    return Job(f"k-means, {n}x{width}, k = {k}, {steps} steps", cluster, inputs, 1e-3)


def perceptron(quick: bool) -> Job:
    steps, batch, width, hidden = (3, 4, 12, 8) if quick else (100, 256, 784, 512)
    classes, rate = 10, 0.1

    def train(lib: Library, w1: Array, w2: Array, images: Array, labels: Array) -> Array:
        xp = lib.xp

        def descend(w1: Array, w2: Array, x: Array, wanted: Array) -> State:
            h = xp.tanh(x @ w1)
            scores = h @ w2
            odds = xp.exp(scores - xp.amax(scores, axis=1, keepdims=True))
            error = (odds / odds.sum(axis=1, keepdims=True) - wanted) * (rate / batch)
            return w1 - x.T @ (error @ w2.T * (1 - h * h)), w2 - h.T @ error

        return lib.scan(descend, (w1, w2), [images, labels])[1]

    def inputs(rng: np.random.Generator) -> Inputs:
        images = normal(rng, (steps, batch, width))
        labels = np.eye(classes, dtype=np.float32)[images[..., :classes].argmax(axis=2)]
        w1, w2 = (normal(rng, (a, b)) / a**0.5 for a, b in [(width, hidden), (hidden, classes)])
        return w1, w2, images, labels

    name = f"Training a {width}-{hidden}-{classes} network, {steps} batches of {batch}"
    return Job(name, train, inputs, 1e-4)
