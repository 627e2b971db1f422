"""Rivals that need no schedule from the study, set up as their authors advise."""

import jax
import jax.numpy as jnp
import optax

from nrmsprop_bench.optimizers.schedules import warm_up_steps


def prodigy(steps: int, **options: float) -> optax.GradientTransformation:
    """Mishchenko and Defazio 2024: a rate of 1, with cosine annealing."""
    return optax.contrib.prodigy(optax.cosine_decay_schedule(1.0, steps), **options)


def schedule_free_adamw(
    learning_rate: float, steps: int, weight_decay: float = 0.0, **options: float
) -> optax.GradientTransformation:
    """Defazio et al. 2024: a tuned rate, with a warm-up. Its averaged weights are scored."""

    def rate(step: jax.Array) -> jax.Array:
        return learning_rate * jnp.minimum((step + 1) / (warm_up_steps(steps) + 1), 1)

    return optax.contrib.schedule_free_adamw(rate, weight_decay=weight_decay, **options)
