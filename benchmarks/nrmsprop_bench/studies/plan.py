"""Which runs a tuning study wants, given those that it has."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nrmsprop_bench import search
from nrmsprop_bench.judging import verdicts, winners
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.judging.verdicts import Stages
from nrmsprop_bench.records import RunConfig, RunRecord
from nrmsprop_bench.studies.bench import Bench
from nrmsprop_bench.studies.store import Store


class Limits(NamedTuple):
    """What one optimizer's search may spend, and what it must leave as it is."""

    trials: int
    seconds: float | None
    hold_decay: bool
    hold_schedule: bool

    def allow_more_than(self, trials: Sequence[RunRecord]) -> bool:
        spent = sum(trial.seconds for trial in trials)
        return len(trials) < self.trials and spent < (self.seconds or math.inf)


@dataclass(frozen=True)
class Plan:
    """With no `short` lengths given, only the leader of a pair is rerun at shorter ones."""

    bench: Bench
    base: RunConfig
    first_rate: float | None
    limits: Limits
    looks: Stages
    margin: float
    short: Sequence[int] | None

    def study(self, store: Store) -> Tuned:
        trials = [record for config, record in store.finished.items() if config.is_trial]
        reruns = [record for config, record in store.finished.items() if not config.is_trial]
        settings = self.limits.hold_decay, self.base.length, self.margin
        return Tuned(self.base.optimizer, trials, reruns, *settings)

    def waiting(self, store: Store) -> list[RunConfig]:
        """Each optimizer's next trial or its finalists' reruns, then what the winners need."""
        study, wanted, settled = self.study(store), [], {}
        for name in self.bench.contenders:
            due = self._next_trial(name, study, store) or self._finals(name, study)
            wanted += due
            if store.finished.keys() >= set(due) and (winner := self.winner(name, study)):
                settled[name] = winner
        for name, winner in settled.items():
            wanted += [x for length in self.short or () for x in self._reruns(winner, length)]
            if name != study.baseline and study.baseline in settled and self.looks[0]:
                wanted += self._for_pair(study, store, settled[study.baseline], winner)
        return [config for config in dict.fromkeys(wanted) if config not in store.finished]

    def winner(self, name: str, study: Tuned) -> RunConfig | None:
        if study.trials_of(name) and name in study.winners:
            return study.winners[name].config
        is_unsearched = self.bench.contenders[name].schedules_itself
        return self.bench.config(self.base, name) if is_unsearched else None

    def _next_trial(self, name: str, study: Tuned, store: Store) -> list[RunConfig]:
        contender, own = self.bench.contenders[name], study.trials_of(name)
        rate = float(self.first_rate or contender.first_rate)
        first = self.bench.config(self.base, name, learning_rate=rate)
        if contender.schedules_itself:
            return [x for x in self.bench.epochs_trials(first) if x not in store.finished][:1]
        begun = (x for x in store.unfinished if x.is_trial and x.optimizer == name)
        is_held = self.limits.hold_schedule or contender.warms_up
        changes = [*[search.LINEAR] * (not is_held), *contender.changes]
        trial = next(begun, None) or search.next_trial(first, own, changes, self.limits.hold_decay)
        return [trial] if trial and self.limits.allow_more_than(own) else []

    def _finals(self, name: str, study: Tuned) -> list[RunConfig]:
        best = [trial.config for trial in winners.finalists(study.trials_of(name))]
        configs = filter(None, [*best, self.winner(name, study)])
        return [x for config in configs for x in self._reruns(config, self.base.length)]

    def _reruns(self, config: RunConfig, length: int) -> list[RunConfig]:
        return [winners.rerun(config.with_length(length), seed) for seed in self.looks[0]]

    def _for_pair(self, study: Tuned, store: Store, *pair: RunConfig) -> Iterator[RunConfig]:
        """More seeds while the verdict is in doubt, and then the leader's shorter schedules."""
        if not any(study.open_sides(config.optimizer) for config in pair):
            both = winners.rerun(pair[0], 0), winners.rerun(pair[1], 0)
            runs = verdicts.runs_to_settle(both, self.looks, store.finished, self.margin)
            yield from runs
            if not store.finished.keys() >= set(runs):
                return
        ladder = filter(None, (self.base.length // 2, self.base.length // 4))
        for length in ladder if self.short is None else ():
            for ours, theirs in itertools.permutations(pair):
                share = study.share_of_steps(ours.optimizer, theirs.optimizer)
                if share and share.bound == "at most":
                    yield from (runs := self._reruns(ours, length))
                    if not store.finished.keys() >= set(runs):
                        return
