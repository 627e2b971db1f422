"""The adaptive search of one optimizer. Its next trial depends on its finished trials alone."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from nrmsprop_bench.judging.winners import best_trials
from nrmsprop_bench.records import RunConfig, RunRecord

FIRST_DECAY = 0.1
RATE_FACTOR = 1.5
DECAY_FACTOR = 4
LINEAR = "linear decay"  # A change to the schedule. The others are changes to the form.

_NEAR = 2.001  # The widest gap in rate that still brackets a winner.
_LEAST_SHRINKAGE = 0.02  # A decay that would shrink the weights less over a run is tried as 0.
# Over many passes there are two good regions, and worse scores between them. A low rate stops
# early, and a high one with a strong decay forgets. These are factors on the first rate, and the
# decay's e-folds over the run.
_MANY_PASSES = 3
_LOW_RATES = (1 / 5, 1 / 25)
_HIGH_RATE, _STRONG_DECAYS = 2, (6, 24)


def open_sides(winner: RunConfig, trials: Sequence[RunRecord], hold_decay: bool) -> list[str]:
    """The sides of the winner that lack a trial which differs from it in that setting alone."""
    rate, decay = winner.learning_rate, winner.weight_decay
    configs = (trial.config for trial in trials)
    tried = [c for c in configs if (c.form, c.schedule) == (winner.form, winner.schedule)]
    rates = [each.learning_rate for each in tried if each.weight_decay == decay]
    decays = [each.weight_decay for each in tried if each.learning_rate == rate]
    closed = {
        "higher rate": any(1 < other / rate <= _NEAR for other in rates),
        "lower rate": any(1 < rate / other <= _NEAR for other in rates),
        "higher decay": hold_decay or max(decays) > decay,
        "lower decay": hold_decay or decay == 0 or min(decays) < decay,
    }
    return [side for side, is_closed in closed.items() if not is_closed]


def next_trial(
    first: RunConfig, trials: Sequence[RunRecord], changes: Sequence[str], hold_decay: bool
) -> RunConfig | None:
    """The next point to try, or `None` once the winner has a worse trial on every side.

    Each of the `changes` is tried once, at the best rate so far.
    """
    if not trials:
        return first
    best = best_trials(trials).get(first.optimizer)
    if best is None:
        lowest = min(trial.config.learning_rate for trial in trials)
        return _at(first, lowest / RATE_FACTOR**4, first.weight_decay)
    tried = {trial.config for trial in trials}
    wanted = itertools.chain(
        _both_regions(first, best, hold_decay), _neighbours(best, trials, changes, hold_decay)
    )
    return next((config for config in wanted if config not in tried), None)


def _both_regions(first: RunConfig, run: RunRecord, hold_decay: bool) -> Iterator[RunConfig]:
    if run.total_steps < _MANY_PASSES * run.steps_per_epoch:
        return
    for factor in _LOW_RATES:
        yield _at(first, factor * first.learning_rate, first.weight_decay)
    rate = _HIGH_RATE * first.learning_rate
    for folds in () if hold_decay else _STRONG_DECAYS:
        yield _at(first, rate, 2 * folds / (rate * run.total_steps))  # A schedule's mean is ½.


def _neighbours(
    best: RunRecord, trials: Sequence[RunRecord], changes: Sequence[str], hold_decay: bool
) -> Iterator[RunConfig]:
    winner = best.config
    rate, decay = winner.learning_rate, winner.weight_decay
    sides = open_sides(winner, trials, hold_decay)
    rates = {trial.config.learning_rate for trial in trials}
    # Beyond all that it has tried, the search takes double strides, and fills in afterwards.
    stride = RATE_FACTOR ** (2 if len(rates) > 1 and rate in (min(rates), max(rates)) else 1)
    if "higher rate" in sides:
        yield _at(winner, rate * (stride if rate == max(rates) else RATE_FACTOR), decay)
    if "lower rate" in sides:
        further = rate == min(rates) and len(rates) > 2
        yield _at(winner, rate / (stride if further else RATE_FACTOR), decay)
    for change in changes:
        if not any(_with(trial.config, change) == trial.config for trial in trials):
            yield _with(winner, change)

    least = _LEAST_SHRINKAGE / (rate * best.total_steps)
    if "higher decay" in sides:
        yield _at(winner, rate, DECAY_FACTOR * (decay or float(f"{least:.0e}")))
    if "lower decay" in sides:
        yield _at(winner, rate, decay / DECAY_FACTOR if decay / DECAY_FACTOR >= least else 0.0)


def _with(config: RunConfig, change: str) -> RunConfig:
    if change == LINEAR:
        return dataclasses.replace(config, schedule="linear")
    parts = {part.partition("=")[0]: part for part in [*(config.form or "").split("+"), change]}
    return dataclasses.replace(config, form="+".join(filter(None, parts.values())))


def _at(config: RunConfig, rate: float, decay: float) -> RunConfig:
    # Rounded, so that machines agree. What is not being changed must keep all of its digits.
    rate = rate if rate == config.learning_rate else float(f"{rate:.3g}")
    decay = decay if decay == config.weight_decay else float(f"{decay:.3g}")
    return dataclasses.replace(config, learning_rate=rate, weight_decay=decay)
