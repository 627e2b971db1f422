"""GPT-2's architecture as nanoGPT trains it: no biases, and the embedding as the output layer."""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from optax.contrib import MuonDimensionNumbers

_DEVIATION = 0.02


class GPT(nn.Module):
    """Maps tokens to the logits of the next. Each weight of its blocks is a stack over layers."""

    vocabulary: int
    layers: int = 4
    heads: int = 4
    width: int = 128
    context: int = 64
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        start = nn.initializers.normal(_DEVIATION)
        embed = nn.Embed(
            self.vocabulary, self.width, self.dtype, embedding_init=start, name="tokens"
        )
        x = embed(tokens) + self.param("positions", start, (self.context, self.width))
        blocks = nn.scan(
            Block,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            length=self.layers,
            unroll=self.layers,  # XLA's loops are slow on a CPU.
        )
        x, _ = blocks(self.layers, self.heads, self.dtype, name="blocks")(x, None)
        logits: jax.Array = embed.attend(_normalised(x))
        return logits.astype(jnp.float32)


class Block(nn.Module):
    layers: int
    heads: int
    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array, _: None) -> tuple[jax.Array, None]:
        batch, length, width = x.shape
        dense = functools.partial(nn.Dense, use_bias=False, dtype=self.dtype)
        inward = functools.partial(dense, kernel_init=nn.initializers.normal(_DEVIATION))
        residual = nn.initializers.normal(_DEVIATION / math.sqrt(2 * self.layers))

        y = _normalised(x).reshape(-1, width)
        query, key, value = (
            inward(width, name=name)(y).reshape(batch, length, self.heads, -1).swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        scores = query @ key.mT / math.sqrt(width // self.heads)
        weights = nn.softmax(jnp.where(jnp.tri(length, dtype=bool), scores, -jnp.inf))
        y = (weights @ value).swapaxes(1, 2).reshape(-1, width)
        x += dense(width, kernel_init=residual, name="attended")(y).reshape(x.shape)

        y = nn.gelu(inward(4 * width, name="up")(_normalised(x).reshape(-1, width)))
        return x + dense(width, kernel_init=residual, name="down")(y).reshape(x.shape), None


def _normalised(x: jax.Array) -> jax.Array:
    normalised: jax.Array = nn.LayerNorm(epsilon=1e-5, use_bias=False)(x)
    return normalised


def layout(params: Any) -> Any:
    """The last two axes are a matrix, except in the norms' scales, which are stacked vectors."""
    return jax.tree.map_with_path(
        lambda path, _: None if path[-1].key == "scale" else MuonDimensionNumbers(-2, -1), params
    )


def embeddings(params: Any) -> Any:
    return {name: name in ("tokens", "positions") for name in params}
