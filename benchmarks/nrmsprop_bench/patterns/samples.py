"""Feature vectors with class labels, and the simulator of Mushgil et al. 2015."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nrmsprop_bench.workloads.splitting import held_out_mask

TEST_SHARE = 0.3
CLASSES = SAMPLES = FEATURES = 10

# The paper gives no parameters. These were fixed before any method was run.
_STABLE_DEVIATION = 0.02
_UNSTABLE = slice(4, 7)
_OVERLAPPING = slice(7, 10)
DEFAULT_NOISE = 0.3

_FARTHEST = 1e6  # In deviations. It saturates any sigmoid, and stays finite in float32.


class Samples(NamedTuple):
    features: NDArray[np.float64]
    labels: NDArray[np.int64]
    class_names: Sequence[str]
    feature_names: Sequence[str]

    def rows(self, mask: NDArray[np.bool_]) -> "Samples":
        return self._replace(features=self.features[mask], labels=self.labels[mask])

    def split(self, seed: int) -> tuple["Samples", "Samples"]:
        held = held_out_mask(self.labels, TEST_SHARE, np.random.default_rng(seed))
        return self.rows(~held), self.rows(held)


class Problem(NamedTuple):
    """Standardised inputs and one-hot targets."""

    train_inputs: Any
    train_targets: Any
    test_inputs: Any
    test_targets: Any

    @classmethod
    def of(cls, train: Samples, test: Samples) -> "Problem":
        # Dividing by the largest size first keeps the squares of any float64 in range.
        size = np.abs(train.features).max(axis=0)
        size[size == 0] = 1
        mean, deviation = (train.features / size).mean(axis=0), (train.features / size).std(axis=0)
        deviation[np.ptp(train.features / size, axis=0) == 0] = np.inf  # A constant gives 0.

        def arrays(samples: Samples) -> tuple[Any, Any]:
            inputs = np.clip((samples.features / size - mean) / deviation, -_FARTHEST, _FARTHEST)
            targets = samples.labels[:, None] == np.arange(len(samples.class_names))
            return inputs.astype(np.float32), targets.astype(np.float32)

        return cls(*arrays(train), *arrays(test))


def numbered(word: str, count: int) -> list[str]:
    return [f"{word} {number + 1}" for number in range(count)]


def simulate(seed: int, noise: float) -> Samples:
    """The simple set at noise 0, and the noisy set above it.

    Each class has a centre drawn from the unit cube. Noise scatters three features, and for three
    others it draws the centres together until the classes overlap.
    """
    rng = np.random.default_rng(seed)
    centres = rng.uniform(size=(CLASSES, FEATURES))
    centres[:, _OVERLAPPING] = 0.5 + (centres[:, _OVERLAPPING] - 0.5) / (1 + 10 * noise)
    deviations = np.full(FEATURES, _STABLE_DEVIATION)
    deviations[_UNSTABLE] += noise
    deviations[_OVERLAPPING] += noise / 3
    labels = np.repeat(np.arange(CLASSES), SAMPLES)
    features = centres[labels] + deviations * rng.normal(size=(len(labels), FEATURES))
    return Samples(features, labels, numbered("class", CLASSES), numbered("feature", FEATURES))
