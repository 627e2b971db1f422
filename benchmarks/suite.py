"""Tunes `nrmsprop_soap` and its rivals on the suite of seven, and writes the summary.

python benchmarks/suite.py [--data-dir DIR] [--out DIR]
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import tyro

from nrmsprop_bench import console, process, tune
from nrmsprop_bench.report.document import Document, Table
from nrmsprop_bench.report.statistics import MISSING
from nrmsprop_bench.report.tuned import Estimate, Tuned
from nrmsprop_bench.workloads.named import SUITE

OURS = "nrmsprop_soap"
# A whole basis for the cnn's side of 4,096 would take most of the suite's time.
RIVALS = {"NAdamW": "nadamw", "Muon": "muon", "SOAP": "soap(max_side=1024)"}
PLAIN, PLAIN_RIVALS = "nrmspropw", {"NAdamW": "nadamw", "RMSProp": "rmsprop"}
CHEAPEST = ("mlp", "characters", "physics")
HELD_OUT = ("cnn", "resnet", "physics")
SIGNS = {"": "", "at most": "≤", "over": ">"}


def _studies(folder: Path, names: Iterable[str] = SUITE) -> Mapping[str, Tuned]:
    return {name + " (held out)" * (name in HELD_OUT): Tuned.read(folder / name) for name in names}


def _against(study: Tuned, ours: str, rival: str) -> str:
    return f"{study.mean_test_score(rival)}: {study.verdict(ours, rival)}"


def summary(folder: Path) -> Table:
    """For each rival, its score and our verdict, then our shares of its steps and of its time."""
    named = _studies(folder)
    studies, header = named.values(), ["Workload", OURS]
    columns = [
        [*named, "Geometric mean"],
        [*(f"{study.mean_test_score(OURS)} {study.metric.unit}" for study in studies), ""],
    ]
    for title, rival in RIVALS.items():
        steps = [study.share_of_steps(OURS, rival) for study in studies]
        times = [study.share_of_time(OURS, rival) for study in studies]
        shares = [*zip(steps, times, strict=True), (geometric_mean(steps), geometric_mean(times))]
        header += [title, "Steps / time"]
        columns.append([*(_against(study, OURS, rival) for study in studies), ""])
        columns.append([" / ".join(map(_short, pair)) for pair in shares])
    return Table(header, list(zip(*columns, strict=True)))


def plain_scores(folder: Path) -> Table:
    rows = [
        [name, study.metric.title, study.mean_test_score(PLAIN)]
        + [_against(study, PLAIN, rival) for rival in PLAIN_RIVALS.values()]
        for name, study in _studies(folder, [n for n in SUITE if n in CHEAPEST]).items()
    ]
    return Table(["Workload", "Test score", PLAIN, *PLAIN_RIVALS], rows)


def _short(share: Estimate | None) -> str:
    return f"{SIGNS[share.bound]}{share.value:.2f}" if share else MISSING


def geometric_mean(shares: Sequence[Estimate | None]) -> Estimate | None:
    """It is a bound if any share is one. Bounds in both directions leave it unknown."""
    known = [share for share in shares if share]
    bounds = {share.bound for share in known} - {""}
    if len(known) < len(shares) or len(bounds) > 1:
        return None
    return Estimate(float(np.exp(np.mean(np.log([share.value for share in known])))), *bounds)


def main(data_dir: Path | None = None, out: Path = Path("results/suite")) -> None:
    for name, make in SUITE.items():
        workload = make(data_dir)
        tune(workload, [OURS], out=out / name)
        others = [PLAIN, PLAIN_RIVALS["RMSProp"]] if name in CHEAPEST else []
        # Our share of a rival's steps needs no short schedules of the rival's.
        tune(workload, [*RIVALS.values(), OURS, *others], short=(), out=out / name)
    document = Document(out.expanduser() / "summary.md", "The tuned suite")
    for table in (summary(out.expanduser()), plain_scores(out.expanduser())):
        document.table(table)
        console.show_table(*table)
    document.save()


if __name__ == "__main__":
    process.set_up()
    tyro.cli(main)
