"""A pretrained model's files: from Hugging Face by name, or from a folder."""

import hashlib
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from nrmsprop_bench import console
from nrmsprop_bench.errors import blamed_on, missing_extra, require
from nrmsprop_bench.workload import Outputs

Weights = dict[str, Any]

_CHUNK = 64


def imported(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra("pretrained", error.name) from error


def file(model: str, name: str, folder: Path | None) -> Path:
    if folder is None:
        with blamed_on(f"Cannot download {name} of {model}. Pass its folder as --weights"):
            return Path(imported("huggingface_hub").hf_hub_download(model, name))
    path = folder.expanduser() / name
    require(path.is_file(), f"--weights {folder} has no {name}. It must be a copy of {model}.")
    return path


def load(model: str, folder: Path | None) -> tuple[Weights, bytes]:
    """Its arrays by name in float32, and a digest of them."""
    path = file(model, "model.safetensors", folder)
    with blamed_on(f"Cannot read {path}"), path.open("rb") as opened:
        arrays = imported("safetensors.numpy").load_file(path)
        digest = hashlib.file_digest(opened, "sha256").digest()
    return {name: np.asarray(array, np.float32) for name, array in arrays.items()}, digest


def tokenizer(model: str, folder: Path | None) -> Any:
    path = file(model, "tokenizer.json", folder)
    with blamed_on(f"Cannot read {path}"):
        return imported("tokenizers").Tokenizer.from_file(str(path))


def classified(logits: Any, labels: jax.Array) -> Outputs:
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    return Outputs(losses, {"accuracy": logits.argmax(-1) == labels})


def computed_once(
    layers: Callable[[Weights, Any], jax.Array], weights: Weights, inputs: np.ndarray
) -> np.ndarray:
    on_device, compiled = jax.device_put(weights), jax.jit(layers)
    starts = range(0, len(inputs), _CHUNK)
    with blamed_on("The pretrained weights do not fit the model"):
        return np.concatenate(
            [
                compiled(on_device, inputs[start : start + _CHUNK])
                for start in console.progress(starts, len(starts), "Frozen layers")
            ]
        )
