"""One side of one matrix: its rows or its columns. It knows nothing of trees.

A side's covariance is modelled as D^½ R D^½. D is a diagonal. R has the eigenvalues λ along the k
columns of a basis P, and one value ρ in every other direction. A whole side, whose k is its length
n, needs neither D nor ρ.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._numerics import moving_mean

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


def product(a: jax.Array, b: jax.Array) -> jax.Array:
    """At JAX's default precision: rounding here is noise in one step, and does not build up."""
    return a @ b


def exact_product(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.matmul(a, b, precision="highest")


def relative(x: jax.Array, mean: jax.Array) -> jax.Array:
    """x / mean, or ones before the first gradient."""
    is_empty = mean <= jnp.finfo(mean.dtype).tiny
    return x * jnp.where(is_empty, 0, 1 / mean) + is_empty


def diagonal(side: Side) -> jax.Array:
    """D."""
    if side.variances is None:
        return jnp.ones(len(side.basis), side.basis.dtype)
    return relative(side.variances, side.variances.mean()) + _DIAGONAL_FLOOR


def correlations(side: Side) -> Spectrum:
    """R, whose eigenvalues have a mean of 1."""
    length, kept = side.basis.shape
    along = relative(jnp.abs((side.basis * side.image).sum(0)), side.level)
    if kept == length:
        return Spectrum(side.basis, along, None)
    rest = jnp.maximum((length - along.sum()) / (length - kept), _REST_FLOOR)
    return Spectrum(side.basis, along, rest)


def inverse(r: Spectrum) -> Spectrum:
    rest = None if r.rest is None else 1 / (r.rest + _WHITENING_FLOOR)
    return Spectrum(r.basis, 1 / (r.along + _WHITENING_FLOOR), rest)


def coordinates(basis: jax.Array, x: jax.Array, axis: int) -> jax.Array:
    """Those of x's columns for axis 0, or of its rows for axis 1, with one in each row."""
    return product(x.T if axis == 0 else x, basis)


def observed(
    side: Side, x: jax.Array, axis: int, whitener: Spectrum, rates: tuple[ArrayLike, ArrayLike]
) -> Side:
    """Adds C = x W xᵀ / m for axis 0, or xᵀ W x / m for axis 1, as in KL-Shampoo (Lin et al. 2025).

    W is the `whitener` of the other side, whose length is m. Only C P and the diagonal of C are
    formed. The two sides ask for the same `coordinates`, which the compiler works out once.
    """
    (basis, along, rest), (rate, variance_rate) = whitener, rates
    own, other = coordinates(side.basis, x, axis), coordinates(basis, x, 1 - axis)
    core = coordinates(own, basis, 0)
    if rest is None:
        image = product(other, along[:, None] * core)
        squares = (other**2 * along).sum(1)
    else:
        # The two terms nearly cancel in a strong direction, so this small product is not rounded.
        white = rest * own + exact_product(basis, (along - rest)[:, None] * core)
        image, plain = coordinates(white, x, 1 - axis), (x**2).sum(1 - axis)
        squares = rest * plain + (other**2 * (along - rest)).sum(1)
        squares = jnp.maximum(squares, plain / len(basis))  # Rounding could take it below that.
    image, squares = image / len(basis), squares / len(basis)
    variances = side.variances
    if variances is not None:
        variances = moving_mean(variances, diagonal(side) * squares, variance_rate)
    level = moving_mean(side.level, squares.mean(), rate)
    return Side(side.basis, moving_mean(side.image, image, rate), level, variances)


def preconditioned(r: Spectrum, z: jax.Array, axis: int, power: Any) -> jax.Array:
    """A multiple of h(R) z for axis 0, or of z h(R) for axis 1."""

    def h(variance: jax.Array) -> Any:
        return (variance + _WHITENING_FLOOR) ** -0.5 * (variance + _POWER_FLOOR) ** -power

    # Dividing by the gain of the rest leaves z as it is, for the product to add to in place.
    gains = h(r.along) if r.rest is None else h(r.along) * (1 / (_REST_TRUST * h(r.rest))) - 1
    scaled = gains * coordinates(r.basis, z, axis)
    change = product(r.basis, scaled.T) if axis == 0 else product(scaled, r.basis.T)
    return change if r.rest is None else z + change
