"""The frame F of one side of one matrix. It knows nothing of trees.

A short side keeps a whole eigenbasis Q, and F = Qᵀ. A long side keeps its leading directions P,
and F = [I − P Pᵀ; Pᵀ]. Either way Fᵀ F = I. F x is held as `Parts`: one for each block of F.

Functions take the `axis` of x on which the frame acts: 0 for the rows and 1 for the columns.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._numerics import moving_mean

Parts = tuple[jax.Array, ...]

_WHITENING_FLOOR = 1e-4
_GAIN_FLOOR = 0.1
_REST_WEIGHT, _REST_POWER, _REST_FLOOR = 0.6, 0.25, 0.01
_SHARE_RATES = (0.05, 0.001)
_QUIET_BELOW = 1 / 3
_SHIFT = 1e-5
_CHOLESKY_PASSES = 4


class Frame(NamedTuple):
    """What `nrmsprop_soap` keeps for one side, of length n, of each matrix in a stack.

    Attributes:
        basis: Q (n × n) or P (n × rank), with orthonormal columns.
        covariance: Qᵀ C Q or C P, for the moving mean C of the side's covariance.
        variances: The diagonal of F C Fᵀ, in parts.
        shares: The share of each of the n rows or columns in the squared gradient, as a short
            and a long moving mean (2 × n).
    """

    basis: jax.Array
    covariance: jax.Array
    variances: Parts
    shares: jax.Array


def initial(length: int, kept: int, dtype: DTypeLike) -> Frame:
    if kept == length:
        basis, sizes = jnp.eye(length, dtype=dtype), [length]
    else:
        # A cosine basis with random signs: orthonormal as it stands, and blind to no direction.
        places = (jnp.arange(length, dtype=dtype) + 0.5) * (math.pi / length)
        waves = jnp.cos(places[:, None] * jnp.arange(1, kept + 1, dtype=dtype))
        signs = jax.random.rademacher(jax.random.key(0), (length, 1), dtype)
        basis, sizes = math.sqrt(2 / length) * signs * waves, [length, kept]
    variances = tuple(jnp.zeros(size, dtype) for size in sizes)
    return Frame(basis, jnp.zeros_like(basis), variances, jnp.zeros((2, length), dtype))


def _is_whole(frame: Frame) -> bool:
    return len(frame.variances) == 1


def product(a: jax.Array, b: jax.Array) -> jax.Array:
    """At JAX's default precision: rounding here is noise in one step, and does not build up."""
    return a @ b


def _exact(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.matmul(a, b, precision="highest")


def _applied(matrix: jax.Array, x: jax.Array, axis: int) -> jax.Array:
    return product(matrix, x) if axis == 0 else product(x, matrix.T)


def into(frame: Frame, x: jax.Array, axis: int) -> Parts:
    """F x. The first part has the shape of x."""
    along = _applied(frame.basis.T, x, axis)
    return (along,) if _is_whole(frame) else (x - _applied(frame.basis, along, axis), along)


def out_of(frame: Frame, parts: Parts, axis: int) -> jax.Array:
    """Fᵀ y."""
    if _is_whole(frame):
        return _applied(frame.basis, parts[0], axis)
    rest, along = parts
    return rest + _applied(frame.basis, along - _applied(frame.basis.T, rest, axis), axis)


def _over_mean(x: jax.Array, mean: jax.Array) -> jax.Array:
    return jnp.where(mean > 0, x / mean, 1)


def _relative(frame: Frame) -> Parts:
    """The variances over their mean, or ones while there are none."""
    mean = jnp.concatenate(frame.variances).mean()
    return tuple(_over_mean(part, mean) for part in frame.variances)


@jax.jit
def gains(frame: Frame, power: jax.Array) -> Parts:
    """Factors that favour the weak directions a little more than the second moment does."""
    factors = [(part + _GAIN_FLOOR) ** -power for part in _relative(frame)]
    if not _is_whole(frame):
        # What is left of a long side is not decorrelated, so it is trusted less, and less still
        # in the rows where it is faint.
        rest = frame.variances[0]
        trust = (_over_mean(rest, rest.mean()) + _REST_FLOOR) ** _REST_POWER
        factors[0] *= _REST_WEIGHT * trust * jax.lax.rsqrt(jnp.mean(trust**2))
    return tuple(factors)


@jax.jit
def with_activity(frame: Frame, squares: jax.Array) -> tuple[Frame, jax.Array]:
    """Adds each row's sum of squared gradients, and gives the factor on its step.

    That is 1, except for a row that has gone quiet, as a rare word's does between its uses, and 0
    for a row that has never had a gradient.
    """
    tiny, rates = jnp.finfo(squares.dtype).tiny, np.array(_SHARE_RATES, squares.dtype)[:, None]
    shares = moving_mean(frame.shares, squares / (squares.sum() + tiny), rates)
    (lately, usually), totals = shares, shares.sum(1)
    # Each mean is taken as a share of its own total, which corrects its bias.
    ratios = lately * totals[1] / jnp.maximum(_QUIET_BELOW * usually * totals[0], tiny)
    return frame._replace(shares=shares), jnp.minimum(ratios, 1)


def observed(frame: Frame, other: Frame, x: Sequence[Parts], axis: int, rate: ArrayLike) -> Frame:
    """Adds a gradient, seen with the `other` side whitened, as in KL-Shampoo (Lin et al. 2025).

    `x` has this side's parts for each part of the other side.
    """
    count = sum(map(len, other.variances))
    weights = [1 / (count * (part + _WHITENING_FLOOR)) for part in _relative(other)]
    whitened = [
        [block * jnp.expand_dims(weight, axis) for block in parts]
        for parts, weight in zip(x, weights, strict=True)
    ]
    variances: list[Any] = []
    products: list[Any] = []
    for index in range(len(frame.variances)):
        pairs = [(parts[index], own) for parts, own in zip(x, whitened, strict=True)]
        variances.append(sum((block * own[index]).sum(1 - axis) for block, own in pairs))
        products.append(sum(_outer(block, own[-1], axis) for block, own in pairs))
    seen = products[0] if _is_whole(frame) else products[0] + product(frame.basis, products[1])
    covariance, means = jax.tree.map(
        lambda old, new: moving_mean(old, new, jnp.asarray(rate, old.dtype)),
        (frame.covariance, frame.variances),
        (seen, tuple(variances)),
    )
    return frame._replace(covariance=covariance, variances=means)


def _outer(a: jax.Array, b: jax.Array, axis: int) -> Any:
    return product(a, b.T) if axis == 0 else product(a.T, b)


@jax.jit
def refreshed(frame: Frame) -> tuple[Frame, jax.Array]:
    """One step of the QR power iteration, and the cosines from the old directions to the new."""
    basis, covariance = frame.basis, frame.covariance
    image = product(basis, covariance) if _is_whole(frame) else covariance
    image /= jnp.maximum(jnp.abs(image).max(), jnp.finfo(image.dtype).tiny)
    # The shift keeps the directions that no gradient has touched, rather than leave them to noise.
    shift = _SHIFT * jnp.maximum(jnp.linalg.norm(image, axis=0).max(), 1)
    _, order = jax.lax.top_k(frame.variances[-1], basis.shape[1])
    new = _orthonormalised((image + shift * basis)[:, order.astype(jnp.uint32)])
    cosines = product(basis.T, new)
    covariance = product(covariance, cosines)
    variances: Parts
    if _is_whole(frame):
        variances = (jnp.abs((cosines * covariance).sum(0)),)
        covariance = product(cosines.T, covariance)
    else:
        columns = tuple(part[:, None] for part in frame.variances)
        variances = tuple(part[:, 0] for part in carried_squares(cosines, columns, 0))
    return Frame(new, covariance, variances, frame.shares), cosines


def carried(old: Frame, new: Frame, cosines: jax.Array, parts: Parts, axis: int) -> Parts:
    """A mean, in the new frame."""
    if _is_whole(old):
        return (_applied(cosines.T, parts[0], axis),)
    return into(new, out_of(old, parts, axis), axis)


def carried_squares(cosines: jax.Array, parts: Parts, axis: int) -> Parts:
    """The variance along a new direction is a mean of the old ones, by squared cosines."""
    along = _applied(cosines.T**2, parts[-1], axis)
    if len(parts) == 1:
        return (along,)
    outside = jnp.expand_dims(jnp.maximum(1 - (cosines**2).sum(0), 0), 1 - axis)
    return parts[0], along + outside * parts[0].mean(axis, keepdims=True)


@jax.custom_jvp
def _orthonormalised(columns: jax.Array) -> jax.Array:
    """The Q of a QR decomposition. Only this needs products at full precision."""
    length, count = columns.shape
    if length == count:
        # Flattened, Q cannot pass its column-major layout to the state, for every step to copy.
        flat: jax.Array = jax.lax.optimization_barrier(jnp.linalg.qr(columns).Q.ravel())
        return flat.reshape(columns.shape)
    # Cholesky QR is all products, so a sharded side stays sharded. The shift keeps each pass
    # from breaking down, and lets it lift the least singular value a hundredfold.
    shift, identity = 4 * count * jnp.finfo(columns.dtype).eps, np.eye(count, dtype=columns.dtype)

    def one_pass(_: jax.Array, x: jax.Array) -> jax.Array:
        gram = _exact(x.T, x)
        scales = jax.lax.rsqrt((x**2).sum(0))
        shifted = (gram * scales * scales[:, None] + shift * identity) / (1 + shift)
        lower = jax.lax.linalg.cholesky(shifted, symmetrize_input=False)
        inverse = jax.lax.linalg.triangular_solve(lower, identity, left_side=True, lower=True)
        return _exact(x, (inverse * scales).T)

    result: jax.Array = jax.lax.fori_loop(0, _CHOLESKY_PASSES, one_pass, columns)
    return result


@_orthonormalised.defjvp
def _refuse_derivative(primals: Any, tangents: Any) -> NoReturn:
    raise NotImplementedError(
        "nrmsprop_soap cannot be differentiated with respect to its gradients: eigenvectors have "
        "no derivative where eigenvalues repeat. Use nrmsprop, or apply jax.lax.stop_gradient "
        "to the gradients."
    )
