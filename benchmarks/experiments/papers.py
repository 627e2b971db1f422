"""The tables that set our runs beside the two papers."""

from pathlib import Path

import numpy as np

from nrmsprop_bench.disk import files
from nrmsprop_bench.patterns import report as patterns
from nrmsprop_bench.records import RunRecord
from nrmsprop_bench.report import classes, compare
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.report.statistics import MISSING

OPTIMIZERS = ("adam", "rmsprop", "nrmsprop", "nrmsprop_as_printed")
LONG = {"Fashion-MNIST": "fashion_mnist-cnn", "CIFAR-10": "cifar10-cnn"}
SHORT = {"Tiny ImageNet, cnn": "tiny_imagenet-cnn", "CIFAR-10, resnet20v2": "cifar10-resnet20v2"}
FITTED = 95


def _runs(folder: Path) -> list[RunRecord]:
    """One seed of each optimizer, in the paper's order."""
    runs = sorted(compare.read(folder), key=lambda run: OPTIMIZERS.index(run.config.optimizer))
    assert tuple(run.config.optimizer for run in runs) == OPTIMIZERS
    return runs


def _percent(run: RunRecord, split: str) -> list[float]:
    return [100 * score for score in run.scores(split) if score is not None]


def long_runs(folder: Path) -> Table:
    header, rows = ["Optimizer"], [[name] for name in OPTIMIZERS]
    for title, study in LONG.items():
        header += [title, f"Epochs to {FITTED}%", "Best F1"]
        for row, run in zip(rows, _runs(folder / study), strict=True):
            fitted = (str(i + 1) for i, x in enumerate(_percent(run, "train")) if x >= FITTED)
            f1 = classes.metrics(np.array(run.confusion))[2]
            last_ten = f"{np.mean(_percent(run, 'test')[-10:]):.2f}"
            row += [last_ten, next(fitted, "never"), f"{f1.max():.3f}"]
    return Table(header, rows)


def short_runs(folder: Path) -> Table:
    columns = [
        [f"{_percent(run, 'test')[-1]:.2f}" for run in _runs(folder / study)]
        for study in SHORT.values()
    ]
    return Table(["Optimizer", *SHORT], list(zip(OPTIMIZERS, *columns, strict=True)))


def pattern_sets(folder: Path) -> Table:
    """With their flat-spot offset, and without it."""
    study = files.read_json(folder / "patterns.json")
    rows: list[tuple[str, ...]] = []
    simple, noisy = (
        zip(patterns.results_of(study, name), patterns.results_of(study, name, 0.0), strict=True)
        for name in ("simple", "noisy")
    )
    for easy, hard in zip(simple, noisy, strict=True):
        cells = (
            [f"{patterns.median_epochs(result):g}".replace("inf", MISSING) for result in easy],
            [f"{np.mean(result['stuck']):.0%}" for result in hard],
            [f"{np.mean(result['test_accuracy']):.0%}" for result in hard],
        )
        rows += zip([easy[0]["method"], ""], ["with", "without"], *cells, strict=True)
    return Table(
        ["Method", "Offset", "Simple: epochs", "Noisy: stuck", "Noisy: test accuracy"], rows
    )
