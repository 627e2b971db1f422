"""Gives a run's record: the stored one, or that of training it."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nrmsprop_bench import console
from nrmsprop_bench.records import Digests, RunConfig, RunRecord
from nrmsprop_bench.studies.bench import Bench, OnScore
from nrmsprop_bench.studies.result import save_weights, weights_file
from nrmsprop_bench.studies.store import Store
from nrmsprop_bench.training import hosts


@dataclass
class Trainer:
    """Every host calls it alike. Only the leader touches the folder, which it must have claimed."""

    bench: Bench
    folder: Path
    digests: Mapping[str, Digests]
    on_score: OnScore | None
    keep_weights: bool

    @functools.cached_property
    def store(self) -> Store:
        return Store(self.folder, self.digests)

    def result(self, config: RunConfig) -> RunRecord:
        record = self.unless(lambda: False, config)
        assert record
        return record

    def unless(self, is_superfluous: Callable[[], bool], config: RunConfig) -> RunRecord | None:
        """It asks at each scoring. A run whose weights are wanted and absent is trained again."""
        stored: RunRecord | None
        stored, checkpoint = hosts.on_leader(functools.partial(self._find, config))
        if stored:
            console.say(f"{config.optimizer} seed {config.seed}: already done")
            return stored
        run = self.bench.run(config)
        for scores in run.train(checkpoint):
            if self.on_score and hosts.is_leader():
                self.on_score(config, scores)
            if is_superfluous():
                return None
        record = self.bench.record(run, self.digests)
        weights = run.weights() if self._keeps(record) else None
        return hosts.on_leader(functools.partial(self._add, record, weights))

    def _keeps(self, record: RunRecord) -> bool:
        config = record.config
        is_final = config.length == self.bench.base.length and not config.at_equal_time
        return (
            self.keep_weights and is_final and not config.is_trial and record.status == "finished"
        )

    def _find(self, config: RunConfig) -> tuple[RunRecord | None, Path]:
        self.store.require_free(config)
        record = self.store.finished.get(config)
        if record and self._keeps(record) and not weights_file(self.folder, config).exists():
            record = None
        return record, self.store.checkpoint(config)

    def _add(self, record: RunRecord, weights: list[Any] | None) -> RunRecord:
        if weights:
            save_weights(self.folder, record.config, weights)
        self.store.add(record)
        return self.store.finished[record.config]
