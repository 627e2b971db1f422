"""Ordinary losses whose gradient stays steady, where an unbounded step ends in NaN."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nrmsprop_optax as ours
from stepping import train

FAMILY = [ours.nrmsprop, ours.nrmspropw, ours.nrmsprop_soap]


def constant_feature(log_scale, key):
    x = jax.random.normal(key, (32, 4)).at[:, 0].set(0)
    return (0.5 * (x * jnp.exp(-log_scale)) ** 2 + log_scale).mean()


def entropy_bonus(log_std, key):
    actions = jnp.exp(log_std) * jax.random.normal(key, (32, 4))
    return (jnp.array([0.0, 1, 1, 1]) * actions**2).mean() - 0.01 * log_std.sum()


def a_solved_task(log_variance, key):
    losses = jax.random.exponential(key, (4,)).at[0].set(0)
    return (jnp.exp(-log_variance) * losses + log_variance).sum()


@pytest.mark.parametrize("factory", FAMILY)
@pytest.mark.parametrize("loss", [constant_feature, entropy_bonus, a_solved_task])
def test_a_steady_gradient_moves_a_weight_at_the_rate(factory, loss):
    params, _ = train(factory(1e-3), loss, jnp.zeros(4), 8000)
    assert abs(params[0]) == pytest.approx(8, rel=0.01)
    unbounded, _ = train(factory(1e-3, bounded=False), loss, jnp.zeros(4), 8000)
    assert not abs(unbounded[0]) < 80


@pytest.mark.parametrize("max_side", [2, 128], ids=["leading", "whole"])
@pytest.mark.parametrize("loss", [constant_feature, entropy_bonus, a_solved_task])
def test_a_steady_gradient_moves_a_matrix_by_no_more_than_its_fixed_length(loss, max_side):
    def of_rows(params, key):
        return jax.vmap(loss)(params, jax.random.split(key, 3)).sum()

    optimizer = ours.nrmsprop_soap(1e-3, max_side=max_side)
    params, updates = train(optimizer, of_rows, jnp.zeros((3, 4)), 8000)
    assert np.sqrt(np.mean(updates**2, axis=(1, 2))).max() == pytest.approx(0.2e-3, rel=1e-3)
    assert abs(params[:, 0]).min() > 1


@pytest.mark.parametrize("b1", [1e-8, 0.01, 0.5, 0.9])
def test_noise_gives_steps_of_the_order_of_the_rate(b1):
    def noise(params, key):
        return params @ jax.random.normal(key, params.shape)

    _, updates = train(ours.nrmsprop(1.0, b1=b1), noise, jnp.zeros(20), 2000)
    assert np.abs(updates).max() < 3.5


@pytest.mark.parametrize("factory", [ours.nrmsprop, ours.nrmsprop_soap])
@pytest.mark.parametrize("shape", [(3,), (3, 3)])
def test_without_a_w_in_its_name_it_decays_nothing(factory, shape):
    params, _ = train(factory(), lambda params, _: 0 * params.sum(), jnp.ones(shape), 3)
    np.testing.assert_array_equal(params, 1)
