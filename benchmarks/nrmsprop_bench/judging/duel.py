"""A challenger against the user's optimizer, at equal steps and at equal time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nrmsprop_bench.judging import verdicts
from nrmsprop_bench.judging.verdicts import Verdict
from nrmsprop_bench.records import RunRecord

_SAME_TIME = 1.05
_ORDER = ("worse", "equivalent", "inconclusive", "better")


class Duel(NamedTuple):
    """`stretched` holds their runs whose length was set to take as long as ours."""

    ours: Sequence[RunRecord]
    theirs: Sequence[RunRecord]
    stretched: Sequence[RunRecord] = ()
    margin: float = verdicts.MARGIN

    @property
    def at_equal_steps(self) -> Verdict:
        return verdicts.judge(self.ours, self.theirs, self.margin)

    @property
    def against_stretched(self) -> Verdict:
        return verdicts.judge(self.ours, self.stretched, self.margin)

    @property
    def at_equal_time(self) -> Verdict | None:
        """`None` if the times differ, and the runs that would tell were not made.

        More steps may only overfit, and whoever has time for them may as well stop sooner. So they
        cannot improve a slower challenger's verdict.
        """
        steps = self.at_equal_steps
        if not self.stretched:
            return None if self.steps_in_our_time else steps
        time = self.against_stretched
        is_longer = self.stretched[0].total_steps > self.theirs[0].total_steps
        return min(time, steps, key=lambda x: _ORDER.index(x.kind)) if is_longer else time

    @property
    def steps_in_our_time(self) -> int | None:
        """`None` if one never finished, the times are alike, or we are slower and worse."""
        if self.stretched:
            return self.stretched[0].total_steps
        ratio = time_ratio(self.ours, self.theirs)
        if ratio is None or 1 / _SAME_TIME <= ratio <= _SAME_TIME:
            return None
        if ratio > 1 and self.at_equal_steps.kind == "worse":
            return None
        return max(1, round(ratio * self.theirs[0].total_steps))


def time_ratio(ours: Sequence[RunRecord], theirs: Sequence[RunRecord]) -> float | None:
    """Of the median seconds of training, over the runs that finished."""
    a, b = ([run.seconds for run in runs if run.status == "finished"] for runs in (ours, theirs))
    return float(np.median(a) / np.median(b)) if a and b else None
