"""What users read from a state, which may hold several groups of parameters."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax

from nrmsprop_optax import _trees
from nrmsprop_optax._auto import mean
from nrmsprop_optax._auto.block import BlockState
from nrmsprop_optax._auto.state import AutoStepLengthState


def _groups(state: optax.OptState) -> list[AutoStepLengthState]:
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, AutoStepLengthState))
    return [node for node in nodes if isinstance(node, AutoStepLengthState)]


def _merged(first: Any, second: Any) -> Any:
    """A group is masked wherever another has parameters, at any depth of the tree."""
    if _trees.is_absent(first) or _trees.is_absent(second):
        return second if _trees.is_absent(first) else first
    if isinstance(first, jax.Array):
        raise ValueError("state holds several step lengths for one parameter. Pass a part of it.")
    return jax.tree.map(_merged, first, second, is_leaf=lambda node: node is not first)


def step_lengths(state: optax.OptState) -> Any:
    """The root mean square of each parameter's last update, decay included.

    Args:
        state: That of `nrmsprop_auto` or `auto_step_length`, or of a chain or a partition that
            holds them.

    Returns:
        A tree like the parameters, with one number for each matrix of a stack. A parameter that
        another optimizer trains has an `optax.MaskedNode`.

    Raises:
        ValueError: If `state` holds no such state, or several for one parameter.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import nrmsprop_auto, step_lengths
        >>> solver, params = nrmsprop_auto(100), {"layers": jnp.ones((2, 4, 4))}
        >>> _, state = solver.update(params, solver.init(params), params)
        >>> step_lengths(state)["layers"].shape
        (2,)
    """

    def lengths(group: AutoStepLengthState) -> Any:
        if not jax.tree.leaves(group.last_direction):
            return group.last_direction
        return jax.tree.map(lambda stored: BlockState.of(stored).moved, group.blocks)

    if not (groups := _groups(state)):
        raise ValueError("state holds no state of nrmsprop_auto or auto_step_length.")
    return functools.reduce(_merged, map(lengths, groups))


def averaged_params(state: optax.OptState, params: optax.Params) -> optax.Params:
    """The weights to score or to ship. Training goes on from `params`.

    In a run with no `steps` they are a moving mean. Wherever nothing is averaged they are
    `params`, so this is right to call with any state.

    Args:
        state: That of any optimizer, with any chain or partition around it.
        params: The present parameters.

    Returns:
        A tree with the structure and the dtypes of `params`.

    Examples:
        >>> import jax
        >>> import jax.numpy as jnp
        >>> import optax
        >>> from nrmsprop_optax import averaged_params, nrmsprop_auto
        >>> solver, params = nrmsprop_auto(), jnp.zeros(3)
        >>> state = solver.init(params)
        >>> for _ in range(300):
        ...     updates, state = solver.update(params - 1, state, params)
        ...     params = optax.apply_updates(params, updates)
        >>> print(f"{averaged_params(state, params).mean():.2f}")
        1.00
    """

    def averaged(terms: jax.Array, past: jax.Array, weights: Any) -> tuple[Any, Any]:
        return past, mean.joined(terms, past, weights).astype(jnp.result_type(weights))

    for own in (group.mean for group in _groups(state) if group.mean):
        params = _trees.map_leaves(functools.partial(averaged, own.terms), own.params, params)[1]
    return params
