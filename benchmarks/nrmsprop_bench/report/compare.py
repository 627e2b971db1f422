"""The report of `compare`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nrmsprop_bench import console, records
from nrmsprop_bench.disk import output
from nrmsprop_bench.errors import require
from nrmsprop_bench.judging import verdicts
from nrmsprop_bench.judging.duel import Duel
from nrmsprop_bench.records import RunConfig, RunRecord, final_scores
from nrmsprop_bench.report import classes, curves, decision, scores
from nrmsprop_bench.report.document import Document, Table, figure_text, legend_above
from nrmsprop_bench.report.statistics import MISSING, mean_and_deviation


def read(folder: Path) -> list[RunRecord]:
    runs = records.read_records(folder / "runs")
    require(runs, f"{folder} holds no finished runs.")
    require(
        len({run.config.name for run in runs}) == len(runs),
        f"{folder / 'runs'} holds two records of one optimizer and seed.",
    )
    for run in runs:
        config = shared_config(runs)
        expected = config.untuned() if run.config.is_untuned else config
        own = ("form", *["schedule"] * (run.config.schedule == "none"))
        changed = records.differences(run.config.settings(*own), expected.settings(*own))
        require(not changed, f"{folder} mixes settings: in {run.config.name}, {changed}.")
    return runs


def shared_config(runs: Sequence[RunRecord]) -> RunConfig:
    """One that has the study's rate, decay and schedule, if any has."""
    return min((run.config for run in runs), key=lambda x: (x.is_untuned, x.schedule == "none"))


def duels(folder: Path, runs: Sequence[RunRecord]) -> list[Duel]:
    """`nrmsprop_auto` against each other optimizer."""
    groups = records.by_optimizer(runs)
    stretched = records.by_optimizer(records.read_records(folder / output.EQUAL_TIME))
    margin = output.manifest(folder).get("margin", verdicts.MARGIN)
    if not (ours := groups.pop(decision.CHALLENGER, None)):
        return []
    return [Duel(ours, theirs, stretched.get(name, []), margin) for name, theirs in groups.items()]


def summary(runs: Sequence[RunRecord]) -> Table:
    rows, form = [], scores.form(runs, "test")
    for optimizer, group in records.by_optimizer(runs).items():
        finished = [run for run in group if run.status == "finished"]
        diverged = len(group) - len(finished)
        seconds = [entry["seconds"] for run in group for entry in run.epochs]
        rows.append(
            [
                optimizer,
                f"{len(group)} ({diverged} diverged)" if diverged else str(len(group)),
                mean_and_deviation(list(final_scores(group, "test").values()), form),
                mean_and_deviation(list(final_scores(group, "train").values()), form),
                f"{np.median(seconds):.3g}" if seconds else MISSING,
            ]
        )
    score, config = runs[0].metric.title, runs[0].config
    seconds_per = "s / epoch" if config.epochs and not config.score_every else "s / interval"
    return Table(["Optimizer", "Seeds", f"Test {score}", f"Training {score}", seconds_per], rows)


def confusions(runs: Sequence[RunRecord]) -> dict[str, classes.Confusion]:
    counted = records.by_optimizer(run for run in runs if run.confusion is not None)
    return {
        optimizer: np.array([run.confusion for run in group]).sum(axis=0)
        for optimizer, group in counted.items()
    }


def write(folder: Path) -> Table:
    runs = read(folder)
    config = shared_config(runs)
    document = Document(folder / "report.md", f"{config.model} on {config.dataset}")
    about = decision.described(folder)
    trials, each = records.read_records(folder / "trials"), duels(folder, runs)
    for advice in (decision.after_switching(duel, trials, about) for duel in each):
        document.text(advice)
        console.say(advice)
    if each:
        document.text(scores.method(each[0].margin))
    document.text(curves.workload(runs[0]))
    if not config.is_untuned:
        rate, decay = config.learning_rate, config.weight_decay
        document.text(f"Rate {rate:g}, {config.schedule}; weight decay {decay:g}.")
    if untuned := sorted({run.config.optimizer for run in runs if run.config.is_untuned}):
        document.text(f"These set their own rate, decay and schedule: {', '.join(untuned)}.")
    table = summary(runs)
    document.table(table)
    document.text(
        "Mean ± standard deviation at the end, over the seeds that finished. Training figures are "
        "means over the batches since the scoring before. Times are medians, without compiling, "
        "scoring and checkpoints. One rate seldom suits every optimizer: tune finds each its own."
    )
    document.text(curves.provenance(runs))
    if any(run.epochs for run in runs):
        _draw_curves(document, runs)
    if counts := confusions(runs):
        classes.add_sections(document, folder, counts, runs[0].class_names)
    decision.add_sections(document, runs, about)
    document.save()
    return table


def _draw_curves(document: Document, runs: Sequence[RunRecord]) -> None:
    metric = runs[0].metric
    names = list(dict.fromkeys([metric.name, "loss"]))
    document.heading("Curves")
    caption = "Lines are means over seeds, and bands are their range."
    with document.figure("curves", caption, 8, 0.5 + 2.6 * len(names)) as figure:
        grid = figure.subplots(len(names), 2, sharex=True, sharey="row", squeeze=False)
        for row, name in zip(grid, names, strict=True):
            for axes, split in zip(row, ("train", "test"), strict=True):
                for optimizer, group in records.by_optimizer(runs).items():
                    curves.plot_over_seeds(axes, group, f"{split}_{name}", figure_text(optimizer))
            row[0].set_ylabel(curves.axis_label(metric, name))
            if name == "loss" or not metric.higher_is_better:
                curves.use_log_if_wide(row[0])
        for top, bottom, title in zip(grid[0], grid[-1], ("Training", "Test"), strict=True):
            top.set_title(title)
            bottom.set_xlabel("Steps")
        legend_above(figure, grid[0, 0])
