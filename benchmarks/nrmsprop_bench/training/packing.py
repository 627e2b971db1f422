"""Any pytree as a list of plain arrays, which NumPy, Orbax and other hosts can all take."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp


class Packing:
    """The way to and from the list, for trees like the one given."""

    def __init__(self, tree: Any) -> None:
        pairs, self._structure = jax.tree.flatten_with_path(tree)
        self.paths = [jax.tree_util.keystr(path, simple=True, separator="/") for path, _ in pairs]
        self._key_kinds = [jax.random.key_impl(x) if _is_key(x) else None for _, x in pairs]

    @staticmethod
    def pack(tree: Any) -> list[jax.Array]:
        return [jax.random.key_data(x) if _is_key(x) else x for x in jax.tree.leaves(tree)]

    def unpack(self, arrays: Sequence[Any]) -> Any:
        leaves = [
            x if kind is None else jax.random.wrap_key_data(x, impl=kind)
            for x, kind in zip(arrays, self._key_kinds, strict=True)
        ]
        return self.tree_of(leaves)

    def tree_of(self, leaves: Sequence[Any]) -> Any:
        return jax.tree.unflatten(self._structure, leaves)


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
