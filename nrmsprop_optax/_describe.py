"""A table of how `nrmsprop_soap` treats each leaf."""

from typing import Any

import jax
import numpy as np
import optax

from nrmsprop_optax import _layout, _stacks
from nrmsprop_optax._soap import scale_by_nrmsprop_soap


def describe_soap(params: optax.Params, **arguments: Any) -> None:
    """Prints how `nrmsprop_soap` treats each leaf, and the size of its state. It allocates none.

    Args:
        params: The parameters, or their shapes and dtypes.
        **arguments: Those of `scale_by_nrmsprop_soap`.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import describe_soap
        >>> describe_soap({"bias": jnp.ones(64), "kernel": jnp.ones((3, 3, 32, 64))})
        bias    (64,)           plain NRMSProp
        kernel  (3, 3, 32, 64)  1 × 288 × 64; rows: leading 32, columns: whole
        State: 0.28 MB, or 1.86 times Adam's.
    """
    state = jax.eval_shape(scale_by_nrmsprop_soap(**arguments).init, params)
    pairs = jax.tree.leaves_with_path(state.moments.mu)
    layouts = _layout.of_leaves(state.moments.mu, arguments.get("weight_dimension_numbers"))
    treatments = ["plain NRMSProp"] * len(pairs)
    stacks = _stacks.plan([leaf for _, leaf in pairs], layouts)
    for stack, own in zip(stacks, state.stacks if pairs else (), strict=False):
        shapes = (frame.basis.shape[1:] for frame in own.frames)
        rows, columns = ("whole" if n == kept else f"leading {kept}" for n, kept in shapes)
        for index, layout in zip(stack.leaves, stack.layouts, strict=True):
            sizes = " × ".join(map(str, layout.sizes))
            treatments[index] = f"{sizes}; rows: {rows}, columns: {columns}"

    names = [jax.tree_util.keystr(path, simple=True, separator="/") for path, _ in pairs]
    shown = [str(leaf.shape) for _, leaf in pairs]
    for name, shape, treatment in zip(names, shown, treatments, strict=True):
        print(
            name.ljust(max(map(len, names))), shape.ljust(max(map(len, shown))), treatment, sep="  "
        )
    size, adam = _bytes(state), 2 * _bytes(state.moments.nu)
    print(f"State: {size / 1e6:,.2f} MB, or {size / max(adam, 1):.2f} times Adam's.")


def _bytes(tree: Any) -> int:
    return sum(leaf.size * np.dtype(leaf.dtype).itemsize for leaf in jax.tree.leaves(tree))
