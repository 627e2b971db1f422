"""The step of `nrmsprop_soap` for one matrix: NRMSProp between the frames of its two sides."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax import _frame
from nrmsprop_optax._frame import Frame, Parts
from nrmsprop_optax._kernel import Coefficients, update_leaf
from nrmsprop_optax._numerics import clip_parts, moving_mean, nan_unless_finite, saturating_cast

Blocks = tuple[Parts, ...]
"""F₁ x F₂ᵀ, by the part of the rows and then of the columns. Block (0, 0) is shaped like x."""

_ROUNDING_UNITS = 256  # What a rotation's rounding can reach, in units of the last place.
_RESTING_SHARE = 0.25


class MatrixState(NamedTuple):
    """State of `nrmsprop_soap` for a stack of matrices, which is the first axis of every array.

    Attributes:
        frames: Those of the rows and of the columns.
        mu: NRMSProp's mean in those frames, in blocks. The block with the shape of the matrix is
            kept in `NRMSPropSoapState.moments`, and is `None` here.
        nu: NRMSProp's s, likewise.
        energy: The moving mean of the gradient's mean square.
    """

    frames: tuple[Frame, Frame]
    mu: Any
    nu: Any
    energy: jax.Array


class Settings(NamedTuple):
    coefficients: Coefficients
    covariance_rate: ArrayLike
    power: ArrayLike
    rms: ArrayLike


def initial(
    shape: tuple[int, ...], kept: tuple[int, ...], dtype: DTypeLike, mu_dtype: DTypeLike
) -> MatrixState:
    rows, columns = (_frame.initial(*side, dtype) for side in zip(shape, kept, strict=True))

    def zeros(dtype: DTypeLike) -> Blocks:
        return tuple(
            tuple(jnp.zeros((len(a), len(b)), dtype) for b in columns.variances)
            for a in rows.variances
        )

    return MatrixState((rows, columns), zeros(mu_dtype), zeros(dtype), jnp.zeros([], dtype))


def with_first(blocks: Blocks, first: Any) -> Blocks:
    return ((first, *blocks[0][1:]), *blocks[1:])


@jax.jit
def step(
    settings: Settings, gradient: jax.Array, state: MatrixState
) -> tuple[jax.Array, MatrixState]:
    (rows, columns), dtype = state.frames, state.energy.dtype
    c, covariance_rate, power, rms = jax.tree.map(lambda x: jnp.asarray(x, dtype), settings)
    # At 2⁴⁰ for float32, sums of whitened squares stay finite.
    limit = 2.0 ** (jnp.finfo(dtype).maxexp * 5 // 16)
    g = (clip_parts(gradient, limit) + nan_unless_finite(gradient)).astype(dtype)
    x = tuple(_frame.into(columns, part, 1) for part in _frame.into(rows, g, 0))

    squares = g**2
    row_sums, column_sums = squares.sum(1), squares.sum(0)
    energy = moving_mean(state.energy, row_sums.sum() / g.size, c.nu_rate)
    # Without this floor, rounding in directions that have no gradient would become a full step.
    rounding = (_ROUNDING_UNITS * jnp.finfo(dtype).eps) ** 2 * c.nu_weight * energy
    floored = c._replace(eps_root=c.eps_root + rounding)
    results = jax.tree.map(lambda *each: update_leaf(floored, *each), x, state.mu, state.nu)
    u, mu, nu = jax.tree.transpose(jax.tree.structure(x), None, results)

    rows, columns = (
        _frame.observed(rows, columns, _transposed(x), 0, covariance_rate),
        _frame.observed(columns, rows, x, 1, covariance_rate),
    )
    rows, active_rows = _frame.with_activity(rows, row_sums)
    columns, active_columns = _frame.with_activity(columns, column_sums)
    column_gains = _frame.gains(columns, power)
    parts = tuple(
        _frame.out_of(
            columns, tuple(b * a[:, None] * k for b, k in zip(row, column_gains, strict=True)), 1
        )
        for row, a in zip(u, _frame.gains(rows, power), strict=True)
    )
    direction = _frame.out_of(rows, parts, 0) * active_rows[:, None] * active_columns
    direction = jax.lax.optimization_barrier(direction)  # Or each leaf would work it out again.

    # Noise alone gives a direction this long. A far shorter one is a momentum that is fading.
    of_noise = jnp.sqrt(c.mu_rate / (2 - c.mu_rate))
    length = jnp.maximum(jnp.sqrt(jnp.mean(direction**2)), _RESTING_SHARE * of_noise)
    return direction * (rms / length), MatrixState((rows, columns), mu, nu, energy)


@jax.jit
def refreshed(state: MatrixState) -> MatrixState:
    """Moves both frames on, and carries the moments over to their new directions."""
    mu, nu = jax.tree.map(lambda x: x.astype(state.energy.dtype), (state.mu, state.nu))
    frames = []
    for axis, old in enumerate(state.frames):
        new, cosines = _frame.refreshed(old)
        mu = _along(axis, mu, jax.tree_util.Partial(_frame.carried, old, new, cosines))
        nu = _along(axis, nu, jax.tree_util.Partial(_frame.carried_squares, cosines))
        frames.append(new)
    mu = jax.tree.map(lambda x, like: saturating_cast(x, like.dtype), mu, state.mu)
    return MatrixState((frames[0], frames[1]), mu, nu, state.energy)


def _along(axis: int, blocks: Blocks, change: Callable[[Parts, int], Parts]) -> Blocks:
    if axis == 0:
        return _transposed(tuple(change(parts, 0) for parts in _transposed(blocks)))
    return tuple(change(parts, 1) for parts in blocks)


def _transposed(blocks: Blocks) -> Blocks:
    """The grid of blocks, with each block as it is."""
    return tuple(zip(*blocks, strict=True))
