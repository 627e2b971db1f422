"""`nrmsprop_auto` with no `steps`, beside runs that knew their length. They join the suite's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from nrmsprop_bench import console, tune
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.report.statistics import MISSING
from nrmsprop_bench.workloads.named import SUITE

from . import tables
from .suite import FEW_SEEDS, loaded
from .tables import AUTO, ENDLESS, FINE_TUNES

PARTS = {"A quarter": 4, "A half": 2, "The whole": 1}


def main(
    workloads: Sequence[str] = (*SUITE, *FINE_TUNES),
    data_dir: Path | None = None,
    out: Path = Path("results/suite"),
) -> None:
    """Run nrmsprop_auto with no end, and with each of three ends."""
    out = out.expanduser()
    for name, workload in loaded(workloads, data_dir):
        assert workload.steps
        # Runs on pretrained weights are long, so they get only the last end.
        short = [workload.steps // n for n in PARTS.values() if n > 1 and name in SUITE]
        seeds = range(10) if name == "physics" else FEW_SEEDS  # There they differ by a half.
        # One run with no end is scored at each quarter, so it needs no shorter ones.
        for optimizer, lengths in {ENDLESS: [], AUTO: short}.items():
            tune(workload, [optimizer], seeds=seeds, short=lengths, out=out / name)
    console.show_table(*table(tables.studies(out)))


def table(studies: Mapping[str, Tuned]) -> Table:
    """Its mean validation score over that of the run which ended there."""
    rows = []
    for name, study in studies.items():
        if runs := study.runs_of(ENDLESS):
            steps = (entry["step"] for entry in runs[0].epochs)
            means = study.metric.scale * np.mean(
                np.array([run.scores("validation") for run in runs]), 0
            )
            scores, ends = dict(zip(steps, means, strict=True)), study.ends(AUTO, ENDLESS)
            stops = (study.full.total_steps // n for n in PARTS.values())
            rows.append(
                [name, *(f"{scores[n] / ends[n]:.3f}" if n in ends else MISSING for n in stops)]
            )
    return Table(["Workload", *PARTS], rows)
