"""The eigenbasis of a matrix's gradient covariances, and rotations into and out of it."""

import math
from typing import Any, NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from nrmsprop_optax._numerics import moving_mean, working_dtype

Sides = tuple["jax.Array | None", "jax.Array | None"]

_SHIFT = 1e-6


class Eigenbasis(NamedTuple):
    """What `nrmsprop_soap` keeps for one leaf, seen as a matrix with its last axis as columns.

    Each field is a pair for the rows and the columns, with `None` for a side that is not rotated.

    Attributes:
        covariances: Moving means of G Gᵀ and Gᵀ G, each divided by the other side's length.
        bases: Orthonormal matrices whose columns follow the eigenvectors of the covariances.
    """

    covariances: Sides
    bases: Sides


def initial(param: Any, max_side: int) -> Eigenbasis:
    shape, dtype = np.shape(param), working_dtype(param)
    if len(shape) < 2 or 0 in shape or jnp.issubdtype(dtype, jnp.complexfloating):
        return Eigenbasis((None, None), (None, None))
    sides = tuple(n if 1 < n <= max_side else None for n in (math.prod(shape[:-1]), shape[-1]))
    return Eigenbasis(
        covariances=jax.tree.map(lambda n: jnp.zeros((n, n), dtype), sides),
        bases=jax.tree.map(lambda n: jnp.eye(n, dtype=dtype), sides),
    )


def is_rotated(eigenbasis: Eigenbasis) -> bool:
    return any(basis is not None for basis in eigenbasis.bases)


def _product(a: jax.Array, b: jax.Array) -> jax.Array:
    # An accelerator's default precision would leave the bases only roughly orthonormal.
    return jnp.matmul(a, b, precision="highest")


def _whole(x: jax.Array) -> jax.Array:
    """`x` as a matrix. An Explicit mesh will not guess how to contract a sharded axis."""
    if any(jax.typeof(x).sharding.spec):
        x = jax.sharding.reshard(x, jax.typeof(x).sharding.update(spec=jax.P()))
    return x.reshape(-1, x.shape[-1])


def rotate(x: jax.Array, bases: Sides) -> jax.Array:
    """Lᵀ x R, with the shape and sharding of `x`."""
    left, right = bases
    if left is None and right is None:
        return x
    matrix = _whole(x)
    matrix = matrix if left is None else _product(left.T, matrix)
    matrix = matrix if right is None else _product(matrix, right)
    result = matrix.reshape(x.shape)
    sharding = jax.typeof(x).sharding
    return jax.sharding.reshard(result, sharding) if any(sharding.spec) else result


def rotate_back(x: jax.Array, bases: Sides) -> jax.Array:
    return rotate(x, jax.tree.map(jnp.transpose, bases))


def observe(eigenbasis: Eigenbasis, gradient: jax.Array, rate: ArrayLike) -> Eigenbasis:
    """Adds a gradient, already clipped to be squarable, to the covariances."""
    if not is_rotated(eigenbasis):
        return eigenbasis

    def added(covariance: jax.Array | None, samples: jax.Array) -> jax.Array | None:
        if covariance is None:
            return None
        # Dividing before the product keeps the sum finite.
        samples = samples.astype(covariance.dtype) / math.sqrt(len(samples))
        return moving_mean(
            covariance, _product(samples.T, samples), jnp.asarray(rate, covariance.dtype)
        )

    matrix = _whole(gradient)
    rows, columns = eigenbasis.covariances
    return eigenbasis._replace(covariances=(added(rows, matrix.T), added(columns, matrix)))


def refreshed(eigenbasis: Eigenbasis) -> tuple[Eigenbasis, Sides]:
    """New bases, and the rotations that take the old coordinates to the new ones."""
    bases = jax.tree.map(_next_basis, eigenbasis.covariances, eigenbasis.bases)
    changes = jax.tree.map(lambda old, new: _product(old.T, new), eigenbasis.bases, bases)
    return eigenbasis._replace(bases=bases), changes


@jax.custom_jvp
def _next_basis(covariance: jax.Array, basis: jax.Array) -> jax.Array:
    """One step of the QR power iteration, strongest direction first."""
    largest = jnp.max(jnp.abs(covariance))
    image = _product(covariance / jnp.where(largest > 0, largest, 1), basis)
    order = jnp.argsort(jnp.sum(basis * image, axis=0), descending=True)
    # The shift keeps the directions that no gradient has touched, rather than leave them to noise.
    return jnp.linalg.qr((image + _SHIFT * basis)[:, order]).Q


@_next_basis.defjvp
def _refuse_derivative(primals: Any, tangents: Any) -> NoReturn:
    raise NotImplementedError(
        "nrmsprop_soap cannot be differentiated with respect to its gradients: eigenvectors have "
        "no derivative where eigenvalues repeat. Use nrmsprop, or apply jax.lax.stop_gradient "
        "to the gradients."
    )
