"""The training loop. It counts steps, and scores at an interval."""

import functools
import itertools
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from nrmsprop_bench import console
from nrmsprop_bench.errors import require
from nrmsprop_bench.machine import environment
from nrmsprop_bench.machine.memory import require_memory
from nrmsprop_bench.records import Digests, RunConfig, RunRecord, Scores
from nrmsprop_bench.splits import OnDemand
from nrmsprop_bench.training import checkpoints, hosts, scoring
from nrmsprop_bench.training.batches import Batch, Batches
from nrmsprop_bench.training.packing import Packing
from nrmsprop_bench.training.steps import Arrays, Steps, first_replica
from nrmsprop_bench.workload import SPLITS

# Intervals of a few milliseconds would otherwise spend their time in saving.
SECONDS_BETWEEN_CHECKPOINTS = 1.0
TOO_LARGE = "Use a smaller --batch-size, or a smaller model or input."

_MOST_STEPS = 2**31 - 1


class Run:
    """One config. `figures` names what the workload gives in training."""

    def __init__(
        self,
        config: RunConfig,
        steps: Steps,
        splits: Mapping[str, OnDemand],
        figures: Sequence[str],
    ) -> None:
        self.config, self.steps, self._figures = config, steps, figures
        self._splits = {k: v for k, v in splits.items() if k != "test" or not config.is_trial}
        self.batches = Batches.of(config, splits["train"], len(steps.devices))
        self.total_steps = self.batches.steps_of(config)
        require(self.total_steps <= _MOST_STEPS, f"A run can have {_MOST_STEPS:,} steps at most.")
        self._interval = config.score_every or self.batches.per_epoch
        self.settings = self.batches.knobs_of(config)
        self.knobs = steps.replicate(self.settings)
        self.label = f"{config.optimizer} seed {config.seed}"
        self.history: list[Scores] = []
        self._confusion: list[list[int]] | None = None
        self._state: Arrays = []

    @property
    def step(self) -> int:
        return int(self.history[-1]["step"]) if self.history else 0

    def train(self, checkpoint: Path) -> Iterator[Scores]:
        """Trains on from the checkpoint, if there is one, and yields each new scoring."""
        self.require_room()
        fresh = (self.steps.packing, self.initial_state(), self.batches.per_epoch)
        saved, self.history = hosts.on_leader(
            lambda: checkpoints.restore(
                checkpoint, self.config, *fresh, self.steps.contender.layout
            )
        )
        if self.history:
            console.say(f"{self.label}: resuming after {self._position(self.step)}")
        self._compile_seconds = self.compile(saved)
        state = self.steps.replicate(saved)
        stream = self.batches.shuffled(self.config.seed, self.step)
        self._next_save = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
        while self.step < self.total_steps:
            end = min(self.step + self._interval, self.total_steps)
            state, scores = self.advance(state, stream, end - self.step)
            scores = {"step": end, **scores, **self._held_out(state, end == self.total_steps)}
            if not all(map(math.isfinite, scores.values())):
                console.say(f"{self.label}: diverged by {self._position(end)}")
                return
            self.history.append(scores)
            whole = self._position(self.total_steps).partition(" ")[2]
            console.say(f"{self.label}: {self._position(end)}/{whole}  {_in_words(scores)}")
            if end < self.total_steps:
                hosts.on_leader(functools.partial(self._save_if_due, checkpoint, state))
            yield scores
        self._state = state

    def weights(self) -> list[Any]:
        """The leaves of the trained parameters and of the model state, as they were scored."""
        variables = self.steps.packing.unpack(first_replica(self._state)).scored(None)
        arrays = Packing.pack(variables._replace(state=None))
        if self.steps.model.workload.settle:
            arrays += first_replica(scoring.settled(self.steps, self._state, self.batches))
        else:
            arrays += Packing.pack(variables.state)
        return list(map(np.asarray, arrays))

    def record(self, digests: Digests) -> RunRecord:
        finished, model = self.step == self.total_steps, self.steps.model
        return RunRecord(
            config=self.config,
            status="finished" if finished else "diverged",
            epochs=self.history,
            confusion=self._confusion if finished else None,
            class_names=[str(name) for name in model.workload.class_names],
            examples={name: len(split) for name, split in self._splits.items()},
            parameters=sum(math.prod(x.shape) for x in jax.tree.leaves(model.shapes.params)),
            steps_per_epoch=self.batches.per_epoch,
            environment={
                **environment.describe(len(self.steps.devices)),
                **environment.peak_memory(),
                "compile_seconds": self._compile_seconds,
            },
            metric=model.workload.metric,
            digests=digests,
        )

    def initial_state(self) -> Arrays:
        arrays = self.steps.initial_state(np.uint32(self.config.seed), self.settings)
        return list(jax.device_get(arrays))

    def zero_totals(self) -> Any:
        """Running sums, kept on the devices."""
        return self.steps.replicate(dict.fromkeys(["", *self._figures], 0.0))

    def require_room(self) -> None:
        """The host holds the state several times over while it places it on the devices."""
        size = sum(x.size * x.dtype.itemsize for x in self.steps.shapes)
        require_memory((2 + len(self.steps.devices)) * size, "The model and its state", TOO_LARGE)

    def compile(self, arrays: Arrays) -> float:
        """Takes one step on a copy of the state, so that no interval pays for compiling."""
        start = time.perf_counter()
        batch = next(self.batches.in_order())
        state = self.steps.replicate(arrays)
        arguments = (state, self.zero_totals(), batch, self.knobs, self.steps.frozen)
        if self.steps.devices[0].platform == "cpu":  # An accelerator raises its own error.
            needs = self.steps.train.lower(*arguments).compile().memory_analysis()
            require_memory(needs.temp_size_in_bytes * len(batch.rows), "A step", TOO_LARGE)
        hosts.gathered(None)  # A step's first collective waits only 30 s for a slower host.
        jax.block_until_ready(self.steps.train(*arguments))
        return time.perf_counter() - start

    def advance(self, state: Arrays, stream: Iterator[Batch], count: int) -> tuple[Arrays, Scores]:
        """Takes `count` steps. The figures are means over their batches."""
        start = time.perf_counter()
        totals = self.zero_totals()
        for batch in console.progress(itertools.islice(stream, count), count, self.label):
            state, totals = self.steps.train(state, totals, batch, self.knobs, self.steps.frozen)
        sums = first_replica(totals)
        means = {name: float(sums[name]) / float(sums[""]) for name in self._figures}
        scores = scoring.named("train", means, self.steps.model.workload.metric)
        return state, {**scores, "seconds": time.perf_counter() - start}

    def _held_out(self, state: Arrays, last: bool) -> Scores:
        """Until its last step, a tuning run scores no test data, and a trial scores nothing."""
        early = {"test": SPLITS, "validation_then_test": ["validation"], "validation": []}
        due = [name for name in self._splits if last or name in early[self.config.scoring]]
        splits = {name: self._splits[name] for name in due if name != "train"}
        scores, self._confusion = scoring.score(self.steps, state, self.batches, splits)
        return scores

    def _position(self, step: int) -> str:
        if self.config.epochs and not self.config.score_every:
            return f"epoch {step // self.batches.per_epoch}"
        return f"step {step}"

    def _save_if_due(self, checkpoint: Path, state: Arrays) -> None:
        if time.monotonic() >= self._next_save:
            arrays = dict(zip(self.steps.packing.paths, first_replica(state), strict=True))
            checkpoints.save(checkpoint, self.config, arrays, self.history)
            self._next_save = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS


def _in_words(scores: Scores) -> str:
    figures = [
        f"{name.replace('_', ' ')} {value:.4g}"
        for name, value in scores.items()
        if name not in ("step", "seconds")
    ]
    return "  ".join([*figures, f"{scores['seconds']:.1f} s"])
