"""The factor by which a study scales each update, so that all optimizers get the same schedule."""

from collections.abc import Callable
from typing import Literal, TypeVar, get_args

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from nrmsprop_bench.errors import require

Named = Literal["constant", "cosine", "linear"]
Factor = Callable[[jax.Array, jax.Array], ArrayLike]
"""From the step, counted from 0, and the run's length."""

Count = TypeVar("Count", int, jax.Array)

_STEPS_PER_WARM_UP_STEP = 20


def warm_up_steps(steps: Count) -> Count:
    return steps // _STEPS_PER_WARM_UP_STEP


def _after_warm_up(decay: Callable[[jax.Array], jax.Array]) -> Factor:
    """Optax's schedules take no traced length, and runs of all lengths share a compiled step."""

    def factor(step: jax.Array, steps: jax.Array) -> jax.Array:
        warm_up = warm_up_steps(steps)
        fallen = jnp.minimum((step - warm_up) / (steps - warm_up), 1)
        return jnp.where(step < warm_up, (step + 1) / (warm_up + 1), decay(fallen))

    return factor


FACTORS: dict[str, Factor] = {
    "cosine": _after_warm_up(lambda fallen: jnp.cos(jnp.pi / 2 * fallen) ** 2),
    "linear": _after_warm_up(lambda fallen: 1 - fallen),
}


def name_of(schedule: Named | Factor) -> str:
    """As records store it."""
    require(
        callable(schedule) or schedule in get_args(Named),
        f"--schedule must be one of {get_args(Named)}, or a function.",
    )
    return "custom" if callable(schedule) else schedule
