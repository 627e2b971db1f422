"""Whether an optimizer that takes `epochs` should be given them, chosen on validation data."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from nrmsprop_bench.optimizers import Contender
from nrmsprop_bench.records import RunConfig
from nrmsprop_bench.splits import OnDemand, Rows
from nrmsprop_bench.training.model import Model

WITHOUT = "epochs=None"
TRIAL_SEED = 2**31 - 1

_REPEATS = 2  # With fewer passes the two runs hardly differ.
_PARTS = 10


def trials(contender: Contender, config: RunConfig, passes: float) -> list[RunConfig]:
    """With and without, if the data repeats. Regularisation would spoil an exact fit."""
    if not (contender.schedules_itself and contender.takes_epochs and passes >= _REPEATS):
        return []
    trial = dataclasses.replace(config, seed=TRIAL_SEED, scoring="validation")
    return [dataclasses.replace(trial, form=form) for form in (None, WITHOUT)]


def with_validation(model: Model, splits: Mapping[str, OnDemand]) -> Mapping[str, OnDemand] | None:
    """If need be a tenth of the training data validates. `None` if there is too little.

    It is spread over the data, which may be sorted, in stretches, as neighbours may overlap.
    """
    train = splits["train"]
    if "validation" in splits or len(train) < _PARTS:
        return splits if "validation" in splits else None
    stretch = max(math.isqrt(len(train)) // _PARTS, 1)
    is_held = np.arange(len(train)) // stretch % _PARTS == _PARTS - 1
    augmented = jax.jit(model.augmented)

    def examples(rows: Rows) -> Any:
        # Augmentation may be what gives a training example the shape that the loss takes.
        return jax.device_get(augmented(train.make(rows), jax.random.key(0), rows))

    return {
        "train": OnDemand(train.rows[~is_held], train.make),
        "validation": OnDemand(train.rows[is_held], examples),
    }
