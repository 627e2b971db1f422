"""How Rprop finds the step length of each block of one parameter. It knows nothing of trees.

A block is one matrix of a stack, or the whole of a parameter that is no matrix.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from nrmsprop_optax._layout import Layout
from nrmsprop_optax._numerics import saturating_cast, squarable, working_dtype

_BOUND = 0.75
_DECAY = 1.4
_FIRST_SHARE = 0.05
_GROWTH, _SHRINKAGE = 1.2, 0.5  # Rprop's.
_SLACK = 10.0  # How far the share may fall below the peak, or rise above 1, without effect.
_SHARE_LIMITS = (1e-6, 1e9)


class BlockState(NamedTuple):
    """What `auto_step_length` keeps for a parameter, with one value for each of its matrices.

    Attributes:
        share: Rprop's step, as a share of the bound.
        peak: The largest share, up to 1, that Rprop has grown to.
        unit: The largest root mean square that the direction has had.
        length: The root mean square of the last step, if its direction was as long as `unit`.
    """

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
    return BlockState(zeros + _FIRST_SHARE, *(jnp.copy(zeros) for _ in range(3)))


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

    def rms(x: jax.Array) -> jax.Array:
        square = (x.conj() * x).real.sum(axes) / max(math.prod(x.shape[n] for n in axes), 1)
        return jnp.where(square == 0, 0, jnp.sqrt(jnp.where(square == 0, 1, square))).astype(dtype)

    # Rprop: the share grows while the loss still falls along the last step, and else shrinks.
    slope = (squarable(g, dtype).conj() * last).real.sum(axes)
    share = state.share * jnp.select([slope > 0, slope < 0], [_GROWTH, _SHRINKAGE], 1)
    share = jnp.clip(jnp.maximum(share, state.peak / _SLACK), *_SHARE_LIMITS).astype(dtype)
    # Following the share down would chase the next step's loss, and not the run's.
    peak = jnp.where(slope > 0, jnp.clip(share, state.peak, 1), state.peak)
    reach = jnp.maximum(jnp.clip(share, peak, 1), share / _SLACK)

    unit = jnp.maximum(state.unit, rms(u))
    bound = _BOUND / jnp.sqrt(steps) * jnp.maximum(rms(w) / 2, _least_size(layout, w))
    length = jnp.where(unit == 0, 0, multiplier * left * reach * bound)
    update = -jnp.expand_dims(length / jnp.where(unit == 0, 1, unit), axes) * u
    if decays:
        update -= jnp.expand_dims(left * peak * _DECAY / steps, axes) * w
    new = BlockState(share, peak, unit, length)
    return saturating_cast(update, gradient.dtype), saturating_cast(u, last.dtype), new


def _least_size(layout: Layout | None, weights: Any) -> float:
    """About the size that a weight usually has. Weights that start at zero need some scale."""
    if layout is None:
        return float(max(weights.size, 1) ** -0.25)
    shorter, longer = sorted(layout.sides)
    return float(longer**-0.5 * (longer / shorter) ** 0.125)
