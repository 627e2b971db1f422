"""The report of `speed`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nrmsprop_bench.disk import files, output
from nrmsprop_bench.report import speed_beside_muon
from nrmsprop_bench.report.document import Document, Table, legend_above, machines
from nrmsprop_bench.report.statistics import MISSING

Json = dict[str, Any]

_REFERENCE = "optax.adam"
_PAIRS = (
    ("nrmsprop", "optax.nadam"),
    ("nrmsprop", "optax.adabelief(nesterov=True)"),
    ("nrmsprop", "optax.adam"),
    ("rprop", "optax.rprop"),
)


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The median of the ratios within rounds."""
    return f"{np.median(np.divide(ours, theirs)):.2f}"


def tree_table(tree: Json) -> Table:
    count, rows = tree["parameters"], []
    for name, result in tree["optimizers"].items():
        seconds, temporary = np.median(result["seconds"]), result["temporary_bytes"]
        # The gradient is read; the parameters and the state are read and written.
        least_bytes = 3 * 4 * count + 2 * result["state_bytes"]
        rows.append(
            [
                name,
                f"{1000 * seconds:.2f}",
                ratio(result["seconds"], tree["optimizers"][_REFERENCE]["seconds"]),
                f"{result['state_bytes'] / count:.1f}",
                MISSING if temporary is None else f"{temporary / count:.1f}",
                f"{least_bytes / seconds / tree['stream_bytes_per_second']:.0%}",
            ]
        )
    return Table(["Optimizer", "ms", "× optax.adam", "State, B", "Temporary, B", "Bandwidth"], rows)


def pairs_table(study: Json) -> Table:
    columns = [
        {name: result["seconds"] for name, result in tree["optimizers"].items()}
        for tree in study["trees"].values()
    ] + [study["compile_seconds"]]
    rows = [[f"{a} ÷ {b}", *(ratio(times[a], times[b]) for times in columns)] for a, b in _PAIRS]
    return Table(["Time", *study["trees"], "Compiling"], rows)


def compile_table(study: Json) -> Table:
    times = study["compile_seconds"]
    rows = [[name, f"{np.median(t):.2f}", ratio(t, times[_REFERENCE])] for name, t in times.items()]
    return Table(["Optimizer", "Seconds", "× optax.adam"], rows)


def scaling_table(study: Json) -> Table:
    names = list(study["scaling"][0]["optimizers"])
    rows = [
        [f"{tree['parameters']:,}"]
        + [f"{1e9 * _median(tree, name) / tree['parameters']:.2f}" for name in names]
        for tree in study["scaling"]
    ]
    return Table(["Parameters", *(f"{name}, ns each" for name in names)], rows)


def _median(tree: Json, name: str) -> float:
    return float(np.median(tree["optimizers"][name]["seconds"]))


def step_table(training: Json) -> Table:
    times = training["step_seconds"]
    rows = [
        [name, f"{1000 * np.median(own):.1f}", ratio(times["nrmsprop-bench"], own)]
        for name, own in times.items()
    ]
    return Table(["Step", "ms", "Ours ÷ this"], rows)


def loop_table(training: Json) -> Table:
    parts = {
        "epoch": f"A whole epoch of {training['examples']:,} examples",
        "loop": "The same loop around an empty step",
        "checkpoint": "One checkpoint",
    }
    rows = [
        [label, f"{seconds:.2f}", f"{seconds / training['epoch_seconds']:.1%}"]
        for part, label in parts.items()
        for seconds in [training[f"{part}_seconds"]]
    ]
    return Table(["Part", "Seconds", "Share of the epoch"], rows)


def write(folder: Path) -> Table:
    study = files.read_json(folder / output.SPEED)
    document = Document(folder / "report.md", "Speed")
    document.text(machines([study["environment"]]))
    if study["trees"]:
        _add_elementwise(document, study)
    if measured := speed_beside_muon.part_of(study):
        speed_beside_muon.add_section(document, measured)
    document.save()
    return (
        pairs_table(study)
        if study["trees"]
        else speed_beside_muon.updates_table(study["beside_muon"])
    )


def _add_elementwise(document: Document, study: Json) -> None:
    document.text(
        "A time is one jitted, donated float32 update with apply_updates. Candidates take turns, "
        "and a ratio is the median over turns. Bytes are for one parameter. "
        "Bandwidth is the least traffic that the update needs, over its time, as a share of what "
        "an in-place pass over a tree of the same shapes reaches."
    )
    document.table(pairs_table(study))
    for name, tree in study["trees"].items():
        document.heading(name)
        document.text(
            f"{tree['parameters']:,} parameters in {tree['leaves']} leaves. The in-place pass "
            f"moves {tree['stream_bytes_per_second'] / 1e9:.1f} GB/s."
        )
        document.table(tree_table(tree))
    document.heading("Tracing and compiling the small leaves")
    document.table(compile_table(study))
    document.heading("Scaling")
    document.table(scaling_table(study))
    with document.figure("scaling", "Time of an update against its size.", 5, 3.4) as figure:
        axes = figure.subplots()
        sizes = [tree["parameters"] / 1e6 for tree in study["scaling"]]
        for name in study["scaling"][0]["optimizers"]:
            times = [1000 * _median(tree, name) for tree in study["scaling"]]
            axes.plot(sizes, times, marker="o", label=name)
        axes.set(xlabel="Parameters, millions", ylabel="Milliseconds", xlim=0, ylim=0)
        legend_above(figure, axes)
    if study["training"]:
        document.heading("The cnn training step, on a batch of 128 with CIFAR-10's shape")
        document.table(step_table(study["training"]))
        document.table(loop_table(study["training"]))
