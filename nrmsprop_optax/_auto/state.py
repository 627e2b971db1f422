"""The state of `auto_step_length` for a tree of parameters."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from nrmsprop_optax import _sharding, _trees
from nrmsprop_optax._auto import share
from nrmsprop_optax._auto.block import BlockState
from nrmsprop_optax._auto.mean import MeanState
from nrmsprop_optax._auto.pace import Run
from nrmsprop_optax._auto.share import ShareState
from nrmsprop_optax._numerics import real_dtype, working_dtype
from nrmsprop_optax._plan import Plan


class AutoStepLengthState(NamedTuple):
    """State of `auto_step_length` and of `nrmsprop_auto`.

    Attributes:
        age: Updates made so far, as an int32 that saturates.
        inner: The state of the transformation that gives the direction.
        last_direction: Shaped like the parameters, in float16 if they are real.
        blocks: An array for each parameter, which `BlockState.of` reads. `optax.tree.map_params`
            passes it over.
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


def initial(params: optax.Params, plan: Plan, run: Run, inner: Any) -> AutoStepLengthState:
    def zeros(param: Any, real: Any = None) -> jax.Array:
        dtype = real if real and not jnp.iscomplexobj(param) else working_dtype(param)
        return _sharding.like_parameter(jnp.zeros_like(param, dtype), param)

    def own(index: int, node: Any) -> jax.Array:
        dtype = real_dtype(working_dtype(_trees.unboxed(node)))
        like = directions[index].real.sum(plan[index].block_axes, dtype)
        return BlockState(*[like] * len(BlockState._fields)).stored()

    last = jax.tree.map(functools.partial(zeros, real=jnp.float16), params)
    directions = jax.tree.leaves(last)
    blocks = _trees.states(params, own)
    dtype = jnp.result_type(jnp.float32, *jax.tree.leaves(blocks))
    shared = _sharding.varying_like_model(share.initial(run.steps, dtype), params)
    age = jnp.zeros([], jnp.int32)
    averaged = MeanState(jnp.copy(age), jax.tree.map(zeros, params)) if run.steps is None else None
    return AutoStepLengthState(age, inner, last, blocks, shared, averaged)
