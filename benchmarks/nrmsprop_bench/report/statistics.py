"""Means, spreads and intervals over seeds, and how they are written."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

MISSING = "–"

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


def interval(
    values: Sequence[float], resolution: float = 0, limits: Limits = _ANY
) -> Limits | None:
    """Student's 95% interval of the mean, cut to `limits`. One value has none.

    Values that agree more closely than their `resolution` do so by luck, so it is the least spread.
    """
    if len(values) < 2:
        return None
    spread = max(float(np.std(values, ddof=1)), resolution)
    half = stats.t.ppf(0.975, len(values) - 1) * spread / math.sqrt(len(values))
    low, high = np.clip([np.mean(values) - half, np.mean(values) + half], *limits)
    return float(low), float(high)


def mean_and_interval(
    values: Sequence[float],
    sign: str = "",
    resolution: float = 0,
    limits: Limits = _ANY,
    form: str = ".2f",
) -> str:
    if not values:
        return MISSING
    bounds, form = interval(values, resolution, limits), sign + form
    mean = f"{np.mean(values):{form}}"
    return mean if bounds is None else f"{mean} ({bounds[0]:{form}} to {bounds[1]:{form}})"


def ratio_and_interval(logarithms: Sequence[float], form: str) -> str:
    """The geometric mean, with its 95% interval."""
    bounds = interval(logarithms)
    mean = f"{np.exp(np.mean(logarithms)):{form}}"
    return f"{mean} ({np.exp(bounds[0]):{form}} to {np.exp(bounds[1]):{form}})" if bounds else mean


def verdict(differences: Sequence[float], higher_is_better: bool, resolution: float) -> str:
    """A win or a loss only when the interval of the paired differences excludes zero."""
    bounds = interval(differences)
    if bounds is None:
        return "too few seeds"
    if np.std(differences, ddof=1) < resolution:
        return "no verdict, the spread is below the score's resolution"
    if bounds[0] <= 0 <= bounds[1]:
        return "tie"
    return "win" if (bounds[0] > 0) == higher_is_better else "loss"
