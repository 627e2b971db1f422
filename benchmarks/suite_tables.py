"""The summary of the suite, from the studies in its folder."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from nrmsprop_bench.report.document import Table
from nrmsprop_bench.report.statistics import MISSING
from nrmsprop_bench.report.tuned import Estimate, Tuned
from nrmsprop_bench.workloads.named import MANY_PASSES, PRETRAINED, SUITE

AUTO, TUNED, PLAIN = "nrmsprop_auto", "nrmsprop_soap", "nrmspropw"
# A whole basis for the cnn's side of 4,096 would take most of the suite's time.
PLAIN_SOAP = "soap(max_side=1024)"
UNTUNED = {"Prodigy": "prodigy", "Schedule-free AdamW": "schedule_free_adamw"}
WORKLOADS = (*SUITE, *(name for name in PRETRAINED if name not in MANY_PASSES))
# From the constants of release 0.3.0, whose runs are the published ones.
HELD_OUT = ("cnn", "resnet", "large_batch", "fine_tune")


def studies(folder: Path) -> dict[str, Tuned]:
    return {name: Tuned.read(folder / name) for name in WORKLOADS if (folder / name).exists()}


def _scores(folder: Path, ours: str, rivals: Mapping[str, Sequence[str]]) -> Table:
    """Test scores, and our verdict beside each rival's. A rival is the first name that was run."""
    rows = []
    for name, study in studies(folder).items():
        if ours in study.optimizers:
            row = [name, "yes" if name in HELD_OUT else "no", study.mean_test_score(ours)]
            for names in rivals.values():
                rival = next((each for each in names if each in study.optimizers), "")
                row += [study.mean_test_score(rival), study.verdict(ours, rival)]
            rows.append(row)
    titles = [cell for title in rivals for cell in (title, "Verdict")]
    return Table(["Workload", "Held out", ours, *titles], rows)


def _shares(folder: Path, ours: str) -> Table:
    """Our share of each rival's steps and time to that rival's score."""
    needed = {ours, "muon", "nadamw"}
    named = {name: s for name, s in studies(folder).items() if needed <= set(s.optimizers)}
    header, columns = ["Workload"], [[*named, "Geometric mean"]]
    for title, rival in {"Muon": "muon", "NAdamW": "nadamw"}.items():
        for cost, share in {"steps": Tuned.share_of_steps, "time": Tuned.share_of_time}.items():
            shares = [share(study, ours, rival) for study in named.values()]
            header.append(f"Of {title}'s {cost}")
            columns.append([str(each or MISSING) for each in (*shares, geometric_mean(shares))])
    return Table(header, list(zip(*columns, strict=True)))


def geometric_mean(shares: Sequence[Estimate | None]) -> Estimate | None:
    """It is a bound if any share is one. Bounds in both directions leave it unknown."""
    known = [share for share in shares if share]
    bounds = {share.bound for share in known} - {""}
    if not known or len(known) < len(shares) or len(bounds) > 1:
        return None
    return Estimate(float(np.exp(np.mean(np.log([share.value for share in known])))), *bounds)


_TUNED_RIVALS = {"Tuned Muon": ["muon"], "Tuned AdamW": ["nadamw", "adamw"]}
TABLES: dict[str, Callable[[Path], Table]] = {
    "auto": lambda folder: _scores(folder, AUTO, _TUNED_RIVALS),
    "auto-shares": lambda folder: _shares(folder, AUTO),
    "auto-untuned": lambda folder: _scores(folder, AUTO, {k: [v] for k, v in UNTUNED.items()}),
    "soap": lambda folder: _scores(folder, TUNED, _TUNED_RIVALS | {"Tuned SOAP": [PLAIN_SOAP]}),
    "soap-shares": lambda folder: _shares(folder, TUNED),
    "plain": lambda folder: _scores(folder, PLAIN, {"NAdamW": ["nadamw"], "RMSProp": ["rmsprop"]}),
}
