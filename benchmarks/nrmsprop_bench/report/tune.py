"""The report of `tune`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nrmsprop_bench import files, output, records
from nrmsprop_bench.errors import require
from nrmsprop_bench.records import RunRecord
from nrmsprop_bench.report import curves
from nrmsprop_bench.report.document import Document, Table, figure_text, legend_above, machines
from nrmsprop_bench.report.statistics import MISSING, mean_and_interval, verdict


@dataclass(frozen=True)
class Study:
    baseline: str
    trials: list[RunRecord]
    reruns: list[RunRecord]

    @classmethod
    def read(cls, folder: Path) -> "Study":
        baseline = files.read_json(folder / output.MANIFEST)["baseline"]
        trials, reruns = (records.read_records(folder / name) for name in ("trials", "runs"))
        require(trials, f"{folder} holds no finished trials.")
        tuned = ("learning_rate", "weight_decay", "epochs", "scoring")
        for run in trials + reruns:
            changed = records.differences(
                run.config.settings(*tuned), trials[0].config.settings(*tuned)
            )
            require(not changed, f"{folder} mixes settings: in {run.config.name}, {changed}.")
        trials.sort(key=lambda trial: trial.config.optimizer != baseline)
        return cls(baseline, trials, reruns)

    @property
    def optimizers(self) -> list[str]:
        return list(records.by_optimizer(self.trials))

    @property
    def epochs(self) -> int:
        return self.trials[0].config.epochs

    def runs_of(self, optimizer: str, epochs: int) -> list[RunRecord]:
        wanted = (optimizer, epochs)
        return [run for run in self.reruns if (run.config.optimizer, run.config.epochs) == wanted]

    def target(self) -> float | None:
        """The tuned baseline's mean final validation score."""
        scores = curves.final_scores(self.runs_of(self.baseline, self.epochs), "validation")
        return float(np.mean(list(scores.values()))) if scores else None


def edges(winner: RunRecord, trials: Sequence[RunRecord]) -> str:
    """Names each setting for which the winner has the lowest or the highest value tried."""
    found = []
    for key, name in (("learning_rate", "rate"), ("weight_decay", "decay")):
        tried = [getattr(trial.config, key) for trial in trials]
        ends = {min(tried): "lowest", max(tried): "highest"}
        if len(ends) > 1 and (end := ends.get(getattr(winner.config, key))):
            found.append(f"{end} {name}")
    return ", ".join(found) or "no"


def paired_differences(ours: Sequence[RunRecord], theirs: Sequence[RunRecord]) -> list[float]:
    a, b = curves.final_scores(ours, "test"), curves.final_scores(theirs, "test")
    return [a[seed] - b[seed] for seed in sorted(a.keys() & b.keys())]


def comparison(ours: Sequence[RunRecord], theirs: Sequence[RunRecord]) -> str:
    if not ours or not theirs:
        return MISSING
    differences = paired_differences(ours, theirs)
    # Dropping the seeds that diverged would flatter the optimizer that they belong to.
    diverged = any(run.status == "diverged" for run in (*ours, *theirs))
    word = "no verdict, a seed diverged" if diverged else verdict(differences, ours[0].classifies)
    return f"{mean_and_interval(differences, '+')}: {word}"


def summary(study: Study) -> Table:
    winners = records.best_trials(study.trials)
    baseline = study.runs_of(study.baseline, study.epochs)
    rows = []
    for optimizer, trials in records.by_optimizer(study.trials).items():
        if optimizer not in winners:
            rows.append([optimizer, MISSING, MISSING, MISSING, "every trial diverged", MISSING])
            continue
        config, runs = winners[optimizer].config, study.runs_of(optimizer, study.epochs)
        rows.append(
            [
                optimizer,
                f"{config.learning_rate:g}",
                f"{config.weight_decay:g}",
                edges(winners[optimizer], trials),
                mean_and_interval(list(curves.final_scores(runs, "test").values())),
                "baseline" if optimizer == study.baseline else comparison(runs, baseline),
            ]
        )
    score = f"Test {curves.score_name(study.trials[0])}"
    return Table(["Optimizer", "Rate", "Decay", "At an edge", score, "Less the baseline"], rows)


def every_pair(study: Study) -> Table:
    runs = {name: study.runs_of(name, study.epochs) for name in study.optimizers}
    rows = [
        [ours, theirs, comparison(runs[ours], runs[theirs])]
        for index, ours in enumerate(runs)
        for theirs in study.optimizers[:index]
    ]
    return Table(["Optimizer", "Against", "Difference in the test score"], rows)


def to_target(study: Study) -> Table:
    """When each mean validation curve first reaches the target, beside the baseline's whole run."""
    header = ["Optimizer", "Schedule, epochs", "Final validation score", "Steps to target"]
    header += ["Seconds to target", "Share of steps", "Share of time"]
    target = study.target()
    if target is None:
        return Table(header, [])
    baseline = [r for r in study.runs_of(study.baseline, study.epochs) if r.status == "finished"]
    budget = np.mean([run.seconds for run in baseline])
    rows = []
    for optimizer in study.optimizers:
        for epochs in sorted({run.config.epochs for run in study.reruns}, reverse=True):
            runs = study.runs_of(optimizer, epochs)
            if not runs or any(run.status == "diverged" for run in runs):
                continue
            curve = _mean_validation_curve(runs)
            margin = (curve - target) * (1 if runs[0].classifies else -1)
            cells = ["not reached", MISSING, MISSING, MISSING]
            if reached := next((i + 1 for i, gap in enumerate(margin) if gap >= -1e-9), None):
                seconds = _mean_seconds(runs)[reached - 1]
                cells = [f"{reached * runs[0].steps_per_epoch:,}", f"{seconds:.1f}"]
                cells += [f"{reached / study.epochs:.2f}", f"{seconds / budget:.2f}"]
            rows.append([optimizer, str(epochs), f"{curve[-1]:.2f}", *cells])
    return Table(header, rows)


def _mean_validation_curve(runs: Sequence[RunRecord]) -> np.ndarray:
    scores = np.array([run.scores("validation") for run in runs], float)
    curve: np.ndarray = curves.score_scale(runs[0]) * scores.mean(axis=0)
    return curve


def _mean_seconds(runs: Sequence[RunRecord]) -> np.ndarray:
    seconds: np.ndarray = np.mean([[epoch.seconds for epoch in run.epochs] for run in runs], axis=0)
    return seconds.cumsum()


def write(folder: Path) -> Table:
    study = Study.read(folder)
    first = study.trials[0]
    title = f"Tuned optimizers: {first.config.model} on {first.config.dataset}"
    document = Document(folder / "report.md", title)
    seeds = sorted({run.config.seed for run in study.reruns})
    document.text(
        f"{curves.workload(first)} {len(study.trials) // len(study.optimizers)} trials for each "
        "optimizer, with warm-up and cosine decay, chosen on validation data. "
        f"The winners were rerun on seeds {', '.join(map(str, seeds)) or '(none yet)'}."
    )
    table = summary(study)
    document.table(table)
    document.text(
        "Means with 95% intervals. A difference is a win or a loss only when its interval, paired "
        "by seed, excludes zero. A winner at an edge has the lowest or highest value tried, so a "
        "wider range might do better."
    )
    document.text(machines(run.environment for run in study.trials + study.reruns))
    if len(study.optimizers) > 2:
        document.heading("Every pair")
        document.table(every_pair(study))
    if (target := study.target()) is not None:
        document.heading("Steps and time to the target")
        document.text(
            f"The target is {target:.2f}, the mean final validation score of {study.baseline}. "
            "It is checked after each epoch. Shares are of that baseline's whole run. A shorter "
            "schedule reuses the tuned settings. Times leave out compiling and evaluation."
        )
        document.table(to_target(study))
        _draw_progress(document, study, target)
    document.heading("Trials")
    _draw_trials(document, study)
    document.save()
    return table


def _draw_progress(document: Document, study: Study, target: float) -> None:
    caption = "The winners on fresh seeds. The grey line is the target."
    with document.figure("curves", caption, 8, 3.4) as figure:
        by_step, by_time = figure.subplots(1, 2, sharey=True)
        for optimizer in study.optimizers:
            runs = [r for r in study.runs_of(optimizer, study.epochs) if r.status == "finished"]
            scores = [_mean_validation_curve([run]).tolist() for run in runs]
            steps = study.trials[0].steps_per_epoch * np.arange(1, study.epochs + 1)
            curves.plot_over_seeds(by_step, scores, figure_text(optimizer), steps)
            curves.plot_over_seeds(by_time, scores, "", _mean_seconds(runs) if runs else steps)
        for axes, label in ((by_step, "Steps"), (by_time, "Training seconds")):
            axes.axhline(target, color="grey", linewidth=0.8, linestyle="-")
            axes.set_xlabel(label)
        by_step.set_ylabel(f"Validation {curves.score_name(study.trials[0])}")
        legend_above(figure, by_step)


def _draw_trials(document: Document, study: Study) -> None:
    diverged = sum(trial.status == "diverged" for trial in study.trials)
    caption = (
        "Final validation score against the rate. The weight decay varies from point to point too. "
        f"Trials that diverged are left out: {diverged}."
    )
    with document.figure("rates", caption, 6, 3.8) as figure:
        axes = figure.subplots()
        for optimizer, trials in records.by_optimizer(study.trials).items():
            points = sorted(
                (trial.config.learning_rate, score)
                for trial in trials
                for score in curves.final_scores([trial], "validation").values()
            )
            axes.plot(*np.reshape(points, (-1, 2)).T, marker="o", label=figure_text(optimizer))
        score = curves.score_name(study.trials[0])
        axes.set(xlabel="Learning rate", ylabel=f"Validation {score}")
        if diverged < len(study.trials):
            axes.set_xscale("log")
        legend_above(figure, axes)
