"""The tables that set our runs beside Elshamy et al. 2023. `update_docs.py` places them."""

from pathlib import Path

import numpy as np

from nrmsprop_bench.records import RunRecord
from nrmsprop_bench.report import classes, compare
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.report.statistics import MISSING, mean_and_deviation

RIVALS = ("adam", "rmsprop")
OPTIMIZERS = (*RIVALS, "nrmsprop", "nrmsprop_as_printed")
# The best class's F1 in the paper's text. Both of our rules stand against its NRMSProp.
PAPER_F1 = {"fashion_mnist": (0.97, 0.98, 0.98, 0.98), "cifar10": (0.78, 0.81, 0.81, 0.81)}
FITTED = 0.95


def _runs(folder: Path) -> list[RunRecord]:
    """One seed of each optimizer, in the paper's order."""
    runs = sorted(compare.read(folder), key=lambda run: OPTIMIZERS.index(run.config.optimizer))
    assert tuple(run.config.optimizer for run in runs) == OPTIMIZERS
    return runs


def _percent(run: RunRecord, split: str) -> list[float]:
    return [100 * score for score in run.scores(split) if score is not None]


def long_run(folder: Path) -> Table:
    rows = []
    for run in _runs(folder):
        train, test = _percent(run, "train"), _percent(run, "test")
        fitted = next((str(i + 1) for i, x in enumerate(train) if x >= 100 * FITTED), "never")
        scores = [f"{test[4]:.2f}", f"{test[-1]:.2f}", mean_and_deviation(test[-10:])]
        rows.append([run.config.optimizer, *scores, f"{train[-1]:.2f}", fitted])
    header = ["Optimizer", "Test, epoch 5", "Test, last epoch", "Test, last ten"]
    return Table([*header, "Training, last epoch", f"Epochs to {FITTED:.0%} in training"], rows)


def short_run(folder: Path) -> Table:
    runs = _runs(folder)
    rows = [
        [run.config.optimizer]
        + [f"{score:.2f}" for score in (*_percent(run, "test"), _percent(run, "train")[-1])]
        for run in runs
    ]
    epochs = [f"Test, epoch {number + 1}" for number in range(len(runs[0].epochs))]
    return Table(["Optimizer", *epochs, "Training, last epoch"], rows)


def powers(folder: Path) -> Table:
    rows = []
    for dataset in PAPER_F1:
        (short,) = compare.read(folder / f"{dataset}-cnn-powers")
        runs = [*_runs(folder / f"{dataset}-cnn"), short]
        epoch = len(short.epochs) - 1
        rows.append([dataset, *(f"{_percent(run, 'test')[epoch]:.2f}" for run in runs)])
    return Table(["Data set", *OPTIMIZERS, "As printed, powers"], rows)


def f1_scores(folder: Path) -> Table:
    runs = _runs(folder)
    names, confusions = runs[0].class_names, compare.confusions(runs)
    f1 = {optimizer: classes.metrics(counts)[2] for optimizer, counts in confusions.items()}
    rivals = np.max([f1[rival] for rival in RIVALS], axis=0)
    rows = [
        [
            optimizer,
            f"{theirs:.2f}",
            classes.named_score(f1[optimizer], int(f1[optimizer].argmax()), names),
            MISSING if optimizer in RIVALS else f"{np.sum(f1[optimizer] > rivals)} of {len(names)}",
            classes.most_confused(confusions[optimizer], names),
        ]
        for optimizer, theirs in zip(OPTIMIZERS, PAPER_F1[runs[0].config.dataset], strict=True)
    ]
    header = ["Optimizer", "Best F1, paper", "Best F1, ours", "Classes above both rivals"]
    return Table([*header, "Most confused pairs (errors both ways)"], rows)
