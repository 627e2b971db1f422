"""Runs `nrmsprop_auto` untuned beside tuned and untuned rivals, and writes the summary.

python benchmarks/suite.py [--workloads NAME ...] [--data-dir DIR] [--out DIR]
"""

import functools
from collections.abc import Sequence
from pathlib import Path

import tyro

import suite_tables
from nrmsprop_bench import console, tune
from nrmsprop_bench.machine import process
from nrmsprop_bench.report.document import Document
from nrmsprop_bench.report.tuned import Tuned
from nrmsprop_bench.workloads.named import NAMED, PRETRAINED
from suite_tables import AUTO, PLAIN, PLAIN_SOAP, TUNED, UNTUNED, WORKLOADS

CHEAPEST = ("mlp", "characters", "physics")


def run(name: str, data_dir: Path | None, out: Path) -> None:
    workload = NAMED[name](data_dir)
    study = functools.partial(tune, workload, short=(), out=out / name)
    ours = [AUTO, TUNED]
    rivals = ["adamw" if name in PRETRAINED else "nadamw", "muon", *UNTUNED.values()]
    if name not in (*PRETRAINED, "large_batch"):
        rivals += [PLAIN_SOAP, *[PLAIN, "rmsprop"] * (name in CHEAPEST)]
    if name not in PRETRAINED:
        # Our share of a rival's steps needs runs of other lengths, but none of the rival's.
        study(ours, short=None)
        tuned = Tuned.read(study(["muon"]).folder)
        for each in ours:
            if (share := tuned.share_of_steps(each, "muon")) and share.bound == "over":
                study([each], long=[tuned.full.total_steps * 3 // 2])
    study([*rivals, *ours])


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
