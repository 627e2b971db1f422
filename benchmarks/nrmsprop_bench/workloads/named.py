"""The workloads that `--workload` knows by name. Add one to `NAMED`."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from nrmsprop_bench.metric import Metric
from nrmsprop_bench.workload import Workload
from nrmsprop_bench.workloads import physics
from nrmsprop_bench.workloads.images import workload as images
from nrmsprop_bench.workloads.language import workload as language
from nrmsprop_bench.workloads.pretrained import adapters, resnet18

Maker = Callable[[Path | None], Workload]


def _images(dataset: str, model: str, steps: int, batch_size: int) -> Maker:
    def make(data_dir: Path | None) -> Workload:
        workload = images.load(dataset, model, data_dir, validate=True)
        # Accuracy is too noisy to rank close optimizers on three seeds. It is recorded too.
        metric = Metric("loss", "nats", lowest=0) if workload.class_names else workload.metric
        return dataclasses.replace(
            workload, metric=metric, epochs=None, steps=steps, batch_size=batch_size
        )

    return make


def _language(tokens: language.Tokens, steps: int, batch_size: int) -> Maker:
    def make(data_dir: Path | None) -> Workload:
        workload = language.load(
            "shakespeare", "gpt_narrow", data_dir, tokens=tokens, validate=True
        )
        return dataclasses.replace(workload, steps=steps, batch_size=batch_size)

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
}
NAMED: dict[str, Maker] = {
    **SUITE,
    **PRETRAINED,
    "physics64": lambda _: physics.helmholtz(float64=True),
}
