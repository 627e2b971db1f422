"""Which weights a projection or a mask may be holding still.

Such a weight's gradient never fades, and the rotations would spread it over the other weights.
"""

import functools

import jax
import jax.numpy as jnp

from nrmsprop_optax._plan import Layout


@functools.partial(jax.jit, static_argnums=0)  # Leaves of one shape share a trace.
def is_free(layout: Layout, weights: jax.Array) -> jax.Array:
    """False at exactly zero, and at a matrix's largest size if several rows reach it exactly."""
    _, rows, columns = layout.axes
    sizes = jnp.abs(jax.lax.stop_gradient(weights))
    by_row = sizes.max(columns, keepdims=True)
    largest = by_row.max(rows, keepdims=True)
    wall = jnp.where((by_row == largest).sum(rows, keepdims=True) > 1, largest, jnp.inf)
    return (sizes != 0) & (sizes != wall)
