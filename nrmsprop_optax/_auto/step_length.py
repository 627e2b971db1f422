"""A step length, a schedule and a decay, around any direction."""

import math
from collections.abc import Callable
from typing import Any

import jax
import optax
from jax.typing import ArrayLike

from nrmsprop_optax import _checks, _plan, _trees
from nrmsprop_optax._auto import tree
from nrmsprop_optax._auto.pace import Run
from nrmsprop_optax._auto.state import AutoStepLengthState, initial
from nrmsprop_optax._plan import DimensionNumbers, plan_leaves
from nrmsprop_optax._soap.optimizer import MatrixRule


def auto_step_length(
    direction: optax.GradientTransformation,
    steps: ArrayLike | None = None,
    *,
    epochs: ArrayLike | None = None,
    multiplier: Any = 1.0,
    mask: Any | Callable[[optax.Params], Any] | None = None,
    weight_dimension_numbers: DimensionNumbers = None,
) -> optax.GradientTransformationExtraArgs:
    """Gives a direction its step length, warm-up, schedule and weight decay.

    A block is one matrix or one vector. For its n weights W, and its direction U, scaled so that
    the longest so far has a root mean square (rms) of 1:

        scale = max(first rms W, min(n^−¼, 2 · rms W), rms W / 2), at most 1,000 times its start
        bound = scale · 0.58 / steps^0.45 for a matrix, and scale · 5 / steps^⅔ for a vector
        update = −multiplier · (1 − t / steps) · share · bound · U, and a matrix's decay

    The whole model has one share, which is at most 4. Up to 1, it is the share at which the noise
    of a step costs twice what the run has gained. So it soon reaches 1 from scratch, and stays
    small on weights that are already good. It passes 1 only while fresh gradients steadily agree
    with the last step.

    Args:
        direction: A transformation such as `optax.scale_by_adam()`, whose result points along the
            gradient, as it does before `optax.scale_by_learning_rate`. Its scale does not matter.
            It gets a block's first gradient scaled to almost nothing, and any that is ten times
            the recent ones scaled to their size.
        steps: As in `nrmsprop_auto`, and so are `epochs`, `multiplier` and `mask`.
        weight_dimension_numbers: As in `nrmsprop_soap`.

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
    inner, run = optax.with_extra_args_support(direction), checked_run(steps, epochs)
    multiplier = jax.tree.map(lambda x: _checks.finite("multiplier", x), multiplier)

    def multipliers(params: optax.Params) -> Any:
        if jax.tree_util.all_leaves([multiplier]) or not jax.tree.leaves(params):
            return multiplier
        each = _plan.broadcast("multiplier", multiplier, params)
        return [_checks.finite("multiplier", x) for x in each]

    def decays(params: optax.Params, plan: _plan.Plan) -> tuple[bool, ...]:
        if mask is None or not plan:
            return tuple(leaf.matrices is not None for leaf in plan)
        return tuple(map(bool, _plan.broadcast("mask", mask, params)))

    def init(params: optax.Params) -> AutoStepLengthState:
        plan = plan_leaves(params, weight_dimension_numbers)
        decays(params, plan), multipliers(params)  # A tree that does not fit is refused at once.
        return initial(params, plan, run, inner.init(params))

    def update(
        updates: optax.Updates,
        state: AutoStepLengthState,
        params: optax.Params | None = None,
        **extra_args: Any,
    ) -> tuple[optax.Updates, AutoStepLengthState]:
        if params is None:
            raise ValueError("The step length depends on the weights, so pass params to update.")
        if run.steps is None and state.mean is None:
            raise ValueError(
                "This state is from a run with steps, and has no averaged weights. "
                "Pass it through upgrade_soap_state(state, optimizer.init(params))."
            )
        like = state.last_direction
        plan = plan_leaves(like, weight_dimension_numbers)
        weights = _trees.only_trained(params, updates)
        given = tree.Given(run, multipliers(like), updates, weights, state._replace(inner=None))
        fixed = plan, decays(like, plan)
        rule = getattr(direction.update, "__self__", None)
        if isinstance(rule, MatrixRule) and rule.plan(like) == plan:
            both = rule.rule, rule.hyperparameters
            result, own = tree.with_matrix_rule(*fixed, *both, given, state.inner)
            return result, own
        tamed, checked = tree.before_direction(*fixed, given)
        directions, inner_state = inner.update(tamed, state.inner, params, **extra_args)
        result, own = tree.after_direction(*fixed, given, checked, directions)
        return result, own._replace(inner=inner_state)

    return optax.GradientTransformationExtraArgs(init, update)


def checked_run(steps: ArrayLike | None, epochs: ArrayLike | None) -> Run:
    if steps is None and epochs is not None:
        raise ValueError("epochs counts the passes of a whole run, so it needs steps too.")
    if epochs is not None:
        # A run may well see only a part of its data.
        epochs = _checks.constant(
            "epochs", epochs, lambda x: 0 < x < math.inf, "finite and above 0"
        )
    return Run(None if steps is None else _checks.positive_integer("steps", steps), epochs)
