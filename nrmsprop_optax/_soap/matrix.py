"""The direction of `nrmsprop_soap` for one matrix."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._cpu import sums
from nrmsprop_optax._nrmsprop.kernel import Coefficients
from nrmsprop_optax._numerics import moving_mean, over, saturating_cast
from nrmsprop_optax._soap import products, side
from nrmsprop_optax._soap.products import narrowed
from nrmsprop_optax._soap.side import Side

_RESTING_SHARE = 0.25
_SIGN_SOFTNESS = 0.1
_MUTED, _QUIET, _AUDIBLE = 2.0**-50, 2.0**-40, 2.0**-30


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


class Scales(NamedTuple):
    """The diagonals of S₁ and S₂.

    R is found and applied at the same scale. Otherwise a loud direction would slip past the basis.
    """

    rows: jax.Array
    columns: jax.Array

    @classmethod
    def of(cls, state: MatrixState) -> "Scales":
        return cls(side.scales(state.rows), side.scales(state.columns))

    def times(self, x: jax.Array) -> jax.Array:
        return x * self.rows[..., :, None] * self.columns[..., None, :]


class Tally(NamedTuple):
    """Sums for each row of a `rotated` matrix.

    They are of its squares and of its products with G, and they count its free entries and all
    that are not zero.
    """

    squares: jax.Array
    along: jax.Array
    free: jax.Array
    moving: jax.Array


class Gains(NamedTuple):
    """The factors on a free weight's entry, and on a held one's sign."""

    free: jax.Array
    held: jax.Array


class Measures(NamedTuple):
    """Of a direction, for each block: its inner product with G, and its root mean square.

    A held weight does not count in the first, and counts as a whole sign in the second.
    """

    along: jax.Array
    rms: jax.Array


def residual(settings: Settings, gradient: jax.Array, mu: jax.Array) -> jax.Array:
    """G − μ, for the μ that this gradient is about to give."""
    return (1 - settings.coefficients.mu_rate) * (gradient - mu.astype(gradient.dtype))


def averaged(settings: Settings, gradient: jax.Array, mu: jax.Array) -> tuple[jax.Array, jax.Array]:
    """μ ← b1 μ + (1 − b1) G, and the look-ahead mean N."""
    c = settings.coefficients
    mu = saturating_cast(moving_mean(mu.astype(gradient.dtype), gradient, c.mu_rate), mu.dtype)
    return mu, c.mu_weight * mu.astype(gradient.dtype) + c.gradient_weight * gradient


def observed(settings: Settings, x: jax.Array, state: MatrixState) -> MatrixState:
    """X = S₁ (G − μ) S₂ joins each side's covariance, with the other side whitened."""
    rows, columns, energy = state
    row_whitener, column_whitener = (side.inverse(side.correlations(s)) for s in (rows, columns))
    rates = settings.covariance_rate, settings.variance_rate
    seen = side.projected(rows.basis, x, columns.basis)
    # A GPU would otherwise merge the products that follow with these, into forms of their own.
    core, halves = jax.lax.optimization_barrier((seen.core, seen.halves))
    seen = seen._replace(core=core, halves=halves)
    return MatrixState(
        side.observed(rows, seen, 0, column_whitener, rates),
        side.observed(columns, seen, 1, row_whitener, rates),
        moving_mean(energy, side.summed_squares(x, energy.dtype, 1).sum() / x.size, rates[1]),
    )


def muted(z: jax.Array, is_free: jax.Array) -> jax.Array:
    """A held weight's entry becomes too small to reach the others, and yet remembers its size."""
    return narrowed(jnp.where(is_free, z, _MUTED * z))


def change(settings: Settings, z: jax.Array, state: MatrixState) -> jax.Array:
    rows, columns = side.correlations(state.rows), side.correlations(state.columns)
    return side.preconditioned(rows, z, columns, settings.power)


def rotated(
    is_additive: bool,
    gradient: jax.Array,
    z: jax.Array,
    change: jax.Array,
    is_free: jax.Array,
    scales: Scales,
    per_size: jax.Array,
) -> tuple[jax.Array, Tally]:
    """S₁ h(R₁) Z h(R₂) S₂ / size, for Z = S₁ N S₂ whose root mean square is that size.

    A held entry becomes a quiet sign, and a free one is either audible or zero, so the result says
    which is which. A zero stays one, or a weight that never had a gradient would move.
    """
    dtype = z.dtype
    z, change = (x.astype(per_size.dtype) * per_size for x in (z, change))
    # A sign that is a little soft does not lead weights from zero to what looks like a wall.
    signs = _QUIET * z / (abs(z) + _SIGN_SOFTNESS * _MUTED)
    x = scales.times(z + change if is_additive else change)
    x = jnp.where(is_free, jnp.where(jnp.minimum(abs(z), abs(x)) <= _AUDIBLE, 0, x), signs)
    along = (gradient.astype(x.dtype) * x).sum(1)
    counts = sums([mask.astype(jnp.int32) for mask in (is_free & (abs(z) > _AUDIBLE), z != 0)], [1])
    tally = Tally((x**2).sum(1), along, *(n.astype(x.dtype) for n in counts))
    return products.written(x, dtype), tally


def gains(
    settings: Settings, count: int, tally: Tally, size: jax.Array, energy: jax.Array
) -> tuple[Gains, Measures]:
    # G was not guarded. A CPU is also slow if nothing comes between that sum and this one.
    tally = tally._replace(along=jnp.nan_to_num(tally.along))
    squares, along, free, moving = (x.sum() for x in tally)
    rms = jnp.asarray(settings.rms) * _liveliness(settings.coefficients, size, energy)
    gain = rms * jnp.sqrt(over(free, squares))
    return Gains(gain, rms / _QUIET), Measures(gain * along, rms * jnp.sqrt(moving / count))


def direction(rotated: jax.Array, gains: Gains) -> jax.Array:
    """Free weights have a root mean square of `rms`. A held one follows its own sign."""
    return jnp.where(abs(rotated) >= _AUDIBLE, gains.free, gains.held) * rotated


def _liveliness(c: Coefficients, size: jax.Array, energy: jax.Array) -> jax.Array:
    """1, or less for a mean that is fading: one far shorter than noise alone would give."""
    of_noise = jnp.sqrt(c.mu_rate / (2 - c.mu_rate) * c.nu_weight * energy + c.eps_root)
    return over(size, jnp.maximum(_RESTING_SHARE * of_noise, size) + c.eps)
