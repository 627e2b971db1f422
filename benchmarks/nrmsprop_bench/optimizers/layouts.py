"""How the rivals see a leaf as a stack of matrices."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from optax.contrib import MuonDimensionNumbers


def squarest(params: Any) -> Any:
    """Cuts each leaf at the axis that gives the squarest matrix."""

    def cut(leaf: Any) -> MuonDimensionNumbers | None:
        if leaf.ndim < 2:
            return None
        sides = {
            n: (math.prod(leaf.shape[:n]), math.prod(leaf.shape[n:])) for n in range(1, leaf.ndim)
        }
        at = min(sides, key=lambda n: max(sides[n]))
        return MuonDimensionNumbers(tuple(range(at)), tuple(range(at, leaf.ndim)))

    return jax.tree.map(cut, params)


def for_each_leaf(numbers: Any, params: Any) -> Any:
    return squarest(params) if numbers is squarest else numbers


class View(NamedTuple):
    shape: tuple[int, ...]
    axes: tuple[tuple[int, ...], ...]  # Of the stack, the rows and the columns.
    is_matrix: bool

    def stack(self, leaf: jax.Array) -> jax.Array:
        sizes = [math.prod(self.shape[axis] for axis in group) for group in self.axes]
        return leaf.transpose(sum(self.axes, ())).reshape(sizes)

    def unstack(self, stack: jax.Array) -> jax.Array:
        order = sum(self.axes, ())
        return stack.reshape([self.shape[axis] for axis in order]).transpose(np.argsort(order))


def views(numbers: Any, params: Any) -> list[View]:
    structure: Any
    leaves, structure = jax.tree.flatten(params)
    found = []
    numbers = structure.flatten_up_to(for_each_leaf(numbers, params))
    for leaf, each in zip(leaves, numbers, strict=True):
        named = [tuple(int(a) % leaf.ndim for a in np.ravel(axes)) for axes in each or ()]
        rest = tuple(axis for axis in range(leaf.ndim) if axis not in sum(named, ()))
        found.append(View(leaf.shape, (rest, *named) if each else ((), (), rest), bool(each)))
    return found
