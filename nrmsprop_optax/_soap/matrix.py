"""The direction of `nrmsprop_soap` for one matrix."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._nrmsprop.kernel import Coefficients
from nrmsprop_optax._numerics import guarded, moving_mean, nan_unless_finite, over, saturating_cast
from nrmsprop_optax._soap import side
from nrmsprop_optax._soap.side import Side

_RESTING_SHARE = 0.25
_SIGN_SOFTNESS = 0.1


class MatrixState(NamedTuple):
    """NRMSProp's s for a parameter that is a matrix, or a stack of them: a product of two sides.

    Attributes:
        rows: The covariance of the rows.
        columns: That of the columns.
        energy: The moving mean of the residual's mean square, for each matrix.
    """

    rows: Side
    columns: Side
    energy: jax.Array


class Settings(NamedTuple):
    """The scalars of one step. `variance_rate` makes up for the steps that are not observed."""

    coefficients: Coefficients
    covariance_rate: ArrayLike
    variance_rate: ArrayLike
    power: ArrayLike
    rms: ArrayLike


def initial(sides: tuple[int, ...], kept: tuple[int, ...], dtype: DTypeLike) -> MatrixState:
    rows, columns = (side.initial(*each, dtype) for each in zip(sides, kept, strict=True))
    return MatrixState(rows, columns, jnp.zeros([], dtype))


@jax.jit  # Leaves of one shape share a trace.
def averaged(gradient: jax.Array, mu: jax.Array, settings: Settings) -> jax.Array:
    """μ ← b1 μ + (1 − b1) G, worked out in the dtype of the settings."""
    rate = jnp.asarray(settings.coefficients.mu_rate)
    mean = moving_mean(mu.astype(rate.dtype), guarded(gradient, rate.dtype), rate)
    return saturating_cast(mean + nan_unless_finite(gradient), mu.dtype)


@jax.jit
def residual(gradient: jax.Array, mu: jax.Array, settings: Settings) -> jax.Array:
    """G − μ, for a `mu` that has been `averaged` with this gradient."""
    dtype = jnp.result_type(settings.rms)
    return guarded(gradient, dtype) - mu.astype(dtype)


@jax.jit
def ahead(gradient: jax.Array, mu: jax.Array, settings: Settings) -> jax.Array:
    """N, likewise."""
    c, dtype = settings.coefficients, jnp.result_type(settings.rms)
    return c.mu_weight * mu.astype(dtype) + c.gradient_weight * guarded(gradient, dtype)


def _scales(state: MatrixState) -> jax.Array:
    """The factors by which S₁ and S₂ multiply each entry.

    R is found and applied at the same scale. Otherwise a loud direction would slip past the basis.
    """
    return side.scales(state.rows)[:, None] * side.scales(state.columns)


@jax.jit
def observed(settings: Settings, residual: jax.Array, state: MatrixState) -> MatrixState:
    """X = S₁ (G − μ) S₂ joins each side's covariance, with the other side whitened."""
    rows, columns, energy = state
    x = residual * _scales(state)
    row_whitener, column_whitener = (side.inverse(side.correlations(s)) for s in (rows, columns))
    rates = settings.covariance_rate, settings.variance_rate
    seen = side.projected(rows, x, columns)
    return MatrixState(
        side.observed(rows, seen, 0, column_whitener, rates),
        side.observed(columns, seen, 1, row_whitener, rates),
        moving_mean(energy, jnp.mean(x**2), settings.variance_rate),
    )


@jax.jit
def direction(
    settings: Settings, ahead: jax.Array, is_free: jax.Array, state: MatrixState
) -> jax.Array:
    """Z = S₁ h(R₁) S₁ N S₂ h(R₂) S₂, with a root mean square of `rms`.

    A weight that is not free follows its own sign, and stays out of the rotations.
    """
    scales = _scales(state)
    z = ahead * scales
    size = jnp.sqrt(jnp.mean(z**2))
    # A sign that is a little soft does not lead weights from zero to what looks like a wall.
    signs = over(z, jnp.abs(z) + _SIGN_SOFTNESS * size)
    # The rotations would also move weights that have never had a gradient.
    is_rotated = is_free & (z != 0)
    rows, columns = side.correlations(state.rows), side.correlations(state.columns)
    z = side.preconditioned(rows, z * is_free, columns, settings.power)
    z *= scales * is_rotated * over(1, size)
    length = jnp.sqrt(over((z**2).sum(), is_rotated.sum(dtype=z.dtype)))
    rms = settings.rms * _liveliness(settings.coefficients, size, state.energy)
    return jnp.where(is_free, z * over(rms, length), rms * signs)


def _liveliness(c: Coefficients, size: jax.Array, energy: jax.Array) -> jax.Array:
    """1, or less for a mean that is fading: one far shorter than noise alone would give."""
    of_noise = jnp.sqrt(c.mu_rate / (2 - c.mu_rate) * c.nu_weight * energy + c.eps_root)
    return over(size, jnp.maximum(_RESTING_SHARE * of_noise, size) + c.eps)
