"""`optax.contrib.muon` in its best known form."""

from typing import Any

import jax
import optax

from nrmsprop_bench.optimizers import layouts


def muon(
    learning_rate: float,
    weight_decay: float = 0.0,
    weight_dimension_numbers: Any = layouts.squarest,
    to_adamw: Any = False,
    **options: Any,
) -> optax.GradientTransformation:
    """Muon on every matrix and kernel, scaled so that its Adam part can share the rate.

    `to_adamw` marks leaves that are left to AdamW all the same.
    """

    def numbers(params: Any) -> Any:
        return jax.tree.map(
            lambda _, each, plain: None if plain else each,
            params,
            layouts.for_each_leaf(weight_dimension_numbers, params),
            jax.tree.broadcast(to_adamw, params),
        )

    def init(params: Any) -> Any:
        return resolved(params).init(params)

    def update(grads: Any, state: Any, params: Any) -> Any:
        return resolved(params).update(grads, state, params)

    def resolved(params: Any) -> optax.GradientTransformation:
        # Optax would ask again with the Adam leaves masked out, and would call an Equinox tree.
        fixed = numbers(params)
        return optax.contrib.muon(
            learning_rate,
            weight_decay=weight_decay,
            adam_weight_decay=weight_decay,
            muon_weight_dimension_numbers=lambda _: fixed,
            **{"consistent_rms": 0.2, **options},
        )

    return optax.GradientTransformation(init, update)
