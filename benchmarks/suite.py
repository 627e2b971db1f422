"""Runs `nrmsprop_auto` untuned beside tuned and untuned rivals, and writes the summary.

python benchmarks/suite.py [--workloads NAME ...] [--data-dir DIR] [--out DIR]
"""

from collections.abc import Sequence
from pathlib import Path

import tyro

import suite_tables
from nrmsprop_bench import console, tune
from nrmsprop_bench.machine import process
from nrmsprop_bench.report.document import Document
from nrmsprop_bench.workloads.named import NAMED, PRETRAINED
from suite_tables import AUTO, PLAIN, PLAIN_SOAP, TUNED, UNTUNED, WORKLOADS

CHEAPEST = ("mlp", "characters", "physics")


def run(name: str, data_dir: Path | None, out: Path) -> None:
    workload = NAMED[name](data_dir)
    ours, rivals = [AUTO, TUNED], ["nadamw", "muon", *UNTUNED.values()]
    if name in PRETRAINED:
        ours, rivals = [AUTO], ["adamw", *UNTUNED.values()]
    elif name == "large_batch":
        ours, rivals = [AUTO], ["muon", *UNTUNED.values()]
    else:
        rivals += [PLAIN_SOAP, *[PLAIN, "rmsprop"] * (name in CHEAPEST)]
    tune(workload, ours, out=out / name)
    # Our share of a rival's steps needs no short schedules of the rival's.
    tune(workload, [*rivals, *ours], short=(), out=out / name)


def main(
    workloads: Sequence[str] = WORKLOADS,
    data_dir: Path | None = None,
    out: Path = Path("results/suite"),
) -> None:
    out = out.expanduser()
    for name in workloads:
        run(name, data_dir, out)
    document = Document(out / "summary.md", "The suite")
    for table in suite_tables.TABLES.values():
        document.table(table(out))
        console.show_table(*table(out))
    document.save()


if __name__ == "__main__":
    process.set_up()
    tyro.cli(main)
