"""What `compare` and `tune` share: a workload and its optimizers, checked and ready to run."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from nrmsprop_bench.errors import look_up, require, require_count, require_distinct
from nrmsprop_bench.machine.memory import require_memory
from nrmsprop_bench.optimizers import Contender, Knobs, schedules
from nrmsprop_bench.records import Digests, RunConfig, RunRecord, Scores
from nrmsprop_bench.splits import OnDemand, content_digest, intact
from nrmsprop_bench.studies import epochs as epochs_choice
from nrmsprop_bench.training import digests, finite, hosts
from nrmsprop_bench.training.batches import Batches
from nrmsprop_bench.training.model import Model
from nrmsprop_bench.training.run import TOO_LARGE, Run
from nrmsprop_bench.training.steps import Steps, replicate
from nrmsprop_bench.workload import Workload

Spec = str | Callable[..., Any]
Optimizers = Sequence[Spec] | Mapping[str, Spec]
Search = Mapping[str, Mapping[str, Sequence[Any]]]
OnScore = Callable[[RunConfig, Scores], object]


class Bench:
    """Build and use it inside `prepared(workload)`."""

    def __init__(
        self,
        workload: Workload,
        optimizers: Optimizers,
        needed: Sequence[str] = ("train", "test"),
        *,
        steps: int | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        score_every: int | None = None,
        scorings: int = 10,
        devices: int | None = None,
        schedule: schedules.Named | schedules.Factor = "constant",
        search: Search | None = None,
    ) -> None:
        if steps is None and epochs is None:
            steps, epochs = workload.steps, workload.epochs
        require((steps is None) != (epochs is None), "Give either --steps or --epochs.")
        size = workload.batch_size if batch_size is None else batch_size
        counts = {"steps": steps, "epochs": epochs, "batch_size": size, "score_every": score_every}
        for name, count in counts.items():
            require_count(name, count)
        self.devices = hosts.choose_devices(devices, size)
        self.splits = workload.splits(*needed)
        example = jax.tree.leaves(self.splits["train"].make(self.splits["train"].rows[:1]))
        require_memory(size * sum(np.asarray(x).nbytes + 32 for x in example), "A batch", TOO_LARGE)

        intact("frozen", workload.frozen)
        self.model = Model(workload)
        self._workload_digest, self._figures = digests.of_workload(self.model, self.splits, size)
        finite.require_finite_frozen(self.model, self.splits, size)
        if workload.data_digest is None:  # Every example is read anyway.
            finite.require_finite(self.model, self.splits, size)
        specs, search = _by_name(optimizers), search or {}
        for name in search:
            look_up("optimizer to search", name, specs)
        custom, shapes = schedule if callable(schedule) else None, self.model.shapes.params
        self.contenders = {
            name: Contender(name, spec, workload, shapes, search.get(name), custom)
            for name, spec in specs.items()
        }
        self.base = RunConfig(
            workload.dataset,
            workload.model,
            optimizer=next(iter(self.contenders)),
            seed=0,
            epochs=epochs,
            steps=steps,
            batch_size=size,
            schedule=schedules.name_of(schedule),
            score_every=score_every or (steps and -(-steps // scorings)),
            data_digest=workload.data_digest or content_digest(self.splits),
            options=json.loads(json.dumps(dict(workload.options))),
        )
        taken = workload.options.keys() & {"study", "trials", "baseline", *vars(self.base)}
        require(not taken, f"The workload's options cannot be named {', '.join(sorted(taken))}.")
        frozen = workload.frozen
        self._frozen = replicate(frozen, self.devices) if jax.tree.leaves(frozen) else frozen
        self._steps: dict[tuple[Any, ...], Steps] = {}

    def digests(self, rate: float | None, decay: float) -> dict[str, Digests]:
        params = self.model.shapes.params
        return {
            name: Digests(
                digests.versions(),
                self._workload_digest,
                digests.of_optimizer(contender, params, rate or 1e-3, decay),
            )
            for name, contender in self.contenders.items()
        }

    def config(self, base: RunConfig, optimizer: str, **changes: Any) -> RunConfig:
        config = dataclasses.replace(base, optimizer=optimizer, **changes)
        if self.contenders[optimizer].warms_up:
            return dataclasses.replace(config, schedule="none")
        return config.untuned() if self.contenders[optimizer].schedules_itself else config

    def record(self, run: Run, digests: Mapping[str, Digests]) -> RunRecord:
        """Data that was not read beforehand is checked now, before an optimizer is blamed."""
        record = run.record(digests[run.config.optimizer])
        if record.status == "diverged" and self.model.workload.data_digest:
            finite.require_finite(self.model, self.splits, self.base.batch_size)
        return record

    @functools.cached_property
    def _trial_splits(self) -> Mapping[str, OnDemand] | None:
        return epochs_choice.with_validation(self.model, self.splits)

    def _splits(self, config: RunConfig) -> Mapping[str, OnDemand]:
        return (config.is_trial and self._trial_splits) or self.splits

    def knobs(self, config: RunConfig) -> Knobs:
        train = self._splits(config)["train"]
        return Batches.of(config, train, len(self.devices)).knobs_of(config)

    def epochs_trials(self, config: RunConfig) -> list[RunConfig]:
        """The runs that say whether its optimizer should be given `epochs`, if that is in doubt."""
        passes = self.knobs(config).epochs
        wanted = epochs_choice.trials(self.contenders[config.optimizer], config, passes)
        return wanted if wanted and self._trial_splits else []

    def run(self, config: RunConfig) -> Run:
        """Runs of one optimizer share their compiled steps, if it takes traced numbers."""
        contender = self.contenders[config.optimizer]
        constants = contender.constants(self.knobs(config))
        key = (config.optimizer, config.schedule, config.form, constants)
        if key not in self._steps:
            self._steps[key] = Steps(self.model, contender, self.devices, self._frozen, *key[1:])
        return Run(config, self._steps[key], self._splits(config), self._figures)


@contextlib.contextmanager
def prepared(workload: Workload) -> Iterator[None]:
    """The settings of JAX that hold during one study."""
    require(isinstance(workload, Workload), f"Expected a Workload, not {type(workload).__name__}.")
    with jax.enable_x64(workload.float64 or jax.enable_x64.value):
        yield


def _by_name(optimizers: Optimizers) -> Mapping[str, Spec]:
    if isinstance(optimizers, Mapping):
        pairs = list(optimizers.items())
    else:
        specs = [optimizers] if isinstance(optimizers, str) or callable(optimizers) else optimizers
        pairs = [(s if isinstance(s, str) else getattr(s, "__name__", "<"), s) for s in specs]
    for name, _ in pairs:
        require(
            isinstance(name, str) and name and not name.startswith("<"),
            'Name each optimizer, as in {"mine": lambda rate: ...}.',
        )
    # Names that differ only in case would share their files on Windows and macOS.
    require_distinct("optimizers", [name.casefold() for name, _ in pairs])
    return dict(pairs)
