"""NRMSProp against its formulas in float64 NumPy, and against Optax."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nrmsprop_optax import nrmsprop, nrmsprop_as_printed, nrmspropw, scale_by_nrmsprop
from stepping import normal, run

decays = st.floats(0.05, 0.9999)
seeds = st.integers(0, 1000)


def reference(gradients, rate=1e-3, b1=0.9, b2=0.999, eps=1e-7, eps_root=1e-16, nesterov=True):
    mu = s = 0.0
    for t, g in enumerate(np.asarray(gradients) + np.float64(0), 1):
        mu = b1 * mu + (1 - b1) * g
        s = b2 * s + (1 - b2) * abs(g - mu) ** 2
        m = mu / (1 - b1**t)
        if nesterov:
            m = b1 * mu / (1 - b1 ** (t + 1)) + (1 - b1) * g / (1 - b1**t)
        v = np.maximum(s / (1 - b2**t), abs(mu / (1 - b1**t)) ** 2)
        yield -rate * m / (np.sqrt(v + eps_root) + eps)


def printed_reference(gradients, powers):
    mu = s = 0.0
    for t, g in enumerate(np.asarray(gradients, np.float64), 1):
        beta1, beta2 = (0.9**t, 0.999**t) if powers else (0.9, 0.999)
        mu = beta2 * mu + (1 - beta2) * g
        s = beta1 * s + (1 - beta1) * (g - mu) ** 2
        yield -1e-3 * mu / (1 - 0.999**t) / np.sqrt(s + 1e-7)


def scan(optimizer, gradients):
    start = optimizer.init(gradients[0])
    return jax.lax.scan(lambda state, g: optimizer.update(g, state)[::-1], start, gradients)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("scale", [1.0, 1e-7])
def test_defaults_follow_the_formulas(dtype, scale):
    gradients = [scale * gradient for gradient in normal((5,), 300, dtype)]
    updates, _ = run(nrmsprop(), gradients)
    np.testing.assert_allclose(updates, list(reference(gradients)), rtol=1e-4, atol=1e-9)


@given(decays, decays | st.just(0.0), st.floats(0, 1), st.floats(0, 1), st.booleans(), seeds)
def test_any_settings_follow_the_formulas(b1, b2, eps, eps_root, nesterov, seed):
    with jax.enable_x64():
        gradients = normal((5,), 20, np.float64, seed)
        updates, _ = run(nrmsprop(0.1, b1, b2, eps, eps_root, nesterov=nesterov), gradients)
    expected = list(reference(gradients, 0.1, b1, b2, eps, eps_root, nesterov))
    np.testing.assert_allclose(updates, expected, rtol=1e-9)


@pytest.mark.parametrize("powers", [False, True])
def test_as_printed_follows_the_paper(powers):
    with jax.enable_x64():
        gradients = normal((5,), 300, np.float64)
        updates, _ = run(nrmsprop_as_printed(decay_powers=powers), gradients)
    np.testing.assert_allclose(updates, list(printed_reference(gradients, powers)), rtol=1e-8)


def test_with_powers_it_ends_as_gradient_descent():
    gradients = jax.random.normal(jax.random.key(0), (20_000, 3))
    _, updates = scan(nrmsprop_as_printed(decay_powers=True), gradients)
    np.testing.assert_allclose(updates[-1], -1e-3 / np.sqrt(1e-7) * gradients[-1], rtol=1e-4)


@pytest.mark.parametrize("nesterov", [False, True])
def test_unbounded_it_is_adabelief(nesterov):
    with jax.enable_x64():
        gradients = jnp.stack(normal((5,), 200, np.float64))
        unbounded = nrmsprop(0.1, 0.8, 0.99, 1e-3, 1e-2, nesterov=nesterov, bounded=False)
        _, updates = scan(unbounded, gradients)
        oracle = optax.adabelief(0.1, 0.8, 0.99, 1e-3, 1e-2 * (1 - 0.99), nesterov=nesterov)
        np.testing.assert_allclose(updates, scan(oracle, gradients)[1], rtol=1e-9)


@given(st.integers(-30, 50), st.sampled_from([-1.0, 1.0]), seeds)
def test_without_eps_only_the_direction_of_scaling_counts(exponent, sign, seed):
    optimizer, gradients = nrmsprop(eps=0.0, eps_root=0.0), normal((5,), 10, seed=seed)
    scaled, _ = run(optimizer, [sign * 2.0**exponent * gradient for gradient in gradients])
    np.testing.assert_array_equal(scaled, sign * np.array(run(optimizer, gradients)[0]))


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=9))
def test_finite_gradients_stay_finite(values):
    chex.assert_tree_all_finite(run(nrmsprop(), [jnp.float32(value) for value in values]))


def test_weight_decay_is_decoupled_and_masked():
    params = {"decayed": jnp.full(3, 2.0), "kept": jnp.full(3, 2.0)}
    gradients = [dict.fromkeys(params, gradient) for gradient in normal((3,), 4)]
    optimizer = nrmspropw(0.1, weight_decay=0.5, mask={"decayed": True, "kept": False})
    plain, _ = run(nrmsprop(0.1), gradients, params)
    expected = [{**update, "decayed": update["decayed"] - 0.1 * 0.5 * 2} for update in plain]
    chex.assert_trees_all_close(run(optimizer, gradients, params)[0], expected, atol=1e-6)


def test_the_second_moment_does_not_stick_with_bf16_parameters():
    gradients = jnp.tile(jnp.array([1, -1], jnp.bfloat16), 2500)
    state, _ = scan(scale_by_nrmsprop(), gradients)
    assert state.nu == pytest.approx((1.8 / 1.9) ** 2 * (1 - 0.999**5000), rel=1e-3)


def test_bias_correction_keeps_its_precision():
    gradients = normal((5,), 50)
    updates, _ = run(nrmsprop(b2=0.999999), gradients)
    np.testing.assert_allclose(updates, list(reference(gradients, b2=0.999999)), 1e-5, 1e-9)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_mu_dtype_narrows_the_mean_of_real_leaves_alone(dtype):
    gradient = {"real": jnp.full(2, 1e30), "complex": jnp.full(2, 1j)}
    updates, state = run(scale_by_nrmsprop(mu_dtype=dtype), [gradient] * 2)
    assert (state.mu["real"].dtype, state.mu["complex"].dtype) == (dtype, jnp.complex64)
    assert state.nu["real"].dtype == state.nu["complex"].dtype == jnp.float32
    chex.assert_tree_all_finite((updates, state))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="It is about XLA's CPU fusions.")
@pytest.mark.parametrize("factory", [nrmsprop, nrmspropw, nrmsprop_as_printed])
def test_a_donated_update_needs_no_temporary_buffer(factory):
    optimizer, params = factory(), jnp.ones((300, 300))

    def step(params, state, gradient):
        update, state = optimizer.update(gradient, state, params)
        return optax.apply_updates(params, update), state

    lowered = jax.jit(step, donate_argnums=(0, 1)).lower(params, optimizer.init(params), params)
    assert lowered.compile().memory_analysis().temp_size_in_bytes < 1000
