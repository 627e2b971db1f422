"""The matrix rule for one batch of twin leaves. Its functions map those of one matrix."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nrmsprop_optax import _batches
from nrmsprop_optax._numerics import over, tamed
from nrmsprop_optax._plan import LeafPlan
from nrmsprop_optax._soap import matrix, pinned
from nrmsprop_optax._soap.matrix import Gains, MatrixState, Measures, Scales, Settings
from nrmsprop_optax._soap.products import narrowed


class Piece(NamedTuple):
    """The arrays that are as large as the weights. A step turns `update` from G to U."""

    update: Any
    mu: Any
    weights: Any


def _each_matrix(function: Callable[..., Any], *fixed: Any) -> Callable[..., Any]:
    """Over the leaves of a batch, and the matrices of each."""
    return jax.vmap(jax.vmap(functools.partial(function, *fixed)))


def observed(
    plan: LeafPlan, settings: Settings, pieces: Sequence[Piece], trust: Any, state: MatrixState
) -> MatrixState:
    @jax.jit  # The pieces share a trace.
    def scaled_residual(piece: Piece, small: tuple[jax.Array, Scales]) -> Any:
        assert plan.matrices
        trust, scales = small
        residual = matrix.residual(settings, tamed(piece.update, plan.by_block(trust)), piece.mu)
        return narrowed(scales.times(plan.matrices.stack(residual))), None

    xs, _ = _batches.swept(scaled_residual, pieces, (trust, _each_matrix(Scales.of)(state)))
    result: MatrixState = _each_matrix(matrix.observed, settings)(_batches.joined(xs), state)
    return result


def stepped(
    plan: LeafPlan, settings: Settings, pieces: Sequence[Piece], trust: Any, state: MatrixState
) -> tuple[list[Piece], Measures]:
    """The pieces with their directions and their new μ, and the directions' measures."""
    layout = plan.matrices
    assert layout
    walls = None
    if pieces[0].weights is not None:
        _, ranges = _batches.swept(lambda x, _: (None, pinned.row_ranges(plan, x.weights)), pieces)
        walls = jax.vmap(functools.partial(pinned.walls, plan))(*ranges)

    @jax.jit
    def scaled_mean(piece: Piece, small: tuple[jax.Array, Scales, Any]) -> Any:
        trust, scales, walls = small
        mu, ahead = matrix.averaged(settings, tamed(piece.update, plan.by_block(trust)), piece.mu)
        z = scales.times(layout.stack(ahead))
        is_free = jnp.ones(z.shape, bool)
        if walls is not None:
            is_free = layout.stack(pinned.is_free(piece.weights, walls))
        kept = jax.lax.optimization_barrier(is_free)  # A later pass then reads only this byte.
        return (mu, matrix.muted(z, is_free), kept), (z**2).sum(-1)

    @jax.jit
    def rotated(large: tuple[jax.Array, ...], small: tuple[Scales, jax.Array]) -> Any:
        gradient, *stacks = large
        rotate = functools.partial(matrix.rotated, is_additive)
        return _batches.mapped(rotate, layout.stack(gradient), *stacks, *small)

    @jax.jit
    def direction(large: tuple[Piece, jax.Array, jax.Array], gains: Gains) -> Any:
        piece, mu, x = large
        stack = _batches.mapped(matrix.direction, x, gains)
        return piece._replace(update=layout.unstack(stack), mu=mu), None

    count, scales = math.prod(layout.sides), _each_matrix(Scales.of)(state)
    is_additive = state.rows.variances is not None and state.columns.variances is not None
    both, squares = _batches.swept(scaled_mean, pieces, (trust, scales, walls))
    (means, zs, are_free), sizes = zip(*both, strict=True), jnp.sqrt(squares.sum(-1) / count)
    changes = _each_matrix(matrix.change, settings)(_batches.joined(zs), state)
    gradients = (piece.update for piece in pieces)
    large = zip(gradients, zs, _batches.cut_like(zs, changes), are_free, strict=True)
    xs, tally = _batches.swept(rotated, list(large), (scales, over(1, sizes)))
    gains, measures = _each_matrix(matrix.gains, settings, count)(tally, sizes, state.energy)
    new, _ = _batches.swept(direction, list(zip(pieces, means, xs, strict=True)), gains)
    return new, Measures(*(x.reshape(trust.shape) for x in measures))
