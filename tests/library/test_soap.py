"""The mathematics of `nrmsprop_soap`."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import soap_reference
from nrmsprop_optax import _frame, nrmsprop_soap, nrmspropw, scale_by_nrmsprop_soap
from stepping import normal, run

SETTINGS = {"b1": 0.8, "b2": 0.95, "eps": 1e-7, "eps_root": 1e-16}
NARROW = {"max_side": 6, "rank": 3}


def frames_of(state):
    (stack,) = state.stacks
    return jax.tree.map(lambda x: x[0], stack.frames)


@pytest.mark.parametrize("shape", [(5, 5), (9, 5), (5, 9), (10, 9)])
def test_each_step_follows_the_reference(shape):
    settings = {**SETTINGS, "covariance_decay": 0.9, "refresh_every": 3, "power": 0.2}
    with jax.enable_x64():
        optimizer = scale_by_nrmsprop_soap(**settings, **NARROW)
        gradients = normal(shape, 60, np.float64)
        gradients[10:] = [g.at[1].multiply(0.1) for g in gradients[10:]]  # A row goes quiet.
        bases = [frame.basis for frame in frames_of(optimizer.init(gradients[0]))]
        updates, _ = run(optimizer, gradients)
    expected = list(soap_reference.directions(gradients, bases, **settings))
    np.testing.assert_allclose(updates, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((5, 4), np.float32, {"max_side": 0}),
        ((5, 4), np.float32, {"weight_dimension_numbers": {"a": None, "b": None}}),
        ((5,), np.float32, {}),
        ((5, 4), np.complex64, {}),
    ],
)
def test_what_has_no_frames_equals_nrmspropw(shape, dtype, options):
    settings = {**SETTINGS, "weight_decay": 0.3, "mask": {"a": True, "b": False}}
    gradients = [{"a": gradient, "b": gradient} for gradient in normal(shape, 12, dtype)]
    updates, _ = run(nrmsprop_soap(0.01, **settings, **options), gradients)
    chex.assert_trees_all_equal(updates, run(nrmspropw(0.01, **settings), gradients)[0])


@pytest.mark.parametrize(
    "gradient",
    [np.zeros((40, 6)), np.ones((40, 6)), np.eye(40, 6), np.eye(40, 6) * [1, 1, 0, 0, 0, 0]],
    ids=["zero", "rank one", "repeated eigenvalues", "dead units"],
)
@pytest.mark.parametrize("scale", [1e-30, 1.0, 3e38])
def test_degenerate_gradients_keep_the_bases_orthonormal(gradient, scale):
    gradients = [jnp.float32(sign * scale * gradient) for sign in (1, 1, -1) * 5]
    for count in (1, 15):
        updates, state = run(scale_by_nrmsprop_soap(max_side=16), gradients[:count])
        chex.assert_tree_all_finite((updates, state))
        for basis, *_ in frames_of(state):
            np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-4)


def test_the_frames_find_the_leading_directions_of_the_noise():
    left, right = (np.linalg.qr(normal((n, n), 1, seed=n)[0]).Q for n in (30, 4))
    rows, columns = left * [16, 4, *[0.5] * 28], right * [27, 9, 3, 1]
    gradients = [jnp.float32(rows) @ g @ jnp.float32(columns.T) for g in normal((30, 4), 100)]
    _, state = run(scale_by_nrmsprop_soap(max_side=4, rank=2), gradients)
    for frame, expected in zip(frames_of(state), (left[:, :2], right), strict=True):
        np.testing.assert_allclose(abs(np.diag(frame.basis.T @ expected)), 1, atol=0.03)


@pytest.mark.parametrize("options", [{}, NARROW], ids=["whole", "leading"])
@pytest.mark.parametrize("scale", [1.0, 65536.0])
def test_a_row_or_column_that_never_has_a_gradient_stays_exactly_put(options, scale):
    gradients = [scale * g.at[0].set(0).at[:, 2].set(0) for g in normal((12, 8), 40)]
    updates = np.array(run(scale_by_nrmsprop_soap(**options), gradients)[0])
    assert not updates[:, 0].any()
    assert not updates[:, :, 2].any()
    assert updates[:, 1:, 3:].all()


def test_rounding_in_a_direction_without_gradient_is_no_full_step():
    """The gradient of a softmax layer sums to zero over its outputs."""
    gradients = [1e4 * (g - g.mean(axis=1, keepdims=True)) for g in normal((12, 8), 100)]
    updates = np.array(run(scale_by_nrmsprop_soap(), gradients)[0])
    assert np.abs(updates[-10:].mean(axis=2)).mean() < 0.002


def test_a_matrix_whose_gradient_stops_comes_to_rest():
    gradients = normal((12, 8), 30) + [jnp.zeros((12, 8))] * 170
    updates = np.array(run(scale_by_nrmsprop_soap(**NARROW), gradients)[0])
    np.testing.assert_allclose(np.sqrt(np.mean(updates[:30] ** 2, axis=(1, 2))), 0.2, rtol=1e-5)
    assert np.abs(updates[-1]).max() < 1e-5


def fitted(optimizer, steps=150):
    """The share of the loss that is left, on badly conditioned least squares."""
    x = normal((64, 24), 1)[0] * jnp.geomspace(1, 0.03, 24) @ np.linalg.qr(normal((24, 24), 1)[0]).Q
    target = x @ normal((24, 6), 1, seed=1)[0]

    def loss(w):
        return jnp.mean((x @ w - target) ** 2)

    def step(carry, _):
        update, state = optimizer.update(jax.grad(loss)(carry[0]), carry[1], carry[0])
        return (carry[0] + update, state), None

    start = jnp.zeros((24, 6))
    (end, state), _ = jax.lax.scan(step, (start, optimizer.init(start)), length=steps)
    return loss(end) / loss(start), state[0]


def test_it_trains_as_well_with_products_rounded_to_bf16(monkeypatch):
    def rounded(a, b):
        return jnp.matmul(*(jax.lax.reduce_precision(x, 8, 7) for x in (a, b)))

    optimizer = nrmsprop_soap(optax.cosine_decay_schedule(0.3, 150), max_side=8)
    exact, _ = fitted(optimizer)
    monkeypatch.setattr(_frame, "product", rounded)
    jax.clear_caches()
    coarse, state = fitted(optimizer)
    jax.clear_caches()
    assert coarse != exact
    assert coarse < 2 * exact + 1e-7 < 1e-4
    for basis, *_ in frames_of(state):
        np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-4)


def test_only_the_orthonormalising_products_ask_for_full_precision():
    optimizer, params = scale_by_nrmsprop_soap(**NARROW), jnp.ones((9, 5))
    text = jax.jit(optimizer.update).lower(params, optimizer.init(params)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert sum("HIGHEST" in line for line in products) == 2 < len(products)


def test_an_ensemble_refreshes_only_when_it_is_due(monkeypatch):
    calls, refreshed = [], _frame.refreshed

    def counted(frame):
        jax.debug.callback(lambda: calls.append(1))
        return refreshed(frame)

    def refreshes(transform, gradients):
        calls.clear()
        optimizer = scale_by_nrmsprop_soap(refresh_every=4)
        state = transform(optimizer.init)(gradients[0])
        for gradient in gradients:
            _, state = transform(optimizer.update)(gradient, state)
        jax.effects_barrier()
        return len(calls)

    monkeypatch.setattr(_frame, "refreshed", counted)
    jax.clear_caches()
    alone = refreshes(lambda f: f, normal((3, 3), 60))
    assert refreshes(jax.vmap, normal((2, 3, 3), 60)) == alone < 2 * 40
    jax.clear_caches()


def test_mu_dtype_narrows_every_block_of_the_mean():
    gradients = normal((10, 9), 12)
    make = partial(scale_by_nrmsprop_soap, **NARROW)
    updates, state = run(make(mu_dtype=jnp.bfloat16), gradients)
    means = jax.tree.leaves((state.moments.mu, state.stacks[0].mu))
    assert [leaf.dtype for leaf in means] == [jnp.bfloat16] * 4
    np.testing.assert_allclose(updates, run(make(), gradients)[0], atol=0.01)


@pytest.mark.parametrize("size", [{}, {"rank": 2}])
def test_a_traced_size_names_the_fix(size):
    injected = optax.inject_hyperparams(nrmsprop_soap, ["max_side"] * len(size))(**size)
    with pytest.raises(ValueError, match=f"{next(iter(size), 'max_side')} .*static_args"):
        jax.jit(injected.init)(jnp.ones((2, 2)))
