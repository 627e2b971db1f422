"""Where state lives on a mesh. An array is sharded as the axes of its parameter are."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from nrmsprop_optax._plan import Layout
from nrmsprop_optax._trees import unboxed

_NNX_ANNOTATIONS = ("out_sharding", "optimizer_sharding")


def mesh_of(tree: Any) -> jax.sharding.AbstractMesh | None:
    """The mesh over which its arrays may be split. Inside `pmap` or `shard_map` there is none."""
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(tree))
    return next((mesh for mesh in meshes if mesh.explicit_axes or mesh.auto_axes), None)


def is_spread(tree: Any) -> bool:
    """Whether devices may hold different parts of it."""
    return mesh_of(tree) is not None or any(map(varying_axes, jax.tree.leaves(tree)))


def like_parameter(x: jax.Array, parameter: Any) -> jax.Array:
    """Under `jit` on an Auto mesh, zeros would otherwise be replicated."""
    x = _tied_for_good(x, parameter) if _is_hidden(parameter) else x
    return _varying(x, varying_axes(parameter))


def varying_axes(x: Any) -> frozenset[Any]:
    """Inside `shard_map`, the axes along which the devices hold different values."""
    kind: Any = jax.typeof(x) if _is_traced(x) else None
    return frozenset(kind.mat.varying if hasattr(kind, "mat") else getattr(kind, "vma", ()))


def _model_axes(params: Any) -> frozenset[Any]:
    """The axes that number separate models. Devices that share any leaf hold one between them."""
    each = list(map(varying_axes, jax.tree.leaves(params)))
    return frozenset.intersection(*each) if each else frozenset()


def _varying(x: jax.Array, axes: frozenset[Any]) -> jax.Array:
    """Inside `shard_map`, a state must start with the type that the gradients will give it."""
    for axis in axes - varying_axes(x):
        x = _tied(x, jax.lax.axis_index(axis))
    return x


def varying_like_model(tree: Any, params: Any) -> Any:
    return jax.tree.map(functools.partial(_varying, axes=_model_axes(params)), tree)


def sum_over_model(values: Sequence[jax.Array], params: Any) -> jax.Array:
    """The sum of one number from each leaf, on every device that holds a part of the model."""
    own = _model_axes(params)
    groups: dict[frozenset[Any], list[jax.Array]] = {}
    for value, param in zip(values, jax.tree.leaves(params), strict=True):
        groups.setdefault(varying_axes(param) - own, []).append(value)
    sums = [jax.lax.psum(jnp.stack(each).sum(), tuple(axes)) for axes, each in groups.items()]
    return jnp.stack(sums).sum()


def along_axes(x: jax.Array, node: Any, layout: Layout, groups: Sequence[int]) -> Any:
    """Places and annotates `x`, whose first axes are these `groups` of a parameter's layout.

    The `node` is the parameter, in its box if it has one.
    """

    def own(names: Iterable[Any]) -> tuple[Any, ...]:
        chosen = tuple(layout.partition(names)[group] for group in groups)
        return chosen + (None,) * (x.ndim - len(chosen))

    parameter = unboxed(node)
    if _is_hidden(parameter):
        guide = layout.stack(parameter).sum([axis for axis in range(3) if axis not in groups])
        guide = jax.lax.broadcast_in_dim(guide, x.shape, range(guide.ndim))
        x = _tied_for_good(x, guide)
    elif (sharding := _sharding(parameter)) is not None:
        place: Any = jax.sharding.reshard if _is_traced(parameter) else jax.device_put
        x = place(x, jax.NamedSharding(sharding.mesh, jax.P(*own(sharding.spec))))
    x = _varying(x, varying_axes(parameter))

    if hasattr(node, "names"):
        return node.replace(value=x, names=own(node.names))
    metadata = node.get_metadata() if hasattr(node, "get_metadata") else {}
    annotations = {key: own(metadata[key]) for key in _NNX_ANNOTATIONS if metadata.get(key)}
    return node.replace(x, **annotations) if annotations else x


def _tied(x: jax.Array, guide: jax.Array) -> jax.Array:
    """`x`. The compiler passes the guide's sharding through the choice before it drops it."""
    return jnp.where(False, guide.astype(x.dtype), x)


def _tied_for_good(x: jax.Array, guide: jax.Array) -> jax.Array:
    """A GPU's compiler would drop a plain `False` before it propagates the shardings."""
    return jnp.where(jax.lax.optimization_barrier(False), guide.astype(x.dtype), x)


def _is_traced(x: Any) -> bool:
    return isinstance(x, jax.core.Tracer)


def _is_hidden(parameter: Any) -> bool:
    """Whether only the compiler knows its sharding."""
    mesh = mesh_of(parameter) if _is_traced(parameter) else None
    return mesh is not None and not mesh.explicit_axes


def _sharding(x: Any) -> jax.NamedSharding | None:
    sharding = jax.typeof(x).sharding if _is_traced(x) else getattr(x, "sharding", None)
    return sharding if isinstance(sharding, jax.NamedSharding) and any(sharding.spec) else None


def keeping_shardings(step: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """`step(tree, *others)`, whose result is shaped like `tree`, and is then sharded like it."""
    mesh = mesh_of(tree)
    if mesh is None:
        return step(tree, *others)

    def tied(tree: Any, *others: Any) -> Any:
        return jax.tree.map(_tied, step(tree, *others), tree)

    with jax.sharding.use_abstract_mesh(mesh):
        if not mesh.explicit_axes:
            return tied(tree, *others)
        # An Explicit mesh will not guess how to contract a sharded axis, so the compiler is asked.
        specs = jax.tree.map(lambda x: jax.typeof(x).sharding.spec, tree)
        automatic = jax.sharding.auto_axes(tied, axes=mesh.explicit_axes, out_sharding=specs)
        return automatic(tree, *others)
