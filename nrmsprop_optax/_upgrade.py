"""The migration of `nrmsprop_soap`'s state from formats 1 and 2."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nrmsprop_optax import _layout, _named, _soap_tree
from nrmsprop_optax._layout import DimensionNumbers, Layout
from nrmsprop_optax._matrix import MatrixState, with_bases
from nrmsprop_optax._soap_tree import NRMSPropSoapState

_LARGEST_SHARED = 2**18  # Format 2 stored smaller leaves of one shape in one stack.


class _Stored(NamedTuple):
    """The stored arrays by name, seen from some place in the tree."""

    arrays: Mapping[str, Any]
    path: tuple[Any, ...] = ()

    def at(self, *keys: Any) -> "_Stored":
        return _Stored(self.arrays, (*self.path, *keys))

    @property
    def name(self) -> str:
        """Without a target, Orbax gives a dict for a NamedTuple, and the names stay the same."""
        return jax.tree_util.keystr(self.path, simple=True, separator="/")

    def has_branch(self) -> bool:
        return any(name.startswith(f"{self.name}/") for name in self.arrays)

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
        return np.asarray(self.get())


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


def upgrade_soap_state(
    stored: Any, fresh: optax.OptState, weight_dimension_numbers: DimensionNumbers = None
) -> optax.OptState:
    """Turns a state that release 0.1 or 0.2 stored into one that trains on.

    The count, the mean, the second moment of plain leaves and every basis whose shape is unchanged
    are carried over. A matrix's variances are found again within about twenty steps. Any other
    transformation in the chain keeps its state as it is, and so does a state of this release.

    Args:
        stored: The old state, as Orbax restores it without a target.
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
    pairs = jax.tree.leaves_with_path(stored)
    root = _Stored({_Stored({}, path).name: leaf for path, leaf in pairs})

    def copied(place: _Stored, like: Any) -> Any:
        # `optax.inject_hyperparams` also holds the arguments that are new.
        is_new = "hyperparams" in place.name.split("/") and place.get() is None
        return like if is_new or not like.size else _placed(place.shaped(*like.shape), like)

    def upgraded(path: tuple[Any, ...], node: Any) -> Any:
        place = root.at(*path)
        if isinstance(node, NRMSPropSoapState):
            if place.at("eigenbases").has_branch():
                return _upgraded(place, node, dict(_format1(place, node.moments.mu)))
            if place.at("stacks").has_branch():
                rotated = _format2(place, node, weight_dimension_numbers)
                return _upgraded(place, node, dict(rotated))
        return jax.tree.map_with_path(lambda own, x: copied(place.at(*own), x), node)

    return jax.tree.map_with_path(
        upgraded, fresh, is_leaf=lambda x: isinstance(x, NRMSPropSoapState)
    )


def _moments(stored: _Stored, means: Any) -> list[dict[str, Any]]:
    """The arrays that were stored in the shape of each parameter."""

    def wide(x: np.ndarray) -> np.ndarray:
        return x.astype(np.float32) if x.itemsize < 4 else x

    return [
        {name: wide(stored.at("moments", name, *path).shaped(*mu.shape)) for name in ("mu", "nu")}
        for path, mu in jax.tree.leaves_with_path(means)
    ]


def _format1(stored: _Stored, means: Any) -> Iterator[tuple[int, _Rotated]]:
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
    stored: _Stored, fresh: NRMSPropSoapState, numbers: DimensionNumbers
) -> Iterator[tuple[int, _Rotated]]:
    """Matrices were stacked by shape. Those shaped like the first one's transpose came last."""
    means, moments = fresh.moments.mu, _moments(stored, fresh.moments.mu)
    if numbers is None:
        numbers = jax.tree.map(lambda mu: _layout.squarest(mu.shape), means)
    stacks: dict[Any, dict[int, Layout]] = {}
    for index, layout in enumerate(_layout.of_leaves(means, numbers)):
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
    stored: _Stored, fresh: NRMSPropSoapState, rotated: Mapping[int, _Rotated]
) -> NRMSPropSoapState:
    count, mu, nu = fresh.moments
    means, spreads = _moments(stored, mu), _soap_tree.spreads(fresh)
    for index, old in rotated.items():
        means[index] = {name: old.moment(name) for name in ("mu", "nu")}
    for index, spread in enumerate(spreads):
        if not isinstance(spread, MatrixState):
            spreads[index] = means[index]["nu"]
        elif index in rotated:
            spreads[index] = _with_old_bases(spread, rotated[index].bases)
    moments = fresh.moments._replace(
        count=stored.at("moments", "count").shaped(*count.shape),
        mu=_named.with_leaves(mu, [each["mu"] for each in means]),
        nu=_named.with_leaves(nu, spreads),
    )
    return fresh._replace(moments=jax.tree.map(_placed, moments, fresh.moments))


def _with_old_bases(state: MatrixState, bases: Sequence[np.ndarray | None]) -> MatrixState:
    sides = [state.rows, state.columns]
    lengths = [None if basis is None else basis.shape[1] for basis in bases]
    if lengths == [side.basis.shape[1] for side in sides[::-1]] and lengths[0] != lengths[1]:
        bases = bases[::-1]
    kept: list[Any] = [
        basis if basis is not None and basis.shape == side.basis.shape else side.basis
        for side, basis in zip(sides, bases, strict=True)
    ]
    return with_bases(state, *kept)


def _placed(x: Any, like: Any) -> Any:
    array = jnp.asarray(x, like.dtype)
    return jax.device_put(array, like.sharding) if getattr(like, "committed", False) else array
