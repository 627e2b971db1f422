"""Full-batch Rprop, in its four published variants."""

import functools
from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from nrmsprop_optax._numerics import chain_in_working_precision
from nrmsprop_optax._rprop import step_sizes as sizes
from nrmsprop_optax._trees import map_leaves

Variant = Literal["irprop-", "rprop-", "rprop+", "irprop+"]


class ScaleByRpropState(NamedTuple):
    """State of Rprop. Complex leaves gain a last axis for their real and imaginary parts.

    Attributes:
        step_sizes: The step Δ of each weight.
        signs: The int8 sign that the next gradient is compared with.
        last_value: The loss at the last update for `"irprop+"`, and otherwise `None`.
    """

    step_sizes: optax.Updates
    signs: optax.Updates
    last_value: jax.Array | None = None


def scale_by_rprop(
    learning_rate: ArrayLike = 0.01,
    eta_minus: ArrayLike = 0.5,
    eta_plus: ArrayLike = 1.2,
    min_step_size: ArrayLike = 1e-6,
    max_step_size: ArrayLike = 50.0,
    *,
    variant: Variant = "irprop-",
) -> optax.GradientTransformationExtraArgs:
    """Replaces gradients with the steps of `rprop`, without the final sign flip.

    Args:
        learning_rate: The first step size of every weight. It cannot be a schedule.
        eta_minus: Factor on a step whose gradient changed sign, in (0, 1).
        eta_plus: Factor on a step whose gradient kept its sign, above 1.
        min_step_size: Lower bound on the steps.
        max_step_size: Upper bound on the steps.
        variant: What to do when a sign flips; see `rprop`.

    Returns:
        A transformation whose state is a `ScaleByRpropState`.

    Raises:
        ValueError: If an argument is out of range, or `"irprop+"` is updated without `value`.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import scale_by_rprop
        >>> scale = scale_by_rprop(0.5)
        >>> grads = jnp.array([1e-30, -7.0, 0.0])
        >>> steps, state = scale.update(grads, scale.init(grads))
        >>> print(steps, state.signs)
        [ 0.5 -0.5  0. ] [ 1 -1  0]
    """
    if variant not in get_args(Variant):
        raise ValueError(f"variant must be one of {get_args(Variant)}, got {variant!r}.")
    first_step = sizes.checked_first_step(learning_rate, "rprop")
    rule = sizes.checked_rule(eta_minus, eta_plus, min_step_size, max_step_size)
    needs_value = variant == "irprop+"

    def init(params: optax.Params) -> ScaleByRpropState:
        step_sizes = sizes.initial_step_sizes(params, first_step)
        return ScaleByRpropState(
            step_sizes,
            signs=optax.tree.zeros_like(step_sizes, jnp.int8),
            last_value=jnp.zeros([], float) if needs_value else None,
        )

    def update(
        updates: optax.Updates,
        state: ScaleByRpropState,
        params: optax.Params | None = None,
        *,
        value: ArrayLike | None = None,
        **extra_args: Any,
    ) -> tuple[optax.Updates, ScaleByRpropState]:
        del params, extra_args
        if needs_value and (value is None or jnp.ndim(value) != 0):
            raise ValueError(
                'variant="irprop+" needs the scalar loss as value: '
                "call update(grads, state, params, value=loss)."
            )
        result: tuple[optax.Updates, ScaleByRpropState] = _update_tree(
            variant, rule, updates, state, value if needs_value else None
        )
        return result

    return optax.GradientTransformationExtraArgs(init, update)


@functools.partial(jax.jit, static_argnums=0)
def _update_tree(
    variant: Variant,
    rule: sizes.StepRule,
    gradients: optax.Updates,
    state: ScaleByRpropState,
    value: jax.Array | None,
) -> tuple[optax.Updates, ScaleByRpropState]:
    undo: ArrayLike = True
    if value is not None and state.last_value is not None:
        value = value.astype(state.last_value.dtype)
        undo = value > state.last_value
    step = functools.partial(_update_leaf, variant, rule, undo)
    updates, step_sizes, signs = map_leaves(step, gradients, state.step_sizes, state.signs)
    return updates, ScaleByRpropState(step_sizes, signs, value)


@functools.partial(jax.jit, static_argnums=0)  # Leaves of one shape share a trace.
def _update_leaf(
    variant: Variant,
    rule: sizes.StepRule,
    undo: ArrayLike,
    gradient: jax.Array,
    old_steps: jax.Array,
    old_signs: jax.Array,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    parts = sizes.split_parts(gradient)
    signs = sizes.signs_of(parts)
    agreement = signs * old_signs
    flipped = agreement < 0
    adapted = sizes.adapted(old_steps, agreement, rule)
    steps = sizes.with_nans_of(parts, adapted)
    stored = signs if variant == "rprop-" else jnp.where(flipped, 0, signs)
    if variant in ("rprop+", "irprop+"):
        # A flip follows an ordinary move, which the old sign and step give back exactly. The
        # move reads old state alone, so that XLA can apply it first and then update in place.
        on_flip = jnp.where(undo, -old_signs * old_steps, 0)
        move = jnp.where(flipped, on_flip, jnp.sign(parts).astype(steps.dtype) * adapted)
    else:
        move = stored * steps
    return sizes.as_update(move, gradient), steps, stored


def rprop(
    learning_rate: ArrayLike = 0.01,
    eta_minus: ArrayLike = 0.5,
    eta_plus: ArrayLike = 1.2,
    min_step_size: ArrayLike = 1e-6,
    max_step_size: ArrayLike = 50.0,
    *,
    variant: Variant = "irprop-",
) -> optax.GradientTransformationExtraArgs:
    """The Rprop optimizer, for full-batch gradients.

    Each weight has its own step Δ, and only the sign of its gradient g counts:

        Δ ← eta_plus · Δ      where sign(g) equals the stored sign
        Δ ← eta_minus · Δ     where it is the opposite: a flip
        Δ ← clip(Δ, min_step_size, max_step_size)
        update = −sign(g) · Δ, and sign(g) is stored

    The variants differ in what they do on a flip:

    | `variant` | Move | Stored sign |
    | --- | --- | --- |
    | `"irprop-"`, as in `torch.optim.Rprop` | none | 0 |
    | `"rprop-"` | −sign(g) · Δ | sign(g) |
    | `"rprop+"` | undo the last move | 0 |
    | `"irprop+"` | undo the last move if the loss rose, else none | 0 |

    Args:
        learning_rate: The first step size of every weight. It cannot be a schedule.
        eta_minus: Factor on a step whose gradient changed sign, in (0, 1).
        eta_plus: Factor on a step whose gradient kept its sign, above 1.
        min_step_size: Lower bound on the steps.
        max_step_size: Upper bound on the steps.
        variant: A row of the table. `"irprop+"` needs `update(..., value=loss)`.

    Returns:
        A transformation whose updates have the dtype of the gradients.

    Raises:
        ValueError: If an argument is out of range, or `"irprop+"` is updated without `value`.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import rprop
        >>> solver = rprop(0.1)
        >>> state = solver.init(jnp.array(0.0))
        >>> for grad in jnp.array([1.0, 1.0, 1.0, -1.0, 1.0]):
        ...     update, state = solver.update(grad, state)
        ...     print(f"{update:z.3f}")
        -0.100
        -0.120
        -0.144
        0.000
        -0.072

    References:
        Riedmiller and Braun, A direct adaptive method for faster backpropagation learning:
        the RPROP algorithm, 1993.

        Igel and Hüsken, Improving the Rprop learning algorithm, 2000.

        Mushgil, Alani and George, Comparison between Resilient and Standard Back Propagation
        Algorithms Efficiency in Pattern Recognition, 2015.
    """
    return chain_in_working_precision(
        scale_by_rprop(
            learning_rate, eta_minus, eta_plus, min_step_size, max_step_size, variant=variant
        ),
        optax.scale(-1.0),
    )
