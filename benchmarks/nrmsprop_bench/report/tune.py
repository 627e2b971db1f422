"""The report of `tune`."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np

from nrmsprop_bench import console, records
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.report import curves, decision, scores
from nrmsprop_bench.report.document import Document, Table, figure_text, legend_above
from nrmsprop_bench.report.statistics import MISSING


def comparison(study: Tuned, ours: str, theirs: str) -> str:
    verdict = study.verdict(ours, theirs)
    grounds = scores.grounds(verdict, ours, theirs, study.metric)
    return f"{verdict.kind}: {grounds}" if verdict.seeds else MISSING


def summary(study: Tuned) -> Table:
    rows = []
    for name in study.optimizers:
        count = len(study.trials_of(name))
        if name not in study.winners:
            rows.append([name, MISSING, MISSING, str(count), "every trial diverged", MISSING])
            continue
        config, sides = study.winners[name].config, study.open_sides(name)
        rows.append(
            [
                scores.label(config),
                MISSING if config.is_untuned else f"{config.learning_rate:g}",
                MISSING if config.is_untuned else f"{config.weight_decay:g}",
                f"{count}, with no {' or '.join(sides)}" if sides else str(count),
                scores.with_interval(study.runs_of(name)),
                "baseline" if name == study.baseline else comparison(study, name, study.baseline),
            ]
        )
    score = f"Test {study.metric.title}"
    return Table(["Optimizer", "Rate", "Decay", "Trials", score, "Against the baseline"], rows)


def every_pair(study: Tuned) -> Table:
    rows = [
        [
            ours,
            theirs,
            comparison(study, ours, theirs),
            str(study.share_of_steps(ours, theirs) or MISSING),
            str(study.share_of_time(ours, theirs) or MISSING),
        ]
        for ours, theirs in itertools.permutations(study.optimizers, 2)
    ]
    header = ["Optimizer", "Against", "Test score against it"]
    return Table([*header, "Share of its steps", "Share of its time"], rows)


def schedules(study: Tuned) -> Table:
    ends = {name: study.ends(name) for name in study.optimizers}
    form = scores.form(list(study.winners.values()), "validation")
    lengths = sorted(set().union(*ends.values()))
    rows = [
        [name, f"{1000 * study.step_seconds[name]:.3g}" if name in study.step_seconds else MISSING]
        + [f"{own[n]:{form}}" if n in own else MISSING for n in lengths]
        for name, own in ends.items()
    ]
    return Table(["Optimizer", "ms / step", *(f"{n:,} steps" for n in lengths)], rows)


def write(folder: Path) -> Table:
    study = Tuned.read(folder)
    first = study.full
    title = f"Tuned optimizers: {first.config.model} on {first.config.dataset}"
    document = Document(folder / "report.md", title)
    about = decision.described(folder)
    advice = decision.after_tuning(study, about)
    document.text(advice)
    console.say(advice)
    document.text(
        f"{curves.workload(first)} Each optimizer with a rate had the same search and budget, "
        "on validation data. "
        "Its best two trials were rerun on fresh seeds, whose validation scores chose the winner."
    )
    table = summary(study)
    document.table(table)
    document.text(f"Scores are means with 95% intervals. {scores.method(study.margin)}")
    if unfinished := [name for name in study.winners if study.open_sides(name)]:
        document.text(
            f"The search ended before it had a worse trial on each side of the winner for "
            f"{', '.join(unfinished)}, so its verdicts are inconclusive. Run it again with "
            "more --trials."
        )
    document.text(curves.provenance(study.trials + study.reruns))
    if len(study.optimizers) > 1:
        document.heading("Steps and time to the same score")
        document.text(
            "The target is the mean final validation score of whichever is behind. The other's "
            "steps are the length of a whole schedule that would end there, interpolated between "
            "the schedules below. The step times were measured for all optimizers in turns."
        )
        document.table(every_pair(study))
    if any(map(study.ends, study.optimizers)):
        document.heading("Whole schedules")
        document.text(f"Mean final validation {study.metric.title}, at the tuned settings.")
        document.table(schedules(study))
        _draw_progress(document, study)
    decision.add_sections(document, study.trials + study.reruns, about)
    if searched := [trial for trial in study.trials if not trial.config.is_untuned]:
        document.heading("Trials")
        _draw_trials(document, dataclasses.replace(study, trials=searched))
    document.save()
    return table


def _draw_progress(document: Document, study: Tuned) -> None:
    caption = "The winners on fresh seeds. On the right, each point ends a whole schedule."
    with document.figure("curves", caption, 10, 3.4) as figure:
        losses, held_out, costs = figure.subplots(1, 3)
        for name in study.optimizers:
            runs, ends = study.runs_of(name), study.ends(name)
            curves.plot_over_seeds(losses, runs, "train_loss", figure_text(name))
            curves.plot_over_seeds(held_out, runs, f"validation_{study.metric.name}", "")
            cost = study.step_seconds.get(name, np.nan) if study.step_seconds else 1
            costs.plot([cost * steps for steps in ends], list(ends.values()), marker="o")
        score = figure_text(f"Validation {study.metric.title}", 48)
        losses.set(xlabel="Steps", ylabel=curves.axis_label(study.metric, "loss", "Training"))
        held_out.set(xlabel="Steps", ylabel=score)
        costs.set(
            xlabel="Seconds" if study.step_seconds else "Steps", ylabel=f"Final {score.lower()}"
        )
        for axes in (losses, held_out, costs):
            curves.use_log_if_wide(axes)
        legend_above(figure, losses)


def _draw_trials(document: Document, study: Tuned) -> None:
    diverged = sum(trial.status == "diverged" for trial in study.trials)
    caption = (
        "The best final validation score at each rate, over the decays tried there. "
        f"Trials that diverged are left out: {diverged}."
    )
    with document.figure("rates", caption, 6, 3.8) as figure:
        axes = figure.subplots()
        for optimizer, trials in records.by_optimizer(study.trials).items():
            points = [
                (trial.config.learning_rate, score)
                for trial in trials
                for score in records.final_scores([trial], "validation").values()
            ]
            best = dict(sorted(points, key=lambda point: (point[0], study.metric.sign * point[1])))
            axes.plot(list(best), list(best.values()), marker="o", label=figure_text(optimizer))
        axes.set(xlabel="Learning rate", ylabel=figure_text(f"Validation {study.metric.title}", 48))
        if diverged < len(study.trials):
            axes.set_xscale("log")
            curves.label_log_axis(axes.xaxis)
            curves.use_log_if_wide(axes)
        legend_above(figure, axes)
