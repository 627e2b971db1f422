"""Optimizer states that earlier releases saved with Orbax open, and train on."""

import runpy

import chex
import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest

from nrmsprop_optax import nrmsprop_soap, scale_by_nrmsprop, upgrade_soap_state
from pages import ROOT
from stepping import run

MADE = {n: runpy.run_path(str(ROOT / f"tests/format{n}/make.py")) for n in (1, 2)}
UNBOUNDED_IN_FORMAT_1 = ("nrmsprop", "nrmspropw", "scale_by_nrmsprop")
NAMES = [(n, name) for n, made in MADE.items() for name in made["OPTIMIZERS"]]


def restored(version, name, *target):
    with ocp.StandardCheckpointer() as checkpointer:
        return checkpointer.restore(ROOT / f"tests/format{version}/states" / name, *target)


@pytest.mark.parametrize(("version", "name"), [pair for pair in NAMES if "soap" not in pair[1]])
def test_the_next_update_is_the_one_that_its_release_made(version, name):
    made, is_unbounded = MADE[version], version == 1 and name in UNBOUNDED_IN_FORMAT_1
    optimizer = made["OPTIMIZERS"][name](**({"bounded": False} if is_unbounded else {}))
    params = made["draw"](0)
    state = restored(version, name, optimizer.init(params))
    update, _ = optimizer.update(made["draw"](made["STEPS"] + 1), state, params, value=5.0)
    expected = dict(np.load(ROOT / f"tests/format{version}/states/{name}-next-update.npz"))
    chex.assert_trees_all_close(update, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("version", "name"), [pair for pair in NAMES if "soap" in pair[1]])
def test_an_upgraded_soap_state_keeps_its_moments_and_trains_on(version, name):
    made, stored = MADE[version], restored(version, name)
    optimizer, start = made["OPTIMIZERS"][name](0.1), made["draw"](0)
    layout = made["LAYOUT"] if "layout" in name else None
    state = upgrade_soap_state(stored, optimizer.init(start), layout)
    chex.assert_trees_all_equal_shapes_and_dtypes(state, optimizer.init(start))
    _, plain = run(scale_by_nrmsprop(b2=0.95), [made["draw"](n + 1) for n in range(made["STEPS"])])
    count, mu, nu = state[0].moments
    assert count == plain.count
    chex.assert_trees_all_close(mu, plain.mu, atol=1e-5)
    np.testing.assert_array_equal(nu["bias"], stored[0]["moments"]["nu"]["bias"])
    if version == 2:
        np.testing.assert_allclose(nu["column"].sum(), plain.nu["column"].sum(), rtol=0.1)
    basis = np.asarray(nu["tall"].columns.basis).tobytes()
    assert any(basis in np.asarray(array).tobytes() for array in jax.tree.leaves(stored))

    params, update = start, jax.jit(optimizer.update)
    for _ in range(200):
        updates, state = update(params, state, params)
        params = optax.apply_updates(params, updates)
    assert optax.tree.norm(params) < 0.2 * optax.tree.norm(start)


def test_the_upgrade_keeps_the_rest_of_a_chain_and_refuses_other_parameters():
    chain, params = optax.chain(optax.trace(0.9), nrmsprop_soap()), MADE[1]["draw"](0)
    stored = [{"trace": params}, restored(1, "nrmsprop_soap")]
    upgraded = upgrade_soap_state(stored, chain.init(params))
    chex.assert_trees_all_equal(upgraded[0].trace, params)
    chex.assert_trees_all_equal(upgrade_soap_state(upgraded, chain.init(params)), upgraded)
    with pytest.raises(ValueError, match=r"no 0/trace/bias of shape \(2,\)"):
        upgrade_soap_state(stored, chain.init({**params, "bias": np.ones(2, "f")}))


def test_the_upgrade_asks_for_the_layout_that_the_old_state_had():
    fresh = MADE[2]["OPTIMIZERS"]["nrmsprop_soap_layout"]().init(MADE[2]["draw"](0))
    with pytest.raises(ValueError, match="weight_dimension_numbers"):
        upgrade_soap_state(restored(2, "nrmsprop_soap_layout"), fresh)
