"""The networks. Add one to `MODELS`."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from nrmsprop_bench.errors import look_up
from nrmsprop_bench.workload import DEVICE_AXIS
from nrmsprop_bench.workloads.images.layers import Conv, PooledConv


class Network(nn.Module):
    """Maps standardised NHWC images to logits, computing in `dtype` with float32 weights."""

    classes: int
    dtype: Any = jnp.float32

    smallest_image: ClassVar[int] = 1
    classifies: ClassVar[bool] = True  # If not, it gives back the image, with pixels in [0, 1].

    def dense_layers(self, x: jax.Array, *widths: int, **options: Any) -> jax.Array:
        """Flattens `x`, and puts a ReLU after every layer but the last."""
        x = x.reshape(len(x), -1)
        for width in widths[:-1]:
            x = nn.relu(nn.Dense(width, dtype=self.dtype, **options)(x))
        return nn.Dense(widths[-1], dtype=self.dtype, **options)(x)


class MLP(Network):
    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        return self.dense_layers(x, 256, 128, self.classes)


class Autoencoder(Network):
    classifies: ClassVar[bool] = False

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        pixels = math.prod(x.shape[1:])
        code = self.dense_layers(x, 256, 128, 64, 32)
        logits = self.dense_layers(code, 64, 128, 256, pixels)
        images: jax.Array = nn.sigmoid(logits.reshape(x.shape))
        return images


class CNN(Network):
    """A stand-in for the CNN of Elshamy et al. 2023, whose layer table is not available."""

    smallest_image: ClassVar[int] = 4

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        for features in (32, 64):
            x = PooledConv(features, 3, self.dtype)(x)
        return self.dense_layers(x, 128, self.classes)


class TwoConvTwoDense(Network):
    """DeepOBS's 2c2d."""

    smallest_image: ClassVar[int] = 4

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        start: dict[str, Any] = {
            "kernel_init": nn.initializers.truncated_normal(0.05),
            "bias_init": nn.initializers.constant(0.05),
        }
        for features in (32, 64):
            x = PooledConv(features, 5, self.dtype, **start)(x)
        return self.dense_layers(x, 1024, self.classes, **start)


class ThreeConvThreeDense(Network):
    """DeepOBS's 3c3d, without its L2 penalty."""

    smallest_image: ClassVar[int] = 9

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        conv = functools.partial(
            nn.Conv, kernel_init=nn.initializers.glorot_normal(), dtype=self.dtype
        )
        for features, size, padding in ((64, 5, "VALID"), (96, 3, "VALID"), (128, 3, "SAME")):
            x = nn.relu(conv(features, (size, size), padding=padding)(x))
            x = nn.max_pool(x, (3, 3), strides=(2, 2), padding="SAME")
        return self.dense_layers(
            x, 512, 256, self.classes, kernel_init=nn.initializers.glorot_uniform()
        )


class ResNetV2(Network):
    """Pre-activation bottleneck ResNet of depth 9 · blocks + 2, in the Keras example's form."""

    blocks: int = 2
    width: int = 16
    momentum: float = 0.9  # Keras's 0.99 would leave the stored statistics stale in short runs.

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        def conv(x: jax.Array, features: int, size: int, stride: int = 1) -> jax.Array:
            start = nn.initializers.he_normal()
            return Conv(features, (size, size), stride, kernel_init=start, dtype=self.dtype)(x)

        def activate(x: jax.Array) -> jax.Array:
            norm = nn.BatchNorm(
                not training,
                momentum=self.momentum,
                epsilon=1e-3,
                axis_name=DEVICE_AXIS,
                dtype=self.dtype,
            )
            activated: jax.Array = nn.relu(norm(x))
            return activated

        x = activate(conv(x, self.width, 3))
        for stage, factors in enumerate(((1, 4), (4, 8), (8, 16))):
            narrow, wide = (factor * self.width for factor in factors)
            for block in range(self.blocks):
                stride = 2 if stage > 0 and block == 0 else 1
                y = conv(x if stage == block == 0 else activate(x), narrow, 1, stride)
                y = conv(activate(y), narrow, 3)
                y = conv(activate(y), wide, 1)
                x = y + (conv(x, wide, 1, stride) if block == 0 else x)
        pooled = activate(x).mean(axis=(1, 2))
        return self.dense_layers(pooled, self.classes, kernel_init=nn.initializers.he_normal())


MODELS: dict[str, Callable[..., Network]] = {
    "mlp": MLP,
    "cnn": CNN,
    "resnet20v2": functools.partial(ResNetV2, blocks=2),
    "resnet56v2": functools.partial(ResNetV2, blocks=6),
    "resnet_narrow": functools.partial(ResNetV2, blocks=1, width=4),
    "2c2d": TwoConvTwoDense,
    "3c3d": ThreeConvThreeDense,
    "autoencoder": Autoencoder,
}


def output_layer(params: Any) -> Any:
    last = f"Dense_{sum(name.startswith('Dense') for name in params) - 1}"
    return {name: name == last for name in params}


def build(name: str, classes: int, bf16: bool = False) -> Network:
    return look_up("model", name, MODELS)(classes, jnp.bfloat16 if bf16 else jnp.float32)
