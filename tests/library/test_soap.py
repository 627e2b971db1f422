"""The mathematics of `nrmsprop_soap`."""

import re
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import soap_reference
from nrmsprop_optax import nrmsprop_auto, nrmsprop_soap, nrmspropw, scale_by_nrmsprop_soap
from nrmsprop_optax._soap import refresh
from rounding import products_in
from stepping import normal, run, train

SETTINGS = {"b1": 0.8, "b2": 0.95}
NARROW = {"max_side": 6, "rank": 3}


@pytest.fixture(params=["default", "tf32", "bf16"])
def any_precision(request):
    with products_in(request.param):
        yield


def bases_of(state):
    return [np.asarray(side.basis[0]) for side in (state.moments.nu.rows, state.moments.nu.columns)]


def scheduled(make, rate, steps, **options):
    return make(optax.warmup_cosine_decay_schedule(0, rate, steps // 20, steps), **options)


@pytest.mark.parametrize("shape", [(5, 5), (9, 5), (5, 9), (10, 9)])
def test_each_step_follows_the_reference(shape):
    settings = {**SETTINGS, "covariance_decay": 0.9, "refresh_every": 3, "power": 0.2, "rms": 0.3}
    settings["observe_every"] = 10
    with jax.enable_x64():
        optimizer = scale_by_nrmsprop_soap(eps=0.0, **settings, **NARROW)
        gradients = [g.at[0, 1].set(0) for g in normal(shape, 80, np.float64)]
        gradients[10:] = [g.at[1].multiply(0.1) for g in gradients[10:]]  # A row goes quiet.
        gradients[50:] = [0 * g for g in gradients[50:]]  # The mean fades.
        bases = bases_of(optimizer.init(gradients[0]))
        updates, _ = run(optimizer, gradients)
    expected = list(soap_reference.directions(np.array(gradients), bases, **settings))
    np.testing.assert_allclose(updates, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((5, 4), np.float32, {"max_side": 0}),
        ((5, 4), np.float32, {"weight_dimension_numbers": {"a": None, "b": None}}),
        ((5,), np.float32, {}),
        ((5, 2), np.float32, {}),
        ((1, 5), np.float32, {}),
        ((5, 4), np.complex64, {}),
    ],
)
def test_what_is_no_matrix_equals_nrmspropw(shape, dtype, options):
    decay = {"weight_decay": 0.3, "mask": {"a": True, "b": False}}
    settings = {**SETTINGS, "eps": 1e-7, "eps_root": 1e-16, **decay}
    gradients = [{"a": gradient, "b": gradient} for gradient in normal(shape, 12, dtype)]
    updates, _ = run(nrmsprop_soap(0.01, **settings, **options), gradients)
    expected, _ = run(nrmspropw(0.01, **settings), gradients)
    chex.assert_trees_all_close(updates, expected, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize(
    "gradient",
    [np.zeros((40, 6)), np.ones((40, 6)), np.eye(40, 6), np.eye(40, 6) * [1, 1, 0, 0, 0, 0]],
    ids=["zero", "rank one", "repeated eigenvalues", "dead units"],
)
@pytest.mark.parametrize("scale", [1e-30, 1e-19, 1.0, 3e38])
def test_degenerate_gradients_keep_the_bases_orthonormal(gradient, scale, any_precision):
    gradients = [jnp.float32(sign * scale * gradient) for sign in (1, 1, -1) * 5]
    for count in (2, 15):
        updates, state = run(scale_by_nrmsprop_soap(max_side=16), gradients[:count])
        chex.assert_tree_all_finite((updates, state))
        for basis in bases_of(state):
            np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-4)


def test_a_whole_basis_finds_the_directions_of_the_noise(any_precision):
    left, right = (np.linalg.qr(normal((n, n), 1, seed=n)[0]).Q for n in (30, 4))
    rows, columns = left * [16, 4, *[0.5] * 28], right * [27, 9, 3, 1]
    gradients = [jnp.float32(rows @ np.array(g) @ columns.T) for g in normal((30, 4), 100)]
    _, state = run(scale_by_nrmsprop_soap(), gradients)
    for basis, expected in zip(bases_of(state), (left[:, :2], right), strict=True):
        np.testing.assert_allclose(abs(np.diag(basis.T @ expected)), 1, atol=0.03)


@pytest.mark.parametrize("options", [{}, NARROW], ids=["whole", "leading"])
def test_a_weight_that_never_has_a_gradient_stays_exactly_put(options, any_precision):
    keep = np.random.default_rng(0).random((12, 8)) < 0.5
    keep[0] = keep[:, 2] = False
    gradients = [keep * g for g in normal((12, 8), 40)]
    updates = np.array(run(scale_by_nrmsprop_soap(**options), gradients)[0])
    assert not updates[:, ~keep].any()
    np.testing.assert_allclose(np.mean(updates[:, keep] ** 2, axis=1), 0.2**2, rtol=1e-4)


@pytest.mark.parametrize("make", [partial(scheduled, nrmsprop_soap, 0.03), nrmsprop_auto])
@pytest.mark.parametrize(
    "project",
    [jax.nn.relu, lambda w: w * (normal((16, 8), 1, seed=5)[0] > 0), lambda w: w.clip(-0.2, 0.2)],
    ids=["non-negative", "pruned", "boxed"],
)
def test_it_finds_the_best_weights_that_a_projection_allows(make, project):
    target = normal((16, 8), 1)[0] / 4

    def loss(w, key):
        x = jax.random.normal(key, (64, 16))
        return jnp.mean((x @ (w - target)) ** 2)

    projection = optax.stateless(lambda update, w: project(w + update) - w)
    end, _ = train(optax.chain(make(500), projection), loss, 0 * target, 500)
    least = jnp.mean((project(target) - target) ** 2)
    assert jnp.mean((end - target) ** 2) < 1.03 * least


def test_a_long_run_observes_ever_fewer_gradients_and_still_follows_the_reference():
    settings = {**SETTINGS, "covariance_decay": 0.9, "refresh_every": 7, "power": 0.2, "rms": 0.3}
    with jax.enable_x64():
        optimizer = scale_by_nrmsprop_soap(eps=0.0, observe_every=3, **settings, **NARROW)
        gradients = [g * np.arange(1, 6) for g in normal((9, 5), 1300, np.float64)]
        bases = bases_of(optimizer.init(gradients[0]))
        updates, _ = run(optimizer, gradients)
    expected = soap_reference.directions(np.array(gradients), bases, observe_every=3, **settings)
    np.testing.assert_allclose(updates, list(expected), atol=1e-6)


def test_a_matrix_whose_gradient_stops_comes_to_rest(any_precision):
    gradients = normal((12, 8), 30) + [jnp.zeros((12, 8))] * 170
    updates = np.array(run(scale_by_nrmsprop_soap(**NARROW), gradients)[0])
    np.testing.assert_allclose(np.sqrt(np.mean(updates[:30] ** 2, axis=(1, 2))), 0.2, rtol=1e-5)
    assert np.abs(updates[-1]).max() < 1e-5


def test_a_gradient_far_below_eps_gives_a_short_step():
    (update,), _ = run(scale_by_nrmsprop_soap(eps=1e-3), [1e-6 * normal((4, 4), 1)[0]])
    assert 0 < abs(update).max() < 2e-3


@pytest.mark.parametrize("max_side", [8, 128], ids=["leading", "whole"])
def test_it_solves_badly_conditioned_least_squares(max_side, any_precision):
    x = normal((64, 24), 1)[0] * jnp.geomspace(1, 0.03, 24) @ np.linalg.qr(normal((24, 24), 1)[0]).Q
    target, start = normal((24, 6), 1, seed=1)[0], jnp.zeros((24, 6))

    def loss(w, key=None):
        return jnp.mean((x @ (w - target)) ** 2)

    optimizer = nrmsprop_soap(optax.cosine_decay_schedule(0.3, 150), max_side=max_side)
    assert loss(train(optimizer, loss, start, 150)[0]) < 1e-4 * loss(start)


def test_it_trains_when_a_few_directions_dominate_two_long_sides(any_precision):
    """What lies outside the bases is then a small difference of large sums."""
    loud = 1 + 300 * np.eye(40, 1)[:, 0] + 30 * np.eye(40, 1, -1)[:, 0]
    left, right = (jnp.float32(np.linalg.qr(x).Q * loud) for x in normal((40, 40), 2))
    target = normal((40, 40), 1, seed=1)[0] / 6

    def loss(w, key):
        noise = left @ jax.random.normal(key, w.shape) @ right.T / 100
        return jnp.sum((w - target) ** 2 / 2 + noise * w)

    optimizer = scheduled(nrmsprop_soap, 0.03, 400, max_side=8, rank=8)
    end, _ = train(optimizer, loss, 0 * target, 400)
    by_adam, _ = train(scheduled(optax.adam, 0.03, 400), loss, 0 * target, 400)
    assert jnp.mean((end - target) ** 2) < 0.3 * jnp.mean((by_adam - target) ** 2)


def test_a_loud_direction_over_uneven_rows_does_not_take_the_whole_step():
    rows = np.geomspace(1, 30, 60)[:, None]
    left, right = rows * normal((60, 1), 1)[0], normal((1, 8), 1, seed=1)[0]
    noises = zip(normal((60, 8), 100, seed=2), normal((), 100, seed=3), strict=True)
    gradients = [jnp.float32(rows * g / 30 + loudness * left * right) for g, loudness in noises]
    updates, _ = run(scale_by_nrmsprop_soap(max_side=4, rank=4), gradients)
    strengths = np.linalg.svd(np.array(updates[50:]), compute_uv=False) ** 2
    assert np.mean(strengths[:, 0] / strengths.sum(1)) < 0.4


def test_one_loud_output_does_not_freeze_the_others(any_precision):
    target, noise = 0.3 * normal((16, 12), 1)[0], jnp.full(12, 0.1).at[0].set(1000)

    def loss(w, key):
        x, labels = jnp.split(jax.random.normal(key, (32, 28)), [16], 1)
        return jnp.mean((x @ (w - target) - noise * labels) ** 2)

    end, _ = train(scheduled(nrmsprop_soap, 6e-3, 2000), loss, 0 * target, 2000)
    assert jnp.mean((end - target)[:, 1:] ** 2) < 1e-4


def test_only_a_few_small_products_ask_for_full_precision():
    optimizer, params = scale_by_nrmsprop_soap(**NARROW), jnp.ones((11, 9))
    text = jax.jit(optimizer.update).lower(params, optimizer.init(params)).as_text()
    exact = [line for line in text.splitlines() if "dot_general" in line and "HIGHEST" in line]
    assert exact
    assert not [line for line in exact if "11x9" in line or "9x11" in line]


def test_a_whole_tree_has_two_nested_branches_and_one_factorisation_for_each_rank():
    params = [jnp.ones(shape) for shape in [(11, 9), (9, 12), (3, 13, 7), (3, 8)]]
    optimizer = scale_by_nrmsprop_soap(**NARROW)
    program = str(jax.make_jaxpr(optimizer.update)(params, optimizer.init(params)))
    choices = program.count(" cond[") - program.count("platform_index[")
    assert (program.count(" while["), choices, program.count("cholesky")) == (2, 0, 1)


def test_each_factorisation_waits_for_the_last_as_two_at_once_can_hang_a_cpu(monkeypatch):
    monkeypatch.setattr(refresh, "_inverse_factor", jnp.negative)
    monkeypatch.setattr(refresh, "after", lambda earlier, x: 2 * earlier * x)
    first, second = refresh._inverse_factors([jnp.ones((2, 3, 3)), jnp.ones((2, 4, 4))])
    assert (first.max(), second.max()) == (-1, 2)


@pytest.mark.parametrize("kept", [1, 5, 80])
@pytest.mark.parametrize("invert", [refresh._by_blocks, refresh._solved], ids=["cpu", "gpu"])
def test_a_factor_is_inverted_on_each_platform(invert, kept):
    tall = np.asarray(normal((4 * kept, kept), 2), np.float64)
    lower = np.linalg.cholesky(tall.mT @ tall)
    with jax.enable_x64():
        np.testing.assert_allclose(jax.jit(invert)(lower), np.linalg.inv(lower), atol=1e-12)


@pytest.mark.skipif(
    jax.default_backend() != "cpu" or jax.__version_info__ < (0, 10),
    reason="It is about XLA's CPU buffers. The oldest JAX still copies one array for each leaf.",
)
def test_a_cpu_works_on_few_large_leaves_at_once_and_copies_none():
    optimizer, params = nrmsprop_auto(100), [jax.ShapeDtypeStruct((4096, 768), jnp.float32)] * 4

    def step(params, state, gradient):
        update, state = optimizer.update(gradient, state, params)
        return optax.apply_updates(params, update), state

    state = jax.eval_shape(optimizer.init, params)
    compiled = jax.jit(step, donate_argnums=(0, 1)).lower(params, state, params).compile()
    assert not re.findall(r"\[4096,768\]\S* copy\(", compiled.as_text().partition("\nENTRY")[2])
    assert compiled.memory_analysis().temp_size_in_bytes < 4 * 4096 * 768 * len(params)


def test_an_ensemble_refreshes_only_when_it_is_due(monkeypatch):
    calls, refreshed = [], refresh.refreshed

    def counted(sides):
        jax.debug.callback(lambda: calls.append(1))
        return refreshed(sides)

    def refreshes(transform, gradients):
        calls.clear()
        optimizer = scale_by_nrmsprop_soap(refresh_every=4)
        state = transform(optimizer.init)(gradients[0])
        for gradient in gradients:
            _, state = transform(optimizer.update)(gradient, state)
        jax.effects_barrier()
        return len(calls)

    monkeypatch.setattr(refresh, "refreshed", counted)
    alone = refreshes(lambda f: f, normal((3, 17), 60))  # No other test traces this shape.
    assert 0 < refreshes(jax.vmap, normal((2, 3, 17), 60)) == alone < 40


def test_mu_dtype_narrows_the_mean():
    gradients = normal((10, 9), 12)
    make = partial(scale_by_nrmsprop_soap, **NARROW)
    updates, state = run(make(mu_dtype=jnp.bfloat16), gradients)
    assert state.moments.mu.dtype == jnp.bfloat16
    np.testing.assert_allclose(updates, run(make(), gradients)[0], atol=0.02)


@pytest.mark.parametrize("size", [{}, {"rank": 2}])
def test_a_traced_size_names_the_fix(size):
    injected = optax.inject_hyperparams(nrmsprop_soap, ["max_side"] * len(size))(**size)
    with pytest.raises(ValueError, match=f"{next(iter(size), 'max_side')} .*static_args"):
        jax.jit(injected.init)(jnp.ones((2, 2)))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="It is about XLA's CPU kernels.")
def test_twins_are_cut_apart_by_one_kernel_and_not_by_one_each():
    optimizer, params = scale_by_nrmsprop_soap(), [jax.ShapeDtypeStruct((5,), jnp.float32)] * 7
    state = jax.eval_shape(optimizer.init, params)
    text = jax.jit(optimizer.update).lower(params, state).compile().as_text()
    kernels = [x for x in text.partition("\nENTRY")[0].split("\n\n") if "dynamic-slice(" in x]
    assert kernels
    assert all(re.search(r"s32\[\] parameter", kernel) for kernel in kernels)
