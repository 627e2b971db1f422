"""Holding out a share of each class."""

import numpy as np
from numpy.typing import NDArray

from nrmsprop_bench.errors import require


def held_out_mask(
    labels: NDArray[np.integer], share: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Marks a share of each class: at least one example, unless the class has only one."""
    held = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == label))
        held[members[: min(len(members) - 1, max(1, round(share * len(members))))]] = True
    require(held.any(), "No class has two examples, so none can be held out for scoring.")
    return held
