"""One step of the QR power iteration, for the bases of all sides at once."""

import functools
from typing import Any, NoReturn

import jax
import jax.numpy as jnp

from nrmsprop_optax import _side
from nrmsprop_optax._batches import in_batches
from nrmsprop_optax._side import Side

_SHIFT = 1e-5
_CHOLESKY_PASSES = 4


def refreshed_if(due: jax.Array, sides: list[Side], largest_batch: int) -> list[Side]:
    """Each side is a stack. This is the update's only branch, and so a GPU's only wait."""

    def once(carry: tuple[jax.Array, list[Side]]) -> tuple[jax.Array, list[Side]]:
        return jnp.zeros_like(due), in_batches(_refreshed, carry[1], largest_batch)

    # A refresh changes no variances, so they are not joined and sliced with the rest.
    bare = [side._replace(variances=None) for side in sides]
    # Under `vmap`, a `cond` would refresh at every step. A loop runs only when some member is due.
    _, moved = jax.lax.while_loop(lambda carry: carry[0], once, (due, bare))
    return [new._replace(variances=old.variances) for new, old in zip(moved, sides, strict=True)]


def _refreshed(sides: list[Side]) -> list[Side]:
    bases = _orthonormalised([jax.vmap(_powered)(side) for side in sides])
    return [jax.vmap(_moved)(side, basis) for side, basis in zip(sides, bases, strict=True)]


@jax.jit
def _powered(side: Side) -> jax.Array:
    """C P. A shift keeps the directions that no gradient has touched, which noise would replace."""
    trace = jnp.maximum(len(side.basis) * side.level, jnp.finfo(side.level.dtype).tiny)
    return side.image * (1 / trace) + _SHIFT * side.basis


@jax.jit
def _moved(side: Side, basis: jax.Array) -> Side:
    cosines = _side.product(side.basis.T, basis)
    return side._replace(basis=basis, image=_side.product(side.image, cosines))


@jax.custom_jvp
def _orthonormalised(stacks: list[jax.Array]) -> list[jax.Array]:
    """The Q of each QR decomposition, by Cholesky QR.

    It is all products, so a sharded side stays sharded, but for factorisations of k × k. Those of
    all leaves are one call for each k.
    """

    def one_pass(_: jax.Array, stacks: list[jax.Array]) -> list[jax.Array]:
        grams = [_side.exact_product(x.mT, x) for x in stacks]
        factors = in_batches(functools.partial(jax.tree.map, _inverse_factor), grams)
        return list(map(_side.exact_product, stacks, factors))

    result: list[jax.Array] = jax.lax.fori_loop(0, _CHOLESKY_PASSES, one_pass, stacks)
    return result


def _inverse_factor(grams: jax.Array) -> jax.Array:
    """U⁻¹, for a Gram matrix of about Uᵀ U."""
    kept = grams.shape[-1]
    identity = jnp.eye(kept, dtype=grams.dtype)
    # The shift keeps a pass from breaking down, and lets it lift the least singular value a
    # hundredfold.
    shift = 4 * kept * jnp.finfo(grams.dtype).eps
    shifted = grams * (1 + shift * identity) / (1 + shift)
    lower = jax.lax.linalg.cholesky(shifted, symmetrize_input=False)
    identities = jnp.broadcast_to(identity, grams.shape)
    return jax.lax.linalg.triangular_solve(lower, identities, left_side=True, lower=True).mT


@_orthonormalised.defjvp
def _refuse_derivative(primals: Any, tangents: Any) -> NoReturn:
    raise NotImplementedError(
        "nrmsprop_soap cannot be differentiated with respect to its gradients: eigenvectors have "
        "no derivative where eigenvalues repeat. Use nrmsprop, or apply jax.lax.stop_gradient "
        "to the gradients."
    )
