"""A tuning study's records, and what follows from them."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nrmsprop_bench import records, search
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.errors import require
from nrmsprop_bench.metric import Metric
from nrmsprop_bench.records import RunRecord
from nrmsprop_bench.report import curves, statistics
from nrmsprop_bench.report.statistics import MISSING

_SEVERALFOLD = 3
_FOUR_FIGURES = "#.4g"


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
            ends[steps] = float(np.mean(list(curves.final_scores(seeds, split).values())))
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


@dataclass(frozen=True)
class Tuned:
    baseline: str
    trials: list[RunRecord]
    reruns: list[RunRecord]
    hold_decay: bool = False
    step_seconds: dict[str, float] = dataclasses.field(default_factory=dict)
    length: float = math.inf

    @classmethod
    def read(cls, folder: Path) -> "Tuned":
        manifest = output.manifest(folder)
        trials, reruns = (records.read_records(folder / name) for name in ("trials", "runs"))
        require(trials + reruns, f"{folder} holds no finished trials.")
        tuned = ("learning_rate", "weight_decay", "schedule", "form", "epochs", "steps", "scoring")
        shared = (trials + reruns)[0].config.settings(*tuned)
        for run in trials + reruns:
            changed = records.differences(run.config.settings(*tuned), shared)
            require(not changed, f"{folder} mixes settings: in {run.config.name}, {changed}.")
        timed = folder / output.STEP_SECONDS
        turns = files.read_json(timed)["seconds"] if timed.exists() else {}
        seconds = {name: float(np.mean(each)) for name, each in turns.items()}
        hold_decay = manifest["weight_decay"] is not None
        length = manifest["epochs"] or manifest["steps"]
        return cls(manifest["baseline"], trials, reruns, hold_decay, seconds, length)

    @functools.cached_property
    def full(self) -> RunRecord:
        return self._fullest(self.trials + self.reruns)

    def _fullest(self, runs: Sequence[RunRecord]) -> RunRecord:
        """A run at the study's own length, or else the longest below that."""
        return max(runs, key=lambda run: (run.config.length <= self.length, run.total_steps))

    @functools.cached_property
    def winners(self) -> dict[str, RunRecord]:
        """Each optimizer's best trial or, if it was not searched, its run at full length."""
        searched = {trial.config.optimizer for trial in self.trials}
        others = records.by_optimizer(r for r in self.reruns if r.config.optimizer not in searched)
        return search.winners(self.trials) | {n: self._fullest(runs) for n, runs in others.items()}

    @property
    def optimizers(self) -> list[str]:
        names = records.by_optimizer(self.trials + self.reruns)
        return sorted(names, key=lambda name: name != self.baseline)

    @property
    def metric(self) -> Metric:
        return self.full.metric

    def label(self, optimizer: str) -> str:
        """Its name, and the changes that won its search."""
        config = self.winners[optimizer].config
        changes = config.form.replace("_", " ").split("+") if config.form else []
        return ", ".join([optimizer, *changes, *[search.LINEAR] * (config.schedule == "linear")])

    def trials_of(self, optimizer: str) -> list[RunRecord]:
        return records.by_optimizer(self.trials).get(optimizer, [])

    def open_sides(self, optimizer: str) -> list[str]:
        winner, trials = self.winners[optimizer].config, self.trials_of(optimizer)
        is_searched = trials and not winner.is_untuned
        return search.open_sides(winner, trials, self.hold_decay) if is_searched else []

    def reruns_of(self, optimizer: str) -> list[RunRecord]:
        """Those of today's winner, at every length."""
        if optimizer not in self.winners:
            return []
        winner = self.winners[optimizer].config
        same: dict[str, Any] = {"seed": winner.seed, "scoring": winner.scoring}
        return [
            run
            for run in self.reruns
            if dataclasses.replace(run.config.with_length(winner.length), **same) == winner
        ]

    def runs_of(self, optimizer: str) -> list[RunRecord]:
        return [r for r in self.reruns_of(optimizer) if r.total_steps == self.full.total_steps]

    @functools.cached_property
    def by_ratios(self) -> bool:
        """Whether its scores are errors that differ severalfold, so that differences mislead."""
        runs = [run for name in self.optimizers for run in self.runs_of(name)]
        scores = [score for run in runs if (score := run.final_score("test")) is not None]
        is_error = not self.metric.higher_is_better and not self.metric.share
        return is_error and bool(scores) and max(scores) > _SEVERALFOLD * min(scores) > 0

    def _tests(self, optimizer: str) -> dict[int, float]:
        """Each seed's test score, on the scale on which scores are compared."""
        scores = curves.final_scores(self.runs_of(optimizer), "test")
        return {seed: math.log(x) for seed, x in scores.items()} if self.by_ratios else scores

    def _resolution(self, runs: Sequence[RunRecord]) -> float:
        return float(np.finfo(np.float32).eps) if self.by_ratios else curves.resolution(runs)

    def test_score(self, optimizer: str) -> str:
        if not (scores := list(self._tests(optimizer).values())):
            return MISSING
        if self.by_ratios:
            return statistics.ratio_and_interval(scores, _FOUR_FIGURES)
        resolution = self._resolution(self.runs_of(optimizer))
        return statistics.mean_and_interval(scores, "", resolution, self.metric.limits, self.form)

    def mean_test_score(self, optimizer: str) -> str:
        return self.test_score(optimizer).partition(" ")[0]

    @property
    def form(self) -> str:
        winners = list(self.winners.values())
        return curves.form(winners, "validation" if self.trials else "test")

    def verdict(self, ours: str, theirs: str) -> str:
        runs = self.runs_of(ours) + self.runs_of(theirs)
        if not self.runs_of(ours) or not self.runs_of(theirs):
            return MISSING
        # Dropping the seeds that diverged would flatter the optimizer that they belong to.
        if any(run.status == "diverged" for run in runs):
            return "no verdict, a seed diverged"
        if self.open_sides(ours) or self.open_sides(theirs):
            return "no verdict, a search is unfinished"
        differences = self._differences(ours, theirs)
        return statistics.verdict(differences, self.metric.higher_is_better, self._resolution(runs))

    def comparison(self, ours: str, theirs: str) -> str:
        if not (differences := self._differences(ours, theirs)):
            return self.verdict(ours, theirs)
        if self.by_ratios:
            size = "× " + statistics.ratio_and_interval(differences, "#.3g")
        else:
            resolution = self._resolution(self.runs_of(ours) + self.runs_of(theirs))
            span = self.metric.limits[1] - self.metric.limits[0]
            limits = (-span, span)
            size = statistics.mean_and_interval(differences, "+", resolution, limits, self.form)
        return f"{size}: {self.verdict(ours, theirs)}"

    def _differences(self, ours: str, theirs: str) -> list[float]:
        a, b = self._tests(ours), self._tests(theirs)
        return [a[seed] - b[seed] for seed in sorted(a.keys() & b.keys())]

    def ends(self, optimizer: str) -> dict[int, float]:
        return mean_ends(self.reruns_of(optimizer), "validation")

    def share_of_steps(self, ours: str, theirs: str) -> Estimate | None:
        """The length of a whole schedule of ours that ends at their final score, over theirs."""
        full, ends = self.full.total_steps, self.ends(ours)
        target = self.ends(theirs).get(full)
        if target is None or full not in ends:
            return None
        steps = steps_to_reach(target, ends, self.metric)
        return steps._replace(value=steps.value / full)

    def share_of_time(self, ours: str, theirs: str) -> Estimate | None:
        steps, seconds = self.share_of_steps(ours, theirs), self.step_seconds
        if steps is None or not {ours, theirs} <= seconds.keys():
            return None
        return steps._replace(value=steps.value * seconds[ours] / seconds[theirs])
