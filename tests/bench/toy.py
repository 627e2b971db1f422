"""A small workload of a user's own."""

import jax
import jax.numpy as jnp
import numpy as np

from nrmsprop_bench import Workload


def table(count, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((count, 3), np.float32)
    return {"x": x, "y": x @ np.float32([1, -2, 0.5]) + 1 + 0.1 * rng.standard_normal(count, "f")}


def line(**changes):
    fields = {
        "init": lambda key: {"w": 0.1 * jax.random.normal(key, (3,)), "b": 0.0},
        "loss": lambda p, batch, key: jnp.square(batch["x"] @ p["w"] + p["b"] - batch["y"]),
        "train": table(100, 0),
        "validation": table(30, 1),
        "test": table(30, 2),
        "steps": 40,
        "batch_size": 16,
    }
    return Workload(**fields | changes)
