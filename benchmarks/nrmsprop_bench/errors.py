"""The error that the command shows without a traceback, and the checks that raise it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class UserError(Exception):
    """A problem that the user can put right. The message says how."""


def look_up(kind: str, name: str, known: Mapping[str, T], other_forms: Iterable[str] = ()) -> T:
    if name not in known:
        choices = ", ".join([*known, *other_forms])
        raise UserError(f"Unknown {kind} {name!r}. Choose from: {choices}.")
    return known[name]


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Turns any error in a user's code into one that names the culprit."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{what}: {type(error).__name__}: {error}") from error


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def require_positive(name: str, value: float | None) -> None:
    require(value is None or 0 < value < math.inf, f"{flag(name)} must be above 0, not {value}.")


def require_count(name: str, value: int | None) -> None:
    require_positive(name, value)
    require(value is None or isinstance(value, int), f"{flag(name)} must be an int, not {value!r}.")


def require_non_negative(name: str, value: float | None) -> None:
    holds = value is None or 0 <= value < math.inf
    require(holds, f"{flag(name)} must be at least 0, not {value}.")


def require_distinct(name: str, values: Sequence[object]) -> None:
    require(len(values), f"{flag(name)} needs at least one value.")
    value, times = Counter(values).most_common(1)[0]
    require(times == 1, f"{flag(name)} lists {value} more than once.")


def require_seeds(seeds: Sequence[int]) -> None:
    require_distinct("seeds", seeds)
    holds = all(0 <= seed < 2**32 and seed == int(seed) for seed in seeds)
    require(holds, "--seeds must be from 0 to 4294967295.")


def missing_extra(extra: str, module: str | None) -> UserError:
    return UserError(
        f"{module} is not installed. It comes with the extra [{extra}] of nrmsprop-optax: "
        f'in a clone of the project, run pip install ".[{extra}]"'
    )
