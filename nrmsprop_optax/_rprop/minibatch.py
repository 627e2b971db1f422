"""Rprop for noisy gradients."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from nrmsprop_optax import _checks
from nrmsprop_optax._numerics import (
    chain_in_working_precision,
    moving_mean,
    nan_unless_finite,
    squarable,
    widened,
)
from nrmsprop_optax._rprop import step_sizes as sizes
from nrmsprop_optax._trees import map_leaves

_LONGEST_WINDOW = 2**15 - 1  # The votes of a window are counted in int16.


class MinibatchRpropState(NamedTuple):
    """State of `minibatch_rprop`. Complex leaves gain a last axis for their two parts.

    Attributes:
        position: Updates made in the current window.
        step_sizes: The step Δ of each weight.
        mean: Moving mean of the gradients.
        votes: The int16 sum of the directions taken in the current window.
        signs: The int8 sign of the previous window's votes.
    """

    position: jax.Array
    step_sizes: optax.Updates
    mean: optax.Updates
    votes: optax.Updates
    signs: optax.Updates


def minibatch_rprop(
    learning_rate: ArrayLike = 1e-3,
    eta_minus: ArrayLike = 0.7,
    eta_plus: ArrayLike = 1.2,
    min_step_size: ArrayLike = 1e-6,
    max_step_size: ArrayLike | None = None,
    *,
    momentum: ArrayLike = 0.9,
    window: ArrayLike = 100,
) -> optax.GradientTransformationExtraArgs:
    """Rprop for mini-batch gradients.

    Batch noise flips signs at random, which shrinks the steps of `rprop` to nothing. This rule
    takes a sign step on every batch, and adapts Δ only after each `window` batches, from the
    weight's net moves over the last two windows:

        Δ ← eta_plus · Δ      where the two have the same sign
        Δ ← eta_minus · Δ     where they have opposite signs
        Δ ← clip(Δ, min_step_size, max_step_size)

    The step follows a moving mean of the gradients, because a sign alone ignores the rare,
    large gradients that correct confident mistakes. With `momentum=0` this is S-Rprop.

        m ← momentum · m + (1 − momentum) g
        update = −sign(m) · Δ, or 0 where g is 0

    Args:
        learning_rate: The first step size of every weight. It cannot be a schedule.
        eta_minus: Factor on a step whose net move changed sign, in (0, 1).
        eta_plus: Factor on a step whose net move kept its sign, above 1.
        min_step_size: Lower bound on the steps.
        max_step_size: Upper bound on the steps. By default `learning_rate`, which then plays
            the part of Adam's rate.
        momentum: Decay of the mean gradient, in [0, 1).
        window: Batches between adaptations, from 1 to 32,767.

    Returns:
        A transformation whose updates have the dtype of the gradients.

    Raises:
        ValueError: If an argument is out of range.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import minibatch_rprop
        >>> solver = minibatch_rprop(0.1, max_step_size=1.0, window=2)
        >>> state = solver.init(jnp.array(0.0))
        >>> for _ in range(5):
        ...     update, state = solver.update(jnp.array(3.0), state)
        ...     print(f"{update:.2f}", end=";")
        -0.10;-0.10;-0.10;-0.10;-0.12;
    """
    first_step = sizes.checked_first_step(learning_rate, "minibatch_rprop")
    if max_step_size is None:
        max_step_size = widened(first_step)
    rule = sizes.checked_rule(eta_minus, eta_plus, min_step_size, max_step_size)
    mean_rate = 1 - _checks.decay("momentum", momentum)
    window = _checks.positive_integer("window", window)
    _checks.check_range("window", window, lambda x: x <= _LONGEST_WINDOW, "at most 32,767")

    def init(params: optax.Params) -> MinibatchRpropState:
        step_sizes = sizes.initial_step_sizes(params, first_step)
        return MinibatchRpropState(
            position=jnp.zeros([], jnp.int32),
            step_sizes=step_sizes,
            mean=optax.tree.zeros_like(step_sizes),
            votes=optax.tree.zeros_like(step_sizes, jnp.int16),
            signs=optax.tree.zeros_like(step_sizes, jnp.int8),
        )

    def update(
        updates: optax.Updates, state: MinibatchRpropState, params: optax.Params | None = None
    ) -> Any:
        del params
        return _update_tree(rule, mean_rate, window, updates, state)

    return chain_in_working_precision(optax.GradientTransformation(init, update), optax.scale(-1.0))


@jax.jit
def _update_tree(
    rule: sizes.StepRule,
    mean_rate: jax.Array,
    window: jax.Array,
    gradients: optax.Updates,
    state: MinibatchRpropState,
) -> tuple[optax.Updates, MinibatchRpropState]:
    # A full window is settled on the next update, so that the move reads the new steps.
    full = state.position >= window
    step = functools.partial(_update_leaf, rule, mean_rate, full)
    updates, *per_weight = map_leaves(step, gradients, *state[1:])
    return updates, MinibatchRpropState(jnp.where(full, 0, state.position) + 1, *per_weight)


@jax.jit  # Leaves of one shape share a trace.
def _update_leaf(
    rule: sizes.StepRule,
    mean_rate: jax.Array,
    full: jax.Array,
    gradient: jax.Array,
    steps: jax.Array,
    mean: jax.Array,
    votes: jax.Array,
    signs: jax.Array,
) -> tuple[jax.Array, ...]:
    net_signs = sizes.signs_of(votes)
    steps = sizes.adapted(steps, jnp.where(full, net_signs * signs, 0), rule)
    parts = widened(sizes.split_parts(gradient))
    parts = (squarable(parts, mean.dtype) + nan_unless_finite(parts)).astype(mean.dtype)
    steps = sizes.with_nans_of(parts, steps)
    mean = moving_mean(mean, parts, mean_rate.astype(mean.dtype))
    # The mean of a dead unit keeps its sign as it fades, and would move it at full speed.
    direction = jnp.where(parts == 0, 0, sizes.signs_of(mean))
    return (
        sizes.as_update(direction * steps, gradient),
        steps,
        mean,
        jnp.where(full, 0, votes) + direction,
        jnp.where(full, net_signs, signs),
    )
