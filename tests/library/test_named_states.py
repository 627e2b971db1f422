"""Each parameter has its own state: by name, and sharded as the parameter is."""

import re
from functools import partial
from typing import NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest
from jax.sharding import AxisType

import nrmsprop_optax as ours
from stepping import normal, run

FACTORIES = {
    "soap": partial(ours.nrmsprop_soap, 0.1, max_side=8, rank=4),
    "auto": partial(ours.nrmsprop_auto, 100),
}
BOTH_MESHES = pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])


@pytest.fixture(params=FACTORIES)
def optimizer(request):
    return FACTORIES[request.param]()


def by_name(tree):
    pairs = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): x for path, x in pairs}


def restored_by_name(stored, fresh):
    arrays = by_name(fresh) | by_name(stored)
    return jax.tree.unflatten(jax.tree.structure(fresh), [arrays[name] for name in by_name(fresh)])


class Reordered(NamedTuple):
    b: jax.Array
    a: jax.Array


@pytest.mark.parametrize(
    ("keys", "rebuilt"),
    [
        ((2, 10), lambda tree: {str(key): x for key, x in tree.items()}),
        (("a", "b"), lambda tree: Reordered(**tree)),
        (("b", "c"), lambda tree: {"a": jnp.ones((6, 6)), **tree}),
    ],
    ids=["keys as strings", "fields reordered", "a layer added"],
)
def test_a_state_restores_by_name(optimizer, keys, rebuilt, tmp_path):
    *gradients, last = [dict(zip(keys, pair, strict=True)) for pair in normal((2, 6, 6), 25)]
    _, state = run(optimizer, gradients)
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "state", state)
        checkpointer.wait_until_finished()
        stored = checkpointer.restore(tmp_path / "state")
    params = rebuilt(last)
    updates, _ = optimizer.update(params, restored_by_name(stored, optimizer.init(params)), params)
    for name, expected in by_name(optimizer.update(last, state, last)[0]).items():
        np.testing.assert_allclose(
            by_name(updates)[name], expected, atol=0.01 * abs(expected).max()
        )


def mesh_of(axis_type, shape=(2, 2)):
    names = ("x", "y")[: len(shape)]
    return jax.make_mesh(shape, names, (axis_type,) * len(shape), devices=jax.devices("cpu"))


def assert_sides_are_sharded(state, mesh, members, rows, columns, sharding_of):
    (nu,) = jax.tree.leaves(optax.tree.get(state, "nu"), lambda x: isinstance(x, ours.MatrixState))
    for side, axis in ((nu.rows, rows), (nu.columns, columns)):
        for array, rank in ((side.basis, 3), (side.image, 3), (side.variances, 2)):
            expected = jax.NamedSharding(mesh, jax.P(members, axis))
            assert sharding_of(array).is_equivalent_to(expected, rank)


@BOTH_MESHES
@pytest.mark.parametrize("transform", [lambda init: init, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("spec", [(None, "x", "y"), ("y", None, "x")])
def test_init_shards_the_sides_like_their_parameter(optimizer, axis_type, transform, spec):
    mesh = mesh_of(axis_type)
    with jax.set_mesh(mesh):
        state = transform(optimizer.init)(jax.device_put(jnp.ones((2, 144, 160)), jax.P(*spec)))
    assert_sides_are_sharded(state, mesh, *spec, lambda array: array.sharding)
    for array in jax.tree.leaves(state):
        if array.shape == (2, 144, 160):
            assert array.sharding.is_equivalent_to(jax.NamedSharding(mesh, jax.P(*spec)), 3)


def test_linen_s_annotations_reach_the_sides(optimizer):
    mesh = mesh_of(AxisType.Auto)
    params = {"kernel": nn.Partitioned(normal((144, 160), 1)[0], ("x", "y"))}
    specs = nn.get_partition_spec(jax.eval_shape(optimizer.init, params))
    shardings = jax.tree.map(partial(jax.NamedSharding, mesh), specs)
    assert_sides_are_sharded(shardings, mesh, None, "x", "y", lambda sharding: sharding)

    state = jax.jit(optimizer.init, out_shardings=shardings)(params)
    updates, after = jax.jit(optimizer.update)(params, state, params)
    chex.assert_trees_all_equal_structs((updates, after), (params, state))
    plain = nn.unbox(params)
    expected = optimizer.update(plain, optimizer.init(plain), plain)[0]
    chex.assert_trees_all_close(nn.unbox(updates), expected, atol=1e-3)


def test_nnx_s_annotations_reach_the_sides(optimizer):
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    with jax.set_mesh(mesh := mesh_of(AxisType.Auto)):
        start = nnx.with_partitioning(nn.initializers.lecun_normal(), ("x", "y"))
        layer = nnx.Linear(144, 160, use_bias=False, kernel_init=start, rngs=nnx.Rngs(0))
        wrapped = nnx.Optimizer(layer, optimizer, wrt=nnx.Param)
        wrapped.update(layer, nnx.grad(lambda m: m(jnp.eye(144)).var())(layer))
    state = jax.tree.map(
        lambda x: x[...], wrapped.opt_state, is_leaf=lambda x: isinstance(x, nnx.Variable)
    )
    assert_sides_are_sharded(state, mesh, None, "x", "y", lambda array: array.sharding)
    if "out_sharding" in layer.kernel.get_metadata():
        specs = by_name(nnx.get_partition_spec(nnx.state(wrapped)))
        bases = [spec for name, spec in specs.items() if "basis" in name]
        assert bases == [jax.P(None, "y", None), jax.P(None, "x", None)]


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("specs", [(None, None), ("x", "x"), ("x", None)], ids=str)
def test_init_and_a_scan_work_inside_shard_map(optimizer, specs):
    """The devices hold copies of one model, separate models, or one model's separate experts."""
    shapes, specs = [(2, 10, 6), (2, 10, 6)], [jax.P(each) for each in specs]
    start, target = (
        [normal(s, 1, float, 2 * n + i)[0] for i, s in enumerate(shapes)] for n in (0, 1)
    )

    def trained(params, target):
        def step(carry, _):
            updates, state = optimizer.update(optax.tree.sub(carry[0], target), carry[1], carry[0])
            return (optax.apply_updates(carry[0], updates), state), None

        return jax.lax.scan(step, (params, optimizer.init(params)), length=12)[0][0]

    mesh = mesh_of(AxisType.Auto, (2,))
    ends = jax.jit(jax.shard_map(trained, mesh=mesh, in_specs=(specs, specs), out_specs=specs))
    expected = (jax.vmap(trained) if specs[1] == jax.P("x") else trained)(start, target)
    chex.assert_trees_all_close(jax.device_get(ends(start, target)), expected, atol=1e-3)


def compiled_step(optimizer, params):
    def step(params, state, grads):
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    state = optimizer.init(params)
    return jax.jit(step, donate_argnums=1).lower(params, state, params).compile(), state


@pytest.fixture
def float64():
    """In float32, directions past a gradient's rank follow the rounding."""
    with jax.enable_x64():
        yield


@BOTH_MESHES
@pytest.mark.usefixtures("float64")
def test_a_compiled_step_takes_its_own_output_on_a_mesh(axis_type):
    optimizer = FACTORIES["auto"]()  # It holds the other's state and step.
    mesh = mesh_of(axis_type)
    leaves = {
        "long rows": ((32, 4), jax.P("x")),
        "whole columns": ((24, 8), jax.P(None, "y")),
        "both": ((16, 10), jax.P("y", "x")),
        "heads": ((20, 2, 6), jax.P(None, "x")),
        "experts": ((2, 10, 12), jax.P("x")),
        "one of two": ((10, 12), jax.P("x")),
        "two of two": ((10, 12), jax.P(None, "x")),
        "replicated": ((10, 12), jax.P()),
        "vector": ((8,), jax.P("x")),
    }
    plain = {name: normal(shape, 1, float)[0] for name, (shape, _) in leaves.items()}
    shardings = {name: jax.NamedSharding(mesh, spec) for name, (_, spec) in leaves.items()}
    gradients = [
        {n: normal(x.shape, 1, float, s)[0] for n, x in plain.items()} for s in range(1, 24)
    ]
    params, start = jax.device_put(plain, shardings), plain
    step, state = compiled_step(optimizer, params)
    alone, own_state = compiled_step(optimizer, plain)
    for gradient in gradients:
        sharded = jax.device_put(gradient, shardings)
        params, state = jax.block_until_ready(step(params, state, sharded))
        plain, own_state = alone(plain, own_state, gradient)
    moves = (optax.tree.sub(jax.device_get(end), start) for end in (params, plain))
    for sharded, expected in zip(*map(jax.tree.leaves, moves), strict=True):
        assert np.linalg.norm(sharded - expected) < 1e-3 * np.linalg.norm(expected)


@BOTH_MESHES
def test_no_matrix_is_gathered_for_its_twin_or_its_basis(optimizer, axis_type):
    mesh = mesh_of(axis_type, (4,))
    specs = [jax.P("x"), jax.P("x"), jax.P(None, "x")]
    twins = [jax.device_put(jnp.ones((512, 512)), jax.NamedSharding(mesh, each)) for each in specs]
    text = compiled_step(optimizer, twins)[0].as_text()
    assert "512,512]" not in text
    assert not re.search("all-gather|all-to-all", text)
