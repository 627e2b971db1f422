"""The update of one leaf, shared by every member of the NRMSProp family."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._numerics import (
    moving_mean,
    nan_unless_finite,
    real_dtype,
    saturating_cast,
    squarable,
    working_dtype,
)
from nrmsprop_optax._trees import map_leaves


class ScaleByNRMSPropState(NamedTuple):
    """State of NRMSProp.

    Attributes:
        count: Updates made so far, as an int32 that saturates.
        mu: Moving mean of the gradients.
        nu: Moving mean of the squared distance between gradient and `mu`: the paper's s.
    """

    count: jax.Array  # type: ignore[assignment]  # Optax's name for it hides tuple.count.
    mu: optax.Updates
    nu: optax.Updates


class Coefficients(NamedTuple):
    """The scalars of one step. A rate is one minus a decay."""

    mu_rate: ArrayLike
    nu_rate: ArrayLike
    mu_weight: ArrayLike
    gradient_weight: ArrayLike
    nu_weight: ArrayLike
    eps: ArrayLike
    eps_root: ArrayLike
    floor_weight: ArrayLike | None = None  # The root is at least |floor_weight · μ|.


def one_minus_power(rate: ArrayLike, step: ArrayLike) -> jax.Array:
    """1 − (1 − rate)^step, without the cancellation that a decay near 1 would cause."""
    return -jnp.expm1(step * jnp.log1p(jnp.negative(rate)))


def initial_moments(params: optax.Params, mu_dtype: DTypeLike | None) -> ScaleByNRMSPropState:
    def init_mu(param: jax.Array) -> jax.Array:
        # A real `mu_dtype` would drop the imaginary part of a complex leaf.
        if mu_dtype is None or jnp.iscomplexobj(param):
            return jnp.zeros_like(param, working_dtype(param))
        return jnp.zeros_like(param, jax.dtypes.canonicalize_dtype(mu_dtype))

    return ScaleByNRMSPropState(
        count=jnp.zeros([], jnp.int32),
        mu=jax.tree.map(init_mu, params),
        nu=jax.tree.map(lambda p: jnp.zeros_like(p, real_dtype(working_dtype(p))), params),
    )


def nrmsprop_transformation(
    coefficients: Callable[..., Coefficients],
    hyperparameters: tuple[ArrayLike, ...],
    mu_dtype: DTypeLike | None = None,
) -> optax.GradientTransformationExtraArgs:
    """The rule whose scalars at step t are `coefficients(t, *hyperparameters)`."""

    def init(params: optax.Params) -> ScaleByNRMSPropState:
        return initial_moments(params, mu_dtype)

    def update(
        updates: optax.Updates,
        state: ScaleByNRMSPropState,
        params: optax.Params | None = None,
        **extra_args: Any,
    ) -> tuple[optax.Updates, ScaleByNRMSPropState]:
        del params, extra_args
        result: tuple[optax.Updates, ScaleByNRMSPropState] = _update_tree(
            coefficients, hyperparameters, updates, state
        )
        return result

    return optax.GradientTransformationExtraArgs(init, update)


@functools.partial(jax.jit, static_argnums=0)
def _update_tree(
    coefficients: Callable[..., Coefficients],
    hyperparameters: tuple[ArrayLike, ...],
    gradients: optax.Updates,
    state: ScaleByNRMSPropState,
) -> tuple[optax.Updates, ScaleByNRMSPropState]:
    count = optax.safe_increment(state.count)
    step = functools.partial(update_leaf, coefficients(count.astype(float), *hyperparameters))
    updates, mu, nu = map_leaves(step, gradients, state.mu, state.nu)
    return updates, ScaleByNRMSPropState(count, mu, nu)


@jax.jit  # Leaves of one shape share a trace.
def update_leaf(
    scalars: Coefficients, gradient: jax.Array, mu: jax.Array, nu: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    c: Coefficients = jax.tree.map(lambda scalar: jnp.asarray(scalar, nu.dtype), scalars)
    dtype = jnp.result_type(gradient, mu, nu)
    g = squarable(gradient.astype(dtype), nu.dtype)

    # `nu` and the update read the new `mu` alone, so XLA overwrites the state in place.
    new_mu = moving_mean(mu.astype(dtype), g, c.mu_rate) + nan_unless_finite(gradient)
    new_nu = moving_mean(nu, _squared(g - new_mu), c.nu_rate)

    direction = c.mu_weight * new_mu + c.gradient_weight * g
    spread = c.nu_weight * new_nu
    if c.floor_weight is not None:
        spread = jnp.maximum(spread, _squared(jnp.multiply(c.floor_weight, new_mu)))
    update = direction / _denominator(spread + c.eps_root, c.eps)
    return (
        saturating_cast(update, gradient.dtype),
        saturating_cast(new_mu, mu.dtype),
        new_nu.astype(nu.dtype),
    )


def _squared(x: jax.Array) -> jax.Array:
    return (x.conj() * x).real


def _denominator(spread: jax.Array, eps: ArrayLike) -> jax.Array:
    """√spread + eps, with a finite slope at 0, and 1 in place of a zero."""
    is_zero = spread == 0
    at_zero = jnp.where(eps == 0, 1, eps)
    return jnp.where(is_zero, at_zero, jnp.sqrt(jnp.where(is_zero, 1, spread)) + eps)
