"""The share of the bound that the whole model takes. It sees only two sums from each step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._numerics import moving_mean, over

MOST = 4.0

_STAKE = 2.0
_GROWTH = 2.0
_GROWTH_PAST_THE_BOUND = 0.01
_LEAST, _LEAST_IN_A_SHORT_RUN, _SHORT_RUN = 0.01, 0.15, 5.0
_LEAST_WITH_NO_END = 0.03  # Its bound is about a third of that of a run which ends now.
_HEAT_STEPS = 10


class ShareState(NamedTuple):
    """The numbers that `auto_step_length` keeps for the whole model.

    Attributes:
        value: The last step, as a share of the bound.
        least: The share that is given before anything has been gained.
        gain: How far the loss has fallen, judged from the gradients.
        best: The largest gain so far.
        heat: A moving mean of what a step of the whole bound would take off its own batch's loss.
        hottest: The largest heat so far.
    """

    value: jax.Array
    least: jax.Array
    gain: jax.Array
    best: jax.Array
    heat: jax.Array
    hottest: jax.Array


def initial(steps: ArrayLike | None, dtype: DTypeLike) -> ShareState:
    """A short run has no time to earn its warm-up, so it starts higher."""
    least: ArrayLike = _LEAST_WITH_NO_END
    if steps is not None:
        least = jnp.clip(_SHORT_RUN / steps, _LEAST, _LEAST_IN_A_SHORT_RUN)
    zeros = ShareState(*(jnp.zeros([], dtype) for _ in ShareState._fields))
    return zeros._replace(least=jnp.asarray(least, dtype))


def judged(state: ShareState, slope: jax.Array, schedule: jax.Array) -> ShareState:
    """`slope` is what the last step took off a fresh batch's loss, before its `schedule`."""
    slope = jnp.where(schedule > 0, slope, 0)
    gain = state.gain + schedule * slope
    best = jnp.maximum(state.best, gain)
    # With the present heat, gradients that fade would make a long step look cheap.
    paid = _STAKE * over(best, state.hottest)
    # Rprop with a soft sign. It falls faster than it rises, so noise holds it at the bound.
    agreement = jnp.clip(over(slope, state.heat * state.value), -1, _GROWTH_PAST_THE_BOUND)
    ceiling = jnp.clip(state.value * jnp.exp(agreement), 1, MOST)
    value = jnp.minimum(state.least + jnp.minimum(paid, _GROWTH * state.value), ceiling)
    return state._replace(value=value, gain=gain, best=best)


def heated(state: ShareState, heat: jax.Array, age: jax.Array) -> ShareState:
    """The second step's heat replaces the first's, whose gradient could not be checked."""
    rate = 1 / jnp.clip(age, 1, _HEAT_STEPS).astype(heat.dtype)
    mean = moving_mean(state.heat, jnp.abs(heat), rate)
    hottest = jnp.maximum(jnp.where(age > _HEAT_STEPS, state.hottest, 0), mean)
    return state._replace(heat=mean, hottest=hottest)
