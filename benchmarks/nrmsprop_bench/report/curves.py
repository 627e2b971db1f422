"""What the reports of `compare` and `tune` share: settings and curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from nrmsprop_bench.metric import Metric
from nrmsprop_bench.records import RunRecord
from nrmsprop_bench.report.document import figure_text, machines


def workload(record: RunRecord) -> str:
    config = record.config
    examples = ", ".join(f"{count:,} {split}" for split, count in record.examples.items())
    length = f"{config.epochs} epochs" if config.epochs else f"{config.steps:,} steps"
    options = ", ".join(
        name if value is True else f"{name} {value}"
        for name, value in config.options.items()
        if value is not None and value is not False
    )
    return (
        f"{record.parameters:,} parameters; {examples} examples; {length} at batch "
        f"{config.batch_size}{'; ' * bool(options)}{options}."
    )


def provenance(records: Sequence[RunRecord]) -> str:
    text = machines([record.environment for record in records])
    if undigested := sorted({r.config.optimizer for r in records if r.digests is None}):
        text += (
            f" Some runs of {', '.join(undigested)} are stored in format 1, which holds no digest "
            "of their code. Today's code may give other results."
        )
    return text


def axis_label(metric: Metric, figure: str, split: str = "") -> str:
    return figure_text(f"{split} {metric.title if figure == metric.name else figure}", 48)


def plot_over_seeds(axes: Any, runs: Sequence[RunRecord], key: str, label: str) -> None:
    """The mean as a line and the range as a band. A diverged seed counts while it lasts."""
    longest = max((run.epochs for run in runs), key=len, default=[])
    if not longest:
        axes.plot([], [], label=label)  # It keeps its colour and its place in the legend.
        return
    metric = runs[0].metric
    padded = np.full((len(runs), len(longest)), np.nan)
    for row, run in zip(padded, runs, strict=True):
        row[: len(run.epochs)] = [entry[key] for entry in run.epochs]
    padded *= metric.scale if key.partition("_")[2] == metric.name else 1
    x = [entry["step"] for entry in longest]
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    (line,) = axes.plot(x, np.nanmean(padded, 0), label=label, marker="o" if len(x) < 13 else "")
    low, high = np.nanmin(padded, 0), np.nanmax(padded, 0)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)


def use_log_if_wide(axes: Any) -> None:
    if axes.dataLim.ymax > 10 * axes.dataLim.ymin > 0:
        axes.set_yscale("log")


def label_log_axis(axis: Any) -> None:
    """Within a decade, Matplotlib's own labels would run into each other."""
    low, high = axis.get_data_interval()
    steps = (1, 1.5, 2, 3, 5, 7) if high < 10 * low else (1, 3) if high < 1000 * low else (1,)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter("{x:.3g}")
    axis.set_minor_formatter(NullFormatter())
