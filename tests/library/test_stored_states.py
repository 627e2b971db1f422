"""Optimizer states that earlier releases saved with Orbax open, and train on."""

import pickle

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest

from formats import MADE, fixtures
from nrmsprop_optax import (
    averaged_params,
    nrmsprop_auto,
    nrmsprop_soap,
    scale_by_nrmsprop,
    upgrade_soap_state,
)
from stepping import descend, run

UNBOUNDED_IN_FORMAT_1 = ("nrmsprop", "nrmspropw", "scale_by_nrmsprop")
NAMES = [(n, name) for n, made in MADE.items() for name in made["OPTIMIZERS"]]


def restored(version, name, *target):
    with ocp.StandardCheckpointer() as checkpointer:
        return checkpointer.restore(fixtures(version) / "states" / name, *target)


def arrays(version, name):
    return dict(np.load(fixtures(version) / f"states/{name}.npz"))


def unpickled(name):
    return pickle.loads((fixtures(3) / f"states/{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", MADE[3]["OPTIMIZERS"])
def test_a_pickle_opens_as_the_same_state(name):
    fresh = MADE[3]["OPTIMIZERS"][name]().init(MADE[3]["draw"](0))
    if name != "nrmsprop_soap":  # It took the stack of scales for a matrix.
        chex.assert_trees_all_equal(unpickled(name), restored(3, name, fresh))
    chex.assert_trees_all_equal(
        *(upgrade_soap_state(x, fresh) for x in (unpickled(name), restored(3, name)))
    )


@pytest.mark.parametrize("name", ["nrmsprop_soap", "nrmsprop_soap_layout"])
def test_a_soap_state_of_format_3_gives_its_next_update(name):
    made = MADE[3]
    optimizer, params = made["OPTIMIZERS"][name](), made["draw"](0)
    state = upgrade_soap_state(restored(3, name), optimizer.init(params))
    update, _ = optimizer.update(made["draw"](made["STEPS"] + 1), state, params)
    expected = arrays(3, f"{name}-next-update")
    # The stack of scales may have been a matrix, and has its variance from that.
    _, plain = run(scale_by_nrmsprop(b2=0.95), [made["draw"](n + 1) for n in range(made["STEPS"])])
    assert float(state[0].moments.nu["scale"].mean() / plain.nu["scale"].mean()) == pytest.approx(
        1, abs=0.1
    )
    del update["scale"], expected["scale"]
    chex.assert_trees_all_close(update, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("name", MADE[3]["SELF_SCHEDULED"])
@pytest.mark.parametrize(
    "read", [unpickled, lambda name: restored(3, name)], ids=["pickle", "orbax"]
)
def test_an_upgraded_auto_state_trains_on_with_no_jump(name, read):
    made, params = MADE[3], arrays(3, f"{name}-params")
    optimizer, done = made["SELF_SCHEDULED"][name](), made["STEPS"]
    state = upgrade_soap_state(read(name), optimizer.init(params))
    chex.assert_trees_all_equal_shapes_and_dtypes(state, optimizer.init(params))
    assert state.count == optax.tree.get(state, "count") == done

    def gradient_of(params, step):
        return made["noisy_gradient"](params, done + 1 + step)

    weights, _, updates, _ = descend(optimizer, gradient_of, params, 200 - done, state)
    before = float(optax.tree.norm(arrays(3, f"{name}-next-update")))
    # That release's Rprop may have been about to lengthen the step by 1.4.
    assert 0.9 / 1.4 < optax.tree.norm(updates[0]) / before < 1.1
    assert max(map(optax.tree.norm, updates)) < 1.25 * before
    first, last = (optax.tree.norm(optax.tree.sub(weights[n], made["draw"](1000))) for n in (0, -1))
    assert last < 0.5 * first


def test_a_run_of_known_length_can_go_on_with_no_end():
    params, endless = arrays(3, "nrmsprop_auto-params"), nrmsprop_auto()
    known = upgrade_soap_state(restored(3, "nrmsprop_auto"), nrmsprop_auto(200).init(params))
    with pytest.raises(ValueError, match="upgrade_soap_state"):
        endless.update(params, known, params)
    _, state = endless.update(params, upgrade_soap_state(known, endless.init(params)), params)
    chex.assert_trees_all_equal(averaged_params(state, params), params)
    chex.assert_trees_all_equal(upgrade_soap_state(state, endless.init(params)), state)


@pytest.mark.parametrize(("version", "name"), [pair for pair in NAMES if "soap" not in pair[1]])
def test_the_next_update_is_the_one_that_its_release_made(version, name):
    made, is_unbounded = MADE[version], version == 1 and name in UNBOUNDED_IN_FORMAT_1
    optimizer = made["OPTIMIZERS"][name](**({"bounded": False} if is_unbounded else {}))
    params = made["draw"](0)
    state = restored(version, name, optimizer.init(params))
    update, _ = optimizer.update(made["draw"](made["STEPS"] + 1), state, params, value=5.0)
    expected = arrays(version, f"{name}-next-update")
    chex.assert_trees_all_close(update, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("version", "name"), [(n, x) for n, x in NAMES if "soap" in x and n < 3])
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


def test_a_table_of_format_3_keeps_the_leading_directions_of_its_long_side():
    params = jnp.ones((4640, 144))
    old = jax.tree.map(
        lambda x: np.arange(x.size, dtype=x.dtype).reshape(x.shape),
        jax.eval_shape(nrmsprop_soap(rank=48).init, params),
    )
    new = upgrade_soap_state(old, nrmsprop_soap().init(params))
    before, after = old[0].moments.nu, new[0].moments.nu
    rows = before.rows._replace(
        basis=before.rows.basis[..., :32], image=before.rows.image[..., :32]
    )
    chex.assert_trees_all_equal(after, before._replace(rows=rows))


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
