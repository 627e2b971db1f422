"""The state of `nrmsprop_soap` for a tree of parameters, and its step over that tree."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax import _batches, _sharding, _trees
from nrmsprop_optax._nrmsprop.kernel import (
    ScaleByNRMSPropState,
    initial_moments,
    one_minus_power,
    update_leaf,
)
from nrmsprop_optax._nrmsprop.optimizer import Rule
from nrmsprop_optax._numerics import saturating_cast, working_dtype
from nrmsprop_optax._plan import Layout, Plan
from nrmsprop_optax._soap import matrix, refresh
from nrmsprop_optax._soap.matrix import MatrixState, Settings
from nrmsprop_optax._soap.pinned import is_free

_LEAST_RANK, _MOST_RANK = 32, 128
# The covariances change fastest at the start, so the waits grow with the run's age.
_AGE_PER_OBSERVATION_WAIT, _AGE_PER_REFRESH_WAIT = 300, 10


class NRMSPropSoapState(NamedTuple):
    """State of `nrmsprop_soap`.

    Attributes:
        moments: NRMSProp's state, in the tree of the parameters. In `nu`, a matrix has a
            `MatrixState` in place of an array, so `optax.tree.map_params` passes `nu` over.
        since_refresh: Gradients that have joined the covariances since the bases last changed.
    """

    moments: ScaleByNRMSPropState
    since_refresh: jax.Array


class Hyperparameters(NamedTuple):
    """The checked arguments that may be traced. `plain` holds those of a `Rule`."""

    plain: tuple[Any, ...]
    covariance_rate: ArrayLike
    power: ArrayLike
    rms: ArrayLike
    observe_every: ArrayLike
    refresh_every: ArrayLike


class _Leaf(NamedTuple):
    """A parameter's gradient, which a step turns into its update, and what goes with it."""

    update: Any
    mu: Any
    nu: Any
    weights: Any
    plan: Any


class _Due(NamedTuple):
    observation: jax.Array
    refresh: jax.Array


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
    if rank is None:
        rank = min(max(shorter // 48 * 16, _LEAST_RANK), _MOST_RANK, max_side)
    return tuple(n if n <= max_side else min(rank, shorter) for n in layout.sides)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _initial_stack(sizes: tuple[int, ...], kept: tuple[int, ...], dtype: DTypeLike) -> Any:
    one = matrix.initial(sizes[1:], kept, dtype)
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (sizes[0], *x.shape)), one)


@functools.partial(jax.jit, static_argnums=(0, 1))
def update(
    rule: Rule,
    plan: Plan,
    given: Hyperparameters,
    gradients: optax.Updates,
    state: NRMSPropSoapState,
    weights: optax.Params | None,
) -> tuple[optax.Updates, NRMSPropSoapState]:
    count, mu, nu = state.moments
    count = optax.safe_increment(count)
    coefficients = rule(count.astype(float), *given.plain)
    wait = jnp.clip(count // _AGE_PER_OBSERVATION_WAIT, 1, given.observe_every)
    is_old = state.since_refresh >= jnp.clip(count // _AGE_PER_REFRESH_WAIT, 1, given.refresh_every)
    due = _Due(count % wait == 0, (count % wait == 0) & is_old)
    variance_rate = one_minus_power(coefficients.nu_rate, wait)
    settings = Settings(coefficients, given.covariance_rate, variance_rate, given.power, given.rms)

    trees = _Leaf(gradients, mu, nu, weights, _trees.of_values(mu, plan))
    leaves = _trees.by_leaf(trees)
    matrices = [leaf for leaf in leaves if isinstance(leaf.nu, MatrixState)]
    # On a mesh, twins may be sharded differently, and joining them would gather them.
    bare = [leaf._replace(plan=None) for leaf in matrices]
    largest_batch = _batches.LARGEST if _sharding.mesh_of(bare) is None else 0
    step = functools.partial(_update_matrices, [x.plan.matrices for x in matrices], largest_batch)
    stepped = iter(_sharding.keeping_shardings(step, bare, settings, due) if matrices else ())

    def updated(leaf: _Leaf) -> _Leaf:
        if isinstance(leaf.nu, MatrixState):
            own: _Leaf = next(stepped)
            return own._replace(plan=leaf.plan)
        update, mu, nu = update_leaf(coefficients, leaf.update, leaf.mu, leaf.nu)
        return leaf._replace(update=update, mu=mu, nu=nu)

    new = _trees.by_tree(trees, list(map(updated, leaves)))
    since_refresh = jnp.where(due.refresh, 0, state.since_refresh) + due.observation
    return new.update, NRMSPropSoapState(ScaleByNRMSPropState(count, new.mu, new.nu), since_refresh)


def _when(due: jax.Array, change: Callable[[Any], Any], value: Any) -> Any:
    """Under `vmap`, a `cond` would always make the change. A loop runs only if a member is due."""
    return jax.lax.while_loop(
        lambda carry: carry[0], lambda carry: (jnp.zeros_like(due), change(carry[1])), (due, value)
    )[1]


def _update_matrices(
    layouts: Sequence[Layout], largest_batch: int, leaves: list[_Leaf], given: Settings, due: _Due
) -> list[_Leaf]:
    dtypes = {leaf.nu.energy.dtype for leaf in leaves}
    typed = {d: jax.tree.map(functools.partial(jnp.asarray, dtype=d), given) for d in dtypes}

    def settings(state: MatrixState) -> Settings:
        own: Settings = typed[state.energy.dtype]
        return own

    def each_matrix(step: Callable[..., Any], batches: list[Any]) -> list[Any]:
        """A batch's last part is its state."""
        return [jax.vmap(functools.partial(step, settings(x[-1])))(*x) for x in batches]

    def stacked(part: Callable[..., jax.Array]) -> list[jax.Array]:
        return [
            layout.stack(part(leaf.update, leaf.mu, settings(leaf.nu)))
            for layout, leaf in zip(layouts, leaves, strict=True)
        ]

    def observed_batches(batches: list[Any]) -> list[Any]:
        residuals, states = zip(*batches, strict=True)
        states = _when(due.refresh, refresh.refreshed, list(states))
        return each_matrix(matrix.observed, list(zip(residuals, states, strict=True)))

    def observed(states: list[MatrixState]) -> list[MatrixState]:
        stacks = list(zip(stacked(matrix.residual), states, strict=True))
        return _batches.in_batches(observed_batches, stacks, largest_batch)

    leaves = [x._replace(mu=matrix.averaged(x.update, x.mu, settings(x.nu))) for x in leaves]
    # The update's only branch but for the one inside it, and so a GPU's only wait in most steps.
    states = _when(due.observation, observed, [leaf.nu for leaf in leaves])
    are_free = [
        layout.stack(jnp.ones_like(x.mu, bool) if x.weights is None else is_free(layout, x.weights))
        for layout, x in zip(layouts, leaves, strict=True)
    ]
    stacks = list(zip(stacked(matrix.ahead), are_free, states, strict=True))
    step = functools.partial(each_matrix, matrix.direction)
    directions = _batches.in_batches(step, stacks, largest_batch)
    return [
        leaf._replace(update=saturating_cast(layout.unstack(x), leaf.update.dtype), nu=state)
        for layout, leaf, x, state in zip(layouts, leaves, directions, states, strict=True)
    ]
