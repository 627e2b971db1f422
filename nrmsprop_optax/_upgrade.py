"""The migration of `nrmsprop_soap`'s state from format 1."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nrmsprop_optax._soap import NRMSPropSoapState


def upgrade_soap_state(stored: Any, fresh: optax.OptState) -> optax.OptState:
    """Turns a state that release 0.1 stored into one that trains on.

    The count and both moments of `nrmsprop_soap` are carried over, into the weights' own
    coordinates. Its frames are found again within a few refreshes. Any other transformation in
    the chain keeps its state as it is.

    Args:
        stored: The old state, as Orbax restores it without a target.
        fresh: `optimizer.init(params)`, for the same chain and the same parameters.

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
    arrays = {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(stored)}

    def upgraded(path: tuple[Any, ...], node: Any) -> Any:
        if isinstance(node, NRMSPropSoapState):
            return _upgraded(arrays, path, node)
        if "hyperparams" in _name(path).split("/") and _name(path) not in arrays:
            return node  # `optax.inject_hyperparams` also holds the arguments that are new.
        return _placed(_find(arrays, path, node), node)

    return jax.tree.map_with_path(
        upgraded, fresh, is_leaf=lambda x: isinstance(x, NRMSPropSoapState)
    )


def _upgraded(
    arrays: Mapping[str, Any], path: tuple[Any, ...], fresh: NRMSPropSoapState
) -> NRMSPropSoapState:
    def moment(name: str, power: int) -> Any:
        pairs, structure = jax.tree.flatten_with_path(getattr(fresh.moments, name))
        leaves = []
        for index, (own, like) in enumerate(pairs):
            x = np.asarray(_find(arrays, (*path, "moments", name, *own), like))
            # Format 1 kept Lᵀ x R, with the last axis as columns. Variances go by squared cosines.
            left, right = (
                arrays.get(_name((*path, "eigenbases", index, "bases", n))) for n in "01"
            )
            if left is not None:
                x = (np.asarray(left) ** power @ x.reshape(len(left), -1)).reshape(x.shape)
            if right is not None:
                x = x @ np.asarray(right).T ** power
            leaves.append(_placed(x, like))
        return jax.tree.unflatten(structure, leaves)

    if any(name.startswith(_name((*path, "stacks"))) for name in arrays):
        raise ValueError("stored is not in format 1. Restore it with optimizer.init as the target.")
    count = _placed(_find(arrays, (*path, "moments", "count"), 0), fresh.moments.count)
    moments = fresh.moments._replace(count=count, mu=moment("mu", 1), nu=moment("nu", 2))
    return fresh._replace(moments=moments)


def _name(path: tuple[Any, ...]) -> str:
    """Without a target, Orbax gives a dict for a NamedTuple, and the names stay the same."""
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _find(arrays: Mapping[str, Any], path: tuple[Any, ...], like: Any) -> Any:
    found = arrays.get(_name(path))
    if found is None or np.shape(found) != np.shape(like):
        raise ValueError(
            f"stored has no {_name(path)} of shape {np.shape(like)}. "
            "It must come from the same chain and the same parameters as fresh."
        )
    return found


def _placed(x: Any, like: Any) -> Any:
    array = jnp.asarray(x, like.dtype)
    return jax.device_put(array, like.sharding) if getattr(like, "committed", False) else array
