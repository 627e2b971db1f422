"""Tunes `nrmsprop_soap` and its rivals on the suite of seven, and writes the summary.

python benchmarks/suite.py [--data-dir DIR] [--out DIR]
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tyro

from nrmsprop_bench import console, process, tune
from nrmsprop_bench.report.document import Document, Table
from nrmsprop_bench.report.statistics import MISSING
from nrmsprop_bench.report.tuned import Share, Tuned
from nrmsprop_bench.workloads.named import SUITE

OURS = "nrmsprop_soap"
# A whole basis for the cnn's side of 4,096 would take most of the suite's time.
RIVALS = {"NAdamW": "nadamw", "Muon": "muon", "SOAP": "soap(max_side=1024)"}
HELD_OUT = ("cnn", "resnet", "physics")


def _studies(folder: Path) -> Mapping[str, Tuned]:
    return {name + " (held out)" * (name in HELD_OUT): Tuned.read(folder / name) for name in SUITE}


def scores(folder: Path) -> Table:
    rows = []
    for name, study in _studies(folder).items():
        rivals = [f"{study.mean_test_score(r)}: {study.verdict(OURS, r)}" for r in RIVALS.values()]
        rows.append([name, study.metric.title, study.mean_test_score(OURS), *rivals])
    return Table(["Workload", "Test score", OURS, *RIVALS], rows)


def shares(folder: Path) -> Table:
    studies = _studies(folder)
    measures = {"steps": Tuned.share_of_steps, "time": Tuned.share_of_time}
    columns = {
        f"{rival}'s {what}": [measure(study, OURS, name) for study in studies.values()]
        for rival, name in RIVALS.items()
        for what, measure in measures.items()
    }
    cells = [[*column, geometric_mean(column)] for column in columns.values()]
    rows = [
        [name, *(str(share or MISSING) for share in row)]
        for name, *row in zip([*studies, "Geometric mean"], *cells, strict=True)
    ]
    return Table(["Workload", *columns], rows)


def geometric_mean(shares: Sequence[Share | None]) -> Share | None:
    """It is a bound if any share is one. Bounds in both directions leave it unknown."""
    known = [share for share in shares if share]
    bounds = {share.bound for share in known} - {""}
    if len(known) < len(shares) or len(bounds) > 1:
        return None
    return Share(float(np.exp(np.mean(np.log([share.value for share in known])))), *bounds)


def main(data_dir: Path | None = None, out: Path = Path("results/suite")) -> None:
    for name, make in SUITE.items():
        workload = make(data_dir)
        tune(workload, [OURS], out=out / name)
        # Our share of a rival's steps needs no short schedules of the rival's.
        tune(workload, [*RIVALS.values(), OURS], short=(), out=out / name)
    document = Document(out.expanduser() / "summary.md", "The tuned suite")
    for table in (scores(out.expanduser()), shares(out.expanduser())):
        document.table(table)
        console.show_table(*table)
    document.save()


if __name__ == "__main__":
    process.set_up()
    tyro.cli(main)
