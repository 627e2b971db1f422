"""Which weights a projection or a mask may be holding still.

Such a weight's gradient never fades, and the rotations would spread it over the other weights.
"""

import jax
import jax.numpy as jnp

from nrmsprop_optax._plan import LeafPlan


def row_ranges(plan: LeafPlan, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    w = jax.lax.stop_gradient(weights)
    return w.min(plan.row_axes, keepdims=True), w.max(plan.row_axes, keepdims=True)


def walls(plan: LeafPlan, least: jax.Array, most: jax.Array) -> jax.Array:
    """The two sizes that count as held: zero, and the largest if several rows reach it exactly."""
    peaks = jnp.maximum(most, -least)
    largest = peaks.max(plan.block_axes, keepdims=True)
    is_shared = (peaks == largest).sum(plan.block_axes, keepdims=True) > 1
    return jnp.stack([jnp.zeros_like(largest), jnp.where(is_shared, largest, 0)])


def is_free(weights: jax.Array, walls: jax.Array) -> jax.Array:
    return (jnp.abs(weights) != walls[0]) & (jnp.abs(weights) != walls[1])
