"""Small networks with unusual losses, inputs or first weights."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from sklearn import datasets

from nrmsprop_bench.field.job import (
    Job,
    constant,
    cross_entropy,
    dense,
    descent,
    forward,
    ring,
    squared_error,
)


def _digits() -> tuple[Any, Any]:
    x, y = datasets.load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return jnp.asarray((x[order] - x.mean()) / x.std(), jnp.float32), jnp.asarray(y[order])


def one_batch() -> Job:
    """The usual first check of a model. The data is separable, so the loss has no minimum."""
    x, y = (each[:32] for each in _digits())

    def loss(layers: Any, key: jax.Array) -> Any:
        return cross_entropy(forward(layers, x), y)

    return descent(lambda key: dense(key, 64, 32, 10), loss, 1000, 1e-3)


def digits() -> Job:
    """Forty passes, and the loss on images that are held out."""
    x, y = _digits()

    def loss(layers: Any, key: jax.Array) -> Any:
        rows = jax.random.randint(key, (56,), 0, 1400)
        return cross_entropy(forward(layers, x[rows]), y[rows])

    def score(layers: Any) -> Any:
        return cross_entropy(forward(layers, x[1400:]), y[1400:])

    return descent(lambda key: dense(key, 64, 32, 10), loss, 1000, 1e-3, score, can_overfit=True)


def contrastive() -> Job:
    """Its loss does not depend on the weights' scale."""

    def unit(z: Any) -> Any:
        return z / jnp.linalg.norm(z, axis=1, keepdims=True)

    def loss(weights: Any, key: jax.Array) -> Any:
        x, jitter = jax.random.normal(key, (2, 64, 16))
        partners = x @ constant(1, 16, 16) / 4 + 0.1 * jitter
        return cross_entropy(unit(x @ weights) @ unit(partners).T / 0.07, jnp.arange(64))

    return descent(lambda key: jax.random.normal(key, (16, 16)) / 4, loss, 1000, 1e-2)


def _pixels() -> Any:
    """A function from a key to places in [0, 1]² and their colours, in a 64 × 64 photograph."""
    photograph = datasets.load_sample_image("china.jpg")[:384, 100:484]
    colours = jnp.asarray(photograph.reshape(64, 6, 64, 6, 3).mean((1, 3)) / 255 - 0.5, jnp.float32)

    def sample(key: jax.Array) -> tuple[Any, Any]:
        places = jax.random.randint(key, (128, 2), 0, 64)
        return places / 64, colours[places[:, 0], places[:, 1]]

    return sample


def siren() -> Job:
    """A picture as a sum of sines (Sitzmann et al. 2020), whose weights are small by design."""
    sample = _pixels()

    def init(key: jax.Array) -> Any:
        layers = []
        for own, (n, m) in zip(jax.random.split(key, 3), [(2, 48), (48, 48), (48, 3)], strict=True):
            draws = jax.random.uniform(own, (n + 1, m), minval=-1)
            reach = 1 / n if n == 2 else (6 / n) ** 0.5 / 30
            layers.append({"kernel": reach * draws[1:], "bias": draws[0] / n**0.5})
        return layers

    def loss(layers: Any, key: jax.Array) -> Any:
        places, colours = sample(key)
        return squared_error(forward(layers, 2 * places - 1, lambda h: jnp.sin(30 * h)), colours)

    return descent(init, loss, 1000, 1e-4)


def hash_grid() -> Job:
    """The picture from four hashed tables (Müller et al. 2022), which start at about 0.0001."""
    sample, corners = _pixels(), jnp.array([[0, 0], [0, 1], [1, 0], [1, 1]])

    def init(key: jax.Array) -> Any:
        table_key, head_key = jax.random.split(key)
        tables = 1e-4 * jax.random.uniform(table_key, (4, 512, 2), minval=-1)
        return {"tables": tables, "head": dense(head_key, 8, 32, 3)}

    def features(table: Any, places: Any) -> Any:
        cells = places.astype(int)[:, None] + corners
        nearness = (1 - abs(places[:, None] - cells)).prod(-1, keepdims=True)
        return (nearness * table[(cells[..., 0] ^ cells[..., 1] * 2_654_435) % 512]).sum(1)

    def loss(params: Any, key: jax.Array) -> Any:
        places, colours = sample(key)
        levels = [features(table, places * 6 * 2**n) for n, table in enumerate(params["tables"])]
        return squared_error(forward(params["head"], jnp.hstack(levels)), colours)

    return descent(init, loss, 600, 1e-2)


def flow_matching() -> Job:
    """The gate of its block and its last layer start at zero, as in a diffusion transformer."""

    def init(key: jax.Array) -> Any:
        first, inner, gate, last = (
            dense(own, *widths)
            for own, widths in zip(
                jax.random.split(key, 4), [(3, 32), (32, 32, 32), (1, 32), (32, 2)], strict=True
            )
        )
        return first, inner, *jax.tree.map(jnp.zeros_like, (gate, last))

    def loss(params: Any, key: jax.Array) -> Any:
        first, inner, gate, last = params
        data_key, noise_key, time_key = jax.random.split(key, 3)
        data, noise = ring(data_key, 128), jax.random.normal(noise_key, (128, 2))
        time = jax.random.uniform(time_key, (128, 1))
        h = forward(first, jnp.hstack([time * data + (1 - time) * noise, time]))
        h += forward(gate, time) * forward(inner, jax.nn.silu(h), jax.nn.silu)
        return squared_error(forward(last, jax.nn.silu(h)), data - noise)

    return descent(init, loss, 1000, 1e-3)


def lstm() -> Job:
    """It adds the two marked numbers of twelve."""

    def init(key: jax.Array) -> Any:
        cell_key, head_key = jax.random.split(key)
        return dense(cell_key, 18, 64), dense(head_key, 16, 1)

    def loss(params: Any, key: jax.Array) -> Any:
        numbers, ranks = jax.random.uniform(key, (2, 12, 16))
        marks = ranks <= jnp.sort(ranks, 0)[1]

        def read(carry: Any, x: Any) -> tuple[Any, None]:
            gates = jnp.split(forward(params[0], jnp.hstack([x, carry[0]])), 4, 1)
            keep, write, show = map(jax.nn.sigmoid, (gates[0] + 1, gates[1], gates[2]))
            cell = keep * carry[1] + write * jnp.tanh(gates[3])
            return (show * jnp.tanh(cell), cell), None

        start = (jnp.zeros((16, 16)),) * 2
        (hidden, _), _ = jax.lax.scan(read, start, jnp.stack([numbers, marks], -1))
        return squared_error(forward(params[1], hidden)[:, 0], (numbers * marks).sum(0))

    return descent(init, loss, 600, 3e-3)


def graph_network() -> Job:
    """Two graph convolutions tell each node's community, on a new graph at each step."""

    def loss(layers: Any, key: jax.Array) -> Any:
        edge_key, feature_key = jax.random.split(key)
        groups = jnp.arange(64) % 4
        edges = jax.random.bernoulli(edge_key, jnp.where(groups[:, None] == groups, 0.1, 0.01))
        edges = edges | edges.T | jnp.eye(64, dtype=bool)
        mixing = edges / edges.sum(1, keepdims=True)
        x = 0.3 * constant(0, 4, 16)[groups] + jax.random.normal(feature_key, (64, 16))
        return cross_entropy(forward(layers, mixing @ x, lambda h: mixing @ jax.nn.relu(h)), groups)

    return descent(lambda key: dense(key, 16, 32, 4), loss, 400, 1e-2)
