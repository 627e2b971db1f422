"""Which of an optimizer's trials wins. Only validation scores have a say."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from nrmsprop_bench import records
from nrmsprop_bench.records import RunConfig, RunRecord

FINALISTS = 2


def ranked(trials: Iterable[RunRecord]) -> list[RunRecord]:
    """Those that finished, the best first. The lower loss breaks a tie."""

    def rank(trial: RunRecord) -> tuple[float, float, float, float, str, str]:
        config, score = trial.config, trial.final_score("validation") or 0
        loss = trial.epochs[-1]["validation_loss"]
        settings = (config.learning_rate, config.weight_decay, config.form or "", config.schedule)
        return (-trial.metric.sign * score, loss, *settings)

    return sorted((trial for trial in trials if trial.status == "finished"), key=rank)


def best_trials(trials: Iterable[RunRecord]) -> dict[str, RunRecord]:
    return {name: own[0] for name, own in records.by_optimizer(ranked(trials)).items()}


def finalists(trials: Sequence[RunRecord]) -> list[RunRecord]:
    """One seed can flatter a setting, so the best few of one optimizer's search are rerun."""
    best = ranked(trials)
    return best[: 1 if best and best[0].config.is_untuned else FINALISTS]


def rerun(trial: RunConfig, seed: int) -> RunConfig:
    return dataclasses.replace(trial, seed=int(seed), scoring="validation_then_test")


def reruns_of(trial: RunConfig, reruns: Iterable[RunRecord]) -> list[RunRecord]:
    """Those with its settings, at any length."""
    return [
        run
        for run in reruns
        if run.config.with_length(trial.length) == rerun(trial, run.config.seed)
    ]


def winner(trials: Sequence[RunRecord], reruns: Sequence[RunRecord]) -> RunRecord | None:
    """Of one optimizer's trials that were rerun, the best on the seeds that all of them have."""

    def by_seed(trial: RunConfig) -> dict[int, RunRecord]:
        own = reruns_of(trial, reruns)
        return {run.config.seed: run for run in own if run.config.length == trial.length}

    best = ranked(trials)
    confirmed = [(trial, runs) for trial in best if (runs := by_seed(trial.config))]
    seeds = set.intersection(*(set(runs) for _, runs in confirmed)) if confirmed else set()
    if not seeds:
        return next(iter(best), None)

    def rank(runs: dict[int, RunRecord]) -> tuple[int, float]:
        scores = [x for seed in seeds if (x := runs[seed].final_score("validation")) is not None]
        return -len(scores), -best[0].metric.sign * float(np.mean(scores or [0]))

    return min(confirmed, key=lambda each: rank(each[1]))[0]
