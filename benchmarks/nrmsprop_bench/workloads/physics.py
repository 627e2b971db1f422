"""A physics-informed network for the Helmholtz equation, whose solution is known.

On [−1, 1]², Δu + u = q with u = 0 on the boundary, and q such that u = sin(πx) sin(4πy).
"""

import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nrmsprop_bench.metric import Metric
from nrmsprop_bench.workload import Outputs, Workload

Layers = list[dict[str, jax.Array]]

_WIDTHS = (2, 64, 64, 64, 1)
_FIRST_DEVIATION = 1.5
_SOURCE_FACTOR = 1 - 17 * math.pi**2
_MEAN_SQUARE = 0.25  # Of the solution over the square.
_TRAINING_POINTS = 2**19


def solution(point: jax.Array) -> jax.Array:
    return jnp.sin(math.pi * point[0]) * jnp.sin(4 * math.pi * point[1])


def predicted(layers: Layers, point: jax.Array) -> jax.Array:
    """The factor in front makes it meet the boundary condition exactly."""
    x = point
    for layer in layers[:-1]:
        x = jnp.tanh(x @ layer["kernel"] + layer["bias"])
    return jnp.prod(1 - point**2) * (x @ layers[-1]["kernel"] + layers[-1]["bias"])[0]


def residual(u: Any, point: jax.Array) -> jax.Array:
    """How far the function `u` is from the equation, on the scale of the solution."""

    def curvature(axis: jax.Array) -> Any:
        return jax.jvp(lambda p: jax.jvp(u, (p,), (axis,))[1], (point,), (axis,))[1]

    laplacian = sum(curvature(axis) for axis in jnp.eye(2, dtype=point.dtype))
    scaled: jax.Array = (laplacian + u(point)) / _SOURCE_FACTOR - solution(point)
    return scaled


def helmholtz(float64: bool = False) -> Workload:
    dtype = np.float64 if float64 else np.float32

    def init(key: jax.Array) -> Layers:
        keys, sizes = jax.random.split(key, len(_WIDTHS)), itertools.pairwise(_WIDTHS)
        start = jax.nn.initializers.glorot_normal()
        layers = [
            {"kernel": start(each, size, dtype), "bias": jnp.zeros(size[1], dtype)}
            for each, size in zip(keys[1:], sizes, strict=True)
        ]
        # Glorot's scale would leave the first layer nearly linear over the square.
        first = _FIRST_DEVIATION * jax.random.normal(keys[0], (3, _WIDTHS[1]), dtype)
        return [{"kernel": first[:2], "bias": first[2]}, *layers[1:]]

    def loss(layers: Layers, points: jax.Array, key: jax.Array | None) -> Outputs:
        u = jax.tree_util.Partial(predicted, layers)
        errors = jax.vmap(u)(points) - jax.vmap(solution)(points)
        # In the equation's own units, so that gradients stay far above the optimizers' eps.
        residuals = _SOURCE_FACTOR * jax.vmap(residual, (None, 0))(u, points)
        return Outputs(residuals**2, {"relative_error": errors**2 / _MEAN_SQUARE})

    def grid(side: int) -> np.ndarray:
        """The centres of its cells, over which the solution's mean square is exact."""
        line = (2 * np.arange(side) + 1) / side - 1
        return np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2).astype(dtype)

    return Workload(
        init=init,
        loss=loss,
        train=np.random.default_rng(0).uniform(-1, 1, (_TRAINING_POINTS, 2)).astype(dtype),
        validation=grid(63),
        test=grid(100),
        metric=Metric("relative_error", "L2 × 1000", 1000, root=True),
        outer_layers=lambda layers: [n in (0, len(layers) - 1) for n in range(len(layers))],
        float64=float64,
        steps=2000,
        batch_size=256,
        dataset="helmholtz",
        model="pinn",
        options={"float64": float64},
    )
