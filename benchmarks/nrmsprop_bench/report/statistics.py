"""Means, spreads and intervals over seeds, and how they are written."""

import math
from collections.abc import Sequence

import numpy as np

from nrmsprop_bench.judging.verdicts import interval

MISSING = "–"
_CONFIDENCE = 0.95

Limits = tuple[float, float]
_ANY: Limits = (-math.inf, math.inf)


def form_for(values: Sequence[float]) -> str:
    """A format that shows about four figures of such values."""
    typical = float(np.median(np.abs(values))) if values else 0
    if typical and not 1e-3 <= typical < 1e6:
        return ".3e"
    return f".{max(2, 3 - math.floor(math.log10(typical))) if typical else 2}f"


def mean_and_deviation(values: Sequence[float], form: str = ".2f") -> str:
    if len(values) < 2:
        return f"{values[0]:{form}}" if values else MISSING
    return f"{np.mean(values):{form}} ± {np.std(values, ddof=1):{form}}"


def mean_and_interval(
    values: Sequence[float], resolution: float = 0, limits: Limits = _ANY, form: str = ".2f"
) -> str:
    """The interval is cut to `limits`."""
    if not values:
        return MISSING
    mean, bounds = f"{np.mean(values):{form}}", interval(values, _CONFIDENCE, resolution)
    if bounds is None:
        return mean
    low, high = np.clip(bounds, *limits)
    return f"{mean} ({low:{form}} to {high:{form}})"


def ratio_and_interval(logarithms: Sequence[float], form: str) -> str:
    """The geometric mean, with its 95% interval."""
    bounds = interval(logarithms, _CONFIDENCE)
    mean = f"{np.exp(np.mean(logarithms)):{form}}"
    return f"{mean} ({np.exp(bounds[0]):{form}} to {np.exp(bounds[1]):{form}})" if bounds else mean
