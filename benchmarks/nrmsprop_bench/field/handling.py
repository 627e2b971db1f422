"""Jobs whose steps are cut, dropped or very few."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from nrmsprop_bench.field.job import (
    Job,
    Maker,
    constant,
    dense,
    descend,
    descent,
    forward,
    held_out,
    squared_error,
)


def _regression(weights: Any, key: jax.Array) -> Any:
    x, noise = jnp.split(jax.random.normal(key, (64, 24)), [16], 1)
    return squared_error(x @ weights, x @ constant(1, 16, 8) / 4 + 0.1 * noise)


def _zeros(key: jax.Array) -> Any:
    return jnp.zeros((16, 8))


def thawed() -> Job:
    """The first hundred updates are zeroed."""
    frozen_at_first = optax.scale_by_schedule(lambda step: 1.0 * (step >= 100))
    return descent(_zeros, _regression, 1000, 3e-3, then=[frozen_at_first])


def applied_in_eights() -> Job:
    """Updates are summed, and applied at every eighth step."""
    return descent(_zeros, _regression, 304, 1e-2, then=[optax.apply_every(8)])


def non_negative() -> Job:
    """Half of the weights end pinned at zero."""
    then = [optax.keep_params_nonnegative()]
    return descent(lambda key: _zeros(key) + 0.1, _regression, 1000, 3e-3, then=then)


def pruned() -> Job:
    """A mask follows each step."""
    return descent(_zeros, _regression, 1000, 3e-3, project=lambda w: w * (constant(5, 16, 8) > 0))


def clipped() -> Job:
    """The weights are clipped to a box after each step."""
    return descent(_zeros, _regression, 1000, 3e-3, project=lambda w: w.clip(-0.2, 0.2))


def lengthened() -> Job:
    """A run of 100 steps is called 400 times, and then lengthened to 1,000."""

    def train(make: Maker, key: jax.Array) -> Any:
        keys, params = jax.random.split(key, 1000), _zeros(key)
        overrun = descend(make(100), _regression, (params, make(100).init(params)), keys[:400])
        return held_out(_regression, descend(make(1000), _regression, overrun, keys[400:])[0])

    return Job(train, 3e-3)


def _from_scratch(steps: int) -> Job:
    def loss(layers: Any, key: jax.Array) -> Any:
        x = jax.random.normal(key, (64, 16))
        return squared_error(forward(layers, x), jnp.tanh(x @ constant(1, 16, 8) / 4))

    return descent(lambda key: dense(key, 16, 64, 8), loss, steps, 1e-3)


def one_step() -> Job:
    return _from_scratch(1)


def twenty_steps() -> Job:
    return _from_scratch(20)


def three_steps() -> Job:
    """From weights that are nearly right."""
    return descent(lambda key: 1.1 * constant(1, 16, 8) / 4, _regression, 3, 1e-3)
