"""`optax.contrib.muon` in its best known form."""

from typing import Any

import jax
import optax
from optax.contrib import MuonDimensionNumbers

from nrmsprop_optax import plan_leaves


def muon(
    learning_rate: float,
    weight_decay: float = 0.0,
    weight_dimension_numbers: Any = None,
    to_adamw: Any = False,
    **options: Any,
) -> optax.GradientTransformation:
    """Muon on every matrix and kernel, scaled so that its Adam part can share the rate.

    `to_adamw` marks leaves that are left to AdamW all the same.
    """

    def numbers(params: Any) -> Any:
        # Muon takes complex matrices too, so only the shapes count.
        shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, "float32"), params)
        layouts = [leaf.layout for leaf in plan_leaves(shapes, weight_dimension_numbers)]
        is_plain = jax.tree.leaves(jax.tree.broadcast(to_adamw, params))
        each = [
            MuonDimensionNumbers(*layout.axes[1:]) if layout and not plain else None
            for layout, plain in zip(layouts, is_plain, strict=True)
        ]
        return jax.tree.unflatten(jax.tree.structure(params), each)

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
