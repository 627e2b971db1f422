"""The step of `auto_step_length` over a tree of parameters."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from nrmsprop_optax import _batches, _sharding, _trees
from nrmsprop_optax._auto import block, mean, pace, share
from nrmsprop_optax._auto.block import BlockState, Checked
from nrmsprop_optax._auto.mean import MeanState
from nrmsprop_optax._auto.pace import Pace, Run
from nrmsprop_optax._auto.share import ShareState
from nrmsprop_optax._auto.state import AutoStepLengthState
from nrmsprop_optax._batches import Batch
from nrmsprop_optax._nrmsprop.optimizer import Rule
from nrmsprop_optax._numerics import saturating_cast, tamed, working_dtype
from nrmsprop_optax._plan import Plan
from nrmsprop_optax._soap import tree as soap
from nrmsprop_optax._soap.matrix import Measures
from nrmsprop_optax._soap.state import NRMSPropSoapState
from nrmsprop_optax._soap.tree import Directions

Decays = tuple[bool, ...]


class Given(NamedTuple):
    """The arguments of a step that may be traced. The `state` lacks that of the direction."""

    run: Run
    multipliers: Sequence[ArrayLike] | ArrayLike
    gradients: optax.Updates
    weights: optax.Params
    state: AutoStepLengthState


class Judged(NamedTuple):
    """Each batch's gradients, checked, and the share that follows from all of them."""

    checked: list[Checked]
    share: ShareState


class _Piece(NamedTuple):
    """The arrays that are as large as the weights. A step turns `update` from G to the update."""

    update: Any
    weights: Any
    last: Any
    mean: Any


class _Model:
    """The leaves that have a gradient, in batches."""

    def __init__(self, plan: Plan, decays: Decays, given: Given) -> None:
        self.given, self.decays, state = given, decays, given.state
        averaged = state.mean and state.mean.params
        self.trees = _Piece(given.gradients, given.weights, state.last_direction, averaged)
        self.rows = _trees.by_leaf(self.trees)
        own = _trees.by_leaf((given.gradients, _trees.numbered(state.last_direction), state.blocks))
        _, self.places, self.blocks = _trees.columns(own, 3)
        plans, labels = ([each[place] for place in self.places] for each in (plan, decays))
        self.batches = _batches.batched(plans, self.rows, labels)
        self.pieces = [batch.pieces(self.rows) for batch in self.batches]

    def total(self, values: Sequence[jax.Array]) -> jax.Array:
        """Of an array from each batch."""
        like = self.given.state.share.gain
        if not values:
            return 0 * like
        weights = [pieces[0].weights for pieces in self.pieces]
        return _sharding.sum_over_model([x.sum() for x in values], weights).astype(like.dtype)

    def judged(self) -> Judged:
        """The share is known before any direction is, so no leaf's step waits for another's."""
        checked, state = list(map(self._checked, self.batches, self.pieces)), self.given.state
        slope = self.total([each.slope for each in checked])
        schedule = pace.schedule(self.given.run, state.age - 1, slope.dtype)
        return Judged(checked, share.judged(state.share, slope, schedule))

    def _checked(self, batch: Batch, pieces: list[_Piece]) -> Checked:
        def measured(x: _Piece, _: None) -> Any:
            return None, block.measured(batch.plan, x.update, x.weights, x.last)

        if isinstance(given := self.given.multipliers, Sequence):
            multipliers = batch.whole([given[place] for place in self.places])
        else:
            multipliers = jnp.full(len(batch.leaves), given)
        check = jax.vmap(functools.partial(block.checked, batch.plan))
        blocks = BlockState.of(batch.whole(self.blocks))
        return check(_batches.swept(measured, pieces)[1], multipliers, blocks)

    def stepped(
        self, judged: Judged, directions: Sequence[Directions]
    ) -> tuple[optax.Updates, AutoStepLengthState]:
        run, state, lead = self.given.run, self.given.state, self.given.gradients
        step = functools.partial(self._stepped, pace.at(run, state.age, judged.share))
        each = list(map(step, self.batches, self.pieces, judged.checked, directions))
        pieces, heats, blocks = _trees.columns(each, 3)
        new = _trees.by_tree(self.trees._replace(weights=None), self.by_leaf(pieces))
        averaged = state.mean
        if averaged:
            # A run that has been given an end no longer needs the mean.
            terms = optax.safe_increment(averaged.terms) * (run.steps is None)
            averaged = MeanState(terms, new.mean)
        return new.update, state._replace(
            age=optax.safe_increment(state.age),
            last_direction=new.last,
            blocks=_trees.refilled(lead, state.blocks, self.by_leaf([[x] for x in blocks])),
            share=share.heated(judged.share, self.total(heats), state.age),
            mean=averaged,
        )

    def by_leaf(self, pieces: Sequence[Sequence[Any]]) -> list[Any]:
        return _batches.by_leaf(self.batches, pieces)

    def _stepped(
        self, now: Pace, batch: Batch, pieces: list[_Piece], seen: Checked, directions: Directions
    ) -> tuple[list[_Piece], jax.Array, jax.Array]:
        plan, state = batch.plan, self.given.state
        decays = self.decays[self.places[batch.leaves[0]]]

        def measured(large: tuple[_Piece, jax.Array], _: None) -> Any:
            x, direction = large
            u = direction.astype(working_dtype(x.weights))
            return None, (block.inner(plan, u, u), block.along(plan, x.update, u, x.weights))

        def moved(large: tuple[_Piece, jax.Array], stride: block.Stride) -> Any:
            x, direction = large
            update, u, squares = block.stepped(plan, decays, stride, direction, x.weights)
            averaged = state.mean and mean.joined(state.mean.terms, x.mean, x.weights)
            update, u = saturating_cast(update, x.update.dtype), saturating_cast(u, x.last.dtype)
            return _Piece(update, None, u, averaged), squares

        both = list(zip(pieces, directions.pieces, strict=True))
        rms = jax.vmap(functools.partial(block.rms, plan))
        if (measures := directions.measures) is None:
            _, (squares, along) = _batches.swept(measured, both)
            measures = Measures(jax.vmap(lambda x: x.sum(plan.block_axes))(along), rms(squares))
        strides, heats, blocks = jax.vmap(functools.partial(block.sized, plan, now))(seen, measures)
        pieces, squares = _batches.swept(moved, both, strides)
        stored = blocks._replace(moved=rms(squares)).stored()
        # The first heat is soon replaced.
        return pieces, heats * jnp.where(state.age == 0, 1, seen.trust), stored


@functools.partial(jax.jit, static_argnums=(0, 1))
def before_direction(plan: Plan, decays: Decays, given: Given) -> tuple[optax.Updates, Judged]:
    """The gradients that the direction is to get."""
    model = _Model(plan, decays, given)
    judged = model.judged()

    def scaled(batch: Batch, pieces: list[_Piece], seen: Checked) -> Any:
        def one(x: _Piece, trust: jax.Array) -> Any:
            return tamed(x.update, batch.plan.by_block(trust)), None

        return _batches.swept(one, pieces, seen.trust)[0]

    column = model.by_leaf(list(map(scaled, model.batches, model.pieces, judged.checked)))
    return _trees.refilled(given.gradients, given.gradients, column), judged


@functools.partial(jax.jit, static_argnums=(0, 1))
def after_direction(
    plan: Plan, decays: Decays, given: Given, judged: Judged, directions: optax.Updates
) -> tuple[optax.Updates, AutoStepLengthState]:
    model = _Model(plan, decays, given)
    _, column = _trees.columns(_trees.by_leaf((given.gradients, directions)), 2)
    return model.stepped(judged, [Directions(batch.pieces(column)) for batch in model.batches])


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def with_matrix_rule(
    plan: Plan,
    decays: Decays,
    rule: Rule,
    hyperparameters: soap.Hyperparameters,
    given: Given,
    inner: NRMSPropSoapState,
) -> tuple[optax.Updates, AutoStepLengthState]:
    """The two above with that rule between them, which neither copies G nor measures U again."""
    model = _Model(plan, decays, given)
    judged = model.judged()
    inputs = [
        soap.Given([x.update for x in pieces], [x.weights for x in pieces], seen.trust)
        for pieces, seen in zip(model.pieces, judged.checked, strict=True)
    ]
    lead = given.gradients
    directions, inner = soap.stepped(rule, hyperparameters, lead, model.batches, inputs, inner)
    updates, state = model.stepped(judged, directions)
    return updates, state._replace(inner=inner)
