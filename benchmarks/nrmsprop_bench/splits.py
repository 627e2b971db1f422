"""A workload's data, checked and brought into one form."""

import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from nrmsprop_bench.errors import blamed_on, require

Rows = NDArray[np.integer]

_CHUNK = 1024


@dataclass(frozen=True, eq=False)
class OnDemand:
    """A split that is no array.

    Attributes:
        rows: An integer for each example, such as `np.arange(count)`.
        make: Gives the batch for some of them. The same rows must give the same batch.
    """

    rows: Rows
    make: Callable[[Rows], Any]

    def __len__(self) -> int:
        return len(self.rows)

    def chunks(self) -> Iterator[tuple[Rows, Any]]:
        for start in range(0, len(self), _CHUNK):
            rows = self.rows[start : start + _CHUNK]
            yield rows, self.make(rows)


def on_demand(name: str, split: Any) -> OnDemand:
    is_indexed = isinstance(split, Sized) and hasattr(split, "__getitem__")
    is_array_or_tree = hasattr(split, "__array__") or not jax.tree_util.all_leaves([split])
    if is_indexed and not is_array_or_tree and not isinstance(split, str):
        split = OnDemand(np.arange(len(split)), functools.partial(_stacked, name, split))
    elif not isinstance(split, OnDemand):
        split = _of_arrays(name, split)
    require(len(split), f"The {name} split is empty.")
    checked = OnDemand(split.rows, lambda rows: intact(name, split.make(rows)))
    for place, leaf in places(name, checked.make(np.resize(split.rows, 2))):
        require(np.shape(leaf)[:1] == (2,), f"{place} has shape {np.shape(leaf)} for 2 examples.")
        require(leaf.dtype.kind in "biufcV", f"{place} holds more than numbers.")
    return checked


def places(name: str, tree: Any) -> list[tuple[str, Any]]:
    return [(name + jax.tree_util.keystr(path), x) for path, x in jax.tree.leaves_with_path(tree)]


def _stacked(name: str, examples: Any, rows: Rows) -> Any:
    with blamed_on(f"Cannot make a batch of the {name} split's examples"):
        each = (intact(name, examples[int(row)]) for row in rows)
        return jax.tree.map(lambda *parts: np.stack(parts), *each)


def _of_arrays(name: str, split: Any) -> OnDemand:
    sizes = {}
    for place, leaf in places(name, split):
        require(np.ndim(leaf), f"{place} must be an array with examples on its first axis.")
        sizes[place] = len(leaf)
    require(sizes, f"The {name} split holds no arrays.")
    require(
        len(set(sizes.values())) == 1,
        f"The arrays of the {name} split differ in their number of examples: "
        f"{', '.join(f'{place} has {size}' for place, size in sizes.items())}.",
    )
    arrays = intact(name, split)
    rows = np.arange(max(sizes.values()))
    return OnDemand(rows, lambda rows: jax.tree.map(lambda x: x[rows], arrays))


def intact(name: str, tree: Any) -> Any:
    """As NumPy arrays, unless something would be lost on the way to a device."""
    for place, leaf in places(name, tree):
        if np.ma.is_masked(leaf):
            require(False, f"{place} has masked values. Fill them, and pass the mask as an array.")
        array = np.asarray(leaf)
        if array.dtype.kind in "iu" and array.itemsize > 4:
            narrowed = array.astype(jax.dtypes.canonicalize_dtype(array.dtype))
            require(
                np.array_equal(narrowed, array),
                f"{place} holds integers that do not fit in 32 bits. Set float64=True in the "
                "workload, or renumber them.",
            )
    return jax.tree.map(np.asarray, tree)


def content_digest(splits: Mapping[str, OnDemand]) -> str:
    content = hashlib.sha256()
    for name, split in splits.items():
        content.update(name.encode())
        for _, batch in split.chunks():
            for leaf in jax.tree.leaves(batch):
                content.update(leaf.tobytes())
    return content.hexdigest()[:16]
