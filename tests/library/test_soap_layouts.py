"""How `nrmsprop_soap` sees its leaves."""

import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from optax.contrib import MuonDimensionNumbers as Numbers

from nrmsprop_optax import (
    _batches,
    describe_soap,
    nrmsprop_auto,
    nrmsprop_soap,
    plan_leaves,
    scale_by_nrmsprop_soap,
)
from stepping import normal, run, train


def updates_of(gradients, numbers=None, max_side=8):
    optimizer = scale_by_nrmsprop_soap(max_side=max_side, weight_dimension_numbers=numbers)
    return run(optimizer, gradients)[0]


@pytest.mark.parametrize(
    ("shape", "matrix"),
    [
        ((3, 3, 4, 16), (36, 16)),
        ((16, 4, 3, 3), (16, 36)),
        ((12, 3, 4), (12, 12)),
        ((6, 6, 3), (6, 18)),
    ],
)
def test_a_leaf_is_its_squarest_matrix(shape, matrix):
    gradients = normal(shape, 4)
    expected = updates_of([gradient.reshape(matrix) for gradient in gradients])
    np.testing.assert_allclose(updates_of(gradients), np.reshape(expected, (4, *shape)), atol=1e-5)


def test_scanned_biases_and_scales_are_vectors():
    stack, matrix = jnp.ones((4, 8)), jnp.ones((4, 8, 8))
    vectors = {
        "flax": {"scale": stack, "bias": stack},
        "attention": {"bias": jnp.ones((4, 3, 8))},
        "equinox": {"weight": stack, "bias": stack},
        "norm.weight": stack,
        "norm.bias": stack,
        "gain": jnp.ones((1, 8)),
    }
    assert not any(leaf.matrices for leaf in plan_leaves(vectors))
    matrices = {"weight": stack, "b": stack, "rescale": stack, "scale": {"kernel": stack}}
    assert all(leaf.matrices for leaf in plan_leaves(matrices))
    assert plan_leaves({"bias": stack, "weight": matrix})[1].matrices
    assert plan_leaves({"scale": stack}, Numbers(0, 1))[0].matrices


def test_three_axes_are_a_stack_unless_the_first_is_the_longest():
    gradients = [g.at[2].set(jnp.nan) for g in normal((3, 4, 12), 4)]
    alone = updates_of([gradient[0] for gradient in gradients])
    np.testing.assert_allclose(np.array(updates_of(gradients))[:, 0], alone, atol=2e-3)


@pytest.mark.parametrize(
    ("shape", "options", "kept"),
    [
        ((768, 8), {}, "leading 8, columns: whole"),
        ((768, 8), {"rank": 64}, "leading 8, columns: whole"),
        ((768, 512), {"rank": 256}, "leading 256, columns: leading 256"),
        ((768, 512), {"max_side": 16}, "leading 16, columns: leading 16"),
        ((50000, 768), {}, "leading 32, columns: leading 128"),
        ((50000, 768), {"rank": 64}, "leading 64, columns: leading 64"),
        ((768, 200), {"rank": 256}, "leading 200, columns: whole"),
    ],
)
def test_the_rank_is_as_given_up_to_the_shorter_side(shape, options, kept, capsys):
    describe_soap(jax.ShapeDtypeStruct(shape, jnp.float32), **options)
    assert f"rows: {kept}\n" in capsys.readouterr().out
    with pytest.raises(ValueError, match="max_side must be above 0 when rank is given"):
        nrmsprop_soap(max_side=0, rank=4)


def test_a_kernel_trains_alike_in_flax_s_order_and_in_equinox_s():
    target, mixing = normal((2, 2, 3, 12), 1)[0], normal((12, 12), 1, seed=1)[0]

    def error_left(order):
        def loss(w, key):
            error = (w.transpose(np.argsort(order)) - target).reshape(12, 12)
            return jnp.mean((mixing @ error + jax.random.normal(key, (12, 12))) ** 2)

        optimizer = nrmsprop_soap(optax.cosine_decay_schedule(0.3, 200))
        end, _ = train(optimizer, loss, 0 * target.transpose(order), 200)
        return jnp.mean((mixing @ (end.transpose(np.argsort(order)) - target).reshape(12, 12)) ** 2)

    flax, equinox = (float(error_left(order)) for order in [(0, 1, 2, 3), (3, 2, 0, 1)])
    assert flax == pytest.approx(equinox, rel=0.1)
    assert flax < 0.1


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


@pytest.mark.parametrize("make", [nrmsprop_soap, lambda: nrmsprop_auto(20)], ids=["soap", "auto"])
def test_batching_changes_no_result(make, monkeypatch):
    shapes = [(10, 6), (6,), (10, 6), (6,), (10, 6)]
    results = []
    with jax.enable_x64():
        leaves = (normal(shape, 9, np.float64, seed=seed) for seed, shape in enumerate(shapes))
        params, *gradients = map(list, zip(*leaves, strict=True))
        # All twins in one piece, then in a piece each, and then in batches of two and of one.
        for small, largest in [(60, 180), (0, 180), (0, 120)]:
            monkeypatch.setattr(_batches, "SMALL_LEAF", small)
            monkeypatch.setattr(_batches, "LARGEST_BATCH", largest)
            monkeypatch.setattr(_batches, "LARGEST_ON_CPU", largest)
            jax.clear_caches()
            optimizer = make()
            state = optimizer.init(params)
            for gradient in gradients:
                updates, state = optimizer.update(gradient, state, params)
            results.append((updates, state))
        jax.clear_caches()
        chex.assert_trees_all_close(*results, atol=1e-7)


@pytest.mark.parametrize("shape", [(512, 256), (1027, 128)])
def test_a_large_matrix_in_bf16_takes_nearly_the_steps_that_it_would_in_float32(shape, monkeypatch):
    loud = np.geomspace(0.1, 10, shape[1]) * np.linalg.qr(normal((shape[1],) * 2, 1)[0]).Q
    gradients = [np.asarray(x) @ loud.T for x in normal(shape, 8, seed=1)]
    narrow = np.array(run(scale_by_nrmsprop_soap(), list(map(jnp.float32, gradients)))[0])
    monkeypatch.setattr("nrmsprop_optax._soap.products.LARGE", np.inf)
    jax.clear_caches()
    wide = np.array(run(scale_by_nrmsprop_soap(), list(map(jnp.float32, gradients)))[0])
    jax.clear_caches()
    errors = np.linalg.norm(narrow - wide, axis=(1, 2)) / np.linalg.norm(wide, axis=(1, 2))
    assert 1e-3 < errors[0] < 0.01
    assert errors.max() < 0.05


def test_leaves_of_one_batch_keep_their_own_dtypes_and_ranges():
    gradients = [jnp.eye(3, dtype=dtype) for dtype in (jnp.float16, jnp.bfloat16, jnp.float32)]
    (updates,), _ = run(scale_by_nrmsprop_soap(rms=1e6), [gradients])
    assert [update.dtype for update in updates] == [gradient.dtype for gradient in gradients]
    largest = [float(update.max()) for update in updates]
    assert largest == pytest.approx([65504, 1e6, 1e6], rel=0.01)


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


BLOCK = [(768, 2304), (768, 768), (768, 3072), (3072, 768)]


@pytest.mark.parametrize(
    ("shapes", "most"),
    [
        ([(50257, 768), (1024, 768), *BLOCK * 12], 0.72),
        ([shape for n, m in BLOCK for shape in ((n, 8), (8, m))], 1.6),
        ([(1_000_000, 1)], 1),
    ],
    ids=["GPT-2 small", "adapters", "one column"],
)
def test_the_state_beside_adam_s(shapes, most, capsys):
    describe_soap([jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes])
    assert 0.5 < float(re.search(r"([\d.]+) times Adam's", capsys.readouterr().out)[1]) <= most
