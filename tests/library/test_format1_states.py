"""Optimizer states that format 1's release saved with Orbax open, and train on."""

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

FIXTURES = ROOT / "tests/format1"
MADE = runpy.run_path(str(FIXTURES / "make.py"))
UNBOUNDED = ("nrmsprop", "nrmspropw", "scale_by_nrmsprop")
PARAMS, NEXT_GRADIENT = MADE["draw"](0), MADE["draw"](MADE["STEPS"] + 1)


def restored(name, *target):
    with ocp.StandardCheckpointer() as checkpointer:
        return checkpointer.restore(FIXTURES / "states" / name, *target)


@pytest.mark.parametrize("name", sorted(MADE["OPTIMIZERS"].keys() - {"nrmsprop_soap"}))
def test_the_next_update_is_the_one_that_its_release_made(name):
    optimizer = MADE["OPTIMIZERS"][name](**({"bounded": False} if name in UNBOUNDED else {}))
    state = restored(name, optimizer.init(PARAMS))
    update, _ = optimizer.update(NEXT_GRADIENT, state, PARAMS, value=5.0)
    expected = dict(np.load(FIXTURES / "states" / f"{name}-next-update.npz"))
    chex.assert_trees_all_close(update, expected, rtol=1e-3, atol=1e-6)


def test_an_upgraded_soap_state_keeps_its_moments_and_trains_on():
    optimizer, stored = nrmsprop_soap(0.1, max_side=8), restored("nrmsprop_soap")
    state = upgrade_soap_state(stored, optimizer.init(PARAMS))
    chex.assert_trees_all_equal_shapes_and_dtypes(state, optimizer.init(PARAMS))
    _, plain = run(scale_by_nrmsprop(), [MADE["draw"](n + 1) for n in range(MADE["STEPS"])])
    assert state[0].moments.count == plain.count
    chex.assert_trees_all_close(state[0].moments.mu, plain.mu, atol=1e-5)
    sums = jax.tree.map(np.sum, (state[0].moments.nu, stored[0]["moments"]["nu"]))
    chex.assert_trees_all_close(*sums, rtol=1e-5)

    params, update = PARAMS, jax.jit(optimizer.update)
    for _ in range(200):
        updates, state = update(params, state, params)
        params = optax.apply_updates(params, updates)
    assert optax.tree.norm(params) < 0.2 * optax.tree.norm(PARAMS)


def test_the_upgrade_keeps_the_rest_of_a_chain_and_refuses_other_parameters():
    chain = optax.chain(optax.trace(0.9), nrmsprop_soap())
    stored = [{"trace": NEXT_GRADIENT}, restored("nrmsprop_soap")]
    chex.assert_trees_all_equal(
        upgrade_soap_state(stored, chain.init(PARAMS))[0].trace, NEXT_GRADIENT
    )
    with pytest.raises(ValueError, match=r"no 0/trace/bias of shape \(2,\)"):
        upgrade_soap_state(stored, chain.init({**PARAMS, "bias": np.ones(2, "f")}))
