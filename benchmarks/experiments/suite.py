"""`nrmsprop_auto`, untuned, against each rival on the named workloads."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nrmsprop_bench import Workload, console, tune
from nrmsprop_bench.errors import look_up
from nrmsprop_bench.workloads.named import MANY_PASSES, NAMED, PRETRAINED

from . import tables
from .tables import AUTO, PLAIN_SOAP, SCHEDULE_FREE, WORKLOADS

CHEAPEST = ("mlp", "characters", "physics")
FEW_SEEDS = (0, 1, 2)


def rivals(name: str) -> list[str]:
    """Runs on pretrained weights or of many passes are long, so they get fewer."""
    if name in PRETRAINED:
        return ["muon", "adamw", *[SCHEDULE_FREE, "prodigy"] * (name not in MANY_PASSES)]
    if name in MANY_PASSES:
        return ["muon", "nadamw"]
    cheap = [PLAIN_SOAP, "nrmspropw", "rmsprop"]
    return ["muon", "nadamw", SCHEDULE_FREE, "prodigy", *cheap * (name in CHEAPEST)]


def settings(name: str, workload: Workload) -> dict[str, Any]:
    own: dict[str, Any] = {}
    if name in PRETRAINED or name in MANY_PASSES:
        own |= {"seeds": FEW_SEEDS, "short": ()}
    if name in MANY_PASSES:
        own |= {"schedule": "linear", "score_every": workload.steps}
    return own | ({"learning_rate": 5e-4} if name == "encoder_4_passes" else {})


def loaded(names: Sequence[str], data_dir: Path | None) -> Iterator[tuple[str, Workload]]:
    """One at a time. A wrong name is refused before any is loaded."""
    makers = {name: look_up("workload", name, NAMED) for name in names}
    return ((name, make(data_dir)) for name, make in makers.items())


def main(
    workloads: Sequence[str] = WORKLOADS,
    data_dir: Path | None = None,
    out: Path = Path("results/suite"),
) -> None:
    """Run nrmsprop_auto untuned beside tuned rivals, with one study for each workload."""
    out = out.expanduser()
    for name, workload in loaded(workloads, data_dir):
        tune(workload, [AUTO, *rivals(name)], out=out / name, **settings(name, workload))
    console.show_table(*tables.against(tables.studies(out), AUTO, "muon"))
