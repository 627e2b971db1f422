"""The averaged weights of a run with no known end, which do the work of a schedule."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

_MEMORY = 0.1  # The part of the run over which the mean is taken.


class MeanState(NamedTuple):
    """The mean of the weights that `update` has been given.

    Attributes:
        terms: How many it has been given, as an int32 that saturates.
        params: Their mean, in at least float32.
    """

    terms: jax.Array
    params: optax.Params


def joined(terms: jax.Array, mean: jax.Array, weights: jax.Array) -> jax.Array:
    rate = 1 / (1 + _MEMORY * terms.astype(jnp.finfo(mean.dtype).dtype))
    weights = jnp.asarray(weights, mean.dtype)
    # Written as a difference, it leaves a frozen weight its very bits.
    return jnp.where(terms == 0, weights, mean + rate * (weights - mean))
