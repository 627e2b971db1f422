"""A tuning study's records, and what follows from them."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nrmsprop_bench import records, search
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.errors import require
from nrmsprop_bench.judging import shares, verdicts, winners
from nrmsprop_bench.judging.shares import Estimate
from nrmsprop_bench.judging.verdicts import Verdict
from nrmsprop_bench.metric import Metric
from nrmsprop_bench.records import RunRecord


@dataclass(frozen=True)
class Tuned:
    baseline: str
    trials: list[RunRecord]
    reruns: list[RunRecord]
    hold_decay: bool = False
    length: float = math.inf
    margin: float = verdicts.MARGIN
    step_seconds: dict[str, float] = dataclasses.field(default_factory=dict)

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
        return cls(
            manifest["baseline"],
            trials,
            reruns,
            hold_decay=manifest["weight_decay"] is not None,
            length=manifest["epochs"] or manifest["steps"],
            margin=manifest.get("margin", verdicts.MARGIN),
            step_seconds={name: float(np.mean(each)) for name, each in turns.items()},
        )

    @functools.cached_property
    def full(self) -> RunRecord:
        return self._fullest(self.trials + self.reruns)

    def _fullest(self, runs: Sequence[RunRecord]) -> RunRecord:
        """A run at the study's own length, or else the longest below that."""
        return max(runs, key=lambda run: (run.config.length <= self.length, run.total_steps))

    @functools.cached_property
    def winners(self) -> dict[str, RunRecord]:
        """Each optimizer's winning trial or, if it had none, its run at full length."""
        trials, reruns = map(records.by_optimizer, (self.trials, self.reruns))
        found = {name: winners.winner(own, reruns.get(name, [])) for name, own in trials.items()}
        found |= {name: self._fullest(own) for name, own in reruns.items() if name not in trials}
        return {name: record for name, record in found.items() if record}

    @property
    def optimizers(self) -> list[str]:
        names = records.by_optimizer(self.trials + self.reruns)
        return sorted(names, key=lambda name: name != self.baseline)

    @property
    def metric(self) -> Metric:
        return self.full.metric

    def trials_of(self, optimizer: str) -> list[RunRecord]:
        return [trial for trial in self.trials if trial.config.optimizer == optimizer]

    def open_sides(self, optimizer: str) -> list[str]:
        trials = self.trials_of(optimizer)
        best = winners.best_trials(trials).get(optimizer)
        if best is None or best.config.is_untuned:
            return []
        return search.open_sides(best.config, trials, self.hold_decay)

    def reruns_of(self, optimizer: str) -> list[RunRecord]:
        """Those of its winner, at every length."""
        winner = self.winners.get(optimizer)
        return winners.reruns_of(winner.config, self.reruns) if winner else []

    def runs_of(self, optimizer: str) -> list[RunRecord]:
        return [r for r in self.reruns_of(optimizer) if r.total_steps == self.full.total_steps]

    def verdict(self, ours: str, theirs: str) -> Verdict:
        verdict = verdicts.judge(self.runs_of(ours), self.runs_of(theirs), self.margin)
        if self.open_sides(ours) or self.open_sides(theirs):
            return verdict._replace(kind="inconclusive", is_search_open=True)
        return verdict

    def ends(self, optimizer: str, beside: str | None = None) -> dict[int, float]:
        """Its mean final validation score at each length, on the seeds that `beside` has too."""
        seeds = {run.config.seed for run in self.runs_of(beside or optimizer)}
        runs = [run for run in self.reruns_of(optimizer) if run.config.seed in seeds]
        return shares.mean_ends(runs, "validation")

    def share_of_steps(self, ours: str, theirs: str) -> Estimate | None:
        ends = self.ends(ours, theirs), self.ends(theirs, ours)
        return shares.share_of_steps(*ends, self.full.total_steps, self.metric)

    def share_of_time(self, ours: str, theirs: str) -> Estimate | None:
        steps, seconds = self.share_of_steps(ours, theirs), self.step_seconds
        if steps is None or not {ours, theirs} <= seconds.keys():
            return None
        return steps._replace(value=steps.value * seconds[ours] / seconds[theirs])
