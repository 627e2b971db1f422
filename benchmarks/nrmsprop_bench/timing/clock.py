"""Timing in turns, so that a machine's drift touches every candidate alike."""

import time
from collections.abc import Callable, Mapping

WARM_UP_CALLS = 2


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def interleaved(
    actions: Mapping[str, Callable[[], object]], rounds: int, calls: int = 1, warm: bool = False
) -> dict[str, list[float]]:
    """Seconds a call, for each round. Each action must wait for its own result."""
    names = list(actions)
    for action in list(actions.values()) * (0 if warm else WARM_UP_CALLS):
        action()
    times: dict[str, list[float]] = {name: [] for name in names}
    for index in range(rounds):
        first = index % len(names)
        for name in names[first:] + names[:first]:
            total = sum(seconds(actions[name]) for _ in range(calls))
            times[name].append(float(f"{total / calls:.5g}"))
    return times
