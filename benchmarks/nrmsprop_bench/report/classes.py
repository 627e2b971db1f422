"""Precision, recall, F1 and confusion, class by class."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support

from nrmsprop_bench.report.document import Document, Table, figure_text

Confusion = NDArray[np.int64]

_MOST_NAMED = 20
_MOST_NUMBERED = 12
_PAIRS = 3


def metrics(confusion: Confusion) -> NDArray[np.float64]:
    """Rows of precision, recall and F1, with a column for each class: NaN if it is absent."""
    true, predicted = np.nonzero(confusion)
    scores = precision_recall_fscore_support(
        true,
        predicted,
        labels=np.arange(len(confusion)),
        sample_weight=confusion[true, predicted],
        average=None,
        zero_division=0,
    )
    rows: NDArray[np.float64] = np.where(confusion.any(axis=1), scores[:3], np.nan)
    return rows


def most_confused(confusion: Confusion, names: Sequence[str]) -> str:
    both_ways = np.triu(confusion + confusion.T, 1)
    order = np.argsort(-both_ways, axis=None, kind="stable")[:_PAIRS]
    pairs = zip(*np.unravel_index(order, both_ways.shape), strict=True)
    return "; ".join(
        f"{names[a]} and {names[b]} ({both_ways[a, b]})" for a, b in pairs if both_ways[a, b]
    )


def named_score(scores: NDArray[np.float64], index: int, names: Sequence[str]) -> str:
    return f"{scores[index]:.3f} ({names[index]})"


def summary(confusions: dict[str, Confusion], names: Sequence[str]) -> Table:
    rows = []
    for optimizer, confusion in confusions.items():
        f1 = metrics(confusion)[2]
        best, worst = (named_score(f1, int(i), names) for i in (np.nanargmax(f1), np.nanargmin(f1)))
        mean = f"{np.nanmean(f1):.3f}"
        rows.append([optimizer, mean, best, worst, most_confused(confusion, names)])
    return Table(["Optimizer", "Mean F1", "Best F1", "Worst F1", "Most confused pairs"], rows)


def add_sections(
    document: Document, folder: Path, confusions: dict[str, Confusion], names: Sequence[str]
) -> None:
    document.heading("Classes")
    document.text("The final test counts, summed over the seeds that finished.")
    if absent := np.flatnonzero(~next(iter(confusions.values())).any(axis=1)).tolist():
        listed = ", ".join(names[index] for index in absent)
        document.text(f"Absent from the test set, and left out of these figures: {listed}.")
    document.table(summary(confusions, names))
    _draw_confusions(document, confusions, names)

    tables = document
    if len(names) > _MOST_NAMED:
        tables = Document(folder / "classes.md", "Every class")
        document.link(f"Precision, recall and F1 of all {len(names)} classes", "classes.md")
    for optimizer, confusion in confusions.items():
        tables.heading(f"Classes with {optimizer}")
        rows = [
            [str(number), name, *("absent" if np.isnan(x) else f"{x:.3f}" for x in scores)]
            for number, (name, scores) in enumerate(zip(names, metrics(confusion).T, strict=True))
        ]
        tables.table(Table(["No.", "Class", "Precision", "Recall", "F1"], rows))
    if tables is not document:
        tables.save()


def _draw_confusions(
    document: Document, confusions: dict[str, Confusion], names: Sequence[str]
) -> None:
    columns = 2 if len(confusions) == 4 else min(3, len(confusions))
    rows = math.ceil(len(confusions) / columns)
    caption = "Confusion matrices, as the percentage of each true class."
    with document.figure("confusion", caption, 3.7 * columns + 1.2, 4.3 * rows) as figure:
        panels = [figure.add_subplot(rows, columns, i + 1) for i in range(len(confusions))]
        for index, (optimizer, confusion) in enumerate(confusions.items()):
            axes = panels[index]
            shares = 100 * confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
            image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100))
            axes.grid(False)
            axes.set(title=figure_text(optimizer), xlabel="Predicted class")
            _label_cells(axes, shares, names)
            if index % columns == 0:
                axes.set_ylabel("True class")
            else:
                axes.tick_params(labelleft=False)
        figure.colorbar(image, ax=panels, shrink=0.7, ticks=[0, 5, 25, 50, 100], label="%")


def _label_cells(axes: Any, shares: NDArray[np.float64], names: Sequence[str]) -> None:
    if len(names) <= _MOST_NAMED:
        labels = [figure_text(name, 14) for name in names]
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(names)), labels, **(slant if max(map(len, labels)) > 2 else {}))
        axes.set_yticks(range(len(names)), labels)
    if len(names) <= _MOST_NUMBERED:
        for row, column in np.argwhere(shares > 0.5):
            share = shares[row, column]
            colour = "white" if share > 40 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour, size=7)
