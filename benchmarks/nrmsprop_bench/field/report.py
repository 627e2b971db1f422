"""The report of `field`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nrmsprop_bench.disk import files, output
from nrmsprop_bench.report.document import Document, Table, machines

Jobs = Mapping[str, Mapping[str, Any]]

_CLOSE = 1.1
_LEAST_RATIO = 0.5  # In a mean. A few exact fits would otherwise decide it.


def _ratio(job: Mapping[str, Any], rival: str) -> float:
    return math.inf if job["ours"] is None else float(job["ours"] / (job[rival] or math.inf))


def _loss(value: float | None) -> str:
    return "diverged" if value is None else f"{value:.4g}"


def _groups(jobs: Jobs) -> dict[str, Jobs]:
    titles = {"Jobs that shaped our rule": False, "Jobs written after our rule": True}
    groups: dict[str, Jobs] = {
        title: {name: job for name, job in jobs.items() if job["is_unseen"] == is_unseen}
        for title, is_unseen in titles.items()
    }
    return {title: group for title, group in groups.items() if group}


def summary(jobs: Jobs) -> Table:
    def column(group: Jobs) -> list[str]:
        fair = [_ratio(job, "customary") for job in group.values() if not job["can_overfit"]]
        tuned = np.array([_ratio(job, "tuned") for job in group.values()])
        means = (np.exp(np.log(tuned.clip(least)).mean()) for least in (1e-30, _LEAST_RATIO))
        return [
            str(len(group)),
            str(sum(job["ours"] is None for job in group.values())),
            *(f"{x:.3f}" for x in (max(fair, default=math.nan), *means, tuned.max())),
            str((tuned < _CLOSE).sum()),
        ]

    measures = [
        "Jobs",
        "Jobs with a seed that is not finite",
        "Worst loss over customary AdamW's",
        "Geometric mean over tuned AdamW's",
        f"The same, with no ratio counted as under {_LEAST_RATIO}",
        "Worst loss over tuned AdamW's",
        f"Jobs under {_CLOSE} times tuned AdamW's",
    ]
    groups = _groups(jobs)
    rows = zip(measures, *map(column, groups.values()), strict=True)
    return Table(["Measure", *groups], list(rows))


def _losses(jobs: Jobs, optimizer: str) -> Table:
    rows = [
        [
            name + " (can overfit)" * job["can_overfit"],
            *(_loss(job[key]) for key in ("ours", "customary", "rate", "tuned", "tuned_rate")),
            *(f"{_ratio(job, rival):.3g}" for rival in ("customary", "tuned")),
        ]
        for name, job in jobs.items()
    ]
    rivals = ["Customary AdamW", "Its rate", "Tuned AdamW", "Its rate"]
    return Table(["Job", optimizer, *rivals, "Over customary", "Over tuned"], rows)


def write(folder: Path) -> Table:
    settings, stored = output.manifest(folder), files.read_json(folder / output.FIELD)
    document = Document(folder / "report.md", f"{settings['optimizer']} on the field")
    document.table(table := summary(stored["jobs"]))
    document.text(
        f"A loss is the geometric mean over {settings['seeds']} seeds. One under a millionth of "
        "the untrained loss counts as that. Customary AdamW has a constant rate. Tuned AdamW is "
        "the best of that and of five rates with a warm-up and a linear decay, on the same seeds. "
        "Jobs that can overfit are left out of the worst loss over customary AdamW's. "
        + machines([stored["environment"]])
    )
    for title, group in _groups(stored["jobs"]).items():
        document.heading(title)
        document.table(_losses(group, settings["optimizer"]))
    document.save()
    return table
