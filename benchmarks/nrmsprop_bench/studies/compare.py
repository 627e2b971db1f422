"""`compare`: several optimizers at the same settings."""

import dataclasses
import functools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from nrmsprop_bench import console, records, report
from nrmsprop_bench.disk import output
from nrmsprop_bench.errors import look_up, require_non_negative, require_positive
from nrmsprop_bench.judging import verdicts, winners
from nrmsprop_bench.optimizers import schedules
from nrmsprop_bench.records import RunConfig, RunRecord
from nrmsprop_bench.studies import challenge
from nrmsprop_bench.studies.bench import Bench, OnScore, Optimizers, prepared
from nrmsprop_bench.studies.result import Study, describe
from nrmsprop_bench.studies.trainer import Trainer
from nrmsprop_bench.training import hosts
from nrmsprop_bench.training.run import Run
from nrmsprop_bench.workload import Workload


def compare(
    workload: Workload,
    optimizers: Optimizers = ("nrmsprop", "adam", "rmsprop"),
    *,
    steps: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float = 1e-3,
    weight_decay: float = 0.0,
    schedule: schedules.Named | schedules.Factor = "constant",
    seeds: Sequence[int] | None = None,
    score_every: int | None = None,
    on_score: OnScore | None = None,
    keep_weights: bool = False,
    challenger: str | None = None,
    margin: float = verdicts.MARGIN,
    devices: int | None = None,
    out: str | Path | None = None,
) -> Study:
    """Trains each optimizer on each seed at the same settings, and writes a report.

    Call it again to resume. After `jax.distributed.initialize`, call it on every host.

    Args:
        workload: The model, its loss and its data.
        optimizers: Names, as on the command line, or functions from a rate to a transformation.
            A mapping gives them labels. A function whose first parameter is named `steps` gets
            the run's length, and none of the study's rate, decay and schedule.
        steps: The length of a run. By default the workload's.
        epochs: The length in passes over the data, in place of `steps`.
        batch_size: Examples in a step, over all devices. By default the workload's.
        learning_rate: The rate of every optimizer.
        weight_decay: The decoupled decay of every optimizer.
        schedule: `"cosine"` and `"linear"` warm up over 5% of the steps, then decay to zero. A
            function maps the step and the run's length, both traced, to a factor on the update.
        seeds: A seed fixes the initial weights, the batches and the keys. By default 0, 1 and 2.
        score_every: Steps between scorings. By default an epoch, or a tenth of `steps`.
        on_score: Called with the run's config and a dict of numbers at each scoring.
        keep_weights: Whether to store the trained weights, for `Study.weights`. A run that is
            done without them is trained again.
        challenger: The name of an optimizer to set against each other one, as `switch` does.
        margin: Scores within this part of each other are equivalent.
        devices: How many to use on each host. By default all.
        out: The folder for the results. By default one under `results/`.

    Raises:
        UserError: If an argument is wrong, or `out` holds results of other settings or code.
    """
    looks = verdicts.stages(seeds, margin)
    require_positive("learning_rate", learning_rate)
    require_non_negative("weight_decay", weight_decay)
    with prepared(workload), ExitStack() as stack:
        bench = Bench(
            workload,
            optimizers,
            steps=steps,
            epochs=epochs,
            batch_size=batch_size,
            score_every=score_every,
            devices=devices,
            schedule=schedule,
        )
        base = dataclasses.replace(
            bench.base, learning_rate=float(learning_rate), weight_decay=float(weight_decay)
        )
        chosen = {name: bench.config(base, name) for name in bench.contenders}
        digests = bench.digests(base.learning_rate, base.weight_decay)
        asked = (chosen, looks, challenger, margin, digests)
        hosts.require_same_everywhere(asked, "their flags, their code or their data")
        folder = output.folder_for(out, base.settings(), base.dataset, base.model)
        stack.enter_context(hosts.led_from(folder))
        if len(bench.devices) > 1:
            console.say(f"Training on {len(bench.devices)} × {bench.devices[0].device_kind}")
        trainer = Trainer(bench, folder, digests, on_score, keep_weights)

        def claim() -> dict[str, str | None]:
            """Runs that are already there have settled their optimizer's form."""
            manifest = {**base.settings(), "margin": margin}
            stack.enter_context(output.claimed(folder, "compare", manifest, free=["margin"]))
            configs = (*trainer.store.finished, *trainer.store.unfinished)
            return {config.optimizer: config.form for config in configs if not config.is_trial}

        forms, trials = hosts.on_leader(claim), []
        if challenger and challenger not in forms:
            wanted = bench.epochs_trials(look_up("challenger", challenger, chosen))
            trials = list(map(trainer.result, wanted))
        forms |= {name: best.config.form for name, best in winners.best_trials(trials).items()}
        chosen = {name: dataclasses.replace(x, form=forms.get(name)) for name, x in chosen.items()}
        results = _results(trainer, chosen, challenger, looks, margin)
        hosts.on_leader(functools.partial(_finish, folder, list(map(bench.run, chosen.values()))))
    return Study(folder, results, trials, bench, chosen)


def _results(
    trainer: Trainer,
    chosen: dict[str, RunConfig],
    challenger: str | None,
    looks: verdicts.Stages,
    margin: float,
) -> list[RunRecord]:
    if challenger is None or len(chosen) == 1:
        configs = [dataclasses.replace(x, seed=seed) for x in chosen.values() for seed in looks[0]]
        return list(map(trainer.result, configs))
    rivals = (config for name, config in chosen.items() if name != challenger)
    duels = (challenge.settle(trainer, chosen[challenger], x, looks, margin) for x in rivals)
    groups = records.by_optimizer({run.config: run for runs in duels for run in runs}.values())
    return [run for name in chosen for run in groups[name]]


def _finish(folder: Path, runs: Sequence[Run]) -> None:
    describe(folder, runs)
    report.write(folder)
