"""The step of `nrmsprop_soap` over a tree of parameters."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from nrmsprop_optax import _batches, _sharding, _trees
from nrmsprop_optax._batches import Batch
from nrmsprop_optax._cpu import after
from nrmsprop_optax._nrmsprop.kernel import ScaleByNRMSPropState, one_minus_power, update_leaf
from nrmsprop_optax._nrmsprop.optimizer import Rule
from nrmsprop_optax._numerics import saturating_cast, tamed
from nrmsprop_optax._plan import LeafPlan, Plan
from nrmsprop_optax._soap import batch as each_batch
from nrmsprop_optax._soap import refresh
from nrmsprop_optax._soap.batch import Piece
from nrmsprop_optax._soap.matrix import MatrixState, Measures, Settings
from nrmsprop_optax._soap.state import NRMSPropSoapState

# The covariances change fastest at the start, so the waits grow with the run's age.
_AGE_PER_OBSERVATION_WAIT, _AGE_PER_REFRESH_WAIT = 300, 10


class Hyperparameters(NamedTuple):
    """The checked arguments that may be traced. `plain` holds those of a `Rule`."""

    plain: tuple[Any, ...]
    covariance_rate: ArrayLike
    power: ArrayLike
    rms: ArrayLike
    observe_every: ArrayLike
    refresh_every: ArrayLike


class Given(NamedTuple):
    """The pieces of a batch. `trust`, if it is given, scales each block's gradient."""

    gradients: Sequence[jax.Array]
    weights: Sequence[jax.Array | None]
    trust: jax.Array | None = None


class Directions(NamedTuple):
    """The pieces of a batch, and their measures if those are known without a further pass."""

    pieces: Sequence[jax.Array]
    measures: Measures | None = None


class _Matrices(NamedTuple):
    """A batch. Before a step, its `measures` only say how they are to be sharded."""

    pieces: list[Piece]
    trust: jax.Array
    measures: Measures
    states: list[MatrixState]


class _Due(NamedTuple):
    observation: jax.Array
    refresh: jax.Array


@functools.partial(jax.jit, static_argnums=(0, 1))
def update(
    rule: Rule,
    plan: Plan,
    hyperparameters: Hyperparameters,
    gradients: optax.Updates,
    state: NRMSPropSoapState,
    weights: optax.Params | None,
) -> tuple[optax.Updates, NRMSPropSoapState]:
    mu = state.moments.mu
    rows = _trees.by_leaf((gradients, weights, mu, _trees.numbered(mu)))
    g, w, _, places = _trees.columns(rows, 4)
    batches = _batches.batched([plan[place] for place in places], [row[:3] for row in rows])
    given = [Given(batch.pieces(g), batch.pieces(w)) for batch in batches]
    directions, state = stepped(rule, hyperparameters, gradients, batches, given, state)
    narrowed = [
        [saturating_cast(x, g[batch.leaves[0]].dtype) for x in own.pieces]
        for batch, own in zip(batches, directions, strict=True)
    ]
    return _trees.refilled(gradients, gradients, _batches.by_leaf(batches, narrowed)), state


def stepped(
    rule: Rule,
    given: Hyperparameters,
    lead: Any,
    batches: Sequence[Batch],
    inputs: Sequence[Given],
    state: NRMSPropSoapState,
) -> tuple[list[Directions], NRMSPropSoapState]:
    """The `batches` number the arrays of the tree `lead`."""
    count, mu, nu = state.moments
    count = optax.safe_increment(count)
    coefficients = rule(count.astype(float), *given.plain)
    wait = jnp.clip(count // _AGE_PER_OBSERVATION_WAIT, 1, given.observe_every)
    is_old = state.since_refresh >= jnp.clip(count // _AGE_PER_REFRESH_WAIT, 1, given.refresh_every)
    due = _Due(count % wait == 0, (count % wait == 0) & is_old)
    variance_rate = one_minus_power(coefficients.nu_rate, wait)
    settings = Settings(coefficients, given.covariance_rate, variance_rate, given.power, given.rms)

    _, means, spreads = _trees.columns(_trees.by_leaf((lead, mu, nu)), 3)
    matrices = {
        batch: _matrices(batch, own, means, spreads)
        for batch, own in zip(batches, inputs, strict=True)
        if isinstance(spreads[batch.leaves[0]], MatrixState)
    }
    if matrices:
        step = functools.partial(_stepped_matrices, [batch.plan for batch in matrices])
        results = _sharding.keeping_shardings(step, list(matrices.values()), settings, due)
        matrices = dict(zip(matrices, results, strict=True))

    def result(batch: Batch, own: Given) -> tuple[Directions, list[Any]]:
        if batch in matrices:
            pieces, _, measures, states = matrices[batch]
            moments = [(piece.mu, nu) for piece, nu in zip(pieces, states, strict=True)]
            return Directions([piece.update for piece in pieces], measures), moments

        def plain(piece: tuple[jax.Array, ...], trust: Any) -> Any:
            g, *moments = piece
            g = g if trust is None else tamed(g, batch.plan.by_block(trust))
            return update_leaf(coefficients, g, *moments), None

        arrays = zip(own.gradients, batch.pieces(means), batch.pieces(spreads), strict=True)
        new, _ = _batches.swept(plain, list(arrays), own.trust)
        return Directions([piece[0] for piece in new]), [piece[1:] for piece in new]

    directions, moments = _trees.columns(list(map(result, batches, inputs)), 2)
    means, spreads = _trees.columns(_batches.by_leaf(batches, moments), 2)
    mu, nu = _trees.refilled(lead, mu, means), _trees.refilled(lead, nu, spreads)
    since_refresh = jnp.where(due.refresh, 0, state.since_refresh) + due.observation
    return directions, NRMSPropSoapState(ScaleByNRMSPropState(count, mu, nu), since_refresh)


def _matrices(batch: Batch, own: Given, means: Sequence[Any], states: Sequence[Any]) -> _Matrices:
    pieces = list(map(Piece, own.gradients, batch.pieces(means), own.weights))
    dtype, trust = states[batch.leaves[0]].energy.dtype, own.trust
    if trust is None:
        axes = [axis + 1 for axis in batch.plan.block_axes]
        trust = jnp.ones_like(_batches.joined([piece.mu.sum(axes) for piece in pieces]))
    trust = trust.astype(dtype)
    return _Matrices(pieces, trust, Measures(trust, trust), batch.pieces(states))


def _when(due: jax.Array, change: Callable[[Any], Any], value: Any) -> Any:
    """Under `vmap`, a `cond` would always make the change. A loop runs only if a member is due."""
    return jax.lax.while_loop(
        lambda carry: carry[0], lambda carry: (jnp.zeros_like(due), change(carry[1])), (due, value)
    )[1]


def _stepped_matrices(
    plans: Sequence[LeafPlan], batches: list[_Matrices], given: Settings, due: _Due
) -> list[_Matrices]:
    dtypes = {batch.trust.dtype for batch in batches}
    typed = {d: jax.tree.map(functools.partial(jnp.asarray, dtype=d), given) for d in dtypes}

    def in_turn(step: Callable[..., Any], states: Sequence[MatrixState]) -> Iterator[Any]:
        """A CPU would work on all large batches at once, and hold all their temporary arrays.

        So each waits for the last array that the one before it gives. It waits for its own
        observation too, which reads μ: a step could not otherwise change μ in place.
        """
        last = None
        for plan, batch, state in zip(plans, batches, states, strict=True):
            trust = after(state.energy, batch.trust if last is None else after(last, batch.trust))
            yield (result := step(plan, typed[trust.dtype], batch.pieces, trust, state))
            if _batches.is_large(plan) and not _sharding.is_spread(batch):
                last = jax.tree.leaves(result)[-1]

    def observed(states: list[list[MatrixState]]) -> list[list[MatrixState]]:
        wholes = _when(due.refresh, refresh.refreshed, list(map(_batches.joined, states)))
        return list(map(_batches.cut_like, states, in_turn(each_batch.observed, wholes)))

    # The update's only branch but for the one inside it, and so a GPU's only wait in most steps.
    states = _when(due.observation, observed, [batch.states for batch in batches])
    results = in_turn(each_batch.stepped, list(map(_batches.joined, states)))
    return [
        _Matrices(pieces, batch.trust, measures, own)
        for batch, (pieces, measures), own in zip(batches, results, states, strict=True)
    ]
