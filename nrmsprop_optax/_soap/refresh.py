"""One step of the QR power iteration, for the bases of all sides at once."""

from typing import Any, NoReturn

import jax
import jax.numpy as jnp

from nrmsprop_optax import _batches
from nrmsprop_optax._sharding import varying_axes
from nrmsprop_optax._soap import products
from nrmsprop_optax._soap.matrix import MatrixState
from nrmsprop_optax._soap.side import Side

_SHIFT = 1e-5
_CHOLESKY_PASSES = 4


def refreshed(states: list[MatrixState]) -> list[MatrixState]:
    """Each state is that of a batch: its first two axes number the leaves and their matrices."""
    stacks = [side for state in states for side in (state.rows, state.columns)]
    bases = _orthonormalised([jax.vmap(jax.vmap(_powered))(stack) for stack in stacks])
    moved = map(jax.vmap(jax.vmap(_moved)), stacks, bases)
    return [state._replace(rows=next(moved), columns=next(moved)) for state in states]


@jax.jit
def _powered(side: Side) -> jax.Array:
    """C P. A shift keeps the directions that no gradient has touched, which noise would replace."""
    trace = jnp.maximum(len(side.basis) * side.level, jnp.finfo(side.level.dtype).tiny)
    return side.image * (1 / trace) + _SHIFT * side.basis


@jax.jit
def _moved(side: Side, basis: jax.Array) -> Side:
    cosines = products.product(side.basis.T, basis)
    return side._replace(basis=basis, image=products.product(side.image, cosines))


@jax.custom_jvp
def _orthonormalised(stacks: list[jax.Array]) -> list[jax.Array]:
    """The Q of each QR decomposition, by Cholesky QR.

    It is all products, so a sharded side stays sharded, but for factorisations of k × k. Those of
    all leaves are one call for each k.
    """

    def one_pass(_: jax.Array, stacks: list[jax.Array]) -> list[jax.Array]:
        grams = [products.exact_product(x.mT, x) for x in stacks]
        factors = _inverse_factors(grams)
        return list(map(products.exact_product, stacks, factors))

    result: list[jax.Array] = jax.lax.fori_loop(0, _CHOLESKY_PASSES, one_pass, stacks)
    return result


def _inverse_factors(grams: list[jax.Array]) -> list[jax.Array]:
    kinds: dict[Any, dict[int, jax.Array]] = {}
    for index, x in enumerate(grams):
        kind = x.shape[-1], x.dtype, varying_axes(x)
        kinds.setdefault(kind, {})[index] = x.reshape(-1, *x.shape[-2:])
    factors: dict[int, jax.Array] = {}
    never: dict[Any, Any] = {}
    for (_, _, axes), own in kinds.items():
        # Each waits for the one before it. On a CPU, two at once can hold every thread of XLA's
        # pool while they wait for more, and so hang.
        whole = jnp.where(never.get(axes, False), 0, _batches.joined(pieces := list(own.values())))
        whole = _inverse_factor(whole)
        never[axes] = whole[0, 0, 0] < 0
        factors |= dict(zip(own, _batches.cut_like(pieces, whole), strict=True))
    return [factors[index].reshape(x.shape) for index, x in enumerate(grams)]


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
