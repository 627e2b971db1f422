"""The flags of `compare`, `switch` and `tune`, which only call the functions of those names."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tyro

from nrmsprop_bench import console, optimizers
from nrmsprop_bench.errors import require, require_positive
from nrmsprop_bench.judging import verdicts
from nrmsprop_bench.machine.cluster import Cluster
from nrmsprop_bench.optimizers import schedules
from nrmsprop_bench.studies.compare import compare
from nrmsprop_bench.studies.switch import switch
from nrmsprop_bench.studies.tune import tune
from nrmsprop_bench.training import hosts
from nrmsprop_bench.workloads.flags import WorkloadFlags


@dataclass(frozen=True)
class Training(WorkloadFlags):
    epochs: int | None = None
    """The length in passes over the data. By default a run has the workload's own length."""
    steps: int | None = None
    """The length in steps, in place of --epochs."""
    score_every: int | None = None
    """Steps between scorings. By default an epoch, or a tenth of --steps (in tune, a quarter)."""
    seeds: tuple[int, ...] | None = None
    """A seed fixes the initial weights and the order of the batches. By default 0 1 2, and in
    switch and tune up to ten while a verdict is inconclusive."""
    margin: float = verdicts.MARGIN
    """Scores within this part of each other are equivalent."""
    batch_size: int | None = None
    """Examples in a step, over all devices and hosts. By default the workload's, often 128."""
    keep_weights: bool = False
    """Store the trained weights in --out."""
    devices: int | None = None
    """Devices to use on each host. By default all."""
    out: Path | None = None
    """Folder for the results. By default one under results/, named after the settings."""

    def arguments(self, *names: str) -> dict[str, Any]:
        """The arguments that all studies take. It finds mistakes before any data is loaded."""
        for name in names:
            optimizers.find(name)
        verdicts.stages(self.seeds, self.margin)
        counts = ("epochs", "steps", "score_every", "batch_size")
        for name in counts:
            require_positive(name, getattr(self, name))
        others = ("seeds", "margin", "keep_weights", "devices", "out")
        return {key: getattr(self, key) for key in (*counts, *others)}


@dataclass(frozen=True)
class AtOneSetting(Training):
    weight_decay: float = 0.0
    """Decoupled weight decay for every optimizer, those ending in w included."""
    schedule: schedules.Named = "constant"
    """cosine and linear warm up over 5% of the steps, then decay to zero."""
    cluster: tyro.conf.OmitArgPrefixes[Cluster] = field(default_factory=Cluster)

    def joined(self, *names: str) -> dict[str, Any]:
        """Joins the other hosts, and then gives the arguments with the workload."""
        self.cluster.join()  # Before anything else starts JAX.
        arguments = self.arguments(*names)
        with console.silenced(not hosts.is_leader()):
            arguments["workload"] = hosts.on_each(lambda: self.load(validate=False))
        return {**arguments, "weight_decay": self.weight_decay, "schedule": self.schedule}


@dataclass(frozen=True)
class Compare(AtOneSetting):
    """Train several optimizers at the same settings, and report on the test set."""

    optimizers: tuple[str, ...] = ("nrmsprop", "adam", "rmsprop")
    """Names, or module:function for a function from a rate to a transformation. Either takes
    literal arguments, as in 'nrmsprop_soap(b2=0.99)'."""
    learning_rate: float = 1e-3
    """The rate of every optimizer that does not set its own."""

    def run(self) -> None:
        arguments = self.joined(*self.optimizers)
        compare(optimizers=self.optimizers, learning_rate=self.learning_rate, **arguments)


@dataclass(frozen=True, kw_only=True)
class Switch(AtOneSetting):
    """Should you switch? Run your optimizer at your settings beside nrmsprop_auto."""

    optimizer: str
    """The one that you use now, as in compare."""
    learning_rate: float
    """The rate that you use now."""

    def run(self) -> None:
        arguments = self.joined(self.optimizer)
        switch(optimizer=self.optimizer, learning_rate=self.learning_rate, **arguments)


@dataclass(frozen=True)
class Tune(Training):
    """Tune each optimizer on a validation split, then rerun the winners on the test set."""

    optimizers: tuple[str, ...] = ("nadamw", "nrmspropw", "nrmsprop_soap")
    """As in compare. The first is the baseline."""
    trials: int | None = None
    """The most trials for each optimizer. By default 24. Raise it to search on."""
    learning_rate: float | None = None
    """The rate at which every search starts. By default each optimizer has its own."""
    weight_decay: float | None = None
    """Hold the weight decay at this value. By default it is searched, from 0.1."""
    short_epochs: tuple[int, ...] | None = None
    """Also rerun the winners on schedules of these lengths. By default the leader of each pair
    with the baseline is rerun at a half and, if it still leads, at a quarter."""
    short_steps: tuple[int, ...] | None = None
    """The same, for a length in steps."""
    schedule: schedules.Named | None = None
    """Hold the schedule. By default the search tries cosine and linear decay."""
    seconds: float | None = None
    """Start no further trial of an optimizer once its trials have trained for so long."""
    storage: str | None = None
    """A database URL that several workers share, each with its own --out."""

    def run(self) -> None:
        arguments, workload = self.arguments(*self.optimizers), self.load(validate=True)
        in_epochs = self.epochs or (workload.epochs and not self.steps)
        short, unused = (self.short_epochs, self.short_steps)[:: 1 if in_epochs else -1]
        require(not unused, "--short-epochs goes with --epochs, and --short-steps with --steps.")
        tune(
            workload,
            self.optimizers,
            trials=self.trials,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            short=short,
            schedule=self.schedule,
            seconds=self.seconds,
            storage=self.storage,
            **arguments,
        )
