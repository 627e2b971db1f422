"""Records of runs that never took place."""

import dataclasses
import math

from nrmsprop_bench import Metric
from nrmsprop_bench.records import RunConfig, RunRecord

FIRST = RunConfig("set", "net", "a", 9, None, 8, 3e-3, 0.1, "cosine", "validation", steps=1000)
LOSS = Metric()


def ended(config, score, per_epoch=1000, metric=LOSS, seconds=1.0):
    figures = (
        f"{split}_{name}" for split in ("validation", "test") for name in ("loss", metric.name)
    )
    entry = {"step": config.steps, "seconds": seconds} | dict.fromkeys(figures, score)
    status = "finished" if math.isfinite(score) else "diverged"
    return RunRecord(
        config, status, [entry], None, [], {"test": 100}, 1, per_epoch, {}, metric, None
    )


def runs(name, scores, steps=1000, **options):
    config = dataclasses.replace(FIRST, optimizer=name, scoring="test", steps=steps)
    return [ended(dataclasses.replace(config, seed=n), x, **options) for n, x in enumerate(scores)]
