"""One step of the QR power iteration, for the bases of all sides at once."""

from typing import Any, NoReturn

import jax
import jax.numpy as jnp

from nrmsprop_optax import _batches
from nrmsprop_optax._cpu import after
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
    factors: dict[int, jax.Array] = {}
    last: dict[Any, jax.Array] = {}
    for own in _batches.twins((x.shape[-1], _batches.kind(x)) for x in grams):
        pieces = [grams[n].reshape(-1, *grams[n].shape[-2:]) for n in own]
        whole = _batches.joined(pieces)
        # On a CPU, two at once can hold every thread of XLA's pool while they wait for more.
        if (axes := varying_axes(whole)) in last:
            whole = after(last[axes][0, 0, 0], whole)
        last[axes] = _inverse_factor(whole)
        factors |= dict(zip(own, _batches.cut_like(pieces, last[axes]), strict=True))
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
    inverse: jax.Array = jax.lax.platform_dependent(lower, cpu=_by_blocks, default=_solved)
    return inverse.mT


def _solved(lower: jax.Array) -> jax.Array:
    identities = jnp.broadcast_to(jnp.eye(lower.shape[-1], dtype=lower.dtype), lower.shape)
    return jax.lax.linalg.triangular_solve(lower, identities, left_side=True, lower=True)


def _by_blocks(lower: jax.Array) -> jax.Array:
    """The inverse, from those of the diagonal blocks, whose size doubles in each round.

    A CPU's own solver can wake OpenBLAS's threads, which then spin for a tenth of a second.
    """
    places = jnp.arange(kept := lower.shape[-1])
    apart = places[:, None] ^ places  # Its highest bit is the round that joins a row to a column.

    def doubled(bit: jax.Array, inverse: jax.Array) -> jax.Array:
        return inverse - inverse @ jnp.where(apart >> bit == 1, lower, 0) @ inverse

    diagonal = jnp.where(apart == 0, 1 / lower, 0)
    inverse: jax.Array = jax.lax.fori_loop(0, (kept - 1).bit_length(), doubled, diagonal)
    return inverse


@_orthonormalised.defjvp
def _refuse_derivative(primals: Any, tangents: Any) -> NoReturn:
    raise NotImplementedError(
        "nrmsprop_soap cannot be differentiated with respect to its gradients: eigenvectors have "
        "no derivative where eigenvalues repeat. Use nrmsprop, or apply jax.lax.stop_gradient "
        "to the gradients."
    )
