"""The migration from format 1. It is applied on reading, and changes nothing that is stored."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from nrmsprop_bench.metric import ACCURACY, Metric
from nrmsprop_optax import upgrade_soap_state

_DEFAULT_TRIALS = 8
_SQUARED_ERROR = Metric("loss", "MSE × 1000", 1000, lowest=0)


def record(content: dict[str, Any]) -> dict[str, Any]:
    metric = ACCURACY if content["class_names"] else _SQUARED_ERROR
    return {
        **content,
        "epochs": history(content["epochs"], content["steps_per_epoch"]),
        "metric": dataclasses.asdict(metric),
        "digests": None,
    }


def history(epochs: Sequence[dict[str, Any]], steps_per_epoch: int) -> list[dict[str, Any]]:
    return [{"step": n * steps_per_epoch, **epoch} for n, epoch in enumerate(epochs, 1)]


def tuning_settings(settings: dict[str, Any], trials: int | None) -> dict[str, Any]:
    """The settings whose digest named a tuning study's default folder and its Optuna studies."""
    return {**settings, "trials": trials or _DEFAULT_TRIALS}


def checkpoint(saved: Any, fresh: Any, step: int) -> Any:
    """The `TrainState` of a checkpoint that Orbax restored without a target."""
    stored = saved["optimizer"]
    for _ in range(2):  # The schedule and an added decay each wrapped the state in a chain.
        with suppress(ValueError):
            upgrade_soap_state(stored, fresh.optimizer)
            break
        stored = stored[0]
    return fresh._replace(
        params=saved["params"],
        model_state=saved["batch_stats"] or None,
        optimizer=upgrade_soap_state(stored, fresh.optimizer),
        key=saved["key"],
        step=step,
    )
