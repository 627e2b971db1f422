"""The steps that an optimizer needs for a score, from whole schedules of several lengths."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nrmsprop_bench.metric import Metric
from nrmsprop_bench.records import RunRecord, final_scores


class Estimate(NamedTuple):
    """A figure, or a bound on it where the schedules that were run do not straddle the target."""

    value: float
    bound: str = ""

    def __str__(self) -> str:
        return f"{self.bound} {self.value:.2f}".strip()


def mean_ends(runs: Sequence[RunRecord], split: str) -> dict[int, float]:
    """The mean final score at each length on which no seed diverged, shortest first."""
    ends = {}
    for steps in sorted({run.total_steps for run in runs}):
        seeds = [run for run in runs if run.total_steps == steps]
        if all(run.status == "finished" for run in seeds):
            ends[steps] = float(np.mean(list(final_scores(seeds, split).values())))
    return ends


def steps_to_reach(target: float, ends: Mapping[int, float], metric: Metric) -> Estimate:
    """The length of a whole schedule that ends at `target`, from the `ends` of other lengths."""
    # A loss or an error falls as a power of the steps, more nearly than as their logarithm.
    is_positive = not metric.higher_is_better and min(target, *ends.values()) > 0
    scale = math.log if is_positive else float
    leads = {n: metric.sign * (scale(end) - scale(target)) for n, end in ends.items()}
    if leads[max(leads)] < 0:
        return Estimate(max(leads), "over")
    for long, short in itertools.pairwise(sorted(leads, reverse=True)):
        if leads[short] < 0:
            part = leads[short] / (leads[short] - leads[long])
            return Estimate(short * (long / short) ** part)
    return Estimate(min(leads), "at most")


def share_of_steps(
    ours: Mapping[int, float], theirs: Mapping[int, float], full: int, metric: Metric
) -> Estimate | None:
    """Our steps over theirs, at the final score of whichever is behind after `full` steps."""
    if full not in ours or full not in theirs:
        return None
    steps = steps_to_reach(theirs[full], ours, metric)
    if steps.bound != "over":
        return steps._replace(value=steps.value / full)
    steps = steps_to_reach(ours[full], theirs, metric)
    return Estimate(full / steps.value, "over" if steps.bound else "")
