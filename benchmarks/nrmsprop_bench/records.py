"""What a run is asked to do, and what came of it. These classes are the stored format."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from nrmsprop_bench.disk import files, format1
from nrmsprop_bench.errors import UserError
from nrmsprop_bench.metric import Metric

Scoring = Literal["test", "validation", "validation_then_test"]
Scores = dict[str, Any]
"""One scoring: `step`, the training `seconds` since the last, and each `SPLIT_FIGURE`."""

_STORED_ONLY_IF_SET = ("steps", "score_every", "form", "at_equal_time")
_LONGEST_NAME = 120


@dataclass(frozen=True)
class RunConfig:
    """A run's settings. Its length is `epochs` or `steps`, and `options` are the workload's.

    `schedule` is `constant`, `cosine`, `linear`, the user's `custom` one, `none` for an optimizer
    that warms itself up, or an optimizer's `own`. With `own`, the rate is stored as 1 and the decay
    as 0, and neither was passed on. A run `at_equal_time` has the steps that take as long as a
    challenger's run.
    """

    dataset: str
    model: str
    optimizer: str
    seed: int
    epochs: int | None = None
    batch_size: int = 128
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    schedule: str = "constant"
    scoring: Scoring = "test"
    data_digest: str = ""
    steps: int | None = None
    score_every: int | None = None
    form: str | None = None
    at_equal_time: bool | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "RunConfig":
        own = {each.name for each in dataclasses.fields(cls)}
        options = {key: value for key, value in content.items() if key not in own}
        return cls(**{key: content[key] for key in own & content.keys()}, options=options)

    def to_dict(self) -> dict[str, Any]:
        left_out = {"options", *(key for key in _STORED_ONLY_IF_SET if getattr(self, key) is None)}
        return {**{k: v for k, v in vars(self).items() if k not in left_out}, **self.options}

    def settings(self, *left_out: str) -> dict[str, Any]:
        """The settings that the runs of one study share."""
        own = {"optimizer", "seed", *left_out}
        return {key: value for key, value in self.to_dict().items() if key not in own}

    @property
    def length(self) -> int:
        return self.epochs or self.steps or 0

    def with_length(self, length: int) -> "RunConfig":
        if self.epochs:
            return dataclasses.replace(self, epochs=length)
        return dataclasses.replace(self, steps=length)

    def untuned(self) -> "RunConfig":
        return dataclasses.replace(self, learning_rate=1.0, weight_decay=0.0, schedule="own")

    @property
    def is_untuned(self) -> bool:
        return self.schedule == "own"

    @property
    def is_trial(self) -> bool:
        return self.scoring == "validation"

    @property
    def name(self) -> str:
        """Tells the runs of one study apart, and is safe as a file name."""
        parts = [file_name(self.optimizer), f"seed{self.seed}"]
        parts += ["equal_time"] if self.at_equal_time else []
        if self.scoring != "test":
            parts += [f"length{self.length}", f"rate{self.learning_rate}"]
            parts += [f"decay{self.weight_decay}", *filter(None, [self.form])]
            parts += [self.schedule] * (self.schedule == "linear")
        return "-".join(parts)


def file_name(optimizer: str) -> str:
    name = quote(optimizer, safe="")
    name = "%2E" + name[1:] if name.startswith(".") else name
    if len(name) <= _LONGEST_NAME:
        return name
    return name[:_LONGEST_NAME] + hashlib.sha256(name.encode()).hexdigest()[:8]


class Digests(NamedTuple):
    """What a run computed. Digests can be compared only under one set of versions."""

    versions: str
    workload: str
    optimizer: str


@dataclass(frozen=True)
class RunRecord:
    """What came of a run. It is stored as JSON with these keys, and `format`.

    Attributes:
        config: Every setting, and a digest of the data.
        status: A diverged run keeps the scorings that were finite.
        epochs: For each scoring, the `step`, the training `seconds` since the last, and each
            scored split's figures, such as `test_loss` and `test_accuracy` (0 to 1).
        confusion: The final test counts. Rows are true classes.
        class_names: Those of the rows of `confusion`.
        examples: The size of each split.
        parameters: How many weights are trained.
        steps_per_epoch: The steps in one pass over the training split.
        environment: Versions, devices, matrix precision, compile seconds and peak memory.
        metric: The figure that ranks the runs.
        digests: What the run computed. Format 1 has none.
    """

    config: RunConfig
    status: Literal["finished", "diverged"]
    epochs: list[Scores]
    confusion: list[list[int]] | None
    class_names: list[str]
    examples: dict[str, int]
    parameters: int
    steps_per_epoch: int
    environment: dict[str, Any]
    metric: Metric
    digests: Digests | None

    @classmethod
    def from_stored(cls, stored: Any, origin: object) -> "RunRecord":
        content = files.without_format(stored, origin)
        try:
            if stored["format"] == 1:
                content = format1.record(content)
            parsed = {
                "config": RunConfig.from_dict(content["config"]),
                "metric": Metric(**content["metric"]),
                "digests": content["digests"] and Digests(**content["digests"]),
            }
            return cls(**{**content, **parsed})
        except (KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{origin} is not a run record: {error}") from error

    def to_dict(self) -> dict[str, Any]:
        return {
            **vars(self),
            "config": self.config.to_dict(),
            "metric": dataclasses.asdict(self.metric),
            "digests": self.digests and self.digests._asdict(),
        }

    @property
    def total_steps(self) -> int:
        return self.config.steps or self.config.length * self.steps_per_epoch

    @property
    def seconds(self) -> float:
        """Of training, without compiling and scoring."""
        return float(sum(entry["seconds"] for entry in self.epochs))

    def scores(self, split: str) -> list[float | None]:
        """The metric at each scoring, or `None` where that split was not scored."""
        return [entry.get(f"{split}_{self.metric.name}") for entry in self.epochs]

    def final_score(self, split: str) -> float | None:
        """The metric at the end, or `None` if the run diverged or that split was not scored."""
        return self.scores(split)[-1] if self.status == "finished" else None


def write_record(path: Path, record: RunRecord) -> None:
    files.write_json(path, record.to_dict())


def read_record(path: Path) -> RunRecord:
    return RunRecord.from_stored(files.parse_json(path), path)


def read_records(folder: Path) -> list[RunRecord]:
    records = [read_record(path) for path in sorted(folder.glob("[!.]*.json"))]
    return sorted(records, key=lambda record: (record.config.optimizer, record.config.seed))


def differences(stored: dict[str, Any], wanted: dict[str, Any]) -> str:
    """Names the settings that differ. It is empty if none do."""
    return "; ".join(
        f"{key} is {stored.get(key)!r}, not {wanted.get(key)!r}"
        for key in {**stored, **wanted}
        if stored.get(key) != wanted.get(key)
    )


def final_scores(records: Iterable[RunRecord], split: str) -> dict[int, float]:
    """The scaled score of each seed that finished."""
    return {
        record.config.seed: score * record.metric.scale
        for record in records
        if (score := record.final_score(split)) is not None
    }


def by_optimizer(records: Iterable[RunRecord]) -> dict[str, list[RunRecord]]:
    groups: dict[str, list[RunRecord]] = {}
    for record in records:
        groups.setdefault(record.config.optimizer, []).append(record)
    return groups
