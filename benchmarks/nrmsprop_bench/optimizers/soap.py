"""Plain SOAP, a rival: Vyas et al. 2024, Algorithm 3, with the defaults of its authors' code."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from nrmsprop_optax import Layout, plan_leaves

Sides = tuple[jax.Array | None, jax.Array | None]


class _Matrix(NamedTuple):
    """Adam's moments in the bases. A side that is too long has `None`, for the identity."""

    mu: jax.Array
    nu: jax.Array
    covariances: Sides
    bases: Sides


def soap(
    learning_rate: float,
    b1: float = 0.95,
    b2: float = 0.95,
    eps: float = 1e-8,
    weight_decay: float = 0.0,
    refresh_every: int = 10,
    max_side: int = 10_000,
    weight_dimension_numbers: Any = None,
) -> optax.GradientTransformation:
    """AdamW in the eigenbases of G Gᵀ and Gᵀ G. The first gradient only sets those up.

    Vectors and complex leaves are not rotated.
    """

    def init_matrix(matrix: jax.Array, is_matrix: bool) -> _Matrix:
        sides = tuple(n if is_matrix and n <= max_side else None for n in matrix.shape)
        squares = jax.tree.map(lambda n: jnp.zeros((n, n), matrix.dtype), sides)
        return _Matrix(jnp.zeros_like(matrix), jnp.zeros_like(matrix), squares, squares)

    def step_matrix(t: jax.Array, g: jax.Array, old: _Matrix) -> tuple[jax.Array, _Matrix]:
        # The bases start as zeros, so at t = 0 nothing of a matrix reaches the moments.
        rotated = jnp.where(t > 0, _rotated(g, old.bases), 0)
        mu = b1 * old.mu + (1 - b1) * rotated
        nu = b2 * old.nu + (1 - b2) * (rotated * rotated.conj())
        correction = jnp.sqrt(1 - b2**t) / (1 - b1 ** jnp.maximum(t, 1))
        back = jax.tree.map(jnp.transpose, old.bases)
        rows, columns = (
            None if mean is None else b2 * mean + (1 - b2) * x @ x.T
            for mean, x in zip(old.covariances, (g, g.T), strict=True)
        )
        direction = correction * _rotated(mu / (jnp.sqrt(nu) + eps), back)
        return direction, _Matrix(mu, nu, (rows, columns), old.bases)

    def init(params: Any) -> tuple[jax.Array, list[_Matrix]]:
        layouts = [leaf.layout for leaf in plan_leaves(params, weight_dimension_numbers)]
        return jnp.zeros([], jnp.int32), [
            jax.vmap(init_matrix, (0, None))((layout or _one_row(leaf)).stack(leaf), bool(layout))
            for layout, leaf in zip(layouts, jax.tree.leaves(params), strict=True)
        ]

    def update(grads: Any, state: Any, params: Any = None) -> Any:
        t, matrices = state[0], []
        leaves, structure = jax.tree.flatten(grads)
        for index, own in enumerate(plan_leaves(grads, weight_dimension_numbers)):
            view = own.layout or _one_row(leaves[index])
            step = jax.vmap(step_matrix, (None, 0, 0))
            direction, matrix = step(t, view.stack(leaves[index]), state[1][index])
            leaves[index] = view.unstack(direction).astype(leaves[index].dtype)
            matrices.append(matrix)
        branches = [
            lambda each, change=change: [jax.vmap(change)(matrix) for matrix in each]
            for change in (_started, _refreshed, lambda same: same)
        ]
        branch = jnp.where(t == 0, 0, jnp.where(t % refresh_every == 0, 1, 2))
        return jax.tree.unflatten(structure, leaves), (
            t + 1,
            jax.lax.switch(branch, branches, matrices),
        )

    return optax.chain(
        optax.GradientTransformation(init, update),
        optax.add_decayed_weights(weight_decay),
        optax.scale_by_learning_rate(learning_rate),
    )


def _one_row(leaf: jax.Array) -> Layout:
    return Layout(leaf.shape, ((), (), tuple(range(leaf.ndim))))


def _rotated(x: jax.Array, bases: Sides) -> jax.Array:
    left, right = bases
    x = x if left is None else left.T @ x
    return x if right is None else x @ right


def _started(matrix: _Matrix) -> _Matrix:
    bases = jax.tree.map(lambda c: jnp.linalg.eigh(c)[1][:, ::-1], matrix.covariances)
    return matrix._replace(bases=bases)


def _refreshed(matrix: _Matrix) -> _Matrix:
    """One QR step, strongest direction first. μ is rotated along, and ν only reordered."""
    nu, bases = matrix.nu, list(matrix.bases)
    for axis, (covariance, basis) in enumerate(zip(matrix.covariances, bases, strict=True)):
        if covariance is not None and basis is not None:
            image = covariance @ basis
            order = jnp.argsort(jnp.sum(basis * image, axis=0), descending=True)
            nu, bases[axis] = jnp.take(nu, order, axis), jnp.linalg.qr(image[:, order]).Q
    mu = _rotated(matrix.mu, jax.tree.map(jnp.transpose, matrix.bases))
    new = (bases[0], bases[1])
    return _Matrix(_rotated(mu, new), nu, matrix.covariances, new)
