"""One optimizer against another, on paired seeds. No third optimizer has a say."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from nrmsprop_bench.errors import require, require_seeds
from nrmsprop_bench.records import RunConfig, RunRecord

MARGIN = 0.01
STAGES = (3, 6, 10)
# Three looks at 1.6%, and the 0.2% with which one of two equals wins ten seeds, add up to 5%.
CONFIDENCE = 0.984
_FEWEST_TO_BLAME = 3

Kind = Literal["better", "worse", "equivalent", "inconclusive"]
Stages = Sequence[Sequence[int]]


class Gap(NamedTuple):
    """Our score over theirs or, where a score is not positive, ours minus theirs."""

    is_ratio: bool
    mean: float
    bounds: tuple[float, float] | None


class Verdict(NamedTuple):
    """`diverged` counts our seeds and theirs. With any, there is no gap."""

    kind: Kind
    seeds: int
    gap: Gap | None = None
    diverged: tuple[int, int] = (0, 0)
    is_search_open: bool = False


@functools.cache
def _quantile(confidence: float, count: int) -> float:
    return float(stats.t.ppf((1 + confidence) / 2, count - 1))


def interval(
    values: Sequence[float], confidence: float, resolution: float = 0
) -> tuple[float, float] | None:
    """Student's interval of the mean. One value has none.

    Values that agree more closely than their `resolution` do so by luck, so it is the least spread.
    """
    if len(values) < 2:
        return None
    spread = max(float(np.std(values, ddof=1)), resolution)
    half = _quantile(confidence, len(values)) * spread / math.sqrt(len(values))
    return float(np.mean(values) - half), float(np.mean(values) + half)


def resolution(run: RunRecord, score: float) -> float:
    """The least change that a test score can show: one example, or float32's rounding."""
    if run.metric.share:
        return 1 / run.examples["test"]
    return abs(score) * float(np.finfo(np.float32).eps)


def judge(ours: Sequence[RunRecord], theirs: Sequence[RunRecord], margin: float) -> Verdict:
    """By the final test scores of the seeds that both have."""
    a, b = ({run.config.seed: run.final_score("test") for run in runs} for runs in (ours, theirs))
    pairs = [(a[seed], b[seed]) for seed in sorted(a.keys() & b.keys())]
    if not pairs:
        return Verdict("inconclusive", 0)
    sign = ours[0].metric.sign
    scores = np.array(pairs, float).T  # A run that diverged has NaN.
    by_signs = _by_signs(np.nan_to_num(sign * scores, nan=-math.inf))
    if np.isnan(scores).any():
        # Dropping the seeds that diverged would flatter the optimizer that they belong to.
        mine, others = map(int, np.isnan(scores).sum(1))
        if {mine, others} == {0, len(pairs)} and len(pairs) >= _FEWEST_TO_BLAME:
            by_signs = "worse" if mine else "better"
        return Verdict(by_signs, len(pairs), diverged=(mine, others))

    is_ratio, size = bool((scores > 0).all()), float(np.abs(scores).mean())
    unit = 1 if is_ratio else size
    gaps = np.subtract(*(np.log(scores) if is_ratio else scores)).tolist()
    bounds = interval(gaps, CONFIDENCE, resolution(ours[0], size) / (size if is_ratio else 1))
    kind: Kind = "inconclusive"
    if bounds and max(map(abs, bounds)) <= math.log1p(margin) * unit:
        kind = "equivalent"
    elif bounds and bounds[0] * bounds[1] > 0:
        kind = "better" if sign * bounds[0] > 0 else "worse"
    elif bounds:
        kind = by_signs
    shown = math.exp if is_ratio else float
    gap = Gap(is_ratio, shown(np.mean(gaps)), bounds and (shown(bounds[0]), shown(bounds[1])))
    return Verdict(kind, len(pairs), gap)


def _by_signs(merits: np.ndarray) -> Kind:
    """One wild score widens an interval for good, though it cannot undo a lead on every seed."""
    ours, theirs = merits
    if len(ours) >= STAGES[-1] and ((ours > theirs).all() or (ours < theirs).all()):
        return "better" if ours[0] > theirs[0] else "worse"
    return "inconclusive"


def stages(seeds: Sequence[int] | None, margin: float) -> Stages:
    """The seeds of each look. Seeds that the user names are one look."""
    require(0 <= margin < 1, f"--margin is a part of the score, such as {MARGIN}, not {margin}.")
    if seeds is None:
        return [range(count) for count in STAGES]
    require_seeds(seeds)
    return [[int(seed) for seed in seeds]]


def runs_to_settle(
    pair: tuple[RunConfig, RunConfig],
    looks: Stages,
    finished: Mapping[RunConfig, RunRecord],
    margin: float,
) -> list[RunConfig]:
    """The runs of the first look that is unfinished or conclusive, or else of the last."""
    for seeds in looks:
        wanted = [dataclasses.replace(config, seed=seed) for seed in seeds for config in pair]
        if not finished.keys() >= set(wanted):
            break
        runs = [finished[config] for config in wanted]
        if judge(runs[::2], runs[1::2], margin).kind != "inconclusive":
            break
    return wanted
