"""`patterns`: Rprop against backpropagation, after Mushgil et al. 2015."""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from nrmsprop_bench import console, report
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.errors import require, require_non_negative, require_positive, require_seeds
from nrmsprop_bench.machine import environment
from nrmsprop_bench.machine.memory import require_memory
from nrmsprop_bench.patterns import perceptron, samples, tables
from nrmsprop_bench.patterns.numbers import Decimal
from nrmsprop_bench.patterns.samples import Problem, Samples

Problems = Callable[[np.ndarray], Problem]

_CURVE_POINTS = 60
_PLOTTED_CLASSES, _PLOTTED_SAMPLES, _PLOTTED_FEATURES = 3, 10, 30


@dataclass(frozen=True)
class Patterns:
    """Compare Rprop with backpropagation on simulated patterns, or on your own."""

    seeds: tuple[int, ...] = tuple(range(30))
    """A seed fixes the initial weights, and draws the simulated data."""
    epochs: int = 500
    """The most epochs that a run may take."""
    target_error: float = 0.002
    """The mean squared training error at which a run stops."""
    offset: float = 0.1
    """Added to the sigmoid's derivative. The study also runs without it."""
    noise: float = samples.DEFAULT_NOISE
    """Deviation of the noisy set's unstable features. The sweep adds half and twice this."""
    data: Path | None = None
    """Your own CSV or FANN file, in place of the simulated sets."""
    test_data: Path | None = None
    """Its test file. By default NAME.test beside NAME.train, or else 30% of each class."""
    label_column: str | None = None
    """Name or number of the CSV's labels. By default label, class or target, or else the last."""
    decimal: Decimal | None = None
    """The CSV's decimal mark, for a file in which it cannot be told."""
    keep_columns: tuple[str, ...] = ()
    """Names or numbers of CSV columns that are features, though they look like row numbers."""
    out: Path | None = None
    """Folder for the results. By default one under results/, named after the settings."""

    def run(self) -> None:
        require_seeds(self.seeds)
        for name in ("epochs", "target_error", "noise"):
            require_positive(name, getattr(self, name))
        require_non_negative("offset", self.offset)
        # Each seed keeps its error at every epoch, in several copies.
        require_memory(64 * self.epochs * len(self.seeds), "These runs", "Use fewer --epochs.")
        require(
            self.data
            or not (self.test_data or self.label_column or self.decimal or self.keep_columns),
            "--test-data, --label-column, --decimal and --keep-columns need --data.",
        )
        settings: dict[str, Any] = {
            key: getattr(self, key) for key in ("seeds", "epochs", "target_error", "offset")
        }
        if self.data is None:
            settings |= {"data": "simulated", "noise": self.noise}
            study = self._simulated
        else:
            train, test = tables.load(
                self.data, self.test_data, self.label_column, self.decimal, self.keep_columns
            )
            self._require_room(train, test)
            content = hashlib.sha256(b"".join(part.tobytes() for part in Problem.of(train, test)))
            settings |= {"data": self.data.stem, "data_digest": content.hexdigest()[:16]}
            study = functools.partial(self._own, self.data.stem, train, test)

        out = output.folder_for(self.out, settings, "patterns", settings["data"])
        with output.claimed(out, "patterns", settings):
            if (out / "patterns.json").exists():
                console.say("The study is already done.")
            else:
                about = {"settings": settings, "environment": environment.describe()}
                files.write_json(out / "patterns.json", {**about, **study()})
            report.write(out)

    def _require_room(self, train: Samples, test: Samples) -> None:
        features, rows = len(train.feature_names), len(train.labels) + len(test.labels)
        hidden, classes = perceptron.hidden_units(features), len(train.class_names)
        floats = 6 * (rows * (hidden + classes) + hidden * (features + classes))
        require_memory(4 * floats * len(self.seeds), "These runs", "Use fewer --seeds.")

    def _simulated(self) -> dict[str, Any]:
        def problems(noise: float, seeds: np.ndarray) -> Problem:
            each = [Problem.of(*samples.simulate(seed, noise).split(seed)) for seed in seeds]
            stacked: Problem = jax.tree.map(lambda *parts: np.stack(parts), *each)
            return stacked

        main = {"simple": 0.0, "noisy": self.noise}
        conditions = [(name, noise, x) for name, noise in main.items() for x in self._offsets()]
        conditions += [("sweep", self.noise * factor, self.offset) for factor in (0.5, 2)]
        return {
            "sets": [
                _described(name, *samples.simulate(self.seeds[0], noise).split(self.seeds[0]))
                for name, noise in main.items()
            ],
            "results": [
                {"set": name, "noise": noise, **result}
                for name, noise, offset in conditions
                for result in self._results(
                    f"{name}, noise {noise:g}", functools.partial(problems, noise), offset
                )
            ],
        }

    def _own(self, name: str, train: Samples, test: Samples) -> dict[str, Any]:
        problem = Problem.of(train, test)
        shown = train._replace(features=problem.train_inputs)
        return {
            "sets": [_described(name, shown, test)],
            "results": [
                {"set": name, "noise": None, **result}
                for offset in self._offsets()
                for result in self._results(name, lambda seeds: problem, offset)
            ],
        }

    def _offsets(self) -> list[float]:
        return sorted({self.offset, 0.0}, reverse=True)

    def _results(self, label: str, problems: Problems, offset: float) -> list[dict[str, Any]]:
        label = f"{label}, offset {offset:g}"
        console.say(label)
        seeds = np.array(self.seeds)
        # A fifth of the seeds at each of five rates: the search reuses the compiled program.
        search_seeds = np.tile(
            seeds[: -(-len(seeds) // perceptron.RATES_TRIED)], perceptron.RATES_TRIED
        )
        search_problem, problem = problems(search_seeds), problems(seeds)
        common = (offset, self.target_error, self.epochs)
        results = []
        methods = perceptron.METHODS
        for name, method in console.progress(methods.items(), len(methods), label):
            rates = np.repeat(method.rates, len(search_seeds) // perceptron.RATES_TRIED)
            search, _ = perceptron.train(method, search_problem, search_seeds, rates, *common)
            best = best_rate(search.errors, self.target_error)
            rates = np.full(len(seeds), method.rates[best])
            outcome, seconds = perceptron.train(method, problem, seeds, rates, *common)
            results.append(
                {
                    "offset": offset,
                    "method": name,
                    "rate": method.rates[best],
                    "rate_at_edge": best in (0, perceptron.RATES_TRIED - 1),
                    "seconds_per_epoch": seconds,
                    **summarised(outcome, self.target_error),
                }
            )
        return results


def best_rate(errors: np.ndarray, target: float) -> int:
    """The rate with the least mean log training error, which favours both fast and low."""
    logs = np.log(np.maximum(np.nan_to_num(errors, nan=1.0), target))
    return int(logs.reshape(perceptron.RATES_TRIED, -1).mean(axis=1).argmin())


def summarised(outcome: perceptron.Outcome, target: float) -> dict[str, Any]:
    errors = np.nan_to_num(outcome.errors.astype(float), nan=1.0)  # 1 is the worst error there is.
    epochs = errors.shape[1] - 1
    reached = errors <= target
    lowest = np.minimum.accumulate(errors, axis=1)
    stalled = lowest[:, -1] > 0.99 * lowest[:, int(0.8 * epochs)]
    sampled = np.unique(np.geomspace(1, epochs, _CURVE_POINTS).round().astype(int))
    quartiles = np.quantile(errors[:, sampled], [0.25, 0.5, 0.75], axis=0)
    return {
        "epochs_to_target": [int(row.argmax()) if row.any() else None for row in reached],
        "stuck": (stalled & ~reached.any(axis=1)).tolist(),
        "final_error": _rounded(errors[:, -1]),
        "train_accuracy": _rounded(outcome.train_accuracy),
        "test_accuracy": _rounded(outcome.test_accuracy),
        "curve_epochs": sampled.tolist(),
        "curve_quartiles": [_rounded(row) for row in quartiles],
    }


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _described(name: str, train: Samples, test: Samples) -> dict[str, Any]:
    """A set's sizes, and a few samples for the feature plot."""
    shown = train.features[:, :_PLOTTED_FEATURES]
    return {
        "name": name,
        "train": len(train.labels),
        "test": len(test.labels),
        "features": len(train.feature_names),
        "classes": len(train.class_names),
        "samples": {
            train.class_names[label]: list(
                map(_rounded, shown[train.labels == label][:_PLOTTED_SAMPLES])
            )
            for label in np.unique(train.labels)[:_PLOTTED_CLASSES].tolist()
        },
    }
