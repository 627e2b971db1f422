"""The suite in one figure: each workload's score against all the steps spent to get it."""

from pathlib import Path

import numpy as np

from nrmsprop_bench.report import curves
from nrmsprop_bench.report.document import drawing, legend_above
from nrmsprop_bench.report.tuned import Tuned
from suite_tables import AUTO, HELD_OUT, TUNED, studies

_LINES = {
    "nrmsprop_auto, untuned": (AUTO,),
    "Muon, tuned": ("muon",),
    "AdamW, tuned": ("nadamw", "adamw"),
    "nrmsprop_soap, tuned": (TUNED,),
}


def points(study: Tuned, optimizer: str) -> list[tuple[int, float]]:
    """One for each seed: the search's steps with those of the final run, and the test score."""
    spent = sum(trial.total_steps for trial in study.trials_of(optimizer)) + study.full.total_steps
    return [(spent, x) for x in curves.final_scores(study.runs_of(optimizer), "test").values()]


def draw(folder: Path, path: Path) -> None:
    named = studies(folder)
    with drawing(path, 11, 4.6) as figure:
        grid = figure.subplots(2, -(-len(named) // 2), squeeze=False).ravel()
        for axes, (name, study) in zip(grid, named.items(), strict=False):
            for (label, names), marker in zip(_LINES.items(), "o^sD", strict=True):
                steps, scores = np.reshape([p for n in names for p in points(study, n)], (-1, 2)).T
                axes.plot(steps, scores, marker, label=label, alpha=0.8)
            axes.set(title=name + " (held out)" * (name in HELD_OUT), xlim=0)
            axes.set_ylabel(study.metric.title)
            axes.locator_params("x", nbins=3)
        figure.supxlabel("Steps spent, the search included. Each mark is one seed's test score.")
        legend_above(figure, grid[0])
