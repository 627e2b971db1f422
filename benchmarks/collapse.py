"""Traces why the printed rule predicts one class on Tiny ImageNet, in a loop of its own.

python benchmarks/collapse.py [--data-dir DIR] [--out FILE]
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
import tyro

from nrmsprop_bench import Workload, console, environment, files, process
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.workloads.images import workload as images
from nrmsprop_optax import nrmsprop_as_printed

RATE = 1e-3
LAYER = "PooledConv_1"
SHOWN = (1, 10, 20, 30, 40, 60)


def transcribed() -> optax.GradientTransformation:
    """Equations (9) to (12) in NumPy's float64. It shares no code with the library."""

    def init(params: Any) -> Any:
        zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape), params)
        return 0, zeros, zeros

    def update(grads: Any, state: Any, params: Any = None) -> Any:
        t, grads = state[0] + 1, jax.tree.map(np.float64, jax.device_get(grads))
        mu = jax.tree.map(lambda m, g: 0.999 * m + 0.001 * g, state[1], grads)
        s = jax.tree.map(lambda s, g, m: 0.9 * s + 0.1 * (g - m) ** 2, state[2], grads, mu)
        steps = jax.tree.map(lambda m, s: -RATE * m / (1 - 0.999**t) / np.sqrt(s + 1e-7), mu, s)
        return steps, (t, mu, s)

    return optax.GradientTransformation(init, update)


RULES = {
    "nrmsprop_as_printed": nrmsprop_as_printed(RATE),
    "The equations in NumPy": transcribed(),
    "nrmsprop_as_printed(beta2=0.9)": nrmsprop_as_printed(RATE, beta2=0.9),
    "adam": optax.adam(RATE),
}


def trace(
    workload: Workload, gradient: Callable[..., Any], rule: optax.GradientTransformation
) -> Iterator[dict[str, Any]]:
    """For each step, the loss, the classes that are predicted, and each layer's live units."""
    train, rng = workload.splits("train")["train"], np.random.default_rng(0)
    params = workload.init(jax.random.key(0))
    state = rule.init(params)
    while True:
        batch = train.make(rng.choice(train.rows, workload.batch_size))
        (loss, predicted), grads = gradient(params, batch)
        updates, state = rule.update(grads, state, params)
        params = optax.apply_updates(params, updates)
        yield {
            "loss": float(loss),
            "classes": len(np.unique(predicted)),
            # A ReLU that is off for the whole batch passes no gradient to its bias.
            "live": {name: int(np.count_nonzero(layer["bias"])) for name, layer in grads.items()},
        }


def table(path: Path) -> Table:
    rows = [
        [name, *(str(steps[n - 1]["live"][LAYER]) for n in SHOWN), str(steps[-1]["classes"])]
        for name, steps in files.read_json(path)["traces"].items()
    ]
    return Table(["Step", *map(str, SHOWN), "Classes predicted"], rows)


def main(data_dir: Path | None = None, out: Path = Path("results/collapse.json")) -> None:
    workload, out = images.load("tiny_imagenet", "cnn", data_dir), out.expanduser()

    @jax.jit
    @functools.partial(jax.value_and_grad, has_aux=True)
    def gradient(params: Any, batch: Any) -> Any:
        outputs = workload.loss(params, batch, None)
        return outputs.loss.mean(), outputs.classes[1]

    traces = {
        name: list(itertools.islice(trace(workload, gradient, rule), max(SHOWN)))
        for name, rule in RULES.items()
    }
    files.write_json(out, {"traces": traces, "environment": environment.describe()})
    console.show_table(*table(out))


if __name__ == "__main__":
    process.set_up()
    tyro.cli(main)
