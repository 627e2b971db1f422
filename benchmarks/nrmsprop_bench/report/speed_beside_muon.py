"""The tables of what the matrix optimizers cost, for the reports of `speed` and `h100`."""

from pathlib import Path
from typing import Any

import numpy as np

from nrmsprop_bench.disk import files, output
from nrmsprop_bench.report.document import Document, Table
from nrmsprop_bench.report.statistics import MISSING

Json = dict[str, Any]

_MUON = "optax.contrib.muon"


def part_of(study: Json) -> Json | None:
    """Format 2 timed one block, counted no kernels, and gave the whole model's state."""
    if not (old := study.get("matrices")):
        return study.get("beside_muon")
    block = {
        n: {"seconds": x, "state_bytes": old["state_bytes"][n]} for n, x in old["seconds"].items()
    }
    return {
        "updates": {"The matrices of one block, and the state of GPT-2 small": block},
        "compile_seconds": {f"{old['leaves']} leaves of 4 shapes": old["compile_seconds"]},
    }


def _times(results: dict[str, list[float]], name: str) -> list[str]:
    """Its milliseconds, and its time over that of the first optimizer and over Muon's."""
    muon = next((each for each in (_MUON, "muon") if each in results), None)
    ratios = (
        f"{np.median(np.divide(results[name], results[rival])):.2f}" if rival else MISSING
        for rival in (next(iter(results)), muon)
    )
    return [f"{1000 * np.median(results[name]):,.2f}", *ratios]


def updates_table(measured: Json) -> Table:
    rows = []
    for model, results in measured["updates"].items():
        seconds = {name: own["seconds"] for name, own in results.items()}
        first, adam = next(iter(results.items()))
        for name, own in results.items():
            state = f"{own['state_bytes'] / adam['state_bytes']:.2f}"
            temporary = (
                f"{own['temporary_bytes'] / 1e6:,.0f}" if "temporary_bytes" in own else MISSING
            )
            rows.append([model * (name == first), name, *_times(seconds, name), state, temporary])
    ratios = ["× Adam's time", "× Muon's time", "× Adam's state"]
    return Table(["Model", "Optimizer", "ms", *ratios, "Temporary MB"], rows)


def work_table(measured: Json) -> Table:
    rows = [
        [model, name, f"{own['kernels']:,.0f}", f"{own['bytes'] / 1e9:.2f}", f"{own['waits']:.1f}"]
        for model, results in measured["updates"].items()
        for name, own in results.items()
        if "kernels" in own
    ]
    return Table(["Model", "Optimizer", "Kernels", "GB moved", "Host waits"], rows)


def steps_table(measured: Json) -> Table:
    rows = [
        [model * (name == next(iter(results))), name, *_times(results, name)]
        for model, results in measured["steps"].items()
        for name in results
    ]
    return Table(["Model", "Optimizer", "ms", "× NAdamW's time", "× Muon's time"], rows)


def compile_table(measured: Json) -> Table:
    trees = measured["compile_seconds"]
    rows = [
        [name, *(f"{np.median(times[name]):.1f}" for times in trees.values())]
        for name in next(iter(trees.values()))
    ]
    return Table(["Seconds to compile", *trees], rows)


def add_section(document: Document, measured: Json) -> None:
    document.heading("Beside Muon")
    document.text(
        "Figures are means over ten steps late in a long run. Kernels, bytes and waits are counted "
        "in the compiled program, for one device."
    )
    for table in (updates_table, work_table, compile_table, *[steps_table] * ("steps" in measured)):
        document.table(table(measured))


def counts_table(counted: Json) -> Table:
    rows = [
        [
            model * (name == next(iter(results))),
            name,
            *(f"{own['kernels']:,.0f}", f"{own['bytes'] / 1e9:.2f}", str(own["products"])),
        ]
        for model, results in counted["updates"].items()
        for name, own in results.items()
    ]
    return Table(["Model", "Optimizer", "Kernels", "GB moved", "Distinct products"], rows)


def write_counts(folder: Path) -> Table:
    counted = files.read_json(folder / output.COUNTS)
    document = Document(folder / "report.md", "Counted for an H100")
    document.table(table := counts_table(counted))
    sizes = [[name, f"{size / 1e6:,.0f}"] for name, size in counted["sharded_state_bytes"].items()]
    document.table(Table(["jit(init) of one block of a 7B model on 8 cards", "MB a card"], sizes))
    document.save()
    return table
