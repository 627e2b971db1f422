"""The report of `patterns`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from nrmsprop_bench.disk import files
from nrmsprop_bench.report.document import Document, Table, figure_text, legend_above, machines
from nrmsprop_bench.report.statistics import MISSING, mean_and_deviation, mean_and_interval

Json = dict[str, Any]


def results_of(study: Json, name: str, offset: float | None = None) -> list[Json]:
    offset = study["settings"]["offset"] if offset is None else offset
    return [r for r in study["results"] if (r["set"], r["offset"]) == (name, offset)]


def median_epochs(result: Json) -> float:
    """Over all seeds, so it is infinite unless more than half reach the target."""
    return float(np.median([math.inf if n is None else n for n in result["epochs_to_target"]]))


def _finite(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else MISSING


def _reached(result: Json) -> str:
    return f"{np.mean([n is not None for n in result['epochs_to_target']]):.0%}"


def set_table(study: Json, about: Json, offset: float | None = None) -> Table:
    rows = []
    for result in results_of(study, about["name"], offset):
        train, test = (100 * np.array(result[f"{split}_accuracy"]) for split in ("train", "test"))
        whole = np.average([train, test], axis=0, weights=[about["train"], about["test"]])
        epochs = median_epochs(result)
        rows.append(
            [
                result["method"],
                f"{result['rate']:.2g}" + " (edge)" * result["rate_at_edge"],
                _reached(result),
                f"{np.mean(result['stuck']):.0%}",
                _finite(epochs, "g"),
                _finite(1000 * epochs * result["seconds_per_epoch"], ".2f"),
                f"{np.median(result['final_error']):.4f}",
                *(mean_and_deviation(scores.tolist(), ".1f") for scores in (train, test, whole)),
            ]
        )
    header = ["Method", "Rate", "Reached", "Stuck", "Epochs", "ms", "Error"]
    return Table([*header, "Training, %", "Test, %", "Whole, %"], rows)


def offset_table(study: Json) -> Table:
    rows = []
    for about in study["sets"]:
        name = about["name"]
        for on, off in zip(results_of(study, name), results_of(study, name, 0.0), strict=True):
            gain = 100 * (np.array(on["test_accuracy"]) - off["test_accuracy"])
            rows.append(
                [
                    name,
                    on["method"],
                    " → ".join(map(_reached, (off, on))),
                    " → ".join(f"{np.mean(r['stuck']):.0%}" for r in (off, on)),
                    " → ".join(_finite(median_epochs(r), "g") for r in (off, on)),
                    mean_and_interval(gain.tolist(), 100 / about["test"], (-100, 100), "+.2f"),
                ]
            )
    header = ["Set", "Method", "Reached", "Stuck", "Epochs", "Change in test accuracy, points"]
    return Table(header, rows)


def write(folder: Path) -> Table:
    study = files.read_json(folder / "patterns.json")
    settings = study["settings"]
    document = Document(folder / "report.md", f"Rprop and backpropagation: {settings['data']}")
    document.text(
        f"{len(settings['seeds'])} seeds, with a flat-spot offset of {settings['offset']:g}. A run "
        f"stops at a mean squared training error of {settings['target_error']:g}, or after "
        f"{settings['epochs']} epochs. It is stuck if it missed the target and its lowest error "
        "fell by under 1% in the last fifth of the epochs. Each method's rate is the best of five "
        "on training error; an edge is the lowest or highest of them."
    )
    document.text(
        "Epochs and milliseconds to the target, and the final error, are medians over all seeds. A "
        "dash means that no more than half reached it. Seeds run side by side, and a time is one "
        "run's share. Accuracies are mean ± standard deviation. " + machines([study["environment"]])
    )
    rows: list[Sequence[str]] = []
    for about in study["sets"]:
        document.heading(about["name"])
        document.text(
            f"{about['train']} training and {about['test']} test patterns of {about['features']} "
            f"features, in {about['classes']} classes."
        )
        table = set_table(study, about)
        document.table(table)
        rows += [[about["name"], *row] for row in table.rows]
    document.heading("Error curves and features")
    _draw_errors(document, study)
    _draw_features(document, study)
    if "noise" in settings:
        document.heading("Noise")
        _draw_sweep(document, study)
    if settings["offset"]:
        document.heading("The flat-spot offset")
        document.text("Without → with the offset. The change has a 95% interval, paired by seed.")
        document.table(offset_table(study))
        for about in study["sets"]:
            document.heading(f"{about['name']}, without the offset")
            document.table(set_table(study, about, 0.0))
    document.save()
    return Table(["Set", *table.header], rows)


def _draw_errors(document: Document, study: Json) -> None:
    caption = "Training error: the median and quartiles over seeds. The grey line is the target."
    with document.figure("errors", caption, 8, 3.8) as figure:
        panels = figure.subplots(1, len(study["sets"]), sharey=True, squeeze=False)[0]
        for axes, about in zip(panels, study["sets"], strict=True):
            for result in results_of(study, about["name"]):
                epochs, (low, median, high) = result["curve_epochs"], result["curve_quartiles"]
                (line,) = axes.loglog(epochs, median, label=result["method"])
                axes.fill_between(epochs, low, high, color=line.get_color(), alpha=0.1, linewidth=0)
            axes.axhline(study["settings"]["target_error"], color="grey", lw=0.8, linestyle="-")
            axes.set(title=figure_text(about["name"]), xlabel="Epoch")
        panels[0].set_ylabel("Mean squared error")
        legend_above(figure, panels[0])


def _draw_features(document: Document, study: Json) -> None:
    caption = "Training patterns of the first classes, one line each. Your own are standardised."
    with document.figure("features", caption, 8, 3.2) as figure:
        panels = figure.subplots(1, len(study["sets"]), sharey=True, squeeze=False)[0]
        for axes, about in zip(panels, study["sets"], strict=True):
            lines = []
            for index, samples in enumerate(about["samples"].values()):
                positions = np.arange(1, len(samples[0]) + 1)
                style = {"color": f"C{index}", "linestyle": "-", "lw": 0.8, "marker": "."}
                lines.append(axes.plot(positions, np.transpose(samples), alpha=0.6, **style)[0])
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.set(title=figure_text(about["name"]), xlabel="Feature")
        panels[0].set_ylabel("Value")
        names = list(map(figure_text, about["samples"]))
        figure.legend(lines, names, loc="outside upper center", ncols=len(names))


def _draw_sweep(document: Document, study: Json) -> None:
    results = [r for r in study["results"] if r["offset"] == study["settings"]["offset"]]
    caption = "Means over seeds as the noise grows. Noise 0 is the simple set."
    with document.figure("noise", caption, 8, 3.6) as figure:
        accuracy, reached = figure.subplots(1, 2)
        for method in dict.fromkeys(result["method"] for result in results):
            own = sorted((r for r in results if r["method"] == method), key=lambda r: r["noise"])
            levels = [r["noise"] for r in own]
            scores = [100 * np.mean(r["test_accuracy"]) for r in own]
            shares = [100 * np.mean([n is not None for n in r["epochs_to_target"]]) for r in own]
            accuracy.plot(levels, scores, marker="o", label=method)
            reached.plot(levels, shares, marker="o")
        accuracy.set(xlabel="Noise", ylabel="Test accuracy, %")
        reached.set(xlabel="Noise", ylabel="Runs that reach the target, %")
        legend_above(figure, accuracy)
