"""A study's runs in Optuna, which any number of workers work through.

No worker waits or keeps a heartbeat. Each takes a run that nobody has started and, when there is
none, one that is not finished: its worker may have died. The first result for a run counts.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import optuna
from optuna.distributions import FloatDistribution
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from nrmsprop_bench.disk import files
from nrmsprop_bench.records import RunConfig, RunRecord
from nrmsprop_bench.studies.storage import reconnecting

_LONGEST_ATTRIBUTE = 30_000  # MySQL's TEXT holds 65,535 bytes, and escaping can double a text.


class Claim(NamedTuple):
    config: RunConfig
    trial_id: int


class TrialQueue:
    """Of `names`, it takes the first that the storage has, or else the last."""

    @reconnecting
    def __init__(self, storage: BaseStorage, names: Sequence[str], maximise: bool) -> None:
        stored = optuna.get_all_study_names(storage)
        name = next((name for name in names if f"{name}-trials" in stored), names[-1])
        self._studies = {
            is_trial: optuna.create_study(
                storage=storage,
                study_name=f"{name}-{'trials' if is_trial else 'runs'}",
                direction="maximize" if maximise else "minimize",
                sampler=optuna.samplers.RandomSampler(),  # Never consulted: we fix the points.
                load_if_exists=True,
            )
            for is_trial in (True, False)
        }
        self._storage = storage
        self._results: dict[RunConfig, RunRecord] = {}
        self._read: set[tuple[bool, int]] = set()
        self._refresh()

    @reconnecting
    def exchange(self, own: Mapping[RunConfig, RunRecord]) -> list[RunRecord]:
        """Adds the records that the storage lacks, and gives those that `own` lacks."""
        self._refresh()
        for config, record in own.items():
            if config not in self._results:
                self.finish(self._start(config), record)
        return [record for config, record in self._results.items() if config not in own]

    @reconnecting
    def has(self, config: RunConfig) -> bool:
        self._refresh()
        return config in self._results

    @reconnecting
    def claim(self, waiting: Sequence[RunConfig]) -> Claim | None:
        """`None` if another worker chose the same run at once: the earlier keeps it."""
        started = {t.user_attrs.get("run") for kind in self._studies for t in self._trials(kind)}
        config = min(waiting, key=lambda config: config.name in started)
        claim = self._start(config)
        same = [t for t in self._trials(config.is_trial) if t.user_attrs.get("run") == config.name]
        if config.name not in started and same[0].number < self._number(claim):
            self.give_up(claim)
            return None
        return claim

    @reconnecting
    def give_up(self, claim: Claim) -> None:
        self._end(claim, None)

    @reconnecting
    def finish(self, claim: Claim, record: RunRecord) -> None:
        if not self.has(claim.config):
            for key, value in _attributes(record).items():
                self._storage.set_trial_user_attr(claim.trial_id, key, value)
        self._end(claim, record.final_score("validation"))

    def _start(self, config: RunConfig) -> Claim:
        """The trial is named as it is made, so no other worker can see it without its name."""
        point = {"learning_rate": config.learning_rate, "weight_decay": config.weight_decay}
        template = optuna.create_trial(
            state=TrialState.RUNNING,
            params=point,
            distributions={key: FloatDistribution(x, x) for key, x in point.items()},
            user_attrs={"run": config.name},
        )
        study_id = self._storage.get_study_id_from_name(self._studies[config.is_trial].study_name)
        return Claim(config, self._storage.create_new_trial(study_id, template))

    def _number(self, claim: Claim) -> int:
        return self._storage.get_trial_number_from_id(claim.trial_id)

    def _end(self, claim: Claim, score: float | None) -> None:
        state = TrialState.FAIL if score is None else TrialState.COMPLETE
        study = self._studies[claim.config.is_trial]
        study.tell(self._number(claim), score, state, skip_if_finished=True)

    def _trials(self, is_trial: bool) -> list[FrozenTrial]:
        return self._studies[is_trial].get_trials(deepcopy=False)

    def _refresh(self) -> None:
        for kind in self._studies:
            for trial in self._trials(kind):
                if "record" in trial.user_attrs and (kind, trial.number) not in self._read:
                    record = _record(trial.user_attrs)
                    self._results.setdefault(record.config, record)
                    self._read.add((kind, trial.number))


def _attributes(record: RunRecord) -> dict[str, Any]:
    """A long record goes in parts. `record` comes last, as it marks the whole as written."""
    content = files.with_format(record.to_dict())
    text = json.dumps(content)
    if len(text) <= _LONGEST_ATTRIBUTE:
        return {"record": content}
    starts = range(0, len(text), _LONGEST_ATTRIBUTE)
    parts = {f"part{n}": text[at : at + _LONGEST_ATTRIBUTE] for n, at in enumerate(starts)}
    return {**parts, "record": files.with_format({"parts": len(parts)})}


def _record(attributes: Mapping[str, Any]) -> RunRecord:
    content = attributes["record"]
    if "parts" in content:
        content = json.loads("".join(attributes[f"part{n}"] for n in range(content["parts"])))
    return RunRecord.from_stored(content, "The tuning study")
