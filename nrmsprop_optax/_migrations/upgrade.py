"""`upgrade_soap_state`, which fills a fresh state from a stored one."""

from typing import Any

import jax
import numpy as np
import optax

from nrmsprop_optax import _trees
from nrmsprop_optax._auto.state import AutoStepLengthState
from nrmsprop_optax._migrations import rotated, shares
from nrmsprop_optax._migrations.stored import Stored, placed
from nrmsprop_optax._plan import DimensionNumbers
from nrmsprop_optax._soap.state import NRMSPropSoapState

_DIRECTIONS = tuple(f"{side}/{name}" for side in ("rows", "columns") for name in ("basis", "image"))


def upgrade_soap_state(
    stored: Any, fresh: optax.OptState, weight_dimension_numbers: DimensionNumbers = None
) -> optax.OptState:
    """Turns a state that an earlier release stored into one that trains on.

    It serves `nrmsprop_soap`, `nrmsprop_auto` and `auto_step_length`. From release 0.3 the moments
    and the length of the step are carried over, and a basis that is now narrower keeps its leading
    directions. From 0.1 and 0.2, so are the count, the mean, the second moment of plain leaves and
    every basis whose shape is unchanged, and a matrix's variances are found again. Any other
    transformation in the chain keeps its state as it is, and so does a state of this release.

    Args:
        stored: The old state, unpickled, or as Orbax restores it without a target.
        fresh: `optimizer.init(params)`, for the same chain and the same parameters.
        weight_dimension_numbers: Those that the old optimizer was given.

    Returns:
        A state with the structure, dtypes and shardings of `fresh`.

    Raises:
        ValueError: If `stored` is not from that chain and those parameters.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import nrmsprop_soap, upgrade_soap_state
        >>> moments = {"count": 7, "mu": jnp.zeros(3), "nu": jnp.ones(3)}
        >>> stored = [{"moments": moments, "since_refresh": 0}, None, None]
        >>> state = upgrade_soap_state(stored, nrmsprop_soap().init(jnp.ones(3)))
        >>> print(state[0].moments.count)
        7
    """

    def upgraded(place: Stored, node: Any) -> Any:
        if isinstance(node, NRMSPropSoapState):
            old = rotated.upgraded(place, node, weight_dimension_numbers)
            return old or _copied(place, node)
        if not isinstance(node, AutoStepLengthState):
            return _copied(place, node)
        own = node._replace(inner=None, mean=node.mean if place.at("mean").has_branch() else None)
        own = _copied(place, own) if place.at("share").has_branch() else shares.upgraded(place, own)
        return own._replace(inner=filled(place.at("inner"), node.inner), mean=own.mean or node.mean)

    def filled(place: Stored, tree: Any) -> Any:
        return jax.tree.map_with_path(
            lambda path, node: upgraded(place.at(*path), node),
            tree,
            is_leaf=lambda node: isinstance(node, NRMSPropSoapState | AutoStepLengthState),
        )

    return filled(Stored.of(stored), fresh)


def _copied(stored: Stored, fresh: Any) -> Any:
    def copied(path: tuple[Any, ...], node: Any) -> Any:
        place = stored.at(*path)
        if (energy := place.at("energy")).is_array():
            # Format 3 took a stack of biases or scales for a matrix, and this is its variance.
            return jax.tree.map(
                lambda x: placed(np.full(x.shape, energy.unboxed().mean()), x), node
            )
        return jax.tree.map_with_path(lambda own, like: array(place.at(*own), like), node)

    def array(place: Stored, like: Any) -> Any:
        # `optax.inject_hyperparams` also holds the arguments that are new.
        is_new = "hyperparams" in place.name.split("/") and place.get() is None
        is_empty_group = place.name.endswith(("moments/nu", "blocks")) and like.dtype == bool
        is_fresh = is_new or is_empty_group or not like.size
        if is_fresh:
            return like
        if place.name.endswith(_DIRECTIONS) and np.shape(place.get())[-1:] > like.shape[-1:]:
            # The strongest come first.
            return placed(place.shaped(*like.shape[:-1], None)[..., : like.shape[-1]], like)
        return placed(place.shaped(*like.shape), like)

    return jax.tree.map_with_path(copied, fresh, is_leaf=_trees.is_box)
