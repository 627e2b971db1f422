"""The suite's tables, from the studies in its folder."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from nrmsprop_bench.judging import verdicts
from nrmsprop_bench.judging.shares import Estimate
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.report import scores
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.report.statistics import MISSING
from nrmsprop_bench.workloads.named import MANY_PASSES, SUITE

Studies = Mapping[str, Tuned]

AUTO, ENDLESS = "nrmsprop_auto", "nrmsprop_auto(steps=None)"
PLAIN_SOAP, SCHEDULE_FREE = "soap(max_side=1024)", "schedule_free_adamw"
FINE_TUNES = ("adapters", "fine_tune")
WORKLOADS = (*SUITE, *FINE_TUNES, *MANY_PASSES)
HELD_OUT = ("cnn", "resnet", "large_batch", "characters_20_passes", "resnet_30_passes")
_TITLES = {
    AUTO: "Ours",
    ENDLESS: "Ours, no end",
    "muon": "Muon",
    "nadamw": "AdamW",
    PLAIN_SOAP: "SOAP",
    SCHEDULE_FREE: "Schedule-free",
    "prodigy": "Prodigy",
    "rmsprop": "RMSProp",
}


def studies(folder: Path) -> dict[str, Tuned]:
    return {name: Tuned.read(folder / name) for name in WORKLOADS if (folder / name).exists()}


def in_study(study: Tuned, optimizer: str) -> str:
    """On pretrained weights, AdamW stands in for NAdamW."""
    return "adamw" if optimizer == "nadamw" and "adamw" in study.optimizers else optimizer


def against(named: Studies, ours: str, rival: str) -> Table:
    """Both mean test scores on the seeds that they share, and our score over theirs."""
    rows = []
    for name, study in named.items():
        theirs = in_study(study, rival)
        if (verdict := study.verdict(ours, theirs)).seeds:
            means = scores.paired_means(study.runs_of(ours), study.runs_of(theirs))
            gap = verdict.gap
            ratios = [f"{x:.3f}" for x in (gap.mean, *(gap.bounds or ()))] if gap else []
            searched = str(len(study.trials_of(theirs)))
            rows.append(
                [
                    name,
                    *means,
                    searched,
                    *[*ratios, *[MISSING] * 3][:3],
                    str(verdict.seeds),
                    verdict.kind,
                ]
            )
    titles = [_TITLES.get(name, name) for name in (ours, rival)]
    return Table(
        ["Workload", *titles, "Its trials", "Ratio", "From", "To", "Seeds", "Verdict"], rows
    )


def ratios(named: Studies, ours: str, rival: str) -> dict[str, float]:
    gaps = {name: study.verdict(ours, in_study(study, rival)).gap for name, study in named.items()}
    return {name: gap.mean for name, gap in gaps.items() if gap}


def overview(named: Studies) -> Table:
    """The interval is over the workloads, and so says what to expect of another like them."""
    rows = []
    for rival in ("muon", "nadamw", SCHEDULE_FREE, "prodigy"):
        every = ratios(named, AUTO, rival)
        held_out = {name: ratio for name, ratio in every.items() if name in HELD_OUT}
        for scope, own in {"Held out": held_out, "All": every}.items():
            logs = list(map(math.log, own.values()))
            figures = (np.mean(logs), *(verdicts.interval(logs, 0.95) or ()), max(logs))
            rows.append(
                [_TITLES[rival], scope, str(len(own)), *(f"{np.exp(x):.3f}" for x in figures)]
            )
    return Table(["Rival", "Workloads", "Count", "Geometric mean", "From", "To", "Worst"], rows)


def accuracies(named: Studies) -> Table:
    def percent(study: Tuned, optimizer: str) -> str:
        if not (runs := study.runs_of(in_study(study, optimizer))):
            return MISSING
        return f"{100 * np.mean([run.epochs[-1]['test_accuracy'] for run in runs]):.1f}"

    columns = (AUTO, "muon", "nadamw")
    rows = [
        [
            name,
            *(percent(study, each) for each in columns),
            "no" if study.winners[AUTO].config.form else "yes",
        ]
        for name, study in named.items()
        if name in MANY_PASSES
    ]
    return Table(["Workload", *map(_TITLES.__getitem__, columns), "Given epochs"], rows)


def shares(named: Studies) -> Table:
    """Our share of each rival's steps and time to the same score."""
    named = {name: study for name, study in named.items() if name in SUITE}
    header, columns = ["Workload"], [[*named, "Geometric mean"]]
    for rival in ("muon", "nadamw"):
        for cost, share in {"steps": Tuned.share_of_steps, "time": Tuned.share_of_time}.items():
            each = [share(study, AUTO, rival) for study in named.values()]
            header.append(f"Of {_TITLES[rival]}'s {cost}")
            columns.append([str(x or MISSING) for x in (*each, geometric_mean(each))])
    return Table(header, list(zip(*columns, strict=True)))


def geometric_mean(each: Sequence[Estimate | None]) -> Estimate | None:
    """It is a bound if any share is one. Bounds in both directions leave it unknown."""
    known = [share for share in each if share]
    bounds = {share.bound for share in known} - {""}
    if not known or len(known) < len(each) or len(bounds) > 1:
        return None
    return Estimate(float(np.exp(np.mean(np.log([share.value for share in known])))), *bounds)
