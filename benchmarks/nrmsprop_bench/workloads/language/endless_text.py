"""A made-up language that never repeats, for runs far longer than any small text allows."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nrmsprop_bench.workload import Workload
from nrmsprop_bench.workloads.language import gpt, workload

STEPS, BATCH, HELD_OUT = 100_000, 8, 4096

_LETTERS, _CONTEXT, _HIDDEN = 32, 16, 128
_RECENCY = (1.0, 0.8, 0.6, 0.4)  # How much each of the last letters weighs.
_SHARPNESS = 4.0


@functools.partial(jax.jit, static_argnums=1)
def _sentences(key: jax.Array, count: int) -> Any:
    """A fixed random network, larger than the model can match, gives each next letter's odds."""
    rng = np.random.default_rng(0)
    tables = rng.standard_normal((len(_RECENCY), _LETTERS, _HIDDEN), np.float32)
    outputs = rng.standard_normal((_HIDDEN, _LETTERS), np.float32) * _SHARPNESS / _HIDDEN**0.5

    def written(last: Any, key: jax.Array) -> tuple[Any, Any]:
        hidden = sum(w * jnp.asarray(t)[x] for w, t, x in zip(_RECENCY, tables, last, strict=True))
        letter = jax.random.categorical(key, jnp.sin(hidden) @ outputs)
        return (letter, *last[:-1]), letter

    start = (jnp.zeros(count, int),) * len(_RECENCY)
    return jax.lax.scan(written, start, jax.random.split(key, _CONTEXT + 1))[1].T.astype(jnp.uint8)


def load() -> Workload:
    chunks = 2 + -(-STEPS * BATCH // HELD_OUT)
    validation, test, *train = (
        np.asarray(_sentences(key, HELD_OUT)) for key in jax.random.split(jax.random.key(0), chunks)
    )
    network = gpt.GPT(_LETTERS, layers=2, heads=2, width=32, context=_CONTEXT)
    return workload.of_network(
        network,
        train=np.concatenate(train),
        validation=validation,
        test=test,
        steps=STEPS,
        batch_size=BATCH,
        dataset="made_up_text",
        model="gpt_tiny",
    )
