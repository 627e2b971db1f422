"""Predicting the next character or word of a text, as a `Workload`."""

import hashlib
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nrmsprop_bench import console
from nrmsprop_bench.disk import text_files
from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.metric import Metric
from nrmsprop_bench.splits import OnDemand
from nrmsprop_bench.workload import Outputs, Workload
from nrmsprop_bench.workloads import locate
from nrmsprop_bench.workloads.language import gpt

Tokens = Literal["characters", "words"]

URL = "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/"
CHECKSUMS = {"input.txt": "sha256:86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"}
MODELS: dict[str, dict[str, Any]] = {
    "gpt": {},
    "gpt_narrow": {"layers": 2, "heads": 2, "width": 64, "context": 32},
    "gpt_wide": {"layers": 2, "heads": 6, "width": 384},
}
VOCABULARY = 2048

_LARGEST_FILE = 100_000_000
_WORD = re.compile(r"\w+(?:['’]\w+)*|\n|\S")
_TRAINING_SHARE = 0.9


def load(
    dataset: str,
    model: str,
    data_dir: Path | None = None,
    *,
    tokens: Tokens = "characters",
    validate: bool = False,
    bf16: bool = False,
) -> Workload:
    """The last tenth is the test set. With `validate`, the last tenth of the rest validates."""
    path = shakespeare(data_dir) if dataset == "shakespeare" else Path(dataset).expanduser()
    text = read(path)
    ids = tokenised(text, tokens)
    network = gpt.GPT(int(ids.max(initial=0)) + 1, **MODELS[model])
    network = network.clone(dtype=jnp.bfloat16 if bf16 else jnp.float32)
    context, test_start = network.context, int(_TRAINING_SHARE * len(ids))
    require(
        len(ids) >= 12 * (context + 1),
        f"{path} has {len(ids):,} {tokens}, and {model} needs {12 * (context + 1):,} or more.",
    )
    train_end = int(_TRAINING_SHARE * test_start) if validate else test_start
    console.say(
        f"{dataset}: {len(ids):,} {tokens} of {network.vocabulary:,} kinds. "
        "The test set is the last tenth."
    )

    def windows(start: int, end: int, length: int) -> OnDemand:
        starts = np.arange(start, end - length + 1, context)
        return OnDemand(starts, lambda rows: ids[rows[:, None] + np.arange(length)])

    def at_any_offset(window: jax.Array, key: jax.Array) -> jax.Array:
        offset = jax.random.randint(key, (), 0, context)
        return jax.lax.dynamic_slice_in_dim(window, offset, context + 1)

    return of_network(
        network,
        train=windows(0, train_end, 2 * context),
        validation=windows(train_end, test_start, context + 1) if validate else None,
        test=windows(test_start, len(ids), context + 1),
        augment=at_any_offset,
        steps=2000,
        batch_size=12,
        dataset=dataset if dataset == "shakespeare" else path.stem,
        model=model,
        options={"tokens": tokens, "bf16": bf16},
        data_digest=hashlib.sha256(ids.data).hexdigest()[:16],
    )


def of_network(network: gpt.GPT, **fields: Any) -> Workload:
    """An example is a context and one more token."""

    def loss(params: Any, batch: jax.Array, key: jax.Array | None) -> Outputs:
        logits: Any = network.apply({"params": params}, batch[:, :-1])
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch[:, 1:])
        is_right = logits.argmax(-1) == batch[:, 1:]
        return Outputs(losses.mean(axis=1), {"accuracy": is_right.mean(axis=1)})

    return Workload(
        init=lambda key: network.init(key, jnp.zeros((1, network.context), int))["params"],
        loss=loss,
        metric=Metric("loss", "nats", lowest=0),
        layout=gpt.layout,
        outer_layers=gpt.embeddings,
        clip_norm=1.0,
        **fields,
    )


def read(path: Path) -> str:
    return unicodedata.normalize("NFC", text_files.read(path, _LARGEST_FILE))


def tokenised(text: str, tokens: Tokens) -> np.ndarray:
    """Tokens are numbered by their frequency in the first nine tenths. The rare share a number."""
    pieces = text if tokens == "characters" else _WORD.findall(text.lower())
    counts = Counter(pieces[: int(_TRAINING_SHARE * len(pieces))])
    numbers = {piece: n for n, (piece, _) in enumerate(counts.most_common(VOCABULARY - 1))}
    return np.fromiter((numbers.get(piece, len(numbers)) for piece in pieces), np.int32)


def shakespeare(data_dir: Path | None) -> Path:
    root = data_dir or locate.download("tiny-shakespeare", URL, CHECKSUMS)
    found = next(locate.search(root.expanduser(), "tinyshakespeare.txt", "input.txt"), None)
    if found is None:
        raise UserError(f"{root} holds no Tiny Shakespeare. Put {URL}input.txt there.")
    return found
