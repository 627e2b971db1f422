"""One job's losses: an optimizer's, and AdamW's at its customary rate and at its best of five."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nrmsprop_bench.field.job import Job, Maker
from nrmsprop_bench.optimizers import schedules

_TRIED_RATES = 5
_SOLVED = 1e-6  # A loss under this share of the untrained one counts as no better.


class Outcome(NamedTuple):
    """Losses are geometric means over the seeds, and infinite if any seed's is not finite."""

    ours: float
    customary: float
    tuned: float
    tuned_rate: float


def _adamw(rate: Any, is_scheduled: Any, steps: int) -> optax.GradientTransformation:
    def schedule(step: jax.Array) -> Any:
        falling = schedules.FACTORS["linear"](step, jnp.asarray(steps))
        return rate * jnp.where(is_scheduled, falling, 1)

    return optax.adamw(schedule)


def losses(job: Job, make: Maker, seeds: int) -> Any:
    keys = jax.random.split(jax.random.key(0), seeds)
    return jax.vmap(functools.partial(job.train, make))(keys)


def best_rate(loss_at: Callable[[float], float], customary: float) -> float:
    """It climbs by factors of 3, and then fills in."""
    tried = {level: loss_at(customary * 3**level) for level in (0.0, 1.0, 2.0)}
    while len(tried) < _TRIED_RATES:
        best = min(tried, key=tried.__getitem__)
        level = next(best + step for step in (1, -1, 0.5, -0.5) if best + step not in tried)
        tried[level] = loss_at(customary * 3**level)
    return float(customary * 3 ** min(tried, key=tried.__getitem__))


def contest(job: Job, make: Maker, seeds: int) -> Outcome:
    """The customary rate is constant. The five have a warm-up and a linear decay."""

    @jax.jit
    def adamw(rate: float, is_scheduled: bool) -> Any:
        return losses(job, functools.partial(_adamw, rate, is_scheduled), seeds)

    floor = _SOLVED * np.asarray(adamw(0.0, False))

    def mean(each: Any) -> float:
        is_finite = np.isfinite(each).all()
        return float(np.exp(np.log(np.maximum(each, floor)).mean())) if is_finite else math.inf

    scheduled = functools.cache(lambda rate: mean(adamw(rate, True)))
    rate, customary = best_rate(scheduled, job.rate), mean(adamw(job.rate, False))
    tuned = min((scheduled(rate), rate), (customary, job.rate))
    return Outcome(mean(jax.jit(lambda: losses(job, make, seeds))()), customary, *tuned)
