"""Convolution and pooling, in the forms that XLA runs fastest on a CPU."""

import functools
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

_FEW_CHANNELS = 3


def _convolved(
    x: jax.Array, kernel: jax.Array, strides: Sequence[int], padding: Any, **options: Any
) -> jax.Array:
    """A 1×1 kernel, or one on a picture's few channels, is faster as one matrix product."""
    height, width, channels, features = kernel.shape
    is_dilated = max(*options["lhs_dilation"], *options["rhs_dilation"]) > 1
    is_plain = isinstance(padding, str) and options["feature_group_count"] == 1 and not is_dilated
    if not is_plain or (height * width > 1 and channels > _FEW_CHANNELS):
        return jax.lax.conv_general_dilated(x, kernel, strides, padding, **options)
    margins = jax.lax.padtype_to_pads(x.shape[1:3], (height, width), strides, padding)
    x = jnp.pad(x, [(0, 0), *margins, (0, 0)])
    batch, rows, columns, _ = x.shape
    shifted = [
        jax.lax.slice(
            x,
            (0, i, j, 0),
            (batch, rows - height + i + 1, columns - width + j + 1, channels),
            (1, *strides, 1),
        )
        for i in range(height)
        for j in range(width)
    ]
    patches = jnp.concatenate(shifted, -1)
    factors = patches.reshape(-1, patches.shape[-1]), kernel.reshape(-1, features)
    flat = jnp.matmul(*factors, precision=options["precision"])
    return flat.reshape(*patches.shape[:-1], features)


Conv = functools.partial(nn.Conv, conv_general_dilated=_convolved)


class PooledConv(nn.Module):
    """Convolution with SAME padding, bias, ReLU and 2×2 max pooling."""

    features: int
    size: int
    dtype: Any
    kernel_init: Any = nn.initializers.lecun_normal()
    bias_init: Any = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = Conv(
            self.features,
            (self.size, self.size),
            use_bias=False,
            dtype=self.dtype,
            kernel_init=self.kernel_init,
        )(x)
        bias = self.param("bias", self.bias_init, (self.features,)).astype(self.dtype)
        # Pooling first gives the same result, and leaves a quarter of the values to the rest.
        return _computed_once(nn.relu(max_pool(x) + bias))


def max_pool(x: jax.Array) -> jax.Array:
    """2×2 max pooling of NHWC images. An odd last row or column is dropped."""
    batch, height, width, channels = x.shape
    even = x[:, : height // 2 * 2, : width // 2 * 2]
    return _window_max(even.reshape(batch, height // 2, 2, width // 2, 2, channels))


def _corners(windows: jax.Array) -> list[jax.Array]:
    return [windows[:, :, row, :, column] for row in range(2) for column in range(2)]


@jax.custom_vjp
def _window_max(windows: jax.Array) -> jax.Array:
    a, b, c, d = _corners(windows)
    return jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d))


def _remember_winner(windows: jax.Array) -> tuple[jax.Array, jax.Array]:
    # One byte a window is all that the backward pass needs, not the windows themselves.
    largest = _window_max(windows)
    a, b, c, _ = (corner == largest for corner in _corners(windows))
    return largest, jnp.where(a, 0, jnp.where(b, 1, jnp.where(c, 2, 3))).astype(jnp.int8)


def _send_to_winner(winner: jax.Array, cotangent: jax.Array) -> tuple[jax.Array]:
    corner = jnp.arange(4, dtype=jnp.int8).reshape(2, 1, 2, 1)
    return (jnp.where(winner[:, :, None, :, None] == corner, cotangent[:, :, None, :, None], 0),)


_window_max.defvjp(_remember_winner, _send_to_winner)


@jax.custom_vjp
def _computed_once(x: jax.Array) -> jax.Array:
    """The identity, as a division, which XLA never duplicates.

    XLA would otherwise redo the pooling inside each transpose that the next layer's gradient
    needs. `lax.optimization_barrier` does not prevent that on a CPU.
    """
    return x / jnp.where(jnp.isnan(x), jnp.nan, 1).astype(x.dtype)


_computed_once.defvjp(lambda x: (_computed_once(x), None), lambda _, g: (_computed_once(g),))
