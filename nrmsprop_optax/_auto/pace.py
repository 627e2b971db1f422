"""The bound, the schedule and the decay that follow from a run's length and its passes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._auto.share import ShareState
from nrmsprop_optax._numerics import over

# The bound's factor, and the power of the run's length by which it falls.
_MATRIX_BOUND, _MATRIX_POWER = 0.58, 0.45
_VECTOR_BOUND, _VECTOR_POWER = 5.0, 2 / 3
_LONGEST_VECTOR_BOUND = 2.5  # Only runs of one or two steps meet it.
_LONG_RUN, _LONG_RUN_POWER = 5000.0, 0.15  # Beyond it, a matrix's bound falls only as steps^0.3.
_CAUTIOUS_DECAY = 4.5
_SHORTEST_DECAY = 40.0  # In a shorter run, a whole run's decay would outweigh its steps.
# With no end, the run is taken to be so many times its age and a head start.
_HORIZON, _VECTOR_HORIZON, _HEAD_START = 10.0, 5.0, 4.0
_ENDLESS_COOLING, _ENDLESS_COOLEST = 0.25, 0.001
# With epochs. The reach is the least size, in scales, that a steady gradient can hold up.
_FORGETTING, _NOISIEST, _LEAST_REACH = 300.0, 0.1, 4.5
_COOLING, _COOLEST = 2.0, 0.15


class Run(NamedTuple):
    """What the user says of the run."""

    steps: ArrayLike | None
    epochs: ArrayLike | None


class Pace(NamedTuple):
    """The scalars of one step. A decay is the part of a matrix that the step takes off."""

    share: jax.Array
    schedule: jax.Array
    matrix_bound: jax.Array
    vector_bound: jax.Array
    cautious_decay: jax.Array
    decay: Any = 0.0
    cooling: Any = 1.0


def schedule(run: Run, age: jax.Array, dtype: DTypeLike) -> jax.Array:
    if run.steps is None:
        return jnp.ones([], dtype)
    return (jnp.maximum(run.steps - age, 0) / run.steps).astype(dtype)


def repetition(epochs: ArrayLike | None) -> Any:
    """From 0 for one pass or less, toward 1."""
    return 0.0 if epochs is None else 1 - jnp.maximum(epochs, 1.0) ** -0.5


def at(run: Run, age: jax.Array, share: ShareState) -> Pace:
    dtype = share.value.dtype
    warmth = jnp.where(share.hottest == 0, 1, over(share.heat, share.hottest))
    if run.steps is None:
        length = age.astype(dtype) + _HEAD_START
        span, vector_span = _HORIZON * length, _VECTOR_HORIZON * length
        # No schedule takes the noise out of an exact fit, so the step fades as its gradients do.
        left = warmth.clip(_ENDLESS_COOLEST) ** _ENDLESS_COOLING
    else:
        length = span = vector_span = jnp.asarray(run.steps, dtype)
        left = schedule(run, age, dtype)
    lift = jnp.maximum(length / _LONG_RUN, 1) ** _LONG_RUN_POWER
    matrix = lift * _MATRIX_BOUND / span**_MATRIX_POWER
    vector = jnp.minimum(_VECTOR_BOUND / vector_span**_VECTOR_POWER, _LONGEST_VECTOR_BOUND)
    earned = jnp.minimum(share.value, 1)
    unit = left * lift**2 * earned / jnp.maximum(span, _SHORTEST_DECAY)
    pace = Pace(share.value, left, matrix, vector, _CAUTIOUS_DECAY * left * unit)
    if run.epochs is None:
        return pace
    repeats = jnp.asarray(repetition(run.epochs), dtype)
    noise = over(share.hottest, share.best).clip(jnp.finfo(dtype).eps, _NOISIEST)
    # Pretrained weights earn a small share, and its square all but spares them.
    decay = _FORGETTING * repeats**4 * jnp.sqrt(noise) * earned * unit
    # That could shrink the weights faster than any gradient restores them. So the decay is let
    # loose only as the gradients fade, which they do once the data is learnt by heart.
    restored = left * share.value * matrix / _LEAST_REACH
    decay = jnp.minimum(decay, restored / warmth.clip(jnp.finfo(dtype).eps))
    # A step that only restores what the decay took agrees with the last, and has earned less.
    taken = share.value / jnp.maximum(share.value, 1) ** (repeats / 2)
    # A few passes get next to no decay. In its place, a matrix's step fades with the gradients.
    cooling = warmth.clip(_COOLEST) ** (_COOLING * repeats * (1 - repeats) ** 2)
    return pace._replace(share=taken, decay=decay, cooling=cooling)
