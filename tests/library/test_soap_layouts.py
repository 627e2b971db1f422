"""How `nrmsprop_soap` sees its leaves, and where it keeps their state."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.sharding import AxisType
from optax.contrib import MuonDimensionNumbers as Numbers

from nrmsprop_optax import describe_soap, nrmsprop_soap, scale_by_nrmsprop_soap
from stepping import normal, run


def updates_of(gradients, numbers=None, max_side=8):
    optimizer = scale_by_nrmsprop_soap(max_side=max_side, weight_dimension_numbers=numbers)
    return run(optimizer, gradients)[0]


@pytest.mark.parametrize(
    ("shape", "matrix"),
    [
        ((3, 3, 4, 16), (36, 16)),
        ((16, 4, 3, 3), (16, 36)),
        ((12, 3, 4), (12, 12)),
        ((3, 4, 12), (12, 12)),
    ],
)
def test_a_leaf_is_its_squarest_matrix(shape, matrix):
    gradients = normal(shape, 4)
    expected = updates_of([gradient.reshape(matrix) for gradient in gradients])
    np.testing.assert_allclose(updates_of(gradients), np.reshape(expected, (4, *shape)), atol=1e-5)


def test_a_kernel_trains_alike_in_flax_s_order_and_in_equinox_s():
    with jax.enable_x64():
        flax = normal((2, 2, 3, 12), 25, np.float64)
        equinox = [gradient.transpose(3, 2, 0, 1) for gradient in flax]
        first, second = (np.array(updates_of(each, max_side=12)) for each in (flax, equinox))
    # Their identities at the start list the same directions in another order.
    np.testing.assert_allclose(first.transpose(0, 4, 3, 1, 2), second, atol=1e-3)


@pytest.mark.parametrize("axis", [0, 1])
def test_the_members_of_a_stack_and_leaves_of_one_shape_train_apart(axis):
    with jax.enable_x64():  # In float32, directions past the gradient's rank follow the rounding.
        first, second = (
            normal((10, 6), 12, np.float64),
            [1e3 * g for g in normal((10, 6), 12, np.float64, seed=1)],
        )
        alone = np.array([updates_of(first), updates_of(second)])
        stacked = [jnp.stack(pair, axis) for pair in zip(first, second, strict=True)]
        together = updates_of(stacked, Numbers(1 - axis, -1))
        np.testing.assert_allclose(np.moveaxis(together, axis + 1, 0), alone, atol=1e-6)
        leaves = updates_of(list(zip(first, second, strict=True)))
        np.testing.assert_allclose(np.swapaxes(leaves, 0, 1), alone, atol=1e-6)


def test_matrices_that_share_a_stack_with_their_transposes_train_as_they_do_alone():
    shapes = [(10, 6), (6, 10), (2, 5, 6), (6, 10)]
    with jax.enable_x64():
        each = [normal(shape, 12, np.float64, seed) for seed, shape in enumerate(shapes)]
        optimizer = scale_by_nrmsprop_soap(max_side=8)
        updates, state = run(optimizer, list(zip(*each, strict=True)))
        assert len(state.stacks) == 1
        for together, gradients in zip(zip(*updates, strict=True), each, strict=True):
            np.testing.assert_allclose(together, updates_of(gradients), atol=1e-6)


def test_leaves_of_one_stack_keep_their_own_dtypes_and_ranges():
    gradients = [jnp.eye(2, dtype=dtype) for dtype in (jnp.float16, jnp.bfloat16, jnp.float32)]
    (updates,), _ = run(scale_by_nrmsprop_soap(rms=1e6), [gradients])
    assert [update.dtype for update in updates] == [gradient.dtype for gradient in gradients]
    largest = [float(update.max()) for update in updates]
    assert largest == pytest.approx([65504, 2**0.5 * 1e6, 2**0.5 * 1e6], rel=0.01)


def test_dimension_numbers_may_be_a_prefix_a_function_or_an_equinox_tree(capsys):
    eqx = pytest.importorskip("equinox", exc_type=ImportError)
    layer = eqx.nn.Linear(3, 4, key=jax.random.key(0))
    as_tree = jax.tree.map(lambda leaf: Numbers(1, 0) if leaf.ndim == 2 else None, layer)
    describe_soap(layer, weight_dimension_numbers=as_tree)
    params = {"blocks": {"a": jnp.ones((2, 3, 4))}, "embedding": jnp.ones((9, 4))}
    describe_soap(
        params, weight_dimension_numbers=lambda _: {"blocks": Numbers(1, 2), "embedding": None}
    )
    printed = capsys.readouterr().out
    for line in ("weight .* 1 × 3 × 4;", "blocks/a .* 2 × 3 × 4;", "embedding .* plain"):
        assert re.search(line, printed)


@pytest.mark.parametrize(
    "numbers", [Numbers(0, 0), Numbers(0, 2), Numbers((), 1), "rows", {"b": None}]
)
def test_wrong_dimension_numbers_are_named(numbers):
    with pytest.raises(ValueError, match="weight_dimension_numbers"):
        nrmsprop_soap(weight_dimension_numbers=numbers).init({"a": jnp.ones((2, 2))})


def test_the_state_of_gpt2_small_is_under_twice_adam_s(capsys):
    shapes = [(50257, 768), (1024, 768), *[(768, 2304), (768, 768), (768, 3072), (3072, 768)] * 12]
    describe_soap([jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes])
    printed = capsys.readouterr().out
    assert printed.count("rows: leading 128, columns: leading 128") == len(shapes)
    assert 1 < float(re.search(r"([\d.]+) times Adam's", printed)[1]) < 1.5


def compiled_step(optimizer, params):
    def step(params, state, grads):
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    state = optimizer.init(params)
    return jax.jit(step, donate_argnums=1).lower(params, state, params).compile(), state


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_a_compiled_step_takes_its_own_output_on_a_mesh(axis_type):
    mesh = jax.make_mesh((2, 2), ("x", "y"), (axis_type,) * 2, devices=jax.devices("cpu"))
    leaves = {
        "long rows": ((32, 4), jax.P("x")),
        "whole columns": ((24, 8), jax.P(None, "y")),
        "both": ((16, 10), jax.P("y", "x")),
        "heads": ((20, 2, 6), jax.P(None, "x")),
        "one of two": ((10, 12), jax.P("x")),
        "two of two": ((10, 12), jax.P(None, "x")),
        "their transpose": ((12, 10), jax.P("x")),
        "replicated": ((10, 10), jax.P()),
        "vector": ((8,), jax.P("x")),
    }
    plain = {name: normal(shape, 1)[0] for name, (shape, _) in leaves.items()}
    params = {n: jax.device_put(plain[n], jax.NamedSharding(mesh, leaves[n][1])) for n in leaves}
    optimizer = nrmsprop_soap(0.1, max_side=8, rank=2)
    step, state = compiled_step(optimizer, params)
    grads = jax.tree.map(jnp.cos, params)
    for _ in range(3):
        params, state = step(params, state, grads)
    updates, _ = run(optimizer, [jax.tree.map(jnp.cos, plain)] * 3)
    for name, leaf in params.items():
        np.testing.assert_allclose(leaf, plain[name] + sum(u[name] for u in updates), atol=5e-3)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_a_sharded_long_side_is_never_gathered(axis_type):
    mesh = jax.make_mesh((4,), ("x",), (axis_type,), devices=jax.devices("cpu"))
    table = jax.device_put(jnp.ones((20_000, 64)), jax.NamedSharding(mesh, jax.P("x")))
    step, _ = compiled_step(nrmsprop_soap(), table)
    # Only vectors may have the side's whole length.
    assert not re.search(r"\[(1,)?(20000,\d\d+|\d\d+,20000)", step.as_text())
    assert step.memory_analysis().temp_size_in_bytes < 8 * table.nbytes / 4
