"""Rivals that need no tuning, set up as their authors advise."""

import optax

from nrmsprop_bench.optimizers.schedules import warm_up_steps


def prodigy(steps: int, **options: float) -> optax.GradientTransformation:
    """Mishchenko and Defazio 2024: a rate of 1, with cosine annealing."""
    return optax.contrib.prodigy(optax.cosine_decay_schedule(1.0, steps), **options)


def schedule_free_adamw(steps: int, **options: float) -> optax.GradientTransformation:
    """Defazio et al. 2024: the default rate, with a warm-up. Its averaged weights are scored."""
    return optax.contrib.schedule_free_adamw(warmup_steps=warm_up_steps(steps) or None, **options)
