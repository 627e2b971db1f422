"""Every layer of MiniLM (Wang et al. 2020) and a fresh head, fine-tuned on Banking77."""

import csv
import hashlib
import io
import math
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from nrmsprop_bench.disk import text_files
from nrmsprop_bench.errors import UserError, blamed_on, require
from nrmsprop_bench.metric import Metric
from nrmsprop_bench.workload import Outputs, Workload
from nrmsprop_bench.workloads import locate
from nrmsprop_bench.workloads.pretrained import weights as pretrained
from nrmsprop_bench.workloads.pretrained.weights import Weights

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
URL = "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/master/banking_data/"
CHECKSUMS = {
    "train.csv": "sha256:b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    "test.csv": "sha256:d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
}
HELD_OUT = 1000  # Queries for validation, and for the test.

_LAYERS, _HEADS, _TOKENS, _BATCH = 6, 12, 24, 32
_WORDS, _POSITIONS, _TYPES = (
    f"embeddings.{name}_embeddings.weight" for name in ("word", "position", "token_type")
)
_LARGEST_FILE = 10_000_000


def _normalised(weights: Weights, name: str, x: jax.Array) -> Any:
    standard = nn.standardize(x, epsilon=1e-12)
    return standard * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]


def _layer(weights: Weights, layer: str, x: jax.Array, is_token: jax.Array) -> Any:
    """`x` has a row for each token of the batch."""

    def dense(name: str, x: jax.Array) -> Any:
        return x @ weights[f"{layer}.{name}.weight"] + weights[f"{layer}.{name}.bias"]

    query, key, value = (
        dense(f"attention.self.{name}", x).reshape(*is_token.shape, _HEADS, -1).swapaxes(1, 2)
        for name in ("query", "key", "value")
    )
    scores = query @ key.mT / math.sqrt(query.shape[-1])
    attended = nn.softmax(jnp.where(is_token[:, None, None], scores, -jnp.inf)) @ value
    x += dense("attention.output.dense", attended.swapaxes(1, 2).reshape(x.shape))
    x = _normalised(weights, f"{layer}.attention.output", x)
    x += dense("output.dense", nn.gelu(dense("intermediate.dense", x), approximate=False))
    return _normalised(weights, f"{layer}.output", x)


def embedded(weights: Weights, tokens: jax.Array, is_token: jax.Array) -> Any:
    """The mean over each query's tokens of the last layer's output."""
    x = weights[_WORDS][tokens] + weights[_POSITIONS][: tokens.shape[1]] + weights[_TYPES][0]
    x = _normalised(weights, "embeddings", x).reshape(tokens.size, -1)
    for layer in range(_LAYERS):
        x = _layer(weights, f"encoder.layer.{layer}", x, is_token)
    return x.reshape(*tokens.shape, -1).mean(1, where=is_token[..., None])


def _queries(root: Path, name: str) -> list[list[str]]:
    """Each query and its intent, in a fixed random order: the files are sorted by intent."""
    path = next(locate.search(root.expanduser(), f"banking77-{name}", name), None)
    if path is None:
        raise UserError(f"{root} holds no Banking77. Put {URL}{name} there.")
    header, *rows = list(csv.reader(io.StringIO(text_files.read(path, _LARGEST_FILE)))) or [[]]
    rows = list(filter(None, rows))
    require(
        header == ["text", "category"] and {len(row) for row in rows} == {2},
        f"{path} is not Banking77, which has the columns text and category, with commas between.",
    )
    return [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]


def load(
    data_dir: Path | None = None,
    folder: Path | None = None,
    examples: int | None = None,
    passes: int = 1,
) -> Workload:
    """Queries are cut at 24 tokens. The table of words keeps only the rows that they use."""
    stored, digest = pretrained.load(MODEL, folder)
    root = data_dir or locate.download("banking77", URL, CHECKSUMS)
    train, test = (_queries(root, name) for name in CHECKSUMS)
    require(len(train) > HELD_OUT, f"Banking77 in {root} has only {len(train)} training queries.")
    parts = [train[HELD_OUT:][:examples], train[:HELD_OUT], test[:HELD_OUT]]
    texts, intents = zip(*(row for part in parts for row in part), strict=True)
    tokenizer = pretrained.tokenizer(MODEL, folder)
    tokenizer.enable_truncation(_TOKENS)
    tokenizer.enable_padding(length=_TOKENS)
    encodings = tokenizer.encode_batch(texts)
    vocabulary, tokens = np.unique([each.ids for each in encodings], return_inverse=True)
    classes, labels = np.unique(intents, return_inverse=True)
    is_token = np.array([each.attention_mask for each in encodings], bool)
    columns = (tokens.astype(np.int32), is_token, labels.astype(np.int32))
    ends = np.cumsum([len(part) for part in parts[:-1]])
    splits = list(zip(*(np.split(column, ends) for column in columns), strict=True))

    with blamed_on("The pretrained weights do not fit the model"):
        weights = {name: x.T for name, x in stored.items() if name.startswith("encoder.")}
        weights |= {name: x for name, x in stored.items() if name.startswith("embeddings.Layer")}
        rows = {_WORDS: vocabulary, _POSITIONS: np.arange(_TOKENS), _TYPES: np.arange(1)}
        weights |= {name: stored[name][used] for name, used in rows.items()}
    head = nn.Dense(len(classes), kernel_init=nn.initializers.normal(0.02))

    def init(key: jax.Array) -> Any:
        return {"encoder": weights, "head": head.init(key, weights[_TYPES])["params"]}

    def loss(params: Any, batch: Any, key: jax.Array | None) -> Outputs:
        features = embedded(params["encoder"], *batch[:2])
        return pretrained.classified(head.apply({"params": params["head"]}, features), batch[2])

    return Workload(
        init=init,
        loss=loss,
        train=splits[0],
        validation=splits[1],
        test=splits[2],
        metric=Metric("loss", "nats", lowest=0),
        outer_layers=lambda _: {"encoder": {name: name in rows for name in weights}, "head": True},
        clip_norm=1.0,
        steps=passes * max(len(parts[0]) // _BATCH, 1),
        batch_size=_BATCH,
        dataset="banking77",
        model="minilm",
        data_digest=hashlib.sha256(digest + repr(parts).encode()).hexdigest()[:16],
    )
