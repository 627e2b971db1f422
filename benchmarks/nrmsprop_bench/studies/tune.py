"""`tune`: the same adaptive search for every optimizer, then the winners on fresh seeds."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import jax

from nrmsprop_bench import console, report, search
from nrmsprop_bench.disk import format1, output
from nrmsprop_bench.errors import require, require_count, require_non_negative, require_positive
from nrmsprop_bench.judging import verdicts
from nrmsprop_bench.optimizers import schedules
from nrmsprop_bench.studies import storage as storages
from nrmsprop_bench.studies.bench import Bench, OnScore, Optimizers, Search, prepared
from nrmsprop_bench.studies.epochs import TRIAL_SEED
from nrmsprop_bench.studies.plan import Limits, Plan
from nrmsprop_bench.studies.result import Study, describe
from nrmsprop_bench.studies.trainer import Trainer
from nrmsprop_bench.studies.trial_queue import TrialQueue
from nrmsprop_bench.timing import steps as step_times
from nrmsprop_bench.workload import SPLITS, Workload

TRIALS = 24


def tune(
    workload: Workload,
    optimizers: Optimizers = ("nadamw", "nrmspropw", "nrmsprop_soap"),
    *,
    steps: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    trials: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    schedule: schedules.Named | schedules.Factor | None = None,
    arguments: Search | None = None,
    seconds: float | None = None,
    short: Sequence[int] | None = None,
    seeds: Sequence[int] | None = None,
    margin: float = verdicts.MARGIN,
    score_every: int | None = None,
    on_score: OnScore | None = None,
    keep_weights: bool = False,
    devices: int | None = None,
    storage: str | None = None,
    out: str | Path | None = None,
) -> Study:
    """Tunes each optimizer on validation data, reruns its best two, and writes a report.

    Call it again to resume, or with more `trials` to search on. The other arguments are those of
    `compare`. The first optimizer is the report's baseline. One that schedules itself is not
    searched, but if it takes `epochs` and the data repeats, it is tried with and without them.

    Args:
        trials: The most trials for each optimizer. By default 24, or what `out` was last given.
        learning_rate: The rate at which every search starts. By default each has its own.
        weight_decay: Holds the decay at this value. By default it is searched, from 0.1.
        schedule: Holds the schedule at this one. By default cosine and linear decay are tried.
        arguments: Further values to try, once each, as in `{"nadamw": {"b1": [0.8, 0.95]}}`.
        seconds: No trial of an optimizer starts once its trials have trained for so long.
        short: Shorter lengths at which the winners are rerun too, in the unit of the full one.
            By default the leader of each pair with the baseline is rerun at a half and, if it
            still leads, at a quarter.
        seeds: Those of the reruns. With an empty list it only searches. By default there are
            three, then six and ten while a verdict against the baseline is inconclusive.
        storage: The URL of a database that several workers share, each with its own `out`.

    Raises:
        UserError: If an argument is wrong, or `out` holds results of other settings or code.
    """
    looks = verdicts.stages(seeds, margin) if seeds is None or len(seeds) else [[]]
    require(TRIAL_SEED not in looks[-1], f"Seed {TRIAL_SEED} is kept for the trials.")
    require_count("trials", trials)
    require_positive("learning_rate", learning_rate)
    require_positive("seconds", seconds)
    require_non_negative("weight_decay", weight_decay)
    require(jax.process_count() == 1, "tune runs on one host. Several can share a --storage.")
    with prepared(workload):
        bench = Bench(
            workload,
            optimizers,
            SPLITS,
            steps=steps,
            epochs=epochs,
            batch_size=batch_size,
            score_every=score_every,
            scorings=4,
            devices=devices,
            schedule=schedule or "cosine",
            search=arguments,
        )
        base = dataclasses.replace(
            bench.base,
            seed=TRIAL_SEED,
            scoring="validation",
            weight_decay=search.FIRST_DECAY if weight_decay is None else float(weight_decay),
        )
        short = None if short is None else list(map(int, short))
        unit = "epochs" if base.epochs else "steps"
        require(
            all(0 < length < base.length for length in short or ()),
            f"--short-{unit} must be above 0 and below --{unit}, which is {base.length}.",
        )
        digests = bench.digests(learning_rate, base.weight_decay)
        settings = base.settings("scoring")
        settings["learning_rate"] = learning_rate and float(learning_rate)
        settings["weight_decay"] = None if weight_decay is None else base.weight_decay
        settings |= {"hold_schedule": True} if schedule else {}
        # A study that is already stored keeps the name that it has.
        names = (format1.tuning_settings(settings, trials), settings)
        folders = [output.folder_for(out, each, "tune", base.dataset, base.model) for each in names]
        folder = next(filter(Path.exists, folders), folders[-1])
        free = {"trials": trials, "baseline": base.optimizer, "margin": margin}

        with output.claimed(folder, "tune", settings | free, free) as stored:
            trainer = Trainer(bench, folder, digests, on_score, keep_weights)
            open_queue = functools.partial(
                TrialQueue,
                names=[f"{base.dataset}-{base.model}-{output.digest(each)}" for each in names],
                maximise=workload.metric.higher_is_better,
            )
            queue = (
                open_queue(storages.database(storage))
                if storage
                else storages.journal(folder, open_queue)
            )
            limits = Limits(
                stored["trials"] or TRIALS, seconds, weight_decay is not None, bool(schedule)
            )
            plan = Plan(bench, base, learning_rate, limits, looks, margin, short)
            _work_through(plan, queue, trainer)
            study = plan.study(trainer.store)
            chosen = {name: x for name in bench.contenders if (x := plan.winner(name, study))}
            reruns = [
                run
                for name in chosen
                for run in sorted(study.runs_of(name), key=lambda run: run.config.seed)
                if run.config.seed in looks[-1]
            ]
            for run in reruns if keep_weights else ():  # Done earlier, or by another worker.
                trainer.result(run.config)
            runs = list(map(bench.run, chosen.values()))
            step_times.measure_once(folder, runs)
            describe(folder, runs)
            report.write(folder)
    return Study(folder, reruns, study.trials, bench, chosen)


def _work_through(plan: Plan, queue: TrialQueue, trainer: Trainer) -> None:
    while True:
        for record in queue.exchange(trainer.store.finished):
            trainer.store.add(record)
        if not (waiting := plan.waiting(trainer.store)):
            return
        if (claim := queue.claim(waiting)) is None:
            continue
        config = claim.config
        if not config.is_untuned:
            console.say(
                f"{config.optimizer}: {'trial' if config.is_trial else 'rerun'} at rate "
                f"{config.learning_rate:g}, decay {config.weight_decay:g}, {config.schedule}"
            )
        # Another worker may get there first.
        if finished := trainer.unless(functools.partial(queue.has, config), config):
            queue.finish(claim, finished)
        else:
            queue.give_up(claim)
