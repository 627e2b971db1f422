"""Checks the `gpt` workload against nanoGPT's CPU run, whose published validation loss is 1.88.

python benchmarks/nanogpt.py [--data-dir DIR] [--out DIR]
"""

from pathlib import Path
from typing import Any

import jax
import optax
import tyro

from nrmsprop_bench import compare, process
from nrmsprop_bench.workloads.language import workload as language


def matrices(params: Any) -> Any:
    return jax.tree.map_with_path(lambda path, _: path[-1].key != "scale", params)


def adamw(rate: float) -> optax.GradientTransformation:
    """nanoGPT's settings. The workload has its batch of 12, its 2,000 steps and its clipping."""
    schedule = optax.warmup_cosine_decay_schedule(rate / 101, rate, 100, 2000, rate / 10)
    return optax.adamw(schedule, b2=0.99, weight_decay=0.1, mask=matrices)


def main(data_dir: Path | None = None, out: Path = Path("results/nanogpt")) -> None:
    workload = language.load("shakespeare", "gpt", data_dir)
    compare(workload, [adamw], learning_rate=1e-3, seeds=[0], score_every=1000, out=out)


if __name__ == "__main__":
    process.set_up()
    tyro.cli(main)
