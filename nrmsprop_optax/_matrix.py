"""The direction of `nrmsprop_soap` for one matrix."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax import _side
from nrmsprop_optax._kernel import Coefficients
from nrmsprop_optax._numerics import clip_parts, moving_mean, nan_unless_finite, saturating_cast
from nrmsprop_optax._side import Side

_RESTING_SHARE = 0.25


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
    """The scalars of one step."""

    coefficients: Coefficients
    covariance_rate: ArrayLike
    power: ArrayLike
    rms: ArrayLike


def initial(sides: tuple[int, ...], kept: tuple[int, ...], dtype: DTypeLike) -> MatrixState:
    rows, columns = (_side.initial(*side, dtype) for side in zip(sides, kept, strict=True))
    return MatrixState(rows, columns, jnp.zeros([], dtype))


def _guarded(gradient: jax.Array, dtype: DTypeLike) -> jax.Array:
    """Clipped at 2⁴⁰ for float32, so that sums of whitened squares stay finite."""
    return clip_parts(gradient.astype(dtype), 2.0 ** (jnp.finfo(dtype).maxexp * 5 // 16))


@jax.jit  # Leaves of one shape share a trace.
def averaged(gradient: jax.Array, mu: jax.Array, rate: jax.Array) -> jax.Array:
    """μ ← b1 μ + (1 − b1) G, worked out in the dtype of `rate`."""
    mean = moving_mean(mu.astype(rate.dtype), _guarded(gradient, rate.dtype), rate)
    return saturating_cast(mean + nan_unless_finite(gradient), mu.dtype)


@jax.jit
def step(
    settings: Settings, gradient: jax.Array, mu: jax.Array, state: MatrixState
) -> tuple[jax.Array, MatrixState]:
    """The direction and the new state. `mu` has been `averaged` with this gradient."""
    c, dtype = settings.coefficients, state.energy.dtype
    g, mu = _guarded(gradient, dtype), mu.astype(dtype)
    state = _observed(settings, g - mu, state)
    return _direction(settings, c.mu_weight * mu + c.gradient_weight * g, state), state


def with_bases(state: MatrixState, rows: jax.Array, columns: jax.Array) -> MatrixState:
    return state._replace(
        rows=state.rows._replace(basis=rows), columns=state.columns._replace(basis=columns)
    )


def _scales(state: MatrixState) -> jax.Array:
    """The factors by which S₁ and S₂ multiply each entry.

    R is found and applied at the same scale. Otherwise a loud direction would slip past the basis.
    """
    return _side.scales(state.rows)[:, None] * _side.scales(state.columns)


def _observed(settings: Settings, residual: jax.Array, state: MatrixState) -> MatrixState:
    """X = S₁ (G − μ) S₂ joins each side's covariance, with the other side whitened."""
    rows, columns, energy = state
    x = residual * _scales(state)
    row_whitener, column_whitener = (_side.inverse(_side.correlations(s)) for s in (rows, columns))
    rates = settings.covariance_rate, settings.coefficients.nu_rate
    seen = _side.projected(rows, x, columns)
    return MatrixState(
        _side.observed(rows, seen, 0, column_whitener, rates),
        _side.observed(columns, seen, 1, row_whitener, rates),
        moving_mean(energy, jnp.mean(x**2), settings.coefficients.nu_rate),
    )


def _direction(settings: Settings, ahead: jax.Array, state: MatrixState) -> jax.Array:
    """Z = S₁ h(R₁) S₁ N S₂ h(R₂) S₂, with a root mean square of `rms`."""
    scales = _scales(state)
    z = ahead * scales
    size = jnp.sqrt(jnp.mean(z**2))
    # The rotations would move weights that have never had a gradient. Their signs are summed,
    # as `count_nonzero` would write out a whole matrix on a CPU.
    is_used, used = z != 0, jnp.abs(jnp.sign(z)).sum()
    rows, columns = _side.correlations(state.rows), _side.correlations(state.columns)
    z = _side.preconditioned(rows, z, columns, settings.power) * scales * is_used * _over(1, size)
    length = jnp.sqrt(_over((z**2).sum(), used))
    return z * _over(settings.rms * _liveliness(settings.coefficients, size, state.energy), length)


def _liveliness(c: Coefficients, size: jax.Array, energy: jax.Array) -> jax.Array:
    """1, or less for a mean that is fading: one far shorter than noise alone would give."""
    of_noise = jnp.sqrt(c.mu_rate / (2 - c.mu_rate) * c.nu_weight * energy + c.eps_root)
    return _over(size, jnp.maximum(_RESTING_SHARE * of_noise, size) + c.eps)


def _over(a: ArrayLike, b: jax.Array) -> jax.Array:
    return jnp.where(b == 0, 0, a / b)
