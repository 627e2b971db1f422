"""A sigmoid that keeps learning when it saturates."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from nrmsprop_optax import _checks


def flat_spot_sigmoid(x: ArrayLike, offset: ArrayLike = 0.1) -> jax.Array:
    """The logistic sigmoid σ, with σ′ + offset as its derivative.

    A saturated unit has σ′ ≈ 0, so its weights stop moving even when its output is wrong. The
    offset keeps the error flowing back. It applies in forward and reverse mode and does not
    change the value, so the result is no longer the true gradient of the loss.

    Args:
        x: The input.
        offset: A non-negative number added to the derivative. 0 gives `jax.nn.sigmoid`.

    Returns:
        σ(x).

    Raises:
        ValueError: If `offset` is negative.

    Examples:
        >>> import jax
        >>> from nrmsprop_optax import flat_spot_sigmoid
        >>> print(*(f"{part:.2f}" for part in jax.value_and_grad(flat_spot_sigmoid)(50.0)))
        1.00 0.10

    References:
        Mushgil, Alani and George, Comparison between Resilient and Standard Back Propagation
        Algorithms Efficiency in Pattern Recognition, 2015, section 6.
    """
    if jnp.ndim(offset) == 0:
        _checks.rate("offset", offset)
    return _sigmoid(jnp.asarray(x, jnp.result_type(x, float)), offset)


@jax.custom_jvp
def _sigmoid(x: jax.Array, offset: ArrayLike) -> jax.Array:
    del offset
    value: jax.Array = jax.nn.sigmoid(x)
    return value


@_sigmoid.defjvp
def _sigmoid_jvp(
    primals: tuple[jax.Array, ArrayLike], tangents: tuple[jax.Array, ArrayLike]
) -> tuple[jax.Array, jax.Array]:
    x, offset = primals
    # The slope uses the plain sigmoid, so that the second derivative is σ″.
    plain = jax.nn.sigmoid(x)
    slope = plain * (1 - plain) + jnp.asarray(offset, x.dtype)
    return _sigmoid(x, offset), slope * tangents[0]
