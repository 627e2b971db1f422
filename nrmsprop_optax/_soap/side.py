"""One side of one matrix: its rows or its columns. It knows nothing of trees.

Its rows are first evened out by S = D^−¼, where the diagonal D holds their variances. Their
covariance R then has the eigenvalues λ along the k columns of a basis P, and one value ρ in every
other direction. A whole side, whose k is its length n, needs neither S nor ρ.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._numerics import moving_mean
from nrmsprop_optax._soap import products
from nrmsprop_optax._soap.products import across

# Variances are relative to their mean, and so are these.
_DIAGONAL_FLOOR = 0.1
_REST_FLOOR = 0.01
_WHITENING_FLOOR = 1e-3
_POWER_FLOOR = 0.1
_REST_TRUST = 0.8  # Outside the basis nothing is decorrelated, so steps there are shorter.


class Side(NamedTuple):
    """What `nrmsprop_soap` keeps for the rows or the columns of a parameter.

    The first axis of each array numbers the parameter's matrices. C is the side's covariance in one
    step, n its length, and k the number of directions that it keeps.

    Attributes:
        basis: P (n × k), with orthonormal columns.
        image: The moving mean of C P (n × k).
        level: The moving mean of the mean of C's diagonal.
        variances: The moving mean of each row's own variance (n), or `None` if k = n.
    """

    basis: jax.Array
    image: jax.Array
    level: jax.Array
    variances: jax.Array | None


class Spectrum(NamedTuple):
    """A symmetric matrix that is never formed: rest · I + basis · (along − rest) · basisᵀ."""

    basis: jax.Array
    along: jax.Array
    rest: jax.Array | None


class Projected(NamedTuple):
    """A matrix x, the bases `written` for it, the halves xᵀ P₁ and x P₂, and the core P₁ᵀ x P₂."""

    x: jax.Array
    bases: tuple[jax.Array, jax.Array]
    halves: tuple[jax.Array, jax.Array]
    core: jax.Array


def initial(length: int, kept: int, dtype: DTypeLike) -> Side:
    if kept == length:
        basis, variances = jnp.eye(length, dtype=dtype), None
    else:
        # A cosine basis with random signs: orthonormal as it stands, and blind to no direction.
        places = (jnp.arange(length, dtype=dtype) + 0.5) * (math.pi / length)
        waves = jnp.cos(places[:, None] * jnp.arange(1, kept + 1, dtype=dtype))
        signs = jax.random.rademacher(jax.random.key(0), (length, 1), dtype)
        basis, variances = math.sqrt(2 / length) * signs * waves, jnp.zeros(length, dtype)
    return Side(basis, jnp.zeros_like(basis), jnp.zeros([], dtype), variances)


def relative(x: jax.Array, mean: jax.Array) -> jax.Array:
    """x / mean, or ones before the first gradient."""
    is_empty = mean <= jnp.finfo(mean.dtype).tiny
    return x * jnp.where(is_empty, 0, 1 / mean) + is_empty


def scales(side: Side) -> jax.Array:
    """The diagonal of S."""
    if side.variances is None:
        return jnp.ones(len(side.basis), side.basis.dtype)
    diagonal = relative(side.variances, side.variances.mean()) + _DIAGONAL_FLOOR
    return jax.lax.rsqrt(jnp.sqrt(diagonal))


def correlations(side: Side) -> Spectrum:
    """R, whose eigenvalues have a mean of 1."""
    length, kept = side.basis.shape
    along = relative(jnp.abs(products.inner(side.basis, side.image, 0)), side.level)
    if kept == length:
        return Spectrum(side.basis, along, None)
    rest = jnp.maximum((length - along.sum()) / (length - kept), _REST_FLOOR)
    return Spectrum(side.basis, along, rest)


def inverse(r: Spectrum) -> Spectrum:
    rest = None if r.rest is None else 1 / (r.rest + _WHITENING_FLOOR)
    return Spectrum(r.basis, 1 / (r.along + _WHITENING_FLOOR), rest)


def summed_squares(x: jax.Array, dtype: DTypeLike, axis: int) -> jax.Array:
    # So that a sum of these sums reads them, and not x again.
    sums: jax.Array = jax.lax.optimization_barrier((x.astype(dtype) ** 2).sum(axis))
    return sums


def projected(rows: jax.Array, x: jax.Array, columns: jax.Array) -> Projected:
    """Onto the bases of the rows and of the columns."""
    # A GPU would otherwise read the wide bases again.
    bases = products.written(rows, x.dtype), products.written(columns, x.dtype)
    halves = across(x, bases[0], 0), across(x, bases[1], 1)
    # From the half that a step needs anyway or, if it needs both, from the shorter.
    (n, first), (m, second) = rows.shape, columns.shape
    if second < m and (first == n or m <= n):
        return Projected(x, bases, halves, products.product(halves[0].T, columns))
    return Projected(x, bases, halves, products.product(rows.T, halves[1]))


def observed(
    side: Side, seen: Projected, axis: int, whitener: Spectrum, rates: tuple[ArrayLike, ArrayLike]
) -> Side:
    """Adds C = x W xᵀ / m for axis 0, or xᵀ W x / m for axis 1, as in KL-Shampoo (Lin et al. 2025).

    W is the `whitener` of the other side, whose length is m. Only C P and the diagonal of C are
    formed.
    """
    (basis, along, rest), (rate, variance_rate) = whitener, rates
    x, own, other = seen.x, seen.halves[axis], seen.halves[1 - axis]
    weights = along if rest is None else along - rest
    core = weights[:, None] * (seen.core.T if axis == 0 else seen.core)
    squares = products.exact_product(other**2, weights)
    if rest is None:
        image = products.product(other, core)
    else:
        # The two terms nearly cancel in a strong direction, so this small product is not rounded.
        image = across(x, products.plus(rest * own, products.exact_product(basis, core)), 1 - axis)
        plain = rest * summed_squares(x, rest.dtype, 1 - axis)
        # The true sum is never below this floor, but a rounded one could be.
        squares = jnp.maximum(plain + squares, plain * (_REST_FLOOR / len(basis)))
    image, squares = image / len(basis), squares / len(basis)
    variances = side.variances
    if variances is not None:
        variances = moving_mean(variances, squares / scales(side) ** 2, variance_rate)
    level = moving_mean(side.level, squares.mean(), rate)
    return Side(side.basis, moving_mean(side.image, image, rate), level, variances)


def preconditioned(rows: Spectrum, z: jax.Array, columns: Spectrum, power: ArrayLike) -> jax.Array:
    """A multiple of h(R₁) z h(R₂), less z if neither side is whole, in the dtype of z.

    Only the last product writes a matrix as large as z.
    """
    _, bases, (left, right), core = projected(rows.basis, z, columns.basis)
    first, second = _gains(rows, power), _gains(columns, power)
    core = first[:, None] * core * second
    # The result is P₁ leftᵀ + right P₂ᵀ. The core joins the shorter of those that there are.
    halves = {0: left * first, 1: right * second}
    halves = {axis: halves[axis] for axis, r in enumerate((columns, rows)) if r.rest is not None}
    axis = min(halves, key=lambda axis: len(halves[axis]), default=0)
    through = (columns.basis, core.T) if axis == 0 else (rows.basis, core)
    halves[axis] = products.plus(halves.get(axis, 0), products.product(*through))
    terms = [(bases[0], x) if axis == 0 else (x, bases[1]) for axis, x in halves.items()]
    a, b = map(list, zip(*terms, strict=True))
    return products.outer(a, b, z.dtype)


def _gains(r: Spectrum, power: ArrayLike) -> jax.Array:
    """The g for which h(R) is a multiple of P g Pᵀ if the side is whole, and else of I + P g Pᵀ."""

    def log_ratio(floor: float) -> jax.Array:
        return jnp.log((r.along + floor) / (1 if r.rest is None else r.rest + floor))

    # A general power takes three times as long to compile.
    h = jnp.exp(-log_ratio(_WHITENING_FLOOR) / 2 - power * log_ratio(_POWER_FLOOR))
    return h if r.rest is None else h / _REST_TRUST - 1
