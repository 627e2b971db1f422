"""How Rprop finds the step length of each block of one parameter. It knows nothing of trees.

A block is one matrix of a stack, or the whole of a parameter that is no matrix.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from nrmsprop_optax._layout import Layout
from nrmsprop_optax._numerics import saturating_cast, working_dtype

# The bound's factor, and the power of the run's length by which it falls.
_MATRIX_BOUND, _VECTOR_BOUND = (0.58, 0.45), (5.0, 2 / 3)
_DECAY = 4.5
_FIRST_SHARE = 0.03
_GROWTH, _SHRINKAGE = 1.4, 0.5
_MEMORY = 0.3
_WARM_UP = 0.04  # The longest part of a run that steady growth takes to reach the bound.
_SLACK_BELOW_PEAK, _SLACK_ABOVE_BOUND = 10.0, 100.0
_SHARE_LIMITS = (1e-6, 1e10)


class BlockState(NamedTuple):
    """What `auto_step_length` keeps for a parameter, with one value for each of its matrices.

    Attributes:
        size: The root mean square of the weights when their first direction came.
        agreement: A moving sum of the gradient's inner products with the direction before it.
        share: Rprop's step, as a share of the bound.
        peak: The largest share, up to 1, that Rprop has grown to.
        unit: The largest root mean square that the direction has had.
        length: The root mean square of the last step, if its direction was as long as `unit`.
    """

    size: jax.Array
    agreement: jax.Array
    share: jax.Array
    peak: jax.Array
    unit: jax.Array
    length: jax.Array


class Clock(NamedTuple):
    """The scalars of one step. `left` is the part of the run that is still to come."""

    steps: ArrayLike
    left: ArrayLike
    multiplier: ArrayLike


def initial(zeros: jax.Array) -> BlockState:
    state = BlockState(*(jnp.copy(zeros) for _ in BlockState._fields))
    return state._replace(share=zeros + _FIRST_SHARE)


def block_axes(layout: Layout | None, ndim: int) -> tuple[int, ...]:
    return layout.axes[1] + layout.axes[2] if layout else tuple(range(ndim))


@functools.partial(jax.jit, static_argnums=(0, 1))  # Leaves of one shape share a trace.
def step(
    layout: Layout | None,
    decays: bool,
    clock: Clock,
    gradient: jax.Array,
    direction: jax.Array,
    weights: jax.Array,
    last: jax.Array,
    state: BlockState,
) -> tuple[jax.Array, jax.Array, BlockState]:
    """The update, the direction as it is stored, and the new state."""
    dtype, axes = state.share.dtype, block_axes(layout, last.ndim)
    steps, left, multiplier = (jnp.asarray(x, dtype) for x in clock)
    g, u, w = (x.astype(working_dtype(weights)) for x in (gradient, direction, weights))

    count = max(math.prod(w.shape[axis] for axis in axes), 1)

    def rms(x: jax.Array) -> jax.Array:
        square = (x.conj() * x).real.sum(axes).astype(dtype) / count
        return jnp.where(square == 0, 0, jnp.sqrt(jnp.where(square == 0, 1, square)))

    # Guarding the sum costs no pass over the weights. Half of the range leaves room to add to it.
    slope = jnp.nan_to_num((g.conj() * last).real.sum(axes).astype(dtype)) / 2
    state = _adapted(state, slope, steps)
    size, unit = jnp.where(state.unit == 0, rms(w), state.size), jnp.maximum(state.unit, rms(u))

    # Weights that start at zero need a scale too, and this is about that of usual ones.
    scale = jnp.maximum(jnp.maximum(size, rms(w) / 2), count**-0.25)
    reach = jnp.maximum(jnp.clip(state.share, state.peak, 1), state.share / _SLACK_ABOVE_BOUND)
    factor, power = _MATRIX_BOUND if layout else _VECTOR_BOUND
    length = multiplier * left * reach * scale * (factor / steps**power)
    length = jnp.where(unit == 0, state.length, length)
    update = -jnp.expand_dims(length / jnp.where(unit == 0, 1, unit), axes) * u
    if decays:
        # Cautious decay (Chen et al. 2025): it never pulls against the step.
        shrinking = jnp.where((w.conj() * u).real > 0, w, 0)
        update -= jnp.expand_dims(left**2 * state.peak * _DECAY / steps, axes) * shrinking
    state = state._replace(size=size, unit=unit, length=length)
    return saturating_cast(update, gradient.dtype), saturating_cast(u, last.dtype), state


def _adapted(state: BlockState, slope: jax.Array, steps: jax.Array) -> BlockState:
    """Rprop: the share grows while the loss still falls along the last step, and else shrinks."""
    agreement = _MEMORY * state.agreement + slope
    # Without a gradient there is no news, so an earlier agreement must not go on counting.
    grows, shrinks = (agreement > 0) & (slope != 0), (agreement < 0) & (slope != 0)
    hurried = jnp.minimum(jnp.exp(-math.log(_FIRST_SHARE) / (_WARM_UP * steps)), 1 / state.share)
    growth = jnp.maximum(_GROWTH, hurried)
    share = state.share * jnp.where(grows, growth, jnp.where(shrinks, _SHRINKAGE, 1))
    share = jnp.clip(jnp.maximum(share, state.peak / _SLACK_BELOW_PEAK), *_SHARE_LIMITS)
    # Steps keep the peak's length. Following the share down would chase the next step's loss.
    peak = jnp.where(grows, jnp.clip(share, state.peak, 1), state.peak)
    return state._replace(agreement=agreement, share=share, peak=peak)
