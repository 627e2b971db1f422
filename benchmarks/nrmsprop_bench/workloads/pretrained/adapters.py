"""Adapters of rank 8 (Hu et al. 2021) on the top two blocks of distilgpt2, on Tiny Shakespeare."""

import hashlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from nrmsprop_bench.errors import blamed_on
from nrmsprop_bench.metric import Metric
from nrmsprop_bench.workload import Workload
from nrmsprop_bench.workloads.language import workload as language
from nrmsprop_bench.workloads.pretrained import weights as pretrained
from nrmsprop_bench.workloads.pretrained.weights import Weights

MODEL = "distilbert/distilgpt2"
RANK = 8
WINDOWS = {"train": 800, "validation": 128, "test": 128}

_LOWER, _ADAPTED = ("h.0", "h.1", "h.2", "h.3"), ("h.4", "h.5")
_DENSE = ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")
_HEADS, _CONTEXT = 12, 64


def _normalised(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    scaled: jax.Array = nn.standardize(x, epsilon=1e-5) * weights[f"{name}.weight"]
    return scaled + jnp.asarray(weights[f"{name}.bias"])


def _block(weights: Weights, adapters: Mapping[str, Any], block: str, x: Any) -> Any:
    def dense(layer: str, x: jax.Array) -> Any:
        name = f"{block}.{layer}"
        y = x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
        return y + x @ adapters[name]["down"] @ adapters[name]["up"] if name in adapters else y

    mixed = dense("attn.c_attn", _normalised(weights, f"{block}.ln_1", x))
    heads = (part.reshape(*x.shape[:2], _HEADS, -1) for part in jnp.split(mixed, 3, -1))
    attended = jax.nn.dot_product_attention(*heads, is_causal=True)
    x += dense("attn.c_proj", attended.reshape(x.shape))
    x += dense("mlp.c_proj", nn.gelu(dense("mlp.c_fc", _normalised(weights, f"{block}.ln_2", x))))
    return x


def lower_layers(weights: Weights, tokens: jax.Array) -> jax.Array:
    x: jax.Array = weights["wte.weight"][tokens] + weights["wpe.weight"][: tokens.shape[1]]
    for block in _LOWER:
        x = _block(weights, {}, block, x)
    return x


def logits(weights: Weights, adapters: Mapping[str, Any], x: jax.Array) -> jax.Array:
    for block in _ADAPTED:
        x = _block(weights, adapters, block, x)
    return jnp.inner(_normalised(weights, "ln_f", x), weights["wte.weight"])


def _windows(ids: np.ndarray) -> dict[str, np.ndarray]:
    """Spread evenly over the first eight tenths of the text, the ninth and the last."""
    parts = np.split(ids, [len(ids) * 8 // 10, len(ids) * 9 // 10])
    return {
        name: part[
            np.linspace(range(_CONTEXT + 1), range(len(part))[-_CONTEXT - 1 :], n, dtype=int)
        ]
        for (name, n), part in zip(WINDOWS.items(), parts, strict=True)
    }


def load(data_dir: Path | None = None, folder: Path | None = None) -> Workload:
    """The softmax is over the tokens that the text holds, which makes a step half as costly."""
    stored, digest = pretrained.load(MODEL, folder)
    weights = {name.removeprefix("transformer."): array for name, array in stored.items()}
    tokenizer = pretrained.tokenizer(MODEL, folder)
    text = language.read(language.shakespeare(data_dir))
    vocabulary, ids = np.unique(tokenizer.encode(text).ids, return_inverse=True)
    with blamed_on("The pretrained weights do not fit the model"):
        weights["wte.weight"] = weights["wte.weight"][vocabulary]
    splits = {
        name: (pretrained.computed_once(lower_layers, weights, own[:, :-1]), np.int32(own[:, 1:]))
        for name, own in _windows(ids).items()
    }
    names = [f"{block}.{layer}" for block in _ADAPTED for layer in _DENSE]
    shapes = {name: weights[f"{name}.weight"].shape for name in names}

    def init(key: jax.Array) -> Any:
        """As in the PEFT library: a uniform first factor, and a second of zeros."""
        keys = dict(zip(shapes, jax.random.split(key, len(shapes)), strict=True))
        return {
            name: {
                "down": jax.random.uniform(keys[name], (n, RANK), minval=-1) / math.sqrt(n),
                "up": jnp.zeros((RANK, m)),
            }
            for name, (n, m) in shapes.items()
        }

    def loss(adapters: Any, batch: Any, key: jax.Array | None, frozen: Weights) -> Any:
        predicted = logits(frozen, adapters, batch[0])
        return optax.softmax_cross_entropy_with_integer_labels(predicted, batch[1]).mean(1)

    upper = (*_ADAPTED, "ln_f", "wte")
    return Workload(
        init=init,
        loss=loss,
        train=splits["train"],
        validation=splits["validation"],
        test=splits["test"],
        frozen={name: array for name, array in weights.items() if name.startswith(upper)},
        metric=Metric("loss", "nats", lowest=0),
        clip_norm=1.0,
        steps=200,
        batch_size=4,
        dataset="shakespeare",
        model="distilgpt2_adapters",
        # The frozen layers' outputs differ in their last bits from one machine to another.
        data_digest=hashlib.sha256(digest + text.encode()).hexdigest()[:16],
    )
