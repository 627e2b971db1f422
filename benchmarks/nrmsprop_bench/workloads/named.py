"""The workloads that `--workload` knows by name. Add one to `NAMED`."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nrmsprop_bench.metric import Metric
from nrmsprop_bench.splits import OnDemand
from nrmsprop_bench.workload import Workload
from nrmsprop_bench.workloads import physics
from nrmsprop_bench.workloads.images import workload as images
from nrmsprop_bench.workloads.language import endless_text
from nrmsprop_bench.workloads.language import workload as language
from nrmsprop_bench.workloads.pretrained import adapters, encoder, resnet18

Maker = Callable[[Path | None], Workload]


def _images(dataset: str, model: str, steps: int, batch_size: int, **options: Any) -> Maker:
    def make(data_dir: Path | None) -> Workload:
        workload = images.load(dataset, model, data_dir, validate=True, **options)
        # Accuracy is too noisy to rank close optimizers on three seeds. It is recorded too.
        metric = Metric("loss", "nats", lowest=0) if workload.class_names else workload.metric
        return dataclasses.replace(
            workload, metric=metric, epochs=None, steps=steps, batch_size=batch_size
        )

    return make


def _language(
    tokens: language.Tokens, steps: int, batch_size: int, windows: int | None = None
) -> Maker:
    def make(data_dir: Path | None) -> Workload:
        workload = language.load(
            "shakespeare", "gpt_narrow", data_dir, tokens=tokens, validate=True
        )
        train = OnDemand(workload.train.rows[:windows], workload.train.make)
        return dataclasses.replace(workload, train=train, steps=steps, batch_size=batch_size)

    return make


SUITE: dict[str, Maker] = {
    "mlp": _images("fashion_mnist", "mlp", steps=600, batch_size=128),
    "autoencoder": _images("fashion_mnist", "autoencoder", steps=400, batch_size=128),
    "cnn": _images("cifar10", "cnn", steps=400, batch_size=64),
    "resnet": _images("fashion_mnist", "resnet_narrow", steps=400, batch_size=32),
    "characters": _language("characters", steps=800, batch_size=16),
    "words": _language("words", steps=600, batch_size=16),
    "physics": lambda _: physics.helmholtz(),
    "large_batch": _language("characters", steps=200, batch_size=256),
}
# These also take the folder of their weights.
PRETRAINED: dict[str, Callable[..., Workload]] = {
    "adapters": adapters.load,
    "fine_tune": resnet18.load,
    "encoder": encoder.load,
    "encoder_4_passes": functools.partial(encoder.load, examples=960, passes=4),
}
MANY_PASSES: dict[str, Maker] = {
    "mlp_20_passes": _images("fashion_mnist", "mlp", 2000, 128, train_examples=12_800),
    "characters_20_passes": _language("characters", 3000, 16, windows=2400),
    "cnn_30_passes": _images("cifar10", "cnn", 960, 64, train_examples=2048, augment=True),
    "resnet_30_passes": _images(
        "cifar10", "resnet_narrow", 750, 32, train_examples=800, augment=True
    ),
    "encoder_4_passes": PRETRAINED["encoder_4_passes"],
}
NAMED: dict[str, Maker] = {
    **SUITE,
    **PRETRAINED,
    **MANY_PASSES,
    "long_run": lambda _: endless_text.load(),
    "physics64": lambda _: physics.helmholtz(float64=True),
}
