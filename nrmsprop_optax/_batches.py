"""Leaves of one kind, stacked so that they share their kernels. No state is stored that way.

A batch keeps its small arrays *whole*, with one row for each leaf. Arrays as large as the weights
stay in *pieces*, which are stacked in the same way: one for all small leaves, or one for each large
leaf, where a copy would cost more than a kernel.
"""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nrmsprop_optax import _cpu, _sharding
from nrmsprop_optax._plan import LeafPlan

SMALL_LEAF = 2**16  # Values. Copying so few takes a GPU less time than starting a kernel.
# Values. A larger batch would save no time, and only take memory, which a CPU maps at each step.
LARGEST_BATCH, LARGEST_ON_CPU = 2**25, 2**22


def is_large(plan: LeafPlan) -> bool:
    return math.prod(plan.shape) > SMALL_LEAF


class Batch(NamedTuple):
    """`leaves` holds the places of its leaves in the flattened tree."""

    plan: LeafPlan
    leaves: tuple[int, ...]

    @property
    def _pieces(self) -> list[tuple[int, ...]]:
        return [(leaf,) for leaf in self.leaves] if is_large(self.plan) else [self.leaves]

    def whole(self, column: Sequence[Any]) -> Any:
        """`column` has a tree of arrays for each leaf of the model."""
        return _stacked([column[leaf] for leaf in self.leaves])

    def pieces(self, column: Sequence[Any]) -> list[Any]:
        return [_stacked([column[leaf] for leaf in piece]) for piece in self._pieces]


def kind(x: jax.Array) -> Hashable:
    """What arrays must share to be joined, but for their shapes."""
    return x.dtype, _sharding.varying_axes(x)


def twins(kinds: Iterable[Hashable]) -> list[list[int]]:
    """The places of each kind."""
    places: dict[Hashable, list[int]] = {}
    for place, kind in enumerate(kinds):
        places.setdefault(kind, []).append(place)
    return list(places.values())


def batched(
    plan: Sequence[LeafPlan], rows: Sequence[Any], labels: Sequence[Hashable] = ()
) -> list[Batch]:
    """Leaves are of one kind if their plans, their labels and the types in their rows are equal."""
    on_mesh = _sharding.mesh_of(rows) is not None

    def most_leaves(leaf: LeafPlan) -> int:
        if on_mesh:  # Twins may be sharded differently, and joining them would gather them.
            return 1
        is_costly = is_large(leaf) and jax.default_backend() == "cpu"
        return max(
            (LARGEST_ON_CPU if is_costly else LARGEST_BATCH) // max(math.prod(leaf.shape), 1), 1
        )

    types = [tuple(map(kind, jax.tree.leaves(row))) for row in rows]
    return [
        Batch(plan[leaves[0]], tuple(leaves[start : start + most]))
        for leaves in twins(itertools.zip_longest(plan, types, labels))
        if (most := most_leaves(plan[leaves[0]]))
        for start in range(0, len(leaves), most)
    ]


def swept(function: Callable[..., Any], pieces: Sequence[Any], whole: Any = None) -> Any:
    """`function(large, small) -> (large, small)` for each leaf. Gives new pieces, and a whole."""
    own = [whole] * len(pieces)
    if len(pieces) > 1 and jax.tree.leaves(whole):
        own = [_stacked([row]) for row in _unstacked(whole)]
    # Barriers keep it one pass for each piece. XLA would otherwise write out what two passes have
    # in common, join the passes of twins and copy their weights, and split a pass by its sums.
    own = list(map(jax.lax.optimization_barrier, own))
    large, small = zip(*map(functools.partial(mapped, function), pieces, own), strict=True)
    return list(large), joined(list(map(jax.lax.optimization_barrier, small)))


def mapped(function: Callable[..., Any], *stacks: Any) -> Any:
    """`vmap`, without the axis of 1 that would come between a CPU's sums and their terms."""
    if _count(stacks) > 1:
        return jax.vmap(function)(*stacks)
    return _stacked([function(*_unstacked(stacks)[0])])


def joined(pieces: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *pieces)


def cut_like(pieces: Sequence[Any], whole: Any) -> list[Any]:
    """Undoes `joined`."""
    ends = itertools.accumulate((_count(piece) for piece in pieces), initial=0)
    return [
        jax.tree.map(functools.partial(jax.lax.slice_in_dim, start_index=a, limit_index=b), whole)
        for a, b in itertools.pairwise(ends)
    ]


def by_leaf(batches: Sequence[Batch], pieces: Sequence[Sequence[Any]]) -> list[Any]:
    """The column of the model's leaves, from the pieces of each batch."""
    found = {
        leaf: row
        for batch, own in zip(batches, pieces, strict=True)
        for leaf, row in zip(batch.leaves, itertools.chain(*map(_unstacked, own)), strict=True)
    }
    return [found[leaf] for leaf in sorted(found)]


def _count(stack: Any) -> int:
    return len(jax.tree.leaves(stack)[0])


def _stacked(rows: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *arrays: jnp.stack(arrays), *rows)


def _unstacked(stack: Any) -> list[Any]:
    """Arrays of one shape are first packed together. A GPU then writes many in each kernel."""
    structure: Any
    arrays, structure = jax.tree.flatten(stack)
    if (count := _count(stack)) == 1:
        return [structure.unflatten(x[0] for x in arrays)]
    wide = [x.astype(jnp.promote_types(x.dtype, jnp.float32)) for x in arrays]
    groups = twins((x.shape, kind(x)) for x in wide)
    packs = [jax.lax.optimization_barrier(jnp.stack([wide[n] for n in own], 1)) for own in groups]
    places = {n: (pack, at) for pack, own in enumerate(groups) for at, n in enumerate(own)}
    where = tuple((*places[n], x.dtype) for n, x in enumerate(arrays))
    # Rows that the compiler cannot see let all the slices of one size share their code.
    return [structure.unflatten(_row(packs, row, where)) for row in _cpu.hidden_range(count)]


@functools.partial(jax.jit, static_argnums=2)
def _row(packs: list[jax.Array], row: jax.Array, where: tuple[Any, ...]) -> list[jax.Array]:
    rows = [
        jax.lax.dynamic_index_in_dim(x, row, keepdims=False, allow_negative_indices=False)
        for x in packs
    ]
    return [rows[pack][at].astype(dtype) for pack, at, dtype in where]
