"""Checks on hyperparameters, made when a transformation is built."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike


def real(value: Any) -> Any:
    """Undoes `optax.inject_hyperparams`'s cast to the dtype of complex parameters."""
    return value.real if jnp.iscomplexobj(value) else value


def check_range(name: str, value: Any, holds: Callable[[Any], bool], expected: str) -> None:
    """Raises unless `holds(value)`. A traced value cannot be read, and passes."""
    if callable(value):
        raise ValueError(f"{name} must be a number. To schedule it, use optax.inject_hyperparams.")
    if isinstance(value, jax.core.Tracer):
        return
    is_number = isinstance(value, numbers.Number) or (
        getattr(value, "size", 0) == 1 and jnp.issubdtype(value.dtype, jnp.number)
    )
    if not is_number:
        raise ValueError(f"{name} must be a number, got {value!r}.")
    # An integer may be too large for a float.
    if not holds(value if isinstance(value, int) else complex(np.ravel(value)[0]).real):
        raise ValueError(f"{name} must be {expected}, got {value}.")


def constant(name: str, value: Any, holds: Callable[[float], bool], expected: str) -> ArrayLike:
    """Returns a hyperparameter that is in range and has not been rounded to 16 bits."""
    dtype = getattr(value, "dtype", None)
    if dtype is not None and jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize < 4:
        raise ValueError(
            f"{name} arrived as {dtype.name}, which is too coarse to hold it. "
            "Pass hyperparam_dtype=jnp.float32 to optax.inject_hyperparams."
        )
    check_range(name, value, holds, expected)
    checked: ArrayLike = real(value)
    return checked


def decay(name: str, value: ArrayLike) -> ArrayLike:
    return constant(name, value, lambda x: 0 <= x < 1, "in [0, 1)")


def momentum_decay(name: str, value: ArrayLike) -> ArrayLike:
    expected = "in (0, 1): at 0 the mean equals the gradient, s stays 0 and the step explodes"
    return constant(name, value, lambda x: 0 < x < 1, expected)


def non_negative(name: str, value: ArrayLike) -> ArrayLike:
    return constant(name, value, lambda x: x >= 0, "at least 0")


def rate(name: str, value: Any) -> Any:
    """Returns a schedule, or a non-negative number of any precision."""
    if callable(value):
        return value
    check_range(name, value, lambda x: 0 <= x < math.inf, "finite and at least 0")
    return real(value)


def positive_integer(name: str, value: ArrayLike) -> ArrayLike:
    expected = "a whole number from 1 to 2³¹ − 1"
    return constant(name, value, lambda x: 1 <= x < 2**31 and x % 1 == 0, expected)


def finite(name: str, value: ArrayLike) -> ArrayLike:
    return constant(name, value, lambda x: 0 <= x < math.inf, "finite and at least 0")
