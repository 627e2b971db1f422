"""The matrix rule's products, and the precision of each.

Rounding is noise in one step, and does not build up. A GPU tunes each form of product that it
meets, so there are few: every factor that is narrower than the weights is tall.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._sharding import mesh_of

LARGE = 2**17  # Values in a matrix. Below it, bf16 would save less than its casts cost.
_NARROW = jnp.bfloat16


def product(a: jax.Array, b: jax.Array) -> jax.Array:
    """At JAX's default precision."""
    return a @ b


def exact_product(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.matmul(a, b, precision="highest")


def plus(x: ArrayLike, product: jax.Array) -> jax.Array:
    """A GPU would otherwise make this sum a part of the product, which is one more form."""
    total: jax.Array = x + jax.lax.optimization_barrier(product)
    return total


def inner(a: jax.Array, b: jax.Array, axis: int) -> jax.Array:
    """Of each row or column. As a plain sum, it can take a CPU a hundred times as long."""
    return jnp.einsum("ij,ij->" + "ji"[axis], a, b, precision="highest")


def _is_large(x: jax.Array) -> bool:
    return x.dtype == jnp.float32 and x.shape[-2] * x.shape[-1] >= LARGE


def _rounded(x: jax.Array, dtype: DTypeLike) -> jax.Array:
    """XLA is free to skip a plain cast, and would then keep the wide array."""
    narrow: jax.Array = jax.lax.optimization_barrier(x.astype(dtype))
    return narrow


def narrowed(x: jax.Array) -> jax.Array:
    """A large matrix goes through the products in bf16, at half of the bytes and of the time."""
    return _rounded(x, _NARROW) if _is_large(x) else x


def written(x: jax.Array, dtype: DTypeLike) -> jax.Array:
    """Written once in that dtype for what reads it next. A CPU would only widen it again."""
    if dtype == x.dtype:
        return x
    result: jax.Array = jax.lax.platform_dependent(
        x, cpu=lambda x: x, default=lambda x: _rounded(x, dtype).astype(x.dtype)
    )
    return result


def across(x: jax.Array, tall: jax.Array, axis: int) -> jax.Array:
    """xᵀ · tall for axis 0, or x · tall for axis 1, in at least float32."""
    if x.dtype != _NARROW:
        return product(x.T if axis == 0 else x, tall)

    def on_cpu(x: jax.Array, tall: jax.Array) -> jax.Array:
        return _wide(_laid_out(tall.T), x).T if axis == 0 else _wide(x, _laid_out(tall))

    def default(x: jax.Array, tall: jax.Array) -> jax.Array:
        return _wide(x.T if axis == 0 else x, tall)

    return _by_platform(x, tall.astype(_NARROW), on_cpu, default)


def outer(a: list[jax.Array], b: list[jax.Array], dtype: DTypeLike) -> jax.Array:
    """The sum of each a bᵀ, as large as the weights, in the `dtype` of what was `narrowed`."""

    def on_cpu(a: list[jax.Array], b: list[jax.Array]) -> jax.Array:
        rows = jnp.vstack([_laid_out(x.astype(dtype).T) for x in b])
        return _wide(jnp.hstack(a, dtype), rows).astype(dtype)

    def default(a: list[jax.Array], b: list[jax.Array]) -> jax.Array:
        return product(jnp.hstack(a, dtype), jnp.hstack(b, dtype).T)

    return _by_platform(a, b, on_cpu, default) if dtype == _NARROW else default(a, b)


_wide = functools.partial(jnp.matmul, preferred_element_type=jnp.float32)


def _by_platform(a: Any, b: Any, cpu: Any, default: Any) -> jax.Array:
    """A CPU multiplies in bf16 only if no factor is transposed, and the result is float32."""
    result: jax.Array = jax.lax.platform_dependent(a, b, cpu=cpu, default=default)
    return result


def _laid_out(x: jax.Array) -> jax.Array:
    """Written row by row, so that XLA cannot fold a transpose into the product."""
    if mesh_of(x) is not None:  # Its shards would have to be gathered.
        return x
    flat: jax.Array = jax.lax.optimization_barrier(x.ravel())
    return flat.reshape(x.shape)
