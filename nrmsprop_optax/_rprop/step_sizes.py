"""The per-weight step sizes that every member of the Rprop family adapts."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from nrmsprop_optax import _checks
from nrmsprop_optax._numerics import saturating_cast, working_dtype


class StepRule(NamedTuple):
    """How a step size shrinks and grows, and its bounds."""

    eta_minus: ArrayLike
    eta_plus: ArrayLike
    min_step_size: ArrayLike
    max_step_size: ArrayLike


def checked_rule(
    eta_minus: ArrayLike, eta_plus: ArrayLike, min_step_size: ArrayLike, max_step_size: ArrayLike
) -> StepRule:
    smallest = _checks.non_negative("min_step_size", min_step_size)
    floor = 0.0 if isinstance(smallest, jax.core.Tracer) else complex(smallest).real
    return StepRule(
        _checks.constant("eta_minus", eta_minus, lambda x: 0 < x < 1, "in (0, 1)"),
        _checks.constant("eta_plus", eta_plus, lambda x: x > 1, "above 1"),
        smallest,
        _checks.constant(
            "max_step_size", max_step_size, lambda x: x >= floor, "at least min_step_size"
        ),
    )


def checked_first_step(learning_rate: Any, optimizer: str) -> ArrayLike:
    if callable(learning_rate):
        raise ValueError(
            f"learning_rate is only the first step size of {optimizer}, so it cannot be a "
            "schedule. To scale every step, use "
            f"optax.chain({optimizer}(), optax.scale_by_schedule(schedule))."
        )
    first_step: ArrayLike = _checks.rate("learning_rate", learning_rate)
    return first_step


def split_parts(x: jax.Array) -> jax.Array:
    """Puts the real and imaginary parts of a complex array on a new last axis."""
    return jnp.stack([x.real, x.imag], axis=-1) if jnp.iscomplexobj(x) else x


def as_update(move: jax.Array, gradient: jax.Array) -> jax.Array:
    """Gives a move the gradient's shape and dtype."""
    if jnp.iscomplexobj(gradient):
        move = jax.lax.complex(move[..., 0], move[..., 1])
    return saturating_cast(move, gradient.dtype)


def initial_step_sizes(params: Any, first_step: ArrayLike) -> Any:
    def fill(param: jax.Array) -> jax.Array:
        zeros = split_parts(jnp.zeros_like(param, working_dtype(param)))
        return zeros + jnp.asarray(first_step, zeros.dtype)

    return jax.tree.map(fill, params)


def signs_of(x: jax.Array) -> jax.Array:
    """−1, 0 or 1 as int8, and 0 for NaN."""
    return (x > 0).astype(jnp.int8) - (x < 0).astype(jnp.int8)


def adapted(step_sizes: jax.Array, agreement: jax.Array, rule: StepRule) -> jax.Array:
    """Grows the steps where `agreement` is positive, and shrinks them where it is negative."""
    shrink, grow, smallest, largest = (jnp.asarray(x, step_sizes.dtype) for x in rule)
    largest = jnp.minimum(largest, jnp.finfo(step_sizes.dtype).max)
    factor = jnp.where(agreement > 0, grow, jnp.where(agreement < 0, shrink, 1))
    return jnp.clip(step_sizes * factor, smallest, largest)


def with_nans_of(gradient: jax.Array, step_sizes: jax.Array) -> jax.Array:
    """Makes a step NaN where its gradient is, since an int8 sign cannot be.

    It divides because XLA never duplicates a division: the steps are then written once, in
    place. Otherwise XLA copies the old steps, to work out the new ones again for the parameters.
    """
    return step_sizes / jnp.where(jnp.isnan(gradient), jnp.nan, 1).astype(step_sizes.dtype)
