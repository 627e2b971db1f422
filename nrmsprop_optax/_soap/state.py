"""The state of `nrmsprop_soap` for a tree of parameters."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import DTypeLike

from nrmsprop_optax import _sharding, _trees
from nrmsprop_optax._nrmsprop.kernel import ScaleByNRMSPropState, initial_moments
from nrmsprop_optax._numerics import working_dtype
from nrmsprop_optax._plan import Layout, Plan
from nrmsprop_optax._soap import matrix
from nrmsprop_optax._soap.matrix import MatrixState

_LEAST_RANK, _MOST_RANK = 32, 128
_TABLE = 32  # A side that is so many times the other's length shows few directions in one gradient.


class NRMSPropSoapState(NamedTuple):
    """State of `nrmsprop_soap`.

    Attributes:
        moments: NRMSProp's state, in the tree of the parameters. In `nu`, a matrix has a
            `MatrixState` in place of an array, so `optax.tree.map_params` passes `nu` over.
        since_refresh: Gradients that have joined the covariances since the bases last changed.
    """

    moments: ScaleByNRMSPropState
    since_refresh: jax.Array


def initial(
    params: optax.Params,
    plan: Plan,
    max_side: int,
    rank: int | None,
    mu_dtype: DTypeLike | None,
) -> NRMSPropSoapState:
    count, mu, nu = initial_moments(params, mu_dtype)
    mu, nu = (jax.tree.map(_sharding.like_parameter, each, params) for each in (mu, nu))
    plain = jax.tree.leaves(nu)

    def spread(index: int, node: Any) -> Any:
        layout = plan[index].matrices
        if layout is None or max_side == 0:
            return _trees.with_leaves(node, plain[index])
        kept = _kept_directions(layout, max_side, rank)
        state = _initial_stack(layout.sizes, kept, working_dtype(_trees.unboxed(node)))

        def placed(tree: Any, *groups: int) -> Any:
            place = functools.partial(_sharding.along_axes, node=node, layout=layout)
            return jax.tree.map(lambda x: place(x, groups=groups[: x.ndim]), tree)

        return MatrixState(
            placed(state.rows, 0, 1), placed(state.columns, 0, 2), placed(state.energy, 0)
        )

    moments = ScaleByNRMSPropState(count, mu, _trees.states(params, spread))
    return NRMSPropSoapState(moments, jnp.zeros([], jnp.int32))


def _kept_directions(layout: Layout, max_side: int, rank: int | None) -> tuple[int, ...]:
    """For the rows and the columns. One gradient has no more directions than its shorter side."""
    shorter = min(layout.sides)

    def usual(length: int) -> int:
        third = 0 if length > _TABLE * shorter else shorter // 48 * 16
        return min(max(third, _LEAST_RANK), _MOST_RANK, max_side)

    return tuple(n if n <= max_side else min(rank or usual(n), shorter) for n in layout.sides)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _initial_stack(sizes: tuple[int, ...], kept: tuple[int, ...], dtype: DTypeLike) -> Any:
    one = matrix.initial(sizes[1:], kept, dtype)
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (sizes[0], *x.shape)), one)
