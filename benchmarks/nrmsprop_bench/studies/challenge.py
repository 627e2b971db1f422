"""The runs that settle whether a challenger beats another optimizer, in steps and in time."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from nrmsprop_bench import console
from nrmsprop_bench.judging import verdicts
from nrmsprop_bench.judging.duel import Duel
from nrmsprop_bench.judging.verdicts import Stages
from nrmsprop_bench.records import RunConfig, RunRecord
from nrmsprop_bench.studies.trainer import Trainer
from nrmsprop_bench.training import hosts


def settle(
    trainer: Trainer, ours: RunConfig, theirs: RunConfig, looks: Stages, margin: float
) -> list[RunRecord]:
    """Gives the runs at equal steps. The two take turns, so a machine's drift touches both."""
    finished: dict[RunConfig, RunRecord] = {}

    def against(rival: RunConfig) -> list[RunRecord]:
        while True:
            wanted = verdicts.runs_to_settle((rival, ours), looks, finished, margin)
            if finished.keys() >= set(wanted):
                return [finished[config] for config in wanted]
            finished.update({x: trainer.result(x) for x in wanted if x not in finished})

    def stretched_before() -> list[int]:
        configs = (*trainer.store.finished, *trainer.store.unfinished)
        return [x.length for x in configs if x.at_equal_time and x.optimizer == theirs.optimizer]

    runs = against(theirs)
    before: Sequence[int] = hosts.on_leader(stretched_before)
    if steps := before[0] if before else Duel(runs[1::2], runs[::2]).steps_in_our_time:
        console.say(f"{theirs.optimizer} takes {steps:,} steps in the time of {ours.optimizer}")
        scorings = max(len(run.epochs) for run in runs) or 1
        length: dict[str, Any] = {"steps": steps, "score_every": -(-steps // scorings)}
        against(dataclasses.replace(theirs, at_equal_time=True, epochs=None, **length))
    return [record for config, record in finished.items() if not config.at_equal_time]
