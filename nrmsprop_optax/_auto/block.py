"""The step of one parameter. It knows nothing of trees.

A block is one matrix of a stack, or the whole of a parameter that is no matrix.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from nrmsprop_optax._auto import share as shares
from nrmsprop_optax._auto.pace import Pace
from nrmsprop_optax._numerics import (
    guarded,
    nan_unless_finite,
    over,
    saturating_cast,
    working_dtype,
)
from nrmsprop_optax._plan import LeafPlan

_WILD, _LOUDNESS_MEMORY = 10.0, 0.99
_WHISPER = 2.0**-50  # Too small to be remembered, and large enough for float32 to square.
# At a power of 1 a small multiplier would stall the warm-up. At 0 the share would make up for it.
_GAIN_POWER = 0.75
_BLANK_MATRIX, _LIFT, _MOST_SCALE = 0.01, 2.0, 1000.0


class BlockState(NamedTuple):
    """What `auto_step_length` keeps for a parameter, with one value for each of its matrices.

    All are root mean squares.

    Attributes:
        size: That of the weights when their first direction came.
        loudness: The largest of the recent gradients'.
        unit: The largest that the direction has had.
        length: The last step's at a direction of that size, before the schedule and the multiplier.
        moved: The last update's, decay included.
    """

    size: jax.Array
    loudness: jax.Array
    unit: jax.Array
    length: jax.Array
    moved: jax.Array


class Checked(NamedTuple):
    """A gradient as the direction gets it, and what it says of the last step.

    `trust` is the factor by which each block's gradient was scaled.
    """

    gradient: jax.Array
    trust: jax.Array
    slope: jax.Array
    state: BlockState


class Stepped(NamedTuple):
    update: jax.Array
    direction: jax.Array
    heat: jax.Array
    state: BlockState


def _count(plan: LeafPlan) -> int:
    return max(math.prod(plan.shape[axis] for axis in plan.block_axes), 1)


def _inner(plan: LeafPlan, a: jax.Array, b: jax.Array) -> jax.Array:
    return (a.conj() * b).real.sum(plan.block_axes)


def _rms(plan: LeafPlan, x: jax.Array) -> jax.Array:
    square = _inner(plan, x, x) / _count(plan)
    return jnp.where(square == 0, 0, jnp.sqrt(jnp.where(square == 0, 1, square)))


def _times(plan: LeafPlan, factors: jax.Array, x: jax.Array) -> jax.Array:
    return jnp.expand_dims(factors, plan.block_axes) * x


def _free(gradient: jax.Array, weights: jax.Array) -> jax.Array:
    """A weight of exactly zero may be held there, and its gradient would promise a false gain."""
    return jnp.where(weights == 0, 0, guarded(gradient, working_dtype(weights)))


@functools.partial(jax.jit, static_argnums=0)  # Leaves of one shape share a trace.
def checked(
    plan: LeafPlan,
    multiplier: jax.Array,
    gradient: jax.Array,
    weights: jax.Array,
    last: jax.Array,
    state: BlockState,
) -> Checked:
    """A wild gradient is cut to an ordinary one, before any moving mean remembers it.

    A first gradient may be wild too, so the direction gets only a whisper of it.
    """
    g = guarded(gradient, working_dtype(weights))
    rms, loudness = _rms(plan, g), state.loudness
    is_first = loudness == 0
    # An upgraded state has had directions, though it has no loudness yet.
    is_wild = jnp.where(is_first, (rms > 0) & (state.unit == 0), rms > _WILD * loudness)
    factor = jnp.where(is_wild, over(jnp.where(is_first, _WHISPER, loudness), rms), 1)
    heard = jnp.where(is_first, rms, jnp.clip(rms, _LOUDNESS_MEMORY * loudness, _WILD * loudness))
    # The rounded direction has no derivative.
    along = _inner(plan, _free(gradient, weights), jax.lax.stop_gradient(last).astype(g.dtype))
    slope = jnp.where(is_wild, 0, state.length * along).sum() * jax.lax.stop_gradient(
        multiplier**_GAIN_POWER
    )
    return Checked(
        _times(plan, factor, g) + nan_unless_finite(gradient).astype(g.dtype),
        factor,
        slope,
        state._replace(loudness=jnp.where(rms == 0, loudness, heard)),
    )


def _scale(plan: LeafPlan, first: jax.Array, now: jax.Array) -> jax.Array:
    """Weights that are small by design get short steps. Blank ones get those of usual weights."""
    usual = _count(plan) ** -0.25
    is_blank = first <= (_BLANK_MATRIX * usual if plan.matrices else 0)
    least = jnp.maximum(first, jnp.where(is_blank, usual, jnp.minimum(usual, _LIFT * now)))
    return jnp.clip(now / 2, least, _MOST_SCALE * jnp.maximum(first, usual))


@functools.partial(jax.jit, static_argnums=(0, 1))
def stepped(
    plan: LeafPlan,
    decays: bool,
    pace: Pace,
    multiplier: jax.Array,
    gradient: jax.Array,
    direction: jax.Array,
    weights: jax.Array,
    trust: jax.Array,
    state: BlockState,
) -> Stepped:
    dtype = working_dtype(weights)
    pace, multiplier = jax.tree.map(lambda x: jnp.asarray(x, state.unit.dtype), (pace, multiplier))
    u, w = direction.astype(dtype), weights.astype(dtype)
    now, unit = _rms(plan, w), jnp.maximum(state.unit, _rms(plan, u))
    size = jnp.where(state.unit == 0, now, state.size)
    u = _times(plan, over(1, unit), u)

    bound = _scale(plan, size, now) * (pace.matrix_bound if plan.matrices else pace.vector_bound)
    heat = (trust * bound * _inner(plan, _free(gradient, weights), u)).sum() * (multiplier > 0)
    # Short steps always agree with each other, which is no reason to pass the bound.
    length = bound * jnp.minimum(pace.share, jnp.maximum(shares.MOST * multiplier, 1))
    factor = multiplier * pace.schedule * (pace.cooling if plan.matrices else 1)
    update = _times(plan, -factor * length, u)
    if decays:
        # Cautious decay (Chen et al. 2025) never pulls against the step.
        plain, both = (jnp.expm1(-multiplier * (pace.decay + x)) for x in (0, pace.cautious_decay))
        update += jnp.where((w.conj() * u).real > 0, both, jnp.where(u == 0, 0, plain)) * w
    moved = state.moved.at[...].set(_rms(plan, update))  # An unused input could not be donated.
    state = state._replace(size=size, unit=unit, length=length, moved=moved)
    return Stepped(saturating_cast(update, gradient.dtype), u, heat, state)
