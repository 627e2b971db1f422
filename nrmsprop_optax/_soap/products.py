"""The matrix rule's products, and the precision of each.

Rounding is noise in one step, and does not build up. A GPU tunes each form of product that it
meets, so there are few: every factor that is narrower than the weights is tall.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from nrmsprop_optax._sharding import mesh_of

LARGE = 2**17  # Values in a matrix. Below it, bf16 would save less than its casts cost.
_NARROW = jnp.bfloat16


def product(a: jax.Array, b: jax.Array) -> jax.Array:
    """At JAX's default precision."""
    return a @ b


def exact_product(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.matmul(a, b, precision="highest")


def _is_large(x: jax.Array) -> bool:
    return x.dtype == jnp.float32 and x.shape[-2] * x.shape[-1] >= LARGE


def narrowed(x: jax.Array) -> jax.Array:
    """A large matrix goes through the products in bf16, at half of the bytes and of the time."""
    if not _is_large(x):
        return x
    # XLA is free to skip a rounding, and would then keep the wide matrix.
    narrow: jax.Array = jax.lax.optimization_barrier(x.astype(_NARROW))
    return narrow


def written(x: jax.Array) -> jax.Array:
    """`narrowed` for the next pass, except on a CPU, which writes it wide for its sums."""
    if not _is_large(x):
        return x
    result: jax.Array = jax.lax.platform_dependent(
        x, cpu=lambda x: x, default=lambda x: narrowed(x).astype(x.dtype)
    )
    return result


def across(x: jax.Array, tall: jax.Array, axis: int) -> jax.Array:
    """xᵀ · tall for axis 0, or x · tall for axis 1, in at least float32."""
    if x.dtype != _NARROW:
        return product(x.T if axis == 0 else x, tall)

    def on_cpu(x: jax.Array, tall: jax.Array) -> jax.Array:
        return _wide(_laid_out(tall.T), x).T if axis == 0 else _wide(x, _laid_out(tall))

    return _by_platform(x, tall, on_cpu, lambda x, tall: _wide(x.T if axis == 0 else x, tall))


def outer(a: jax.Array, b: jax.Array, dtype: DTypeLike) -> jax.Array:
    """a bᵀ, as large as the weights, in the `dtype` that they were `narrowed` to."""
    if dtype != _NARROW:
        return product(a, b.T)
    return _by_platform(
        a, b, lambda a, b: _wide(a, _laid_out(b.T)).astype(dtype), lambda a, b: a @ b.T
    )


_wide = functools.partial(jnp.matmul, preferred_element_type=jnp.float32)


def _by_platform(a: jax.Array, b: jax.Array, cpu: Any, default: Any) -> jax.Array:
    """A CPU multiplies in bf16 only if no factor is transposed, and the result is float32."""
    factors = a.astype(_NARROW), b.astype(_NARROW)
    result: jax.Array = jax.lax.platform_dependent(*factors, cpu=cpu, default=default)
    return result


def _laid_out(x: jax.Array) -> jax.Array:
    """Written row by row, so that XLA cannot fold a transpose into the product."""
    if mesh_of(x) is not None:  # Its shards would have to be gathered.
        return x
    flat: jax.Array = jax.lax.optimization_barrier(x.ravel())
    return flat.reshape(x.shape)
