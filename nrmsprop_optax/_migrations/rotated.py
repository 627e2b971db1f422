"""The matrix rule's state in formats 1 and 2, whose moments lay in the bases of their sides."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from nrmsprop_optax import _plan, _trees
from nrmsprop_optax._migrations.stored import Stored, placed
from nrmsprop_optax._plan import DimensionNumbers, Layout
from nrmsprop_optax._soap.matrix import MatrixState
from nrmsprop_optax._soap.state import NRMSPropSoapState

_LARGEST_SHARED = 2**18  # Format 2 stored smaller leaves of one shape in one stack.


def upgraded(
    stored: Stored, fresh: NRMSPropSoapState, numbers: DimensionNumbers
) -> NRMSPropSoapState | None:
    """`None` if the state is of a later format."""
    if stored.at("eigenbases").has_branch():
        return _upgraded(stored, fresh, dict(_format1(stored, fresh.moments.mu)))
    if stored.at("stacks").has_branch():
        return _upgraded(stored, fresh, dict(_format2(stored, fresh, numbers)))
    return None


class _Rotated(NamedTuple):
    """A leaf's moments as they were stored: in blocks, by the bases of its rows and its columns.

    A whole basis Q has one block, Qᵀ x. A narrower basis P has two: x − P Pᵀ x, and Pᵀ x.
    """

    layout: Layout
    bases: Sequence[np.ndarray | None]
    blocks: Mapping[str, list[list[np.ndarray]]]

    def moment(self, name: str) -> Any:
        """In the weights' own coordinates. A variance goes there by the squared cosines."""
        power, (left, right) = {"mu": 1, "nu": 2}[name], self.bases
        rows = [_unrotated(right, [x.mT for x in row], power).mT for row in self.blocks[name]]
        return self.layout.unstack(_unrotated(left, rows, power))


def _unrotated(basis: np.ndarray | None, parts: list[np.ndarray], power: int) -> Any:
    if basis is None:
        return parts[0]
    along = basis**power @ parts[-1]
    if len(parts) == 1:
        return along
    return parts[0] + along - (basis @ (basis.mT @ parts[0]) if power == 1 else 0)


def _moments(stored: Stored, means: Any) -> list[dict[str, Any]]:
    """The arrays that were stored in the shape of each parameter."""

    def wide(x: np.ndarray) -> np.ndarray:
        return x.astype(np.float32) if x.itemsize < 4 else x

    return [
        {name: wide(stored.at("moments", name, *path).shaped(*mu.shape)) for name in ("mu", "nu")}
        for path, mu in jax.tree.leaves_with_path(means)
    ]


def _format1(stored: Stored, means: Any) -> Iterator[tuple[int, _Rotated]]:
    """The last axis was the columns, and a long side had no basis."""
    for index, moments in enumerate(_moments(stored, means)):
        shape = moments["mu"].shape
        found = [stored.at("eigenbases", index, "bases", side).get() for side in range(2)]
        bases = [None if basis is None else np.asarray(basis)[None] for basis in found]
        if any(basis is not None for basis in bases):
            layout = Layout(shape, ((), tuple(range(len(shape) - 1)), (len(shape) - 1,)))
            blocks = {name: [[x.reshape(layout.sizes)]] for name, x in moments.items()}
            yield index, _Rotated(layout, bases, blocks)


def _format2(
    stored: Stored, fresh: NRMSPropSoapState, numbers: DimensionNumbers
) -> Iterator[tuple[int, _Rotated]]:
    """Matrices were stacked by shape. Those shaped like the first one's transpose came last."""
    means, moments = fresh.moments.mu, _moments(stored, fresh.moments.mu)
    if numbers is None:
        numbers = jax.tree.map(lambda mu: _plan.squarest(mu.shape), means)
    stacks: dict[Any, dict[int, Layout]] = {}
    for index, layout in enumerate(leaf.layout for leaf in _plan.plan_leaves(means, numbers)):
        if layout:
            is_small = math.prod(layout.shape) <= _LARGEST_SHARED
            key = (*sorted(layout.sides), moments[index]["nu"].dtype) if is_small else index
            stacks.setdefault(key, {})[index] = layout

    for number, members in enumerate(stacks.values()):
        stack, sides = stored.at("stacks", number), next(iter(members.values())).sides
        count, start = sum(layout.sizes[0] for layout in members.values()), 0
        bases = [stack.at("frames", n, "basis").shaped(count, sides[n], None) for n in range(2)]
        rows, columns = (range(1 + (x.shape[1] != x.shape[2])) for x in bases)
        for index, layout in sorted(members.items(), key=lambda pair: pair[1].sides != sides):
            own, start = slice(start, start + layout.sizes[0]), start + layout.sizes[0]
            if layout.sides != sides:
                layout = layout._replace(axes=(layout.axes[0], layout.axes[2], layout.axes[1]))
            blocks = {
                name: [
                    [
                        np.asarray(stack.at(name, i, j).get()[own], first.dtype)
                        if i or j
                        else np.asarray(layout.stack(first))
                        for j in columns
                    ]
                    for i in rows
                ]
                for name, first in moments[index].items()
            }
            yield index, _Rotated(layout, [basis[own] for basis in bases], blocks)


def _upgraded(
    stored: Stored, fresh: NRMSPropSoapState, rotated: Mapping[int, _Rotated]
) -> NRMSPropSoapState:
    count, mu, nu = fresh.moments
    means, spreads = _moments(stored, mu), [spread for _, spread in _trees.by_leaf((mu, nu))]
    for index, old in rotated.items():
        means[index] = {name: old.moment(name) for name in ("mu", "nu")}
    for index, spread in enumerate(spreads):
        if not isinstance(spread, MatrixState):
            spreads[index] = means[index]["nu"]
        elif index in rotated:
            spreads[index] = _with_old_bases(spread, rotated[index].bases)
    moments = fresh.moments._replace(
        count=stored.at("moments", "count").shaped(*count.shape),
        mu=_trees.with_leaves(mu, [each["mu"] for each in means]),
        nu=_trees.with_leaves(nu, spreads),
    )
    return fresh._replace(moments=jax.tree.map(placed, moments, fresh.moments))


def _with_old_bases(state: MatrixState, bases: Sequence[Any]) -> MatrixState:
    sides = [state.rows, state.columns]
    lengths = [None if basis is None else basis.shape[1] for basis in bases]
    if lengths == [side.basis.shape[1] for side in sides[::-1]] and lengths[0] != lengths[1]:
        bases = bases[::-1]
    rows, columns = (
        side._replace(basis=basis) if np.shape(basis) == side.basis.shape else side
        for side, basis in zip(sides, bases, strict=True)
    )
    return state._replace(rows=rows, columns=columns)
