"""A fixed list of runs in an Optuna study, which any number of workers work through.

No worker waits or keeps a heartbeat. Each takes a run that nobody has started and, when there is
none, one that is not finished: its worker may have died. The first result for a run counts.
"""

import dataclasses
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import optuna
from optuna.distributions import FloatDistribution
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from nrmsprop_bench import files
from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.records import RunConfig, RunRecord

optuna.logging.set_verbosity(optuna.logging.ERROR)

_CONNECT_ATTEMPTS = 4


class FinishedElsewhere(Exception):
    """Another worker has finished the run that this one is on."""


def open_storage(url: str | None, out: Path) -> BaseStorage:
    if url is None:
        return _journal(out / "optuna.log")
    for attempt in range(1, _CONNECT_ATTEMPTS + 1):
        try:
            return RDBStorage(url)
        except Exception as error:
            # Workers that start together race to create the tables, and the losers must retry.
            if attempt == _CONNECT_ATTEMPTS:
                cause = str(error).partition("\n")[0]
                raise UserError(f"Cannot open the database of --storage: {cause}") from error
            time.sleep(0.5 * attempt)
    raise AssertionError


def _journal(path: Path) -> BaseStorage:
    # We hold the folder's lock, so a lock or half a line here is from a process that died.
    Path(f"{path}.lock").unlink(missing_ok=True)
    if path.exists():
        with path.open("r+b") as file:
            file.truncate(file.read().rfind(b"\n") + 1)
    return JournalStorage(JournalFileBackend(str(path)))


class TrialQueue:
    def __init__(self, storage: BaseStorage, name: str, maximise: bool) -> None:
        self._study = optuna.create_study(
            storage=storage,
            study_name=name,
            direction="maximize" if maximise else "minimize",
            sampler=optuna.samplers.RandomSampler(),  # Never consulted: the list fixes the points.
            load_if_exists=True,
        )

    def finish(
        self,
        runs: Mapping[str, RunConfig],
        train: Callable[[str, RunConfig, Callable[[], None]], RunRecord],
        on_stored: Callable[[str, RunRecord], None],
    ) -> dict[str, RunRecord]:
        """Returns every run's record. `train` calls its last argument after each epoch."""
        reported: set[str] = set()
        while True:
            results = self._results()
            for name in runs.keys() & results.keys() - reported:
                require(
                    results[name].config == runs[name],
                    f"The study's {name} was run with other settings. Start a new study.",
                )
                on_stored(name, results[name])
                reported.add(name)
            waiting = [name for name in runs if name not in results]
            if not waiting:
                return {name: results[name] for name in runs}
            started = {trial.user_attrs.get("run") for trial in self._trials()}
            name = min(waiting, key=started.__contains__)
            self._attempt(name, runs[name], train, is_first_claim=name not in started)

    def _attempt(
        self,
        name: str,
        config: RunConfig,
        train: Callable[[str, RunConfig, Callable[[], None]], RunRecord],
        is_first_claim: bool,
    ) -> None:
        def stop_if_finished() -> None:
            if any("record" in trial.user_attrs for trial in self._trials_of(name)):
                raise FinishedElsewhere

        point = {"learning_rate": config.learning_rate, "weight_decay": config.weight_decay}
        trial = self._study.ask({key: FloatDistribution(x, x) for key, x in point.items()})
        trial.set_user_attr("run", name)
        claims = [other.number for other in self._trials_of(name)]
        try:
            if is_first_claim and min(claims) < trial.number:
                raise FinishedElsewhere  # Two workers chose it at once; the earlier keeps it.
            record = train(name, config, stop_if_finished)
            stop_if_finished()
        except FinishedElsewhere:
            self._study.tell(trial, state=TrialState.FAIL)
            return
        trial.set_user_attr("record", files.with_format(dataclasses.asdict(record)))
        score = record.final_score("validation")
        self._study.tell(trial, score, TrialState.FAIL if score is None else TrialState.COMPLETE)

    def _trials(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False)

    def _trials_of(self, name: str) -> list[FrozenTrial]:
        return [trial for trial in self._trials() if trial.user_attrs.get("run") == name]

    def _results(self) -> dict[str, RunRecord]:
        results = {}
        for trial in reversed(self._trials()):
            if "record" in trial.user_attrs:
                content = files.without_format(trial.user_attrs["record"], "The tuning study")
                results[trial.user_attrs["run"]] = RunRecord.from_dict(content)
        return results
