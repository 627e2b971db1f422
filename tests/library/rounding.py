"""The products of a GPU and of a TPU, on any device."""

import contextlib
from unittest import mock

import jax
import jax.numpy as jnp

from nrmsprop_optax._soap import products

MANTISSA_BITS = {"tf32": 10, "bf16": 7}


@contextlib.contextmanager
def products_in(precision):
    """Rounds the factors of each product that is left to JAX's default precision."""
    if precision not in MANTISSA_BITS:
        yield
        return

    def rounded(*factors):
        return jnp.matmul(
            *(jax.lax.reduce_precision(x, 8, MANTISSA_BITS[precision]) for x in factors)
        )

    # This setting is part of the key of JAX's caches, so traces of one precision are kept apart.
    key = {"tf32": "tensorfloat32", "bf16": "bfloat16"}[precision]
    with mock.patch.object(products, "product", rounded), jax.default_matmul_precision(key):
        yield
