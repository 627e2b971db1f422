"""The step of one parameter. It knows nothing of trees.

A block is one matrix of a stack, or the whole of a parameter that is no matrix. A pass over its
weights sums only along the rows, and leaves the rest to kernels that a whole batch can share.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from nrmsprop_optax._auto import share as shares
from nrmsprop_optax._auto.pace import Pace
from nrmsprop_optax._cpu import after, sums
from nrmsprop_optax._numerics import guard, guarded, over, working_dtype
from nrmsprop_optax._plan import LeafPlan
from nrmsprop_optax._soap.matrix import Measures

_WILD, _LOUDNESS_MEMORY = 10.0, 0.99
_WHISPER = 2.0**-50  # Too small to be remembered, and large enough for float32 to square.
# At a power of 1 a small multiplier would stall the warm-up. At 0 the share would make up for it.
_GAIN_POWER = 0.8
_BLANK_MATRIX, _LIFT, _MOST_SCALE = 0.01, 2.0, 1000.0


class BlockState(NamedTuple):
    """What `auto_step_length` keeps for a parameter, with one value for each of its matrices.

    All are root mean squares. They are stored along the last axis of one array, as the time to
    compile grows with the number of arrays.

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

    @classmethod
    def of(cls, stored: jax.Array) -> "BlockState":
        return cls(*jnp.unstack(stored, axis=-1))

    def stored(self) -> jax.Array:
        return jnp.stack(self, axis=-1)


class Sums(NamedTuple):
    """For each row, those of G², of W², and of G times the last direction."""

    gradient: jax.Array
    weights: jax.Array
    along: jax.Array


class Checked(NamedTuple):
    """`trust` is the factor by which the direction is to scale each block's gradient."""

    trust: jax.Array
    slope: jax.Array
    gradient_rms: jax.Array
    weights_rms: jax.Array
    multiplier: jax.Array
    state: BlockState


class Stride(NamedTuple):
    """The factors on the direction and on the weights, which is `cautious` where both shrink."""

    per_unit: jax.Array
    step: jax.Array
    decay: jax.Array
    cautious: jax.Array


def _count(plan: LeafPlan) -> int:
    return max(math.prod(plan.shape[axis] for axis in plan.block_axes), 1)


def inner(plan: LeafPlan, a: jax.Array, b: jax.Array) -> jax.Array:
    """For each row."""
    return (a.conj() * b).real.sum(plan.row_axes, keepdims=True)


def rms(plan: LeafPlan, squares: jax.Array) -> jax.Array:
    return _root_mean(plan, squares.sum(plan.block_axes))


def _root_mean(plan: LeafPlan, total: jax.Array) -> jax.Array:
    square = total / _count(plan)
    return jnp.where(square == 0, 0, jnp.sqrt(jnp.where(square == 0, 1, square)))


def _along(gradient: jax.Array, direction: jax.Array, w: jax.Array) -> jax.Array:
    """A weight of exactly zero may be held there, and its gradient would promise a false gain."""
    g = guarded(gradient, working_dtype(w))
    return jnp.where(w == 0, 0, (g.conj() * direction.astype(g.dtype)).real)


def along(plan: LeafPlan, gradient: jax.Array, direction: jax.Array, w: jax.Array) -> jax.Array:
    return _along(gradient, direction, w).sum(plan.row_axes, keepdims=True)


@functools.partial(jax.jit, static_argnums=0)  # Leaves of one shape share a trace.
def measured(plan: LeafPlan, gradient: jax.Array, weights: jax.Array, last: jax.Array) -> Sums:
    w = weights.astype(working_dtype(weights))
    g = gradient.astype(w.dtype)
    # The rounded direction has no derivative.
    terms = (g.conj() * g).real, (w.conj() * w).real, _along(g, jax.lax.stop_gradient(last), w)
    return Sums(*(jnp.expand_dims(x, plan.row_axes) for x in sums(terms, plan.row_axes)))


def checked(plan: LeafPlan, rows: Sums, multiplier: jax.Array, state: BlockState) -> Checked:
    """A wild gradient is cut to an ordinary one, before any moving mean remembers it.

    A first gradient may be wild too, so the direction gets only a whisper of it.
    """
    whole = Sums(*(x.sum(plan.block_axes) for x in rows))
    size = jnp.minimum(_root_mean(plan, whole.gradient), guard(whole.gradient.dtype))
    loudness = state.loudness
    multiplier, is_first = multiplier.astype(size.dtype), loudness == 0
    # An upgraded state has had directions, though it has no loudness yet.
    is_wild = jnp.where(is_first, (size > 0) & (state.unit == 0), size > _WILD * loudness)
    trust = jnp.where(is_wild, over(jnp.where(is_first, _WHISPER, loudness), size), 1)
    heard = jnp.where(is_first, size, jnp.clip(size, _LOUDNESS_MEMORY * loudness, _WILD * loudness))
    slope = jnp.where(is_wild, 0, state.length * whole.along).sum()
    slope *= jax.lax.stop_gradient(multiplier**_GAIN_POWER)
    state = state._replace(loudness=jnp.where(size == 0, loudness, heard))
    return Checked(trust, slope, size, _root_mean(plan, whole.weights), multiplier, state)


def _scale(plan: LeafPlan, first: jax.Array, now: jax.Array) -> jax.Array:
    """Weights that are small by design get short steps. Blank ones get those of usual weights."""
    usual = _count(plan) ** -0.25
    is_blank = first <= (_BLANK_MATRIX * usual if plan.matrices else 0)
    least = jnp.maximum(first, jnp.where(is_blank, usual, jnp.minimum(usual, _LIFT * now)))
    return jnp.clip(now / 2, least, _MOST_SCALE * jnp.maximum(first, usual))


def sized(
    plan: LeafPlan, pace: Pace, seen: Checked, direction: Measures
) -> tuple[Stride, jax.Array, BlockState]:
    """The step's factors, and what a step of the whole bound would take off each block's loss."""
    state, multiplier = seen.state, seen.multiplier
    pace = jax.tree.map(lambda x: jnp.asarray(x, state.unit.dtype), pace)
    unit = jnp.maximum(state.unit, direction.rms)
    size = jnp.where(state.unit == 0, seen.weights_rms, state.size)
    bound = _scale(plan, size, seen.weights_rms)
    bound *= pace.matrix_bound if plan.matrices else pace.vector_bound
    # Short steps always agree with each other, which is no reason to pass the bound.
    length = bound * jnp.minimum(pace.share, jnp.maximum(shares.MOST * multiplier, 1))
    decays = (jnp.expm1(-multiplier * (pace.decay + x)) for x in (0, pace.cautious_decay))
    factor = multiplier * pace.schedule * (pace.cooling if plan.matrices else 1)
    # The last direction can be replaced in place only once the share has read it.
    stride = Stride(after(pace.share, over(1, unit)), -factor * length, *decays)
    # A gradient past the guard may have overflowed in that sum.
    most = _count(plan) * seen.gradient_rms * direction.rms
    heat = bound * over(jnp.nan_to_num(direction.along).clip(-most, most), unit) * (multiplier > 0)
    return stride, heat, state._replace(size=size, unit=unit, length=length)


@functools.partial(jax.jit, static_argnums=(0, 1))
def stepped(
    plan: LeafPlan, decays: bool, stride: Stride, direction: jax.Array, weights: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The update, the direction in its unit, and the update's squares for each row."""
    w = weights.astype(working_dtype(weights))
    u = plan.by_block(stride.per_unit) * direction.astype(w.dtype)
    update = plan.by_block(stride.step) * u
    if decays:
        # Cautious decay (Chen et al. 2025) never pulls against the step.
        plain = jnp.where(u == 0, 0, stride.decay)
        update += jnp.where((w.conj() * u).real > 0, stride.cautious, plain) * w
    return update, u, inner(plan, update, update)
