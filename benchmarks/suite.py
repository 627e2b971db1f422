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
from nrmsprop_bench.report.tuned import Share, Tuned
from nrmsprop_bench.workloads.named import SUITE

OURS = "nrmsprop_soap"
# A whole basis for the cnn's side of 4,096 would take most of the suite's time.
RIVALS = {"NAdamW": "nadamw", "Muon": "muon", "SOAP": "soap(max_side=1024)"}
PLAIN, PLAIN_RIVALS = "nrmspropw", {"NAdamW": "nadamw", "RMSProp": "rmsprop"}
CHEAPEST = ("mlp", "characters", "physics")
HELD_OUT = ("cnn", "resnet", "physics")


def _studies(folder: Path, names: Iterable[str] = SUITE) -> Mapping[str, Tuned]:
    return {name + " (held out)" * (name in HELD_OUT): Tuned.read(folder / name) for name in names}


def _scores(studies: Mapping[str, Tuned], ours: str, rivals: Mapping[str, str]) -> Table:
    rows = []
    for name, study in studies.items():
        cells = [f"{study.mean_test_score(r)}: {study.verdict(ours, r)}" for r in rivals.values()]
        rows.append([name, study.metric.title, study.mean_test_score(ours), *cells])
    return Table(["Workload", "Test score", ours, *rivals], rows)


def plain_scores(folder: Path) -> Table:
    return _scores(_studies(folder, [n for n in SUITE if n in CHEAPEST]), PLAIN, PLAIN_RIVALS)


def summary(folder: Path) -> Table:
    """For each rival, its score and our verdict, then our shares of its steps and of its time."""
    studies = _studies(folder)
    scores = _scores(studies, OURS, RIVALS).rows
    rows = [[name, f"{s.mean_test_score(OURS)} {s.metric.unit}"] for name, s in studies.items()]
    rows.append(["Geometric mean", ""])
    for index, rival in enumerate(RIVALS.values()):
        steps, times = (
            [measure(study, OURS, rival) for study in studies.values()]
            for measure in (Tuned.share_of_steps, Tuned.share_of_time)
        )
        shares = [*zip(steps, times, strict=True), (geometric_mean(steps), geometric_mean(times))]
        for row, score, pair in zip(
            rows, [*(s[3 + index] for s in scores), ""], shares, strict=True
        ):
            row += [score, " / ".join(map(_short, pair))]
    columns = [title for rival in RIVALS for title in (rival, "Steps / time")]
    return Table(["Workload", OURS, *columns], rows)


def _short(share: Share | None) -> str:
    return str(share or MISSING).replace("at most ", "≤").replace("over ", ">")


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
        others = [PLAIN, PLAIN_RIVALS["RMSProp"]] if name in CHEAPEST else []
        tune(workload, [*RIVALS.values(), OURS, *others], short=(), out=out / name)
    document = Document(out.expanduser() / "summary.md", "The tuned suite")
    for table in (summary(out.expanduser()), plain_scores(out.expanduser())):
        document.table(table)
        console.show_table(*table)
    document.save()


if __name__ == "__main__":
    process.set_up()
    tyro.cli(main)
