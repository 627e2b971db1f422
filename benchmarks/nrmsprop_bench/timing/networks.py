"""The cost of a whole `cnn` training step beside PyTorch's, and of the loop around it."""

import copy
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nrmsprop_bench.studies.bench import Bench
from nrmsprop_bench.timing import clock, pytorch
from nrmsprop_bench.training import checkpoints
from nrmsprop_bench.training.run import Run
from nrmsprop_bench.training.steps import first_replica
from nrmsprop_bench.workloads.images import networks, workload
from nrmsprop_bench.workloads.images.image_set import ImageSet, Split

CIFAR_EXAMPLES = 50_000
_SHAPE = (32, 32, 3)


def resnet_leaves(name: str) -> list[tuple[int, ...]]:
    init = functools.partial(networks.build(name, 10).init, training=False)
    variables = jax.eval_shape(init, jax.random.key(0), jnp.zeros((1, *_SHAPE)))
    return [leaf.shape for leaf in jax.tree.leaves(variables["params"])]


def measure(examples: int, rounds: int) -> dict[str, Any]:
    """Times `cnn` on one device, on random images with the shape of CIFAR-10's."""
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(examples, *_SHAPE), dtype=np.uint8)
    split = Split.of(images, rng.integers(10, size=examples))
    task = workload.build(ImageSet(tuple("0123456789"), split, split), "random", "cnn")
    bench = Bench(task, ["nrmsprop"], epochs=1, devices=1)
    run = bench.run(bench.base)

    actions = {"nrmsprop-bench": _step(run)}
    if pytorch.is_usable():
        batch = (images[: task.batch_size], split.labels[: task.batch_size])
        actions["torch, channels last"] = _torch_step(*batch, channels_last=True)
        actions["torch, channels first"] = _torch_step(*batch, channels_last=False)
    return {
        "examples": examples,
        "step_seconds": clock.interleaved(actions, rounds, calls=3),
        "epoch_seconds": _epoch_seconds(run),
        "loop_seconds": _epoch_seconds(_idle(run)),
        "checkpoint_seconds": _checkpoint_seconds(run),
    }


def _step(run: Run) -> Callable[[], None]:
    """The batch is on the device already, as PyTorch's is."""
    batch = run.steps.replicate(jax.tree.map(lambda x: x[0], next(run.batches.in_order())))
    held = [(run.steps.replicate(run.initial_state()), run.zero_totals())]
    train = run.steps.train
    return lambda: held.append(jax.block_until_ready(train(*held.pop(), batch, run.knobs, None)))


def _epoch_seconds(run: Run) -> float:
    stream = run.batches.shuffled(seed=0)
    state, _ = run.advance(run.steps.replicate(run.initial_state()), stream, 3)  # It warms up.
    return float(run.advance(state, stream, run.batches.per_epoch)[1]["seconds"])


def _idle(run: Run) -> Run:
    """A run whose step does nothing: shuffling, gathering, transfers and dispatch are left."""

    def touch(state: Any, totals: Any, batch: Any, *_: Any) -> Any:
        some = sum(part.ravel()[0].astype(float) for part in jax.tree.leaves(batch))
        return state, jax.tree.map(lambda total: total + some, totals)

    idle = copy.copy(run)
    idle.steps = copy.copy(run.steps)
    idle.steps.train = jax.pmap(touch, devices=run.steps.devices, donate_argnums=(0, 1))
    return idle


def _checkpoint_seconds(run: Run) -> float:
    state = run.steps.replicate(run.initial_state())

    def save(folder: str, count: int) -> None:
        arrays = dict(zip(run.steps.packing.paths, first_replica(state), strict=True))
        checkpoints.save(Path(folder), run.config, arrays, [{}] * count)

    with tempfile.TemporaryDirectory() as folder:
        times = [clock.seconds(functools.partial(save, folder, count)) for count in (1, 2, 3)]
    return float(np.median(times))


def _torch_step(images: np.ndarray, labels: np.ndarray, channels_last: bool) -> Callable[[], None]:
    """One step of the `cnn` model with fused Adam, on NHWC uint8 images of 32×32×3."""
    import torch
    from torch import nn

    layout = torch.channels_last if channels_last else torch.contiguous_format
    network = nn.Sequential(
        *(nn.Conv2d(3, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(64 * 8 * 8, 128), nn.ReLU(), nn.Linear(128, 10)),
    ).to(pytorch.device(), memory_format=layout)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    pixels = torch.tensor(images, device=pytorch.device()).permute(0, 3, 1, 2)
    inputs = ((pixels - 127.5) / 74).contiguous(memory_format=layout)
    targets = torch.tensor(labels, device=pytorch.device()).long()

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(inputs), targets).backward()
        optimizer.step()
        pytorch.wait()

    return step
