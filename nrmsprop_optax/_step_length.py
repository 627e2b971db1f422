"""Step lengths that Rprop finds, around any direction."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from nrmsprop_optax import _block_length, _checks, _layout, _named, _sharding
from nrmsprop_optax._block_length import BlockState, Clock
from nrmsprop_optax._layout import DimensionNumbers, Layout
from nrmsprop_optax._numerics import real_dtype, widened, working_dtype


class AutoStepLengthState(NamedTuple):
    """State of `auto_step_length` and of `nrmsprop_auto`.

    Attributes:
        count: Updates made so far, as an int32 that saturates.
        inner: The state of the transformation that gives the direction.
        last_direction: Shaped like the parameters, in bfloat16 if they are real. Only the sign of
            its product with the next gradient matters.
        blocks: A `BlockState` for each parameter. `optax.tree.map_params` passes it over.
    """

    count: jax.Array  # type: ignore[assignment]  # Optax's name for it hides tuple.count.
    inner: optax.OptState
    last_direction: optax.Updates
    blocks: Any


def _is_block(node: Any) -> bool:
    return isinstance(node, BlockState)


def auto_step_length(
    direction: optax.GradientTransformation,
    steps: ArrayLike,
    *,
    multiplier: ArrayLike = 1.0,
    mask: Any | Callable[[optax.Params], Any] | None = None,
    weight_dimension_numbers: DimensionNumbers = None,
) -> optax.GradientTransformationExtraArgs:
    """Gives a direction its step length, warm-up, schedule and weight decay.

    Each block, which is one matrix or one vector, has its own step length. For its weights W, its
    gradient G and its direction U, scaled so that the longest so far has a root mean square (rms)
    of 1:

        scale = max(rms of the first W, rms W / 2, (number of weights)^−¼)
        bound = scale · 0.58 / steps^0.45 for a matrix, and scale · 5 / steps^⅔ for a vector
        agreement ← 0.3 · agreement + ⟨G, the last U⟩
        share ← share × 1.4 if agreement > 0, and × 0.5 if it is below 0; it starts at 0.03
        peak ← the largest share that growth has reached, up to 1
        reach = max(peak, min(share, 1), share / 100)
        left = 1 − t / steps
        update = −left · multiplier · reach · bound · U − left² · 4.5 · peak · W' / steps

    W' is W where the step shrinks it, and 0 elsewhere. The growth of the share is the warm-up, and
    it ends early for weights that are already good. In a short run it is faster, so that it can
    reach 1 within 4% of the steps. Steady agreement passes the bound for as long as it lasts.

    Args:
        direction: A transformation such as `optax.scale_by_adam()`, whose result points along the
            gradient, as it does before `optax.scale_by_learning_rate`. Its scale does not matter.
        steps: The length of the run, in calls of `update`. Later updates are zero.
        multiplier: Scales every step, for those who want to tune.
        mask: Which leaves decay, as in `nrmspropw`. By default the matrices do.
        weight_dimension_numbers: As in `nrmsprop_soap`. Each matrix of a stack has its own length.

    Returns:
        A transformation whose `update` needs `params`, and gives updates to add to them.

    Raises:
        ValueError: If an argument is out of range, or `update` is not given `params`.

    Examples:
        >>> import jax
        >>> import jax.numpy as jnp
        >>> import optax
        >>> from nrmsprop_optax import auto_step_length
        >>> solver = auto_step_length(optax.scale_by_adam(), steps=200)
        >>> params, target = jnp.zeros((3, 3)), jnp.arange(9.0).reshape(3, 3) / 9
        >>> state = solver.init(params)
        >>> for _ in range(200):
        ...     updates, state = jax.jit(solver.update)(params - target, state, params)
        ...     params = optax.apply_updates(params, updates)
        >>> print(f"{jnp.mean((params - target) ** 2):.4f}")
        0.0000
    """
    inner = optax.with_extra_args_support(direction)
    steps = _checks.positive_integer("steps", steps)
    multiplier = _checks.non_negative("multiplier", multiplier)

    def plan(params: optax.Params) -> tuple[tuple[Layout | None, bool], ...]:
        """Each leaf's layout, and whether it decays."""
        layouts = _layout.of_leaves(params, weight_dimension_numbers)
        decays = layouts if mask is None or not layouts else _layout.broadcast("mask", mask, params)
        return tuple(zip(layouts, map(bool, decays), strict=True))

    def init(params: optax.Params) -> AutoStepLengthState:
        def zeros(param: Any) -> jax.Array:
            dtype = working_dtype(param) if jnp.iscomplexobj(param) else jnp.bfloat16
            return _sharding.like_parameter(jnp.zeros_like(param, dtype), param)

        def block(index: int, node: Any) -> BlockState:
            like, dtype = directions[index], real_dtype(working_dtype(_named.unboxed(node)))
            axes = _block_length.block_axes(layouts[index][0], like.ndim)
            return _block_length.initial(like.real.sum(axes, dtype))

        last, layouts = jax.tree.map(zeros, params), plan(params)
        directions = jax.tree.leaves(last)
        blocks = _named.states(block, params)
        return AutoStepLengthState(jnp.zeros([], jnp.int32), inner.init(params), last, blocks)

    def update(
        updates: optax.Updates,
        state: AutoStepLengthState,
        params: optax.Params | None = None,
        **extra_args: Any,
    ) -> tuple[optax.Updates, AutoStepLengthState]:
        last = state.last_direction
        if params is None:
            raise ValueError("The step length depends on the weights, so pass params to update.")
        wide = jax.tree.map(widened, updates)
        directions, inner_state = inner.update(wide, state.inner, params, **extra_args)
        # An Equinox model also holds leaves that are not trained.
        weights = jax.tree.map(
            lambda x, param: None if x is None else param, last, params, is_leaf=lambda x: x is None
        )
        trees = (updates, directions, weights, last)
        result, count, last, blocks = _update_tree(
            plan(last), steps, multiplier, state.count, trees, state.blocks
        )
        return result, AutoStepLengthState(count, inner_state, last, blocks)

    return optax.GradientTransformationExtraArgs(init, update)


@functools.partial(jax.jit, static_argnums=0)
def _update_tree(
    plan: tuple[tuple[Layout | None, bool], ...],
    steps: ArrayLike,
    multiplier: ArrayLike,
    count: jax.Array,
    trees: tuple[Any, ...],
    blocks: Any,
) -> tuple[Any, ...]:
    clock = Clock(steps, jnp.maximum(steps - count, 0) / steps, multiplier)
    structure: Any = jax.tree.structure(trees[-1])
    columns = (*map(structure.flatten_up_to, trees), _named.each(blocks, BlockState, trees[-1]))
    results = [
        # A `None` gradient leaves its state as it is.
        (None, *row[-2:]) if row[0] is None else _block_length.step(*own, clock, *row)
        for own, *row in zip(plan, *columns, strict=True)
    ]
    updates, last, states = ([result[n] for result in results] for n in range(3))
    count, blocks = optax.safe_increment(count), _named.with_leaves(blocks, states)
    return structure.unflatten(updates), count, structure.unflatten(last), blocks


def step_lengths(state: optax.OptState) -> Any:
    """The root mean square of each parameter's last step, without the decay.

    For a vector it is an upper bound, which a steady gradient reaches.

    Args:
        state: That of `nrmsprop_auto` or `auto_step_length`, or of a chain that holds one of them.

    Returns:
        A tree like the parameters, with one number for each matrix of a stack.

    Raises:
        ValueError: If `state` holds no such state, or several.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import nrmsprop_auto, step_lengths
        >>> solver, params = nrmsprop_auto(100), {"layers": jnp.ones((2, 4, 4))}
        >>> _, state = solver.update(params, solver.init(params), params)
        >>> step_lengths(state)["layers"].shape
        (2,)
    """
    nodes = jax.tree.leaves(state, is_leaf=lambda x: isinstance(x, AutoStepLengthState))
    found = [node for node in nodes if isinstance(node, AutoStepLengthState)]
    if len(found) != 1:
        raise ValueError(f"state must hold one AutoStepLengthState, and it has {len(found)}.")
    return jax.tree.map(lambda x: getattr(x, "length", x), found[0].blocks, is_leaf=_is_block)
