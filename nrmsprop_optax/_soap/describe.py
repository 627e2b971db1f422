"""A table of how `nrmsprop_soap` treats each leaf."""

from typing import Any

import jax
import numpy as np
import optax

from nrmsprop_optax._nrmsprop.kernel import initial_moments
from nrmsprop_optax._soap.matrix import MatrixState
from nrmsprop_optax._soap.optimizer import scale_by_nrmsprop_soap
from nrmsprop_optax._soap.state import NRMSPropSoapState
from nrmsprop_optax._trees import by_leaf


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
        State: 0.18 MB, or 1.23 times Adam's.
    """
    state = jax.eval_shape(scale_by_nrmsprop_soap(**arguments).init, params)
    rows = leaf_treatments(state)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, shape, treatment in rows:
        print(name.ljust(widths[0]), shape.ljust(widths[1]), treatment, sep="  ")
    size = _bytes(state)
    adam = _bytes(jax.eval_shape(lambda p: initial_moments(p, None), params))
    print(f"State: {size / 1e6:,.2f} MB, or {size / adam:.2f} times Adam's.")


def leaf_treatments(state: optax.OptState) -> list[tuple[str, str, str]]:
    """The rows of `describe_soap`, for each matrix rule in a state: name, shape and treatment.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import leaf_treatments, nrmsprop_auto
        >>> leaf_treatments(nrmsprop_auto(100).init({"gain": jnp.ones((1, 8))}))
        [('gain', '(1, 8)', 'plain NRMSProp')]
    """
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, NRMSPropSoapState))
    return [
        (jax.tree_util.keystr(path, simple=True, separator="/"), str(mu.shape), _treatment(nu))
        for moments in (node.moments for node in nodes if isinstance(node, NRMSPropSoapState))
        for (path, _), (mu, nu) in zip(
            jax.tree.leaves_with_path(moments.mu), by_leaf((moments.mu, moments.nu)), strict=True
        )
    ]


def _treatment(nu: Any) -> str:
    if not isinstance(nu, MatrixState):
        return "plain NRMSProp"
    shapes = [side.basis.shape[1:] for side in (nu.rows, nu.columns)]
    rows, columns = ("whole" if n == kept else f"leading {kept}" for n, kept in shapes)
    return f"{len(nu.energy)} × {shapes[0][0]} × {shapes[1][0]}; rows: {rows}, columns: {columns}"


def _bytes(tree: Any) -> int:
    return sum(leaf.size * np.dtype(leaf.dtype).itemsize for leaf in jax.tree.leaves(tree))
