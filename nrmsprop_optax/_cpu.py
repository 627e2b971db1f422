"""Forms of an operation that spare a CPU compile time, or temporary arrays to map at every step."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nrmsprop_optax._sharding import mesh_of

_CACHED, _LONGEST_JOINT_SUM = 2**18, 2**16  # Values.


def after(earlier: jax.Array, x: jax.Array) -> jax.Array:
    """x, once `earlier` has been computed. On a CPU, a barrier orders nothing."""
    total = earlier.sum()
    return jnp.where((total < 0) & (total > 0), 0, x)


def hidden_range(count: int) -> list[jax.Array]:
    """0 to count - 1, which no kernel takes as constants. A CPU may fuse through a barrier."""

    def behind_a_barrier() -> Any:
        return jax.lax.optimization_barrier(list(np.arange(count, dtype=np.int32)))

    def from_a_branch() -> Any:
        is_taken = jax.lax.optimization_barrier(True)
        return jax.lax.cond(is_taken, behind_a_barrier, lambda: [np.int32(0)] * count)

    rows: list[jax.Array] = jax.lax.platform_dependent(cpu=from_a_branch, default=behind_a_barrier)
    return rows


def sums(terms: Sequence[jax.Array], axes: Sequence[int]) -> list[jax.Array]:
    """Of each term. A CPU may write a term out before it sums it, but not in a joint reduction."""

    def apart(*terms: jax.Array) -> list[jax.Array]:
        return [term.sum(axes, dtype=term.dtype) for term in terms]

    def jointly(*terms: jax.Array) -> Any:
        zeros = [np.zeros((), term.dtype) for term in terms]
        return jax.lax.reduce(list(terms), zeros, optax.tree.add, axes)

    first = terms[0]
    # It adds floats one by one, which is slow for a term in the cache, and inexact for a long sum.
    is_short = math.prod(first.shape[axis] for axis in axes) <= _LONGEST_JOINT_SUM
    pays = first.dtype == jnp.int32 or (is_short and first.size > _CACHED)
    if not pays or mesh_of(terms) is not None:  # On a mesh it would gather its shards' sums.
        return apart(*terms)
    totals: list[jax.Array] = jax.lax.platform_dependent(*terms, cpu=jointly, default=apart)
    return totals
