"""The state of `auto_step_length` for a tree of parameters, and its step over that tree."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from nrmsprop_optax import _sharding, _trees
from nrmsprop_optax._auto import block, mean, pace, share
from nrmsprop_optax._auto.block import BlockState
from nrmsprop_optax._auto.mean import MeanState
from nrmsprop_optax._auto.pace import Run
from nrmsprop_optax._auto.share import ShareState
from nrmsprop_optax._numerics import real_dtype, saturating_cast, working_dtype
from nrmsprop_optax._plan import Plan


class AutoStepLengthState(NamedTuple):
    """State of `auto_step_length` and of `nrmsprop_auto`.

    Attributes:
        age: Updates made so far, as an int32 that saturates.
        inner: The state of the transformation that gives the direction.
        last_direction: Shaped like the parameters, in float16 if they are real.
        blocks: A `BlockState` for each parameter. `optax.tree.map_params` passes it over.
        share: What is kept for the whole model.
        mean: The averaged weights, or `None` in a run of known length.
    """

    age: jax.Array
    inner: optax.OptState
    last_direction: optax.Updates
    blocks: Any
    share: ShareState
    mean: MeanState | None

    @property
    def count(self) -> jax.Array:  # type: ignore[override]  # Optax's name hides tuple.count.
        """`age`. As a field, it would be a second `count` for `optax.tree.get` to trip on."""
        return self.age


class _Leaf(NamedTuple):
    """A parameter's gradient, which a step turns into its update, and what goes with it."""

    update: Any
    weights: Any
    last: Any
    block: Any
    plan: Any
    multiplier: Any
    trust: Any = None
    direction: Any = None
    decays: Any = None
    mean: Any = None


def initial(params: optax.Params, plan: Plan, run: Run, inner: Any) -> AutoStepLengthState:
    def zeros(param: Any, real: Any = None) -> jax.Array:
        dtype = real if real and not jnp.iscomplexobj(param) else working_dtype(param)
        return _sharding.like_parameter(jnp.zeros_like(param, dtype), param)

    def own(index: int, node: Any) -> BlockState:
        dtype = real_dtype(working_dtype(_trees.unboxed(node)))
        like = directions[index].real.sum(plan[index].block_axes, dtype)
        return BlockState(*(jnp.copy(like) for _ in BlockState._fields))

    last = jax.tree.map(functools.partial(zeros, real=jnp.float16), params)
    directions = jax.tree.leaves(last)
    blocks = _trees.states(params, own)
    dtype = jnp.result_type(jnp.float32, *jax.tree.leaves(blocks))
    shared = _sharding.varying_like_model(share.initial(run.steps, dtype), params)
    age = jnp.zeros([], jnp.int32)
    averaged = MeanState(jnp.copy(age), jax.tree.map(zeros, params)) if run.steps is None else None
    return AutoStepLengthState(age, inner, last, blocks, shared, averaged)


def _leaves(
    plan: Plan,
    multipliers: Sequence[ArrayLike] | ArrayLike,
    gradients: optax.Updates,
    weights: optax.Params,
    state: AutoStepLengthState,
) -> _Leaf:
    last = state.last_direction
    each = multipliers if isinstance(multipliers, Sequence) else [multipliers] * len(plan)
    plans, multiplier = _trees.of_values(last, plan), _trees.of_values(last, each)
    return _Leaf(gradients, weights, last, state.blocks, plans, multiplier)


def _total(values: Sequence[jax.Array], leaves: Sequence[_Leaf], like: jax.Array) -> jax.Array:
    weights = [leaf.weights for leaf in leaves]
    return _sharding.sum_over_model(values, weights).astype(like.dtype) if leaves else 0 * like


@functools.partial(jax.jit, static_argnums=0)
def checked(
    plan: Plan,
    run: Run,
    multipliers: Sequence[ArrayLike] | ArrayLike,
    gradients: optax.Updates,
    weights: optax.Params,
    state: AutoStepLengthState,
) -> tuple[optax.Updates, Any, AutoStepLengthState]:
    """The gradients for the direction, each block's trust in them, and the new share."""
    trees = _leaves(plan, multipliers, gradients, weights, state)
    trees = trees._replace(trust=trees.multiplier)  # Only for its shape.
    leaves = _trees.by_leaf(trees)
    seen = [
        block.checked(x.plan, x.multiplier, x.update, x.weights, x.last, x.block) for x in leaves
    ]
    slope = _total([each.slope for each in seen], leaves, state.share.gain)
    judged = share.judged(state.share, slope, pace.schedule(run, state.age - 1, slope.dtype))
    new = _trees.by_tree(
        trees,
        [
            leaf._replace(update=own.gradient, block=own.state, trust=own.trust)
            for leaf, own in zip(leaves, seen, strict=True)
        ],
    )
    return new.update, new.trust, state._replace(blocks=new.block, share=judged)


@functools.partial(jax.jit, static_argnums=(0, 1))
def stepped(
    plan: Plan,
    decays: tuple[bool, ...],
    run: Run,
    multipliers: Sequence[ArrayLike] | ArrayLike,
    gradients: optax.Updates,
    weights: optax.Params,
    state: AutoStepLengthState,
    trust: Any,
    directions: optax.Updates,
) -> tuple[optax.Updates, AutoStepLengthState]:
    """The share is known before any direction is, so no leaf's step waits for another's."""
    now, averaged, heats = pace.at(run, state.age, state.share), state.mean, []

    def step(x: _Leaf) -> _Leaf:
        arrays = (x.update, x.direction, x.weights)
        trust = jnp.where(state.age == 0, 1, x.trust)  # The first heat is soon replaced.
        own = block.stepped(x.plan, x.decays, now, x.multiplier, *arrays, trust, x.block)
        heats.append(own.heat)
        return x._replace(
            update=own.update,
            last=saturating_cast(own.direction, x.last.dtype),
            block=own.state,
            mean=averaged and mean.joined(averaged.terms, x.mean, x.weights),
        )

    trees = _leaves(plan, multipliers, gradients, weights, state)._replace(
        trust=trust,
        direction=directions,
        decays=_trees.of_values(state.last_direction, decays),
        mean=averaged and averaged.params,
    )
    leaves = _trees.by_leaf(trees)
    new = _trees.by_tree(trees, list(map(step, leaves)))
    if averaged:
        # A run that has been given an end no longer needs the mean.
        terms = optax.safe_increment(averaged.terms) * (run.steps is None)
        averaged = MeanState(terms, new.mean)
    heated = share.heated(state.share, _total(heats, leaves, state.share.heat), state.age)
    age = optax.safe_increment(state.age)
    return new.update, AutoStepLengthState(age, state.inner, new.last, new.block, heated, averaged)
