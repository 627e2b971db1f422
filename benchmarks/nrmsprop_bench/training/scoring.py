"""Scores on held-out data."""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nrmsprop_bench.errors import require
from nrmsprop_bench.metric import Metric
from nrmsprop_bench.records import Scores
from nrmsprop_bench.splits import OnDemand
from nrmsprop_bench.training.batches import Batches
from nrmsprop_bench.training.steps import Arrays, Steps, first_replica

_SETTLING_EXAMPLES = 1024


def named(split: str, means: Mapping[str, float], metric: Metric) -> Scores:
    return {
        f"{split}_{name}": math.sqrt(mean) if metric.root and name == metric.name else mean
        for name, mean in means.items()
    }


def score(
    steps: Steps, state: Arrays, training: Batches, splits: Mapping[str, OnDemand]
) -> tuple[Scores, list[list[int]] | None]:
    """The splits' figures, and the confusion on the test split if there are classes."""
    workload = steps.model.workload
    statistics = settled(steps, state, training) if workload.settle and splits else None
    scores: Scores = {}
    confusion = None
    for name, split in splits.items():
        batches = dataclasses.replace(training, split=split, whole_only=False).in_order()
        parts = first_replica(
            [steps.evaluate(state, statistics, batch, steps.frozen) for batch in batches]
        )
        figures, classes = _joined(parts, len(split))
        means = {key: float(values.mean(dtype=np.float64)) for key, values in figures.items()}
        scores |= named(name, means, workload.metric)
        if name == "test" and (count := len(workload.class_names)):
            require(
                np.isin(classes, range(count)).all(),
                f"The workload has {count} class_names, so its classes must be 0 to {count - 1}.",
            )
            counts = np.zeros((count, count), int)
            np.add.at(counts, tuple(np.asarray(classes, int)), 1)
            confusion = counts.tolist()
    return scores, confusion


def _joined(parts: list[Any], count: int) -> Any:
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[:count], *parts)


def settled(steps: Steps, state: Arrays, training: Batches) -> Arrays:
    """The model state that fits today's weights: its mean over a fixed sample of batches."""
    count = min(training.per_epoch, -(-_SETTLING_EXAMPLES // training.size))
    sample = itertools.islice(training.shuffled(seed=0), count)
    each = first_replica([steps.statistics(state, batch, steps.frozen) for batch in sample])
    means = [
        np.mean(x, axis=0).astype(x[0].dtype) if jnp.issubdtype(x[0].dtype, jnp.inexact) else x[0]
        for x in zip(*each, strict=True)
    ]
    placed: Arrays = steps.replicate(means)
    return placed
