"""`tune`: the same adaptive search for every optimizer, then the winners on fresh seeds."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jax

from nrmsprop_bench import console, records, report, search
from nrmsprop_bench.disk import format1, output
from nrmsprop_bench.errors import (
    require,
    require_count,
    require_non_negative,
    require_positive,
    require_seeds,
)
from nrmsprop_bench.optimizers import schedules
from nrmsprop_bench.records import Digests, RunConfig, RunRecord
from nrmsprop_bench.studies import storage as storages
from nrmsprop_bench.studies.bench import Bench, OnScore, Optimizers, Search, prepared
from nrmsprop_bench.studies.epochs import TRIAL_SEED
from nrmsprop_bench.studies.result import Study, describe, lacks_weights, save_weights
from nrmsprop_bench.studies.store import Store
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
    long: Sequence[int] = (),
    seeds: Sequence[int] = (0, 1, 2),
    score_every: int | None = None,
    on_score: OnScore | None = None,
    keep_weights: bool = False,
    devices: int | None = None,
    storage: str | None = None,
    out: str | Path | None = None,
) -> Study:
    """Tunes each optimizer on validation data, reruns the winners, and writes a report.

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
            By default a half and a quarter of it.
        long: Longer ones. They show how many steps an optimizer that is behind needs to catch up.
        seeds: Those of the reruns. With none, it only searches.
        storage: The URL of a database that several workers share, each with its own `out`.

    Raises:
        UserError: If an argument is wrong, or `out` holds results of other settings or code.
    """
    if len(seeds):
        require_seeds(seeds)
    require(TRIAL_SEED not in seeds, f"Seed {TRIAL_SEED} is kept for the trials.")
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
        lengths = _lengths(base, short, long)
        digests = bench.digests(learning_rate, base.weight_decay)
        settings = base.settings("scoring")
        settings["learning_rate"] = learning_rate and float(learning_rate)
        settings["weight_decay"] = None if weight_decay is None else base.weight_decay
        settings |= {"hold_schedule": True} if schedule else {}
        # A study that is already stored keeps the name that it has.
        names = (format1.tuning_settings(settings, trials), settings)
        folders = [output.folder_for(out, each, "tune", base.dataset, base.model) for each in names]
        folder = next(filter(Path.exists, folders), folders[-1])
        manifest = {**settings, "trials": trials, "baseline": base.optimizer}

        with output.claimed(folder, "tune", manifest, free=["trials", "baseline"]) as stored:
            store = Store(folder, digests)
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
            plan = Plan(bench, base, learning_rate, limits, seeds, lengths)
            kept = folder if keep_weights else None
            _work_through(plan, queue, store, digests, on_score, kept)
            winners = plan.winners(store.finished)
            reruns = [store.finished[c] for c in plan.reruns(winners) if c.length == base.length]
            for record in reruns:  # Done earlier, or by another worker.
                if keep_weights and lacks_weights(folder, record):
                    run = bench.run(record.config)
                    list(run.train(store.checkpoint(record.config)))
                    save_weights(folder, record.config, run.weights())
                    store.add(record)
            runs = list(map(bench.run, winners))
            step_times.measure_once(folder, runs)
            describe(folder, runs)
            report.write(folder)
    done = [record for config, record in store.finished.items() if config.is_trial]
    return Study(folder, reruns, done, bench, {config.optimizer: config for config in winners})


def _lengths(base: RunConfig, short: Sequence[int] | None, long: Sequence[int]) -> list[int]:
    unit = "epochs" if base.epochs else "steps"
    require(
        all(0 < length < base.length for length in short or ()),
        f"--short-{unit} must be above 0 and below --{unit}, which is {base.length}.",
    )
    require(all(length > base.length for length in long), f"long must be above {base.length}.")
    shorter = (base.length // 2, base.length // 4) if short is None else map(int, short)
    return sorted({base.length, *filter(None, shorter), *map(int, long)}, reverse=True)


class Limits(NamedTuple):
    """What one optimizer's search may spend, and what it must leave as it is."""

    trials: int
    seconds: float | None
    hold_decay: bool
    hold_schedule: bool

    def allow_more_than(self, trials: Sequence[RunRecord]) -> bool:
        spent = sum(trial.seconds for trial in trials)
        return len(trials) < self.trials and spent < (self.seconds or math.inf)


@dataclass(frozen=True)
class Plan:
    """Which runs a study wants, given those that it has."""

    bench: Bench
    base: RunConfig
    first_rate: float | None
    limits: Limits
    seeds: Sequence[int]
    lengths: Sequence[int]

    def waiting(self, store: Store) -> list[RunConfig]:
        """Each search's next trial, then the reruns of the searches that have ended."""
        trials = records.by_optimizer(r for c, r in store.finished.items() if c.is_trial)
        begun = {config.optimizer: config for config in store.unfinished if config.is_trial}
        searching = {}
        for name, contender in self.bench.contenders.items():
            if contender.schedules_itself:
                wanted = self.bench.epochs_trials(self.bench.config(self.base, name))
                if due := [config for config in wanted if config not in store.finished]:
                    searching[name] = due[0]
                continue
            rate, own = float(self.first_rate or contender.first_rate), trials.get(name, [])
            first = dataclasses.replace(self.base, optimizer=name, learning_rate=rate)
            changes = [*[search.LINEAR] * (not self.limits.hold_schedule), *contender.changes]
            trial = begun.get(name) or search.next_trial(
                first, own, changes, self.limits.hold_decay
            )
            if trial and self.limits.allow_more_than(own):
                searching[name] = trial
        final = [each for each in self.winners(store.finished) if each.optimizer not in searching]
        return [*searching.values(), *(c for c in self.reruns(final) if c not in store.finished)]

    def winners(self, finished: Mapping[RunConfig, RunRecord]) -> list[RunConfig]:
        best = search.winners(record for config, record in finished.items() if config.is_trial)
        return [
            best[name].config if name in best else self.bench.config(self.base, name)
            for name, contender in self.bench.contenders.items()
            if name in best or contender.schedules_itself
        ]

    def reruns(self, winners: Sequence[RunConfig]) -> list[RunConfig]:
        return [
            dataclasses.replace(
                winner.with_length(length), seed=int(seed), scoring="validation_then_test"
            )
            for winner in winners
            for seed in self.seeds
            for length in self.lengths
        ]


def _work_through(
    plan: Plan,
    queue: TrialQueue,
    store: Store,
    digests: Mapping[str, Digests],
    on_score: OnScore | None,
    kept: Path | None,
) -> None:
    """The weights of full-length reruns go into the folder `kept`."""
    while True:
        for record in queue.exchange(store.finished):
            store.add(record)
        if not (waiting := plan.waiting(store)):
            return
        if (claim := queue.claim(waiting)) is None:
            continue
        config = claim.config
        if not config.is_untuned:
            console.say(
                f"{config.optimizer}: {'trial' if config.is_trial else 'rerun'} at rate "
                f"{config.learning_rate:g}, decay {config.weight_decay:g}, {config.schedule}"
            )
        run = plan.bench.run(config)
        for scores in run.train(store.checkpoint(config)):
            if on_score:
                on_score(config, scores)
            if queue.has(config):  # Another worker got there first.
                queue.give_up(claim)
                break
        else:
            record = plan.bench.record(run, digests)
            is_final = not config.is_trial and config.length == plan.base.length
            if kept and is_final and lacks_weights(kept, record):
                save_weights(kept, config, run.weights())
            store.add(record)
            queue.finish(claim, record)
