"""Changes one choice of an optimizer at a time, and scores it on validation data.

python benchmarks/ablations.py STUDY [--data-dir DIR] [--out DIR]
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import optax
import tyro

from nrmsprop_bench import Workload, compare
from nrmsprop_bench.machine import process
from nrmsprop_bench.optimizers.muon import muon
from nrmsprop_bench.workloads.images import workload as images
from nrmsprop_bench.workloads.named import SUITE
from nrmsprop_optax import auto_step_length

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


def around(direction: optax.GradientTransformation) -> Callable[..., Any]:
    def optimizer(steps: int, weight_dimension_numbers: Any = None) -> Any:
        return auto_step_length(direction, steps, weight_dimension_numbers=weight_dimension_numbers)

    return optimizer


def muon_s_direction(steps: int, weight_dimension_numbers: Any = None) -> Any:
    # At a rate of −1 it gives its direction, as it is before the sign flip.
    direction = muon(-1.0, weight_dimension_numbers=weight_dimension_numbers, beta=0.9)
    return around(direction)(steps, weight_dimension_numbers)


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
    "auto": (
        {name: Case(SUITE[name], {"score_every": 10**6}) for name in RATES},
        {
            "defaults": "nrmsprop_auto",
            "Adam's direction": around(optax.scale_by_adam(b2=0.95, nesterov=True)),
            "Muon's direction": muon_s_direction,
            "ten times the bound": "nrmsprop_auto(multiplier=10)",
        },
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
    study: Literal["departures", "minibatch_rprop", "auto", "soap"],
    /,
    data_dir: Path | None = None,
    out: Path = Path("results/ablations"),
) -> None:
    """Runs one comparison for each workload, in which the validation split is the test set."""
    cases, variants = STUDIES[study]
    for name, case in cases.items():
        workload = case.load(data_dir)
        workload = dataclasses.replace(workload, validation=None, test=workload.validation)
        compare(workload, variants, seeds=[0], out=out / study / name, **case.settings)


if __name__ == "__main__":
    process.set_up()
    tyro.cli(main)
