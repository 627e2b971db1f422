"""Optimizers as users name them, each with the same decay and schedule."""

from nrmsprop_bench.optimizers.contender import Contender, Knobs
from nrmsprop_bench.optimizers.known import OPTIMIZERS, Optimizer, find

__all__ = ["OPTIMIZERS", "Contender", "Knobs", "Optimizer", "find"]
