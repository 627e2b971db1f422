"""The time of a whole training step late in a long run, with each matrix optimizer and NAdamW."""

import dataclasses
from collections.abc import Callable

import jax
import numpy as np

from nrmsprop_bench import console
from nrmsprop_bench.optimizers.contender import OUTER_LAYERS
from nrmsprop_bench.studies.bench import Bench
from nrmsprop_bench.timing import clock, matrices
from nrmsprop_bench.training.run import Run
from nrmsprop_bench.workload import Workload
from nrmsprop_bench.workloads.images import workload as images
from nrmsprop_bench.workloads.images.image_set import ImageSet, Split
from nrmsprop_bench.workloads.language import gpt
from nrmsprop_bench.workloads.language import workload as language

OPTIMIZERS = ("nadamw", "muon", "nrmsprop_auto")


def mlp() -> Workload:
    """The suite's, on random images."""
    rng = np.random.default_rng(0)
    split = Split.of(
        rng.integers(256, size=(12_800, 28, 28, 1), dtype=np.uint8), rng.integers(10, size=12_800)
    )
    return images.build(ImageSet(tuple("0123456789"), split, split), "random", "mlp")


def gpt2_small(batch_size: int, context: int) -> Workload:
    network = gpt.GPT(50257, layers=12, heads=12, width=768, context=context)
    tokens = np.random.default_rng(0).integers(50257, size=(8 * batch_size, context + 1))
    return language.of_network(network, train=tokens, test=tokens, batch_size=batch_size)


def measure_all(rounds: int) -> dict[str, dict[str, list[float]]]:
    batch_size, context = (1, 256) if matrices.on_cpu() else (8, 1024)
    title = f"GPT-2 small, {batch_size} × {context} tokens"
    console.say("Timing whole steps")
    return {
        "mlp, 128 images": measure(mlp(), 5 * rounds, steps=10 * matrices.WAIT),
        title: measure(gpt2_small(batch_size, context), rounds, steps=1),
    }


def measure(workload: Workload, rounds: int, steps: int) -> dict[str, list[float]]:
    """Seconds a step on one device, in turns of `steps`. Ours take at least one whole wait."""
    bench = Bench(workload, OPTIMIZERS, steps=10**6, devices=1)
    counts = {name: max(steps, matrices.WAIT * (name == "nrmsprop_auto")) for name in OPTIMIZERS}
    turns = {}
    for name, contender in bench.contenders.items():
        form = OUTER_LAYERS if OUTER_LAYERS in contender.changes else None
        turns[name] = _turn(
            bench.run(dataclasses.replace(bench.config(bench.base, name), form=form)), counts[name]
        )
    with console.silenced():
        times = clock.interleaved(turns, rounds, warm=True)
    return {name: [seconds / counts[name] for seconds in each] for name, each in times.items()}


def _turn(run: Run, count: int) -> Callable[[], None]:
    state = run.steps.packing.unpack(run.initial_state())
    aged = run.steps.packing.pack(jax.tree.map_with_path(matrices.aged, state))
    stream = run.batches.shuffled(seed=0)
    with console.silenced():
        held = [run.advance(run.steps.replicate(aged), stream, 1)[0]]  # It compiles.
    return lambda: held.append(run.advance(held.pop(), stream, count)[0])
