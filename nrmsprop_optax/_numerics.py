"""Rules of dtype and range that the transformations share."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike, DTypeLike


def working_dtype(x: Any) -> DTypeLike:
    """The dtype of `x`, widened to at least float32."""
    dtype = jnp.result_type(x)
    return jnp.float32 if dtype.itemsize < 4 or jnp.issubdtype(dtype, jnp.integer) else dtype


def real_dtype(dtype: DTypeLike) -> DTypeLike:
    real: DTypeLike = jnp.finfo(dtype).dtype
    return real


def clip_parts(x: jax.Array, limit: float) -> jax.Array:
    """Clips the real and imaginary parts to ±limit. NaN stays NaN."""
    if jnp.iscomplexobj(x):
        return jax.lax.complex(clip_parts(x.real, limit), clip_parts(x.imag, limit))
    return jnp.clip(x, -limit, limit)


def saturating_cast(x: jax.Array, dtype: DTypeLike) -> jax.Array:
    """Casts `x`, giving the largest finite value where a plain cast would overflow."""
    limit = float(jnp.finfo(dtype).max)
    if limit < float(jnp.finfo(x.dtype).max):
        x = clip_parts(x, limit)
    return x.astype(dtype)


def squarable(x: jax.Array, state_dtype: DTypeLike) -> jax.Array:
    """Clips `x`, at 2⁶² for float32, so that the square of a difference of two is finite."""
    return clip_parts(x, 2.0 ** (jnp.finfo(state_dtype).maxexp // 2 - 2))


def nan_unless_finite(x: jax.Array) -> jax.Array:
    """0 or NaN. Added after `squarable`, it keeps an infinity from passing for a huge number."""
    return x - x


def over(a: ArrayLike, b: ArrayLike) -> jax.Array:
    """a / b, or 0 where b is 0."""
    return jnp.where(b == 0, 0, a / jnp.where(b == 0, 1, b))


def guard(dtype: DTypeLike) -> float:
    """2⁴⁰ for float32. Sums of whitened squares of gradients up to that size stay finite."""
    return float(2.0 ** (jnp.finfo(dtype).maxexp * 5 // 16))


def guarded(gradient: jax.Array, dtype: DTypeLike) -> jax.Array:
    return clip_parts(gradient.astype(dtype), guard(dtype))


def tamed(gradient: jax.Array, trust: jax.Array) -> jax.Array:
    """`guarded` and scaled, in the precision of `trust`. An infinity becomes NaN."""
    g = guarded(gradient, jnp.result_type(trust, 1j if jnp.iscomplexobj(gradient) else 1))
    return trust * g + nan_unless_finite(gradient).astype(g.dtype)


def moving_mean(mean: jax.Array, x: jax.Array, rate: ArrayLike) -> jax.Array:
    # Written with the rate alone: float32 holds 1e-6 well, and 0.999999 badly.
    return (mean - rate * mean) + rate * x


def chain_in_working_precision(
    *transformations: optax.GradientTransformation,
) -> optax.GradientTransformationExtraArgs:
    """`optax.chain` in at least float32, with one cast to the gradient's dtype at the end."""
    chain = optax.chain(*transformations)

    def update(
        updates: optax.Updates,
        state: optax.OptState,
        params: optax.Params | None = None,
        **extra_args: Any,
    ) -> tuple[optax.Updates, optax.OptState]:
        wide_updates, wide_params = jax.tree.map(widened, (updates, params))
        result, state = chain.update(wide_updates, state, wide_params, **extra_args)
        return jax.tree.map(
            lambda u, g: saturating_cast(u, jnp.result_type(g)), result, updates
        ), state

    return optax.GradientTransformationExtraArgs(chain.init, update)


def widened(x: Any) -> Any:
    """Widens a 16-bit array. Equinox models also hold leaves that are not arrays."""
    return x.astype(jnp.float32) if getattr(x, "dtype", None) in (jnp.bfloat16, jnp.float16) else x
