"""The last stage of an ImageNet ResNet-18 and a fresh head, fine-tuned on CIFAR-10."""

import hashlib
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from nrmsprop_bench.metric import Metric
from nrmsprop_bench.workload import Outputs, Workload
from nrmsprop_bench.workloads.images import sets
from nrmsprop_bench.workloads.images.image_set import Split
from nrmsprop_bench.workloads.pretrained import weights as pretrained
from nrmsprop_bench.workloads.pretrained.weights import Weights

MODEL = "timm/resnet18.a1_in1k"
EXAMPLES = {"train": 6400, "validation": 2000, "test": 2000}

_SIDE = 96
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # Those of its training.
_TRAINED = "layer4"


def _convolved(weights: Weights, conv: str, norm: str, x: jax.Array, stride: int = 1) -> Any:
    """A convolution, and a BatchNorm that keeps the statistics that it had on ImageNet."""
    kernel = weights[f"{conv}.weight"]
    padding = [(len(kernel) // 2,) * 2] * 2
    x = jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    scale = weights[f"{norm}.weight"] * jax.lax.rsqrt(weights[f"{norm}.running_var"] + 1e-5)
    return (x - weights[f"{norm}.running_mean"]) * scale + weights[f"{norm}.bias"]


def _stage(weights: Weights, stage: str, x: jax.Array) -> Any:
    for block in (f"{stage}.0", f"{stage}.1"):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = nn.relu(_convolved(weights, f"{block}.conv1", f"{block}.bn1", x, stride))
        if stride > 1:
            x = _convolved(weights, f"{block}.downsample.0", f"{block}.downsample.1", x, stride)
        x = nn.relu(x + _convolved(weights, f"{block}.conv2", f"{block}.bn2", y))
    return x


def lower_layers(weights: Weights, images: jax.Array) -> jax.Array:
    x: jax.Array = jax.image.resize(images / 255, (len(images), _SIDE, _SIDE, 3), "bilinear")
    x = (x - jnp.array(_MEAN, x.dtype)) / jnp.array(_DEVIATION, x.dtype)
    x = nn.relu(_convolved(weights, "conv1", "bn1", x, 2))
    x = nn.max_pool(x, (3, 3), (2, 2), [(1, 1)] * 2)
    for stage in ("layer1", "layer2", "layer3"):
        x = _stage(weights, stage, x)
    return x


def load(data_dir: Path | None = None, folder: Path | None = None) -> Workload:
    stored, digest = pretrained.load(MODEL, folder)
    weights = {n: x.transpose(2, 3, 1, 0) if x.ndim == 4 else x for n, x in stored.items()}
    images = sets.load("cifar10", data_dir)

    def features(name: str, split: Split) -> tuple[np.ndarray, np.ndarray]:
        rows = split.sample(EXAMPLES[name]).rows
        return pretrained.computed_once(lower_layers, weights, split.images[rows]), split.labels[
            rows
        ]

    train, validation = images.train_and_validation()
    stage = {name: x for name, x in weights.items() if name.startswith(_TRAINED)}
    trained = {name: x for name, x in stage.items() if name.endswith(("weight", "bias"))}
    head = nn.Dense(len(images.class_names))

    def init(key: jax.Array) -> Any:
        inputs = jnp.zeros((1, stage[f"{_TRAINED}.1.conv2.weight"].shape[-1]))
        return {"stage": trained, "head": head.init(key, inputs)["params"]}

    def loss(params: Any, batch: Any, key: jax.Array | None, frozen: Weights) -> Outputs:
        pooled = _stage(frozen | params["stage"], _TRAINED, batch[0]).mean((1, 2))
        return pretrained.classified(head.apply({"params": params["head"]}, pooled), batch[1])

    return Workload(
        init=init,
        loss=loss,
        train=features("train", train),
        validation=features("validation", validation),
        test=features("test", images.test),
        frozen={name: x for name, x in stage.items() if "running" in name},
        metric=Metric("loss", "nats", lowest=0),
        outer_layers=lambda _: {"stage": False, "head": True},
        steps=200,
        batch_size=32,
        dataset="cifar10",
        model="resnet18_fine_tune",
        data_digest=hashlib.sha256(digest + images.digest().encode()).hexdigest()[:16],
    )
