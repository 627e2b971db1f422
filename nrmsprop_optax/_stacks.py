"""Which leaves `nrmsprop_soap` steps together, and where their state is placed."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.typing import DTypeLike

from nrmsprop_optax import _matrix
from nrmsprop_optax._layout import Layout
from nrmsprop_optax._matrix import MatrixState
from nrmsprop_optax._numerics import working_dtype

# Small leaves of one shape share their products and their compiled code. Joining larger ones
# would cost copies, and would tie their shardings together. Stored states depend on this number.
_LARGEST_SHARED = 2**18
_LEAST_RANK, _MOST_RANK = 32, 128


class Stack(NamedTuple):
    """Some leaves, by their place in the flattened tree, as one stack of matrices."""

    leaves: tuple[int, ...]
    layouts: tuple[Layout, ...]

    @property
    def upright(self) -> int:
        """The rule treats rows and columns alike, so the leaves from here on join transposed."""
        return sum(layout.sides == self.layouts[0].sides for layout in self.layouts)

    @property
    def counts(self) -> list[int]:
        return [layout.sizes[0] for layout in self.layouts]

    def join(self, leaves: Mapping[int, Any]) -> jax.Array:
        own = [leaves[index] for index in self.leaves]
        stack = _joined(own[: self.upright], self.layouts[: self.upright])
        if turned := self.layouts[self.upright :]:
            stack = jnp.concatenate([stack, _joined(own[self.upright :], turned).mT])
        return stack

    def split(self, *stacks: jax.Array) -> dict[int, tuple[jax.Array, ...]]:
        """Each leaf's part of each of the `stacks`."""
        edge = sum(self.counts[: self.upright])
        pieces = _sliced([stack[:edge] for stack in stacks], self.layouts[: self.upright])
        if turned := self.layouts[self.upright :]:
            pieces += _sliced([stack[edge:].mT for stack in stacks], turned)
        return dict(zip(self.leaves, pieces, strict=True))


def _joined(leaves: Sequence[jax.Array], layouts: Sequence[Layout]) -> jax.Array:
    if len(leaves) == 1:
        return layouts[0].stack(leaves[0])
    rows, columns = layouts[0].sides
    pieces = [  # At this width a group and its transposes are joined by the same kernel.
        layout.arranged(leaf).reshape(-1, min(rows, columns))
        for leaf, layout in zip(leaves, layouts, strict=True)
    ]
    return jnp.concatenate(pieces).reshape(-1, rows, columns)


def _sliced(stacks: list[jax.Array], layouts: Sequence[Layout]) -> list[tuple[jax.Array, ...]]:
    if len(layouts) == 1:
        return [tuple(map(layouts[0].unstack, stacks))]
    tables = [stack.reshape(-1, stack.shape[-1]) for stack in stacks]
    heights = [layout.height for layout in layouts]
    # With the offsets hidden from it, the compiler makes one kernel for all the slices.
    starts = jax.lax.optimization_barrier(list(np.cumsum([0, *heights[:-1]], dtype=np.uint32)))
    return [_taken(layout, start, tables) for layout, start in zip(layouts, starts, strict=True)]


@functools.partial(jax.jit, static_argnums=0, inline=True)  # Leaves of one shape share a trace.
def _taken(layout: Layout, start: jax.Array, tables: list[jax.Array]) -> tuple[jax.Array, ...]:
    slices = (jax.lax.dynamic_slice_in_dim(table, start, layout.height) for table in tables)
    return tuple(map(layout.unstack, slices))


def plan(leaves: Sequence[Any], layouts: Sequence[Layout | None]) -> tuple[Stack, ...]:
    groups: dict[Any, dict[int, Layout]] = {}
    for index, (leaf, layout) in enumerate(zip(leaves, layouts, strict=True)):
        if layout:
            is_small = math.prod(layout.shape) <= _LARGEST_SHARED
            key = (*sorted(layout.sides), jnp.dtype(working_dtype(leaf))) if is_small else index
            groups.setdefault(key, {})[index] = layout
    return tuple(map(_stack_of, groups.values()))


def _stack_of(group: Mapping[int, Layout]) -> Stack:
    first = next(iter(group.values()))
    leaves = sorted(group, key=lambda index: group[index].sides != first.sides)
    return Stack(tuple(leaves), tuple(group[index] for index in leaves))


def kept_directions(layout: Layout, max_side: int, rank: int | None) -> tuple[int, ...]:
    """For the rows and the columns. The default rank grows with the matrix's shorter side."""
    if rank is None:
        rank = min(max(min(layout.sides) // 48 * 16, _LEAST_RANK), _MOST_RANK)
    return tuple(n if n <= max_side else min(rank, max_side) for n in layout.sides)


def initial(stack: Stack, leaf: Any, kept: tuple[int, ...], mu_dtype: DTypeLike) -> MatrixState:
    """`leaf` is the stack's first."""

    def make() -> Any:
        one = _matrix.initial(stack.layouts[0].sides, kept, working_dtype(leaf), mu_dtype)
        one = one._replace(mu=_matrix.with_first(one.mu, None), nu=_matrix.with_first(one.nu, None))
        return jax.tree.map(lambda x: jnp.broadcast_to(x, (sum(stack.counts), *x.shape)), one)

    is_traced = isinstance(leaf, jax.core.Tracer)
    sharding = jax.typeof(leaf).sharding if is_traced else getattr(leaf, "sharding", None)
    if not isinstance(sharding, jax.NamedSharding) or not any(sharding.spec):
        unsharded: MatrixState = make()
        return unsharded
    spec = sharding.spec if len(stack.leaves) == 1 else jax.P()
    specs = _specs(jax.eval_shape(make), *stack.layouts[0].partition(spec))
    shardings = jax.tree.map(lambda each: jax.NamedSharding(sharding.mesh, each), specs)
    place: Any = jax.sharding.reshard if is_traced else jax.device_put
    placed: MatrixState = place(make(), shardings)
    return placed


def _specs(state: Any, members: Any, *sides: Any) -> Any:
    """What is as long as a long side is sharded as that side is."""
    long = [
        side if len(frame.variances) == 2 else None
        for frame, side in zip(state.frames, sides, strict=True)
    ]
    frames = tuple(
        frame._replace(
            basis=jax.P(members, side),
            covariance=jax.P(members, side),
            variances=(jax.P(members, side), jax.P(members))[: len(frame.variances)],
            shares=jax.P(members, None, side),
        )
        for frame, side in zip(state.frames, long, strict=True)
    )
    blocks = tuple(
        tuple(
            None if block is None else jax.P(members, (sides[0], None)[i], (sides[1], None)[j])
            for j, block in enumerate(row)
        )
        for i, row in enumerate(state.nu)
    )
    return state._replace(frames=frames, mu=blocks, nu=blocks, energy=jax.P(members))


def _constrain(tree: Any, specs: Any) -> Any:
    mesh = jax.sharding.get_abstract_mesh()
    shardings = jax.tree.map(lambda spec: jax.NamedSharding(mesh, spec), specs)
    return jax.lax.with_sharding_constraint(tree, shardings)


def keeping_shardings(
    step: Callable[..., tuple[Any, MatrixState]], leaves: Any, state: MatrixState, *scalars: Any
) -> tuple[Any, MatrixState]:
    """`step(leaves, state, *scalars)`, whose results are shaped and sharded like the first two."""
    meshes = [jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves((leaves, state))]
    mesh = next((mesh for mesh in meshes if mesh.explicit_axes or mesh.auto_axes), None)
    if mesh is None:
        return step(leaves, state, *scalars)

    def constrained(leaves: Any, state: MatrixState, *scalars: Any) -> tuple[Any, MatrixState]:
        # Left to itself, the compiler would shard a whole basis, which `initial` does not.
        is_alone = len(leaves) == 1
        specs = _specs(state, *[jax.P.UNCONSTRAINED if is_alone else None] * 3)
        if is_alone:
            new_leaves, new = step(leaves, state, *scalars)
        else:
            new_leaves, new = step(_constrain(leaves, jax.P()), state, *scalars)
            # A choice that the compiler cannot see through hands each leaf its own sharding back.
            always = jax.lax.optimization_barrier(jnp.array(True))
            new_leaves = optax.tree.where(always, _constrain(new_leaves, jax.P()), leaves)
        return new_leaves, _constrain(new, specs)

    with jax.sharding.use_abstract_mesh(mesh):
        if not mesh.explicit_axes:
            return constrained(leaves, state, *scalars)
        # An Explicit mesh will not guess how to contract a sharded axis, so the compiler is asked.
        specs = jax.tree.map(lambda x: jax.typeof(x).sharding.spec, (leaves, state))
        automatic = jax.sharding.auto_axes(constrained, axes=mesh.explicit_axes, out_sharding=specs)
        result: tuple[Any, MatrixState] = automatic(leaves, state, *scalars)
        return result
