"""A stored state as arrays by name, whatever classes held them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class Stored(NamedTuple):
    """The stored arrays by name, seen from some place in the tree."""

    arrays: Mapping[str, Any]
    path: tuple[Any, ...] = ()

    @classmethod
    def of(cls, state: Any) -> "Stored":
        return cls({cls({}, path).name: leaf for path, leaf in jax.tree.leaves_with_path(state)})

    def at(self, *keys: Any) -> "Stored":
        return Stored(self.arrays, (*self.path, *keys))

    @property
    def name(self) -> str:
        """Without a target, Orbax gives a dict for a NamedTuple, and the names stay the same."""
        return jax.tree_util.keystr(self.path, simple=True, separator="/")

    def has_branch(self) -> bool:
        return any(name.startswith(f"{self.name}/") for name in self.arrays)

    def is_array(self) -> bool:
        return self.get() is not None or self.at("value").get() is not None

    def unboxed(self) -> Any:
        """The array here, of any shape, whether or not Flax's box gave it a further name."""
        place = self if self.at("value").get() is None else self.at("value")
        return place.shaped(*np.shape(place.get()))

    def get(self) -> Any:
        return self.arrays.get(self.name)

    def shaped(self, *shape: int | None) -> Any:
        """`None` stands for any length."""
        found = np.shape(self.get())
        fits = all(n in (None, m) for n, m in zip(shape, found, strict=False))
        if self.get() is None or len(found) != len(shape) or not fits:
            raise ValueError(
                f"stored has no {self.name} of shape {shape}. It must come from the same chain, "
                "parameters and weight_dimension_numbers as fresh."
            )
        array = np.asarray(self.get())
        return array.view(jnp.bfloat16) if array.dtype == "V2" else array  # From `np.savez`.


def placed(x: Any, like: Any) -> Any:
    array = jnp.asarray(x, like.dtype)
    return jax.device_put(array, like.sharding) if getattr(like, "committed", False) else array
