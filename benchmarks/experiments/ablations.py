"""Changes one choice of an optimizer at a time, and scores it on validation data."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from nrmsprop_bench import Workload, compare, records
from nrmsprop_bench.report import compare as comparison
from nrmsprop_bench.report import scores
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.workloads.images import workload as images
from nrmsprop_bench.workloads.named import SUITE

RATES = {"autoencoder": 0.012, "mlp": 0.006, "words": 0.02}


class Case(NamedTuple):
    """A workload, from the folder of its data, and the arguments of `compare`."""

    load: Callable[[Path | None], Workload]
    settings: dict[str, Any]


def fashion(model: str, epochs: int) -> Case:
    return Case(partial(images.load, "fashion_mnist", model, validate=True), {"epochs": epochs})


def from_suite(name: str, rate: float) -> Case:
    settings = {"learning_rate": rate, "weight_decay": 0.1, "schedule": "cosine"}
    return Case(SUITE[name], {**settings, "score_every": 10**6})


def changes(name: str, *arguments: str) -> dict[str, Any]:
    return {"defaults": name, **{each: f"{name}({each})" for each in arguments}}


STUDIES: dict[str, tuple[dict[str, Case], dict[str, Any]]] = {
    "departures": (
        {"mlp": fashion("mlp", 5), "autoencoder": fashion("autoencoder", 5)},
        {
            "adam": "adam",
            "nrmsprop": "nrmsprop",
            "unbounded": "nrmsprop(bounded=False)",
            "no look-ahead": "nrmsprop(nesterov=False)",
            "decays swapped": "nrmsprop(b1=0.999, b2=0.9)",
            "eps under the root": "nrmsprop(eps=0.0, eps_root=1e-7)",
            "as printed": "nrmsprop_as_printed",
            "as printed, powers": "nrmsprop_as_printed_powers",
        },
    ),
    "minibatch_rprop": (
        {"mlp": fashion("mlp", 10)},
        changes(
            "minibatch_rprop",
            *("momentum=0.0", "window=25", "window=400"),
            *("eta_minus=0.5", "eta_minus=0.9", "max_step_size=0.01"),
        ),
    ),
    "soap": (
        {name: from_suite(name, rate) for name, rate in RATES.items()},
        {
            **changes(
                "nrmsprop_soap", "power=0.0", "nesterov=False", "refresh_every=100", "rank=8"
            ),
            "one direction a side": "nrmsprop_soap(max_side=1)",
        },
    ),
}


def main(
    study: Literal["departures", "minibatch_rprop", "soap"],
    /,
    data_dir: Path | None = None,
    out: Path = Path("results/ablations"),
) -> None:
    """Change one choice of an optimizer at a time. The validation split is the test set."""
    cases, variants = STUDIES[study]
    for name, case in cases.items():
        workload = case.load(data_dir)
        workload = dataclasses.replace(workload, validation=None, test=workload.validation)
        compare(workload, variants, seeds=[0], out=out / study / name, **case.settings)


def table(folder: Path) -> Table:
    workloads = {path.name: comparison.read(path) for path in sorted(folder.iterdir())}
    header = [f"{name}: {runs[0].metric.title}" for name, runs in workloads.items()]
    columns = [[_score(run, runs) for run in runs] for runs in workloads.values()]
    names = [run.config.optimizer for run in next(iter(workloads.values()))]
    return Table(["Variant", *header], list(zip(names, *columns, strict=True)))


def _score(run: records.RunRecord, others: Sequence[records.RunRecord]) -> str:
    score = records.final_scores([run], "test").get(run.config.seed)
    return "diverged" if score is None else f"{score:{scores.form(others, 'test')}}"
