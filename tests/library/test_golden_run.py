"""Ties the published records to the rule that made them.

If this fails, the rule has changed. Rerun our rows of the experiments, and then store these anew.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from nrmsprop_optax import averaged_params, nrmsprop_auto, nrmsprop_soap

STEPS = 60
GOLDEN = {
    "one pass": (lambda: nrmsprop_auto(STEPS), 0.009405807),
    "many passes": (lambda: nrmsprop_auto(STEPS, epochs=15), 0.004592814),
    "no end": (nrmsprop_auto, 0.008349323),
    "late in a long run": (lambda: nrmsprop_auto(20_000), 0.1628607),
    "nrmsprop_soap": (nrmsprop_soap, 0.3136626),
}


def aged(path, leaf):
    return leaf + 6000 if getattr(path[-1], "name", "") in ("count", "age") else leaf


@pytest.mark.parametrize("name", GOLDEN)
def test_a_short_run_ends_where_it_did_when_the_results_were_published(name):
    # NumPy promises that this generator's numbers never change.
    rng, (make, expected) = np.random.RandomState(0), GOLDEN[name]
    x, teacher = rng.normal(size=(4, 64, 140)), rng.normal(size=(140, 4))
    y = np.tanh(x @ teacher / 12) + 0.1 * rng.normal(size=(4, 64, 4))

    def loss(p, x, y):
        return jnp.mean((jnp.tanh(x @ p["in"] + p["bias"]) @ p["out"] - y) ** 2)

    def step(carry, index):
        params, state = carry
        grads = jax.grad(loss)(params, jnp.asarray(x)[index], jnp.asarray(y)[index])
        updates, state = optimizer.update(grads, state, params)
        return (optax.apply_updates(params, updates), state), None

    with jax.enable_x64():
        optimizer = make()
        sizes = {"in": (140, 8), "bias": (8,), "out": (8, 4)}
        params = {key: jnp.asarray(0.1 * rng.normal(size=size)) for key, size in sizes.items()}
        state = optimizer.init(params)
        state = jax.tree.map_with_path(aged, state) if "late" in name else state
        (params, state), _ = jax.lax.scan(step, (params, state), np.arange(STEPS) % 4)
        result = float(loss(averaged_params(state, params), x, y))
    assert result == pytest.approx(expected, rel=1e-5)
