"""A workload's functions, on the trained parameters alone and with checked results."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nrmsprop_bench.errors import blamed_on, require
from nrmsprop_bench.workload import Outputs, Workload


class Variables(NamedTuple):
    """`params` has `None` for each leaf that is not trained, and `fixed` has those arrays."""

    params: Any
    fixed: list[jax.Array | None]
    state: Any
    frozen: Any = None


class Model:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        with blamed_on("The workload's init failed"):
            shapes = jax.eval_shape(self.init, jax.random.key(0))
        with blamed_on("The workload's frozen must be a pytree of arrays"):
            frozen = jax.eval_shape(lambda arrays: arrays, workload.frozen)
        self.shapes: Variables = shapes._replace(frozen=frozen)
        require(jax.tree.leaves(self.shapes.params), "The workload's init gave nothing to train.")

    def init(self, key: jax.Array) -> Variables:
        pairs, self._structure = jax.tree.flatten_with_path(self.workload.init(key))
        leaves = [_as_array(path, leaf) for path, leaf in pairs]
        # An Equinox model also holds functions and numbers, which no compiled step can return.
        self._constants = [None if isinstance(leaf, jax.Array) else leaf for leaf in leaves]
        arrays = [leaf if isinstance(leaf, jax.Array) else None for leaf in leaves]
        trained = [x if x is None or jnp.issubdtype(x.dtype, jnp.inexact) else None for x in arrays]
        return Variables(
            params=jax.tree.unflatten(self._structure, trained),
            fixed=[x if t is None else None for x, t in zip(arrays, trained, strict=True)],
            state=self.workload.init_state(key) if self.workload.init_state else None,
        )

    def whole(self, variables: Variables) -> Any:
        """The parameters as the workload's `init` gave them."""
        trained = iter(jax.tree.leaves(variables.params))
        leaves = [
            next((part for part in parts if part is not None), None)
            for parts in zip(variables.fixed, self._constants, strict=True)
        ]
        filled = [next(trained) if leaf is None else leaf for leaf in leaves]
        return jax.tree.unflatten(self._structure, filled)

    def outputs(self, variables: Variables, batch: Any, key: jax.Array | None) -> Outputs:
        workload = self.workload
        state = (variables.state,) if workload.init_state else ()
        result = workload.loss(self.whole(variables), batch, key, *state, **_keywords(variables))
        outputs = result if isinstance(result, Outputs) else Outputs(result)
        count, figures = len(jax.tree.leaves(batch)[0]), {"loss": outputs.loss, **outputs.metrics}
        classes = dict(zip(("true class", "predicted class"), outputs.classes or (), strict=False))
        for name, values in (figures | classes).items():
            shape = getattr(values, "shape", None)
            found = type(values).__name__ if shape is None else f"shape {shape}"
            require(
                shape == (count,),
                f"The workload's {name} has {found}. It needs one value for each example: "
                f"shape ({count},).",
            )
        require(
            workload.metric.name in figures,
            f"The workload's metric is {workload.metric.name!r}, "
            f"but its loss gives only {', '.join(figures)}.",
        )
        require(
            classes or not workload.class_names,
            "The workload has class_names, so its loss must return Outputs with classes.",
        )
        require(
            key is None or _shapes(outputs.state) == _shapes(variables.state),
            "In training, the workload's loss must return Outputs whose state is shaped like "
            "that of init_state.",
        )
        return outputs._replace(metrics=figures)

    def settled(self, variables: Variables, batch: Any) -> Any:
        assert self.workload.settle
        params = self.whole(variables)
        return self.workload.settle(params, batch, variables.state, **_keywords(variables))

    def augmented(self, batch: Any, key: jax.Array, rows: jax.Array) -> Any:
        """An example's draw depends on its row, not on the device that holds it."""
        if self.workload.augment is None:
            return batch
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, rows)
        return jax.vmap(self.workload.augment)(batch, keys)


def _keywords(variables: Variables) -> dict[str, Any]:
    return {} if variables.frozen is None else {"frozen": variables.frozen}


def _as_array(path: tuple[Any, ...], leaf: Any) -> Any:
    # A float in a dict or a list is a weight. As a module's attribute it is a setting.
    is_attribute = bool(path) and isinstance(path[-1], jax.tree_util.GetAttrKey)
    is_weight = isinstance(leaf, float) and not is_attribute
    return jnp.asarray(leaf) if is_weight or isinstance(leaf, np.ndarray | np.generic) else leaf


def _shapes(tree: Any) -> Any:
    return jax.tree.structure(tree), [jnp.shape(leaf) for leaf in jax.tree.leaves(tree)]
