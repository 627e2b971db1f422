"""Optimizers as users name them, each with the same decay and schedule."""

from nrmsprop_bench.optimizers.contender import OUTER_LAYERS, Contender, Knobs
from nrmsprop_bench.optimizers.known import OPTIMIZERS, Optimizer, find

__all__ = ["OPTIMIZERS", "OUTER_LAYERS", "Contender", "Knobs", "Optimizer", "find"]
