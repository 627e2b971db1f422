"""Which examples a step sees, and this host's share of them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from nrmsprop_bench.optimizers import Knobs
from nrmsprop_bench.records import RunConfig
from nrmsprop_bench.splits import OnDemand, Rows


class Batch(NamedTuple):
    """One host's share, with a leading axis of devices. Padding has weight 0."""

    examples: Any
    weights: Any
    rows: Any


@dataclass(frozen=True)
class Batches:
    """With `whole_only`, an epoch leaves out the examples that would make a short batch."""

    split: OnDemand
    size: int
    device_count: int
    whole_only: bool = False

    @classmethod
    def of(cls, config: RunConfig, split: OnDemand, device_count: int) -> "Batches":
        return cls(split, config.batch_size, device_count, whole_only=not config.epochs)

    def steps_of(self, config: RunConfig) -> int:
        return config.steps or config.length * self.per_epoch

    def knobs_of(self, config: RunConfig) -> Knobs:
        steps = self.steps_of(config)
        return Knobs(config.learning_rate, config.weight_decay, steps, steps / self.per_epoch)

    @property
    def per_epoch(self) -> int:
        whole, rest = divmod(len(self.split), self.size)
        return max(1, whole) if self.whole_only else whole + bool(rest)

    def shuffled(self, seed: int, first_step: int = 0) -> Iterator[Batch]:
        """The batches of one epoch after another, each in an order of its own."""
        first_epoch, skipped = divmod(first_step, self.per_epoch)
        for epoch in itertools.count(first_epoch):
            order = np.random.default_rng([seed, epoch]).permutation(self.split.rows)
            yield from self._of(order, skipped if epoch == first_epoch else 0)

    def in_order(self) -> Iterator[Batch]:
        return self._of(self.split.rows, 0)

    def _of(self, order: Rows, skipped: int) -> Iterator[Batch]:
        """A short last batch is filled up with real examples from the start of `order`.

        They count in no loss or score, and BatchNorm sees a full batch on any number of devices.
        """
        hosts = jax.process_count()
        share, shape = self.size // hosts, (self.device_count // hosts, -1)
        own = jax.process_index() * share + np.arange(share)
        for step in range(skipped, self.per_epoch):
            places = step * self.size + own
            rows = order[places % len(order)]
            batch = Batch(self.split.make(rows), np.float32(places < len(order)), rows)
            yield jax.tree.map(lambda x: np.reshape(x, (*shape, *np.shape(x)[1:])), batch)
