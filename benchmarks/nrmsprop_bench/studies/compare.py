"""`compare`: several optimizers at the same settings."""

import dataclasses
import functools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from nrmsprop_bench import console, report, search
from nrmsprop_bench.disk import output
from nrmsprop_bench.errors import require_non_negative, require_positive, require_seeds
from nrmsprop_bench.optimizers import schedules
from nrmsprop_bench.records import Digests, RunConfig, RunRecord
from nrmsprop_bench.studies.bench import Bench, OnScore, Optimizers, prepared
from nrmsprop_bench.studies.result import Study, describe, lacks_weights, save_weights
from nrmsprop_bench.studies.store import Store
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
    seeds: Sequence[int] = (0, 1, 2),
    score_every: int | None = None,
    on_score: OnScore | None = None,
    keep_weights: bool = False,
    choose_epochs: bool = False,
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
        seeds: A seed fixes the initial weights, the batches and the keys.
        score_every: Steps between scorings. By default an epoch, or a tenth of `steps`.
        on_score: Called with the run's config and a dict of numbers at each scoring.
        keep_weights: Whether to store the trained weights, for `Study.weights`. A run that is
            done without them is trained again.
        choose_epochs: An optimizer whose function takes `epochs` gets the run's passes over the
            data. With this, one that schedules itself is first tried with and without them, from
            two passes on. If there is no validation split, a tenth of the data serves in those
            two runs.
        devices: How many to use on each host. By default all.
        out: The folder for the results. By default one under `results/`.

    Raises:
        UserError: If an argument is wrong, or `out` holds results of other settings or code.
    """
    require_seeds(seeds)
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
            bench.base,
            learning_rate=float(learning_rate),
            weight_decay=float(weight_decay),
        )
        configs = [
            bench.config(base, optimizer, seed=int(seed))
            for optimizer in bench.contenders
            for seed in seeds
        ]
        digests = bench.digests(base.learning_rate, base.weight_decay)
        hosts.require_same_everywhere((configs, digests), "their flags, their code or their data")
        folder = output.folder_for(out, base.settings(), base.dataset, base.model)
        stack.enter_context(hosts.led_from(folder))
        if len(bench.devices) > 1:
            console.say(f"Training on {len(bench.devices)} × {bench.devices[0].device_kind}")
        leader = _Leader(stack, folder, digests, keep_weights)
        hosts.on_leader(functools.partial(leader.claim, base))

        def result(config: RunConfig) -> RunRecord:
            record, checkpoint = hosts.on_leader(functools.partial(leader.find, config))
            if record is None:
                run = bench.run(config)
                for scores in run.train(checkpoint):
                    if on_score and hosts.is_leader():
                        on_score(config, scores)
                record = bench.record(run, digests)
                weights = run.weights() if leader.keeps(record) else None
                record = hosts.on_leader(functools.partial(leader.add, record, weights))
            else:
                console.say(f"{config.optimizer} seed {config.seed}: already done")
            done: RunRecord = record
            return done

        # Runs that are already there have settled their optimizer's form.
        forms = hosts.on_leader(leader.forms)
        trials: list[RunRecord] = []
        for name in bench.contenders if choose_epochs else ():
            wanted = [] if name in forms else bench.epochs_trials(bench.config(base, name))
            trials += map(result, wanted)
        forms |= {name: best.config.form for name, best in search.winners(trials).items()}
        configs = [dataclasses.replace(each, form=forms.get(each.optimizer)) for each in configs]
        results = list(map(result, configs))
        chosen = {config.optimizer: config for config in configs}
        hosts.on_leader(functools.partial(leader.finish, list(map(bench.run, chosen.values()))))
    return Study(folder, results, trials, bench, chosen)


@dataclasses.dataclass
class _Leader:
    """What only the host with the folder does."""

    stack: ExitStack
    folder: Path
    digests: dict[str, Digests]
    keep_weights: bool

    def claim(self, base: RunConfig) -> None:
        self.stack.enter_context(output.claimed(self.folder, "compare", base.settings()))
        self.store = Store(self.folder, self.digests)

    def forms(self) -> dict[str, str | None]:
        configs = (*self.store.finished, *self.store.unfinished)
        return {config.optimizer: config.form for config in configs if not config.is_trial}

    def keeps(self, record: RunRecord) -> bool:
        return self.keep_weights and record.status == "finished" and not record.config.is_trial

    def find(self, config: RunConfig) -> tuple[RunRecord | None, Path]:
        self.store.require_free(config)
        record = self.store.finished.get(config)
        is_due = record and self.keeps(record) and lacks_weights(self.folder, record)
        return None if is_due else record, self.store.checkpoint(config)

    def add(self, record: RunRecord, weights: list[Any] | None) -> RunRecord:
        if weights:
            save_weights(self.folder, record.config, weights)
        self.store.add(record)
        return self.store.finished[record.config]

    def finish(self, runs: Sequence[Run]) -> None:
        describe(self.folder, runs)
        report.write(self.folder)
