"""Telling a NaN in the data or in frozen weights from a run that diverges."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nrmsprop_bench.errors import UserError
from nrmsprop_bench.splits import OnDemand, Rows, places
from nrmsprop_bench.training.model import Model, Variables
from nrmsprop_bench.workload import DEVICE_AXIS

_SPOILT = (
    "holds a NaN, an infinity or a number too large for its precision, and it reaches the loss or "
    "its gradient."
)


def _spoiler(
    model: Model, splits: Mapping[str, OnDemand], size: int
) -> Callable[[str, Rows], bool]:
    """Whether some rows of a split give a loss or a gradient that is not finite, at the start."""

    @functools.partial(jax.jit, static_argnums=0)
    def is_masked(training: bool, batch: Any, frozen: Any) -> jax.Array:
        key = jax.random.key(0)
        variables: Variables = model.init(key)._replace(frozen=frozen)

        def loss(params: Any) -> tuple[jax.Array, Any]:
            examples = model.augmented(batch, key, jnp.arange(size)) if training else batch
            own = variables._replace(params=params)
            outputs = model.outputs(own, examples, key if training else None)
            return outputs.loss.sum(), outputs.metrics

        function = jax.grad(loss, has_aux=True) if training else loss
        results = jax.vmap(lambda: function(variables.params), axis_name=DEVICE_AXIS, axis_size=1)()
        return jnp.array([jnp.isfinite(x).all() for x in jax.tree.leaves(results)]).all()

    def spoils(name: str, rows: Rows) -> bool:
        batch = splits[name].make(np.resize(rows, size))
        return not is_masked(name == "train", batch, model.workload.frozen)

    return spoils


def require_finite_frozen(model: Model, splits: Mapping[str, OnDemand], size: int) -> None:
    """Any example may be the one that reaches such a value, as in a table of embeddings."""
    leaves = places("frozen", model.workload.frozen)
    if not (suspects := [place for place, leaf in leaves if not _is_finite(leaf).all()]):
        return
    spoils = _spoiler(model, splits, size)
    for name, split in splits.items():
        if any(spoils(name, split.rows[at : at + size]) for at in range(0, len(split), size)):
            raise UserError(f"{' or '.join(suspects)} {_SPOILT}")


def require_finite(model: Model, splits: Mapping[str, OnDemand], size: int) -> None:
    """A value that is not finite may stay, if the loss and its gradient mask it at the start."""
    spoils = _spoiler(model, splits, size)
    for name, split in splits.items():
        for rows in _suspects(split, size):
            if spoils(name, rows):
                row = next((row for row in rows if spoils(name, row)), rows[0])
                raise UserError(f"Row {row} of the {name} split {_SPOILT}")


def _is_finite(leaf: Any) -> np.ndarray:
    """For each value, as a device would hold it."""
    array = np.asarray(leaf)
    if not jnp.issubdtype(array.dtype, jnp.inexact):
        return np.ones(array.shape, bool)
    with np.errstate(over="ignore"):
        narrowed = array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)
    return np.asarray(np.isfinite(narrowed))


def _suspects(split: OnDemand, size: int) -> Iterator[Rows]:
    """The rows that hold a value which is not finite, at most `size` at a time."""
    for rows, batch in split.chunks():
        leaves = (x for x in jax.tree.leaves(batch) if jnp.issubdtype(x.dtype, jnp.inexact))
        is_finite = np.ones(len(rows), bool)
        for leaf in leaves:
            is_finite &= _is_finite(leaf).all(tuple(range(1, leaf.ndim)))
        suspects = rows[~is_finite]
        yield from (suspects[start : start + size] for start in range(0, len(suspects), size))
