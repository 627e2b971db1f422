"""The step lengths of format 3, in which each block had a share of its own."""

from typing import Any

import jax
import numpy as np

from nrmsprop_optax._auto import share
from nrmsprop_optax._auto.block import BlockState
from nrmsprop_optax._auto.state import AutoStepLengthState
from nrmsprop_optax._migrations.stored import Stored, placed

_SLACK_ABOVE_BOUND = 100


def upgraded(stored: Stored, fresh: AutoStepLengthState) -> AutoStepLengthState:
    """The one share keeps the length of the whole model's step, and counts as paid for.

    The last direction is left out, so the first gradient gives no verdict on it.
    """
    age = placed(stored.at("count").shaped(*fresh.age.shape), fresh.age)
    if not (leaves := jax.tree.leaves(fresh.last_direction)):
        return fresh._replace(age=age)
    counts, models = (leaf.size for leaf in leaves), age.shape  # `vmap` gives a state more axes.
    squares, weights = [], []

    def block(path: tuple[Any, ...], empty: jax.Array) -> Any:
        like = BlockState.of(empty)
        size, unit, own, peak, length = (
            stored.at("blocks", *path, name).unboxed().reshape(*models, -1)
            for name in ("size", "unit", "share", "peak", "length")
        )
        reach = np.maximum(np.clip(own, peak, 1), own / _SLACK_ABOVE_BOUND)
        squares.append(np.minimum(reach, share.MOST) ** 2)
        # A block counts by the square of its bound. The least weight serves a run that has ended.
        weights.append(next(counts) / own.size * np.maximum(length / reach, 1e-12) ** 2)
        if size.size != like.size.size:  # It was taken for a stack of matrices.
            size, unit = np.sqrt(np.mean(size**2, -1)), unit.max(-1)
        size, unit = (placed(x.reshape(like.size.shape), like.size) for x in (size, unit))
        return placed(like._replace(size=size, unit=unit).stored(), empty)

    blocks = jax.tree.map_with_path(block, fresh.blocks)
    value = np.sqrt(np.average(np.concatenate(squares, -1), -1, np.concatenate(weights, -1)))
    value, least = placed(value, fresh.share.value), placed(value, fresh.share.least)
    return fresh._replace(
        age=age, blocks=blocks, share=fresh.share._replace(value=value, least=least)
    )
