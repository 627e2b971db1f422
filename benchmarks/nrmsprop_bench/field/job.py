"""What a job of the field is, and the parts that jobs share."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

Maker = Callable[[int], optax.GradientTransformation]
"""From the length of a run to its optimizer."""
Loss = Callable[[Any, jax.Array], Any]
"""From the parameters and a key, which picks the batch."""

_SCORED_BATCHES = 16


@dataclass(frozen=True)
class Job:
    """`train` gives the last loss of one seed, which is above zero. `rate` is AdamW's custom.

    `can_overfit` marks noisy data that repeats, on which a slow optimizer has the better loss.
    """

    train: Callable[[Maker, jax.Array], Any]
    rate: float
    can_overfit: bool = False


def stepped(optimizer: Any, loss: Callable[[Any], Any], params: Any, state: Any) -> tuple[Any, Any]:
    updates, state = optimizer.update(jax.grad(loss)(params), state, params)
    return optax.apply_updates(params, updates), state


def descend(
    optimizer: Any,
    loss: Loss,
    start: tuple[Any, Any],
    keys: jax.Array,
    project: Callable[[Any], Any] = lambda params: params,
) -> tuple[Any, Any]:
    """The parameters and the state, after one step for each key."""

    def step(carry: tuple[Any, Any], key: jax.Array) -> tuple[tuple[Any, Any], None]:
        params, state = stepped(optimizer, lambda params: loss(params, key), *carry)
        return (project(params), state), None

    return jax.lax.scan(step, start, keys)[0]


def held_out(loss: Loss, params: Any) -> Any:
    keys = jax.random.split(jax.random.key(2**20), _SCORED_BATCHES)
    return jax.lax.map(lambda key: loss(params, key), keys).mean()


def descent(
    init: Callable[[jax.Array], Any],
    loss: Loss,
    steps: int,
    rate: float,
    score: Callable[[Any], Any] | None = None,
    *,
    then: Sequence[optax.GradientTransformation] = (),
    project: Callable[[Any], Any] = lambda params: params,
    can_overfit: bool = False,
) -> Job:
    """`then` follows the optimizer in a chain. By default the score is the loss on new batches."""

    def train(make: Maker, key: jax.Array) -> Any:
        optimizer, keys = optax.chain(make(steps), *then), jax.random.split(key, steps + 1)
        params = init(keys[0])
        params, _ = descend(optimizer, loss, (params, optimizer.init(params)), keys[1:], project)
        return score(params) if score else held_out(loss, params)

    return Job(train, rate, can_overfit)


def constant(seed: int, *shape: int) -> Any:
    """Normal values that belong to the task, and so are the same for every seed of a run."""
    return jnp.asarray(np.random.default_rng(seed).standard_normal(shape, np.float32))


def dense(key: jax.Array, *widths: int) -> list[dict[str, Any]]:
    """Layers as Flax starts them."""
    start, keys = jax.nn.initializers.lecun_normal(), jax.random.split(key, len(widths) - 1)
    return [
        {"kernel": start(own, shape), "bias": jnp.zeros(shape[1])}
        for own, shape in zip(keys, itertools.pairwise(widths), strict=True)
    ]


def forward(layers: Sequence[Any], x: Any, activation: Callable[[Any], Any] = jax.nn.relu) -> Any:
    for layer in layers[:-1]:
        x = activation(x @ layer["kernel"] + layer["bias"])
    return x @ layers[-1]["kernel"] + layers[-1]["bias"]


def cross_entropy(logits: Any, labels: Any) -> Any:
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


def squared_error(a: Any, b: Any) -> Any:
    return jnp.mean((a - b) ** 2)


def ring(key: jax.Array, count: int) -> Any:
    """Points from eight narrow Gaussians on a circle."""
    mode_key, noise_key = jax.random.split(key)
    angles = jax.random.randint(mode_key, (count,), 0, 8) * jnp.pi / 4
    centres = 2 * jnp.stack([jnp.cos(angles), jnp.sin(angles)], 1)
    return centres + 0.1 * jax.random.normal(noise_key, (count, 2))
