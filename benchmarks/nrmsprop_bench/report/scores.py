"""Scores and verdicts in words."""

import math
from collections.abc import Sequence

import numpy as np

from nrmsprop_bench import search
from nrmsprop_bench.judging import verdicts
from nrmsprop_bench.judging.verdicts import Verdict
from nrmsprop_bench.metric import Metric
from nrmsprop_bench.records import RunConfig, RunRecord, final_scores
from nrmsprop_bench.report import statistics
from nrmsprop_bench.report.statistics import MISSING


def label(config: RunConfig) -> str:
    """An optimizer's name, and the changes that won its search."""
    changes = config.form.replace("_", " ").split("+") if config.form else []
    return ", ".join([config.optimizer, *changes, *[search.LINEAR] * (config.schedule == "linear")])


def form(runs: Sequence[RunRecord], split: str) -> str:
    if runs and runs[0].metric.share and runs[0].metric.scale == 100:
        return ".2f"
    return statistics.form_for([x for run in runs for x in final_scores([run], split).values()])


def with_interval(runs: Sequence[RunRecord]) -> str:
    """The mean test score. An error's is geometric, as errors are compared by their ratios."""
    if not (scores := list(final_scores(runs, "test").values())):
        return "diverged" if runs else MISSING
    metric, shown = runs[0].metric, form(runs, "test")
    if not metric.higher_is_better and not metric.share and min(scores) > 0:
        return statistics.ratio_and_interval(list(map(math.log, scores)), shown)
    least = metric.scale * verdicts.resolution(runs[0], float(np.mean(scores)) / metric.scale)
    return statistics.mean_and_interval(scores, least, metric.limits, shown)


def mean(runs: Sequence[RunRecord]) -> str:
    return with_interval(runs).partition(" ")[0]


def paired_means(ours: Sequence[RunRecord], theirs: Sequence[RunRecord]) -> list[str]:
    """On the seeds that both have."""
    seeds = {run.config.seed for run in ours} & {run.config.seed for run in theirs}
    return [mean([run for run in runs if run.config.seed in seeds]) for runs in (ours, theirs)]


def gap(verdict: Verdict, metric: Metric) -> str:
    """With its interval, if it has one."""
    if verdict.gap is None:
        return MISSING
    is_ratio, centre, bounds = verdict.gap
    scale, shown = (1, "#.4g") if is_ratio else (metric.scale, "+#.3g")
    text = "× " * is_ratio + f"{scale * centre:{shown}}"
    return f"{text} ({' to '.join(f'{scale * x:{shown}}' for x in bounds)})" if bounds else text


def grounds(verdict: Verdict, ours: str, theirs: str, metric: Metric) -> str:
    seeds = f"{verdict.seeds} seed{'s' * (verdict.seeds != 1)}"
    counts = zip((ours, theirs), verdict.diverged, strict=True)
    parts = [f"{name} diverged on {count} of {seeds}" for name, count in counts if count]
    parts += [f"{gap(verdict, metric)} on {seeds}"] if verdict.gap else []
    parts += ["a search is unfinished"] * verdict.is_search_open
    return ", and ".join(parts) or "no seed has both runs"


def method(margin: float) -> str:
    return (
        f"A verdict rests on the {verdicts.CONFIDENCE:.1%} interval of the test scores' ratio, "
        f"paired by seed. Within {100 * margin:g}% of 1 it is equivalent. Otherwise it is better "
        "or worse if the interval excludes 1, or if one side leads on ten seeds of ten. Over "
        "three looks, at most 5% of verdicts are then wrong."
    )
