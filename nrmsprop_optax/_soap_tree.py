"""The state of `nrmsprop_soap` for a tree of parameters, and its step over that tree."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax import _batches, _matrix, _named, _sharding
from nrmsprop_optax._kernel import ScaleByNRMSPropState, initial_moments, update_leaf
from nrmsprop_optax._layout import Layout
from nrmsprop_optax._matrix import MatrixState, Settings
from nrmsprop_optax._nrmsprop import Rule
from nrmsprop_optax._numerics import saturating_cast, working_dtype
from nrmsprop_optax._refresh import refreshed_if

Layouts = tuple[Layout | None, ...]

_THINNEST = 3  # With fewer columns, a side's covariance is little more than the gradient itself.
_LEAST_RANK, _MOST_RANK = 32, 128
_AGE_PER_WAIT = 10


class NRMSPropSoapState(NamedTuple):
    """State of `nrmsprop_soap`.

    Attributes:
        moments: NRMSProp's state, in the tree of the parameters. In `nu`, a matrix has a
            `MatrixState` in place of an array, so `optax.tree.map_params` passes `nu` over.
        since_refresh: Updates since the bases last changed.
    """

    moments: ScaleByNRMSPropState
    since_refresh: jax.Array


class Hyperparameters(NamedTuple):
    """The checked arguments that may be traced. `plain` holds those of a `Rule`."""

    plain: tuple[Any, ...]
    covariance_rate: ArrayLike
    power: ArrayLike
    rms: ArrayLike
    refresh_every: ArrayLike


class _Leaf(NamedTuple):
    """A parameter's gradient, which a step turns into its update, and its moments."""

    update: jax.Array
    mu: jax.Array
    nu: Any


def spreads(state: NRMSPropSoapState) -> list[Any]:
    """Each parameter's `nu`, in flattened order."""
    return _named.each(state.moments.nu, MatrixState, state.moments.mu)


def initial(
    params: optax.Params,
    layouts: Layouts,
    max_side: int,
    rank: int | None,
    mu_dtype: DTypeLike | None,
) -> NRMSPropSoapState:
    count, mu, nu = initial_moments(params, mu_dtype)
    mu, nu = (jax.tree.map(_sharding.like_parameter, each, params) for each in (mu, nu))
    plain = jax.tree.leaves(nu)

    def spread(index: int, node: Any) -> Any:
        layout = layouts[index]
        if layout is None or max_side == 0 or min(layout.sides) < _THINNEST:
            return _named.with_leaves(node, plain[index])
        kept = _kept_directions(layout, max_side, rank)
        state = _initial_stack(layout.sizes, kept, working_dtype(_named.unboxed(node)))

        def placed(tree: Any, *groups: int) -> Any:
            place = functools.partial(_sharding.along_axes, node=node, layout=layout)
            return jax.tree.map(lambda x: place(x, groups=groups[: x.ndim]), tree)

        return MatrixState(
            placed(state.rows, 0, 1), placed(state.columns, 0, 2), placed(state.energy, 0)
        )

    moments = ScaleByNRMSPropState(count, mu, _named.states(spread, params))
    return NRMSPropSoapState(moments, jnp.zeros([], jnp.int32))


def _kept_directions(layout: Layout, max_side: int, rank: int | None) -> tuple[int, ...]:
    """For the rows and the columns. One gradient has no more directions than its shorter side."""
    shorter = min(layout.sides)
    if rank is None:
        rank = min(max(shorter // 48 * 16, _LEAST_RANK), _MOST_RANK, max_side)
    return tuple(n if n <= max_side else min(rank, shorter) for n in layout.sides)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _initial_stack(sizes: tuple[int, ...], kept: tuple[int, ...], dtype: DTypeLike) -> Any:
    one = _matrix.initial(sizes[1:], kept, dtype)
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (sizes[0], *x.shape)), one)


@functools.partial(jax.jit, static_argnums=(0, 1))
def update(
    rule: Rule,
    layouts: Layouts,
    given: Hyperparameters,
    gradients: optax.Updates,
    state: NRMSPropSoapState,
) -> tuple[optax.Updates, NRMSPropSoapState]:
    count = optax.safe_increment(state.moments.count)
    coefficients = rule(count.astype(float), *given.plain)
    settings = Settings(coefficients, given.covariance_rate, given.power, given.rms)
    # The covariances change fastest at the start, so the wait between refreshes grows with age.
    due = state.since_refresh >= jnp.clip(count // _AGE_PER_WAIT, 1, given.refresh_every)

    structure: Any
    means, structure = jax.tree.flatten(state.moments.mu)
    leaves = list(map(_Leaf, structure.flatten_up_to(gradients), means, spreads(state)))
    matrices = {}
    for index, leaf in enumerate(leaves):
        if leaf.update is None:  # It leaves its state as it is.
            continue
        if isinstance(leaf.nu, MatrixState):
            matrices[index] = leaf
        else:
            leaves[index] = _Leaf(*update_leaf(coefficients, *leaf))
    if matrices:
        # On a mesh, twins may be sharded differently, and joining them would gather them.
        largest_batch = 0 if _sharding.mesh_of(matrices) else _batches.LARGEST
        step = functools.partial(_update_matrices, [layouts[i] for i in matrices], largest_batch)
        stepped = _sharding.keeping_shardings(step, list(matrices.values()), settings, due)
        for index, leaf in zip(matrices, stepped, strict=True):
            leaves[index] = leaf

    updates, mu = (structure.unflatten([leaf[n] for leaf in leaves]) for n in range(2))
    nu = _named.with_leaves(state.moments.nu, [leaf.nu for leaf in leaves])
    moments = ScaleByNRMSPropState(count, mu, nu)
    return updates, NRMSPropSoapState(moments, jnp.where(due, 0, state.since_refresh) + 1)


def _update_matrices(
    layouts: Sequence[Any],
    largest_batch: int,
    leaves: list[_Leaf],
    settings: Settings,
    due: jax.Array,
) -> list[_Leaf]:
    dtypes = {leaf.nu.energy.dtype for leaf in leaves}
    typed = {d: jax.tree.map(functools.partial(jnp.asarray, dtype=d), settings) for d in dtypes}

    def stepped(batches: list[Any]) -> list[Any]:
        step = jax.vmap(_matrix.step, (None, 0, 0, 0))
        return [step(typed[batch[-1].energy.dtype], *batch) for batch in batches]

    # Coming first, the refresh works in place.
    sides = refreshed_if(due, [side for leaf in leaves for side in leaf.nu[:2]], largest_batch)
    means, stacks = [], []
    for n, (layout, (gradient, mu, nu)) in enumerate(zip(layouts, leaves, strict=True)):
        means.append(_matrix.averaged(gradient, mu, typed[nu.energy.dtype].coefficients.mu_rate))
        nu = nu._replace(rows=sides[2 * n], columns=sides[2 * n + 1])
        stacks.append((layout.stack(gradient), layout.stack(means[n]), nu))

    results = []
    for n, (direction, nu) in enumerate(_batches.in_batches(stepped, stacks, largest_batch)):
        update = saturating_cast(layouts[n].unstack(direction), leaves[n].update.dtype)
        # A step changes no basis, so none need be copied out of its batch.
        nu = _matrix.with_bases(nu, sides[2 * n].basis, sides[2 * n + 1].basis)
        results.append(_Leaf(update, means[n], nu))
    return results
