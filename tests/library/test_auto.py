"""The step lengths of `nrmsprop_auto` and `auto_step_length`."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import auto_reference
from nrmsprop_optax import auto_step_length, nrmsprop_auto, scale_by_nrmsprop_soap, step_lengths
from rounding import products_in
from stepping import normal, run, train


def descend(optimizer, gradient_of, params, steps, state=None):
    """Each step's weights, gradient and update, and the last state."""
    state, seen, update = state or optimizer.init(params), [], jax.jit(optimizer.update)
    for step in range(steps):
        gradient = gradient_of(params, step)
        updates, state = update(gradient, state, params)
        seen.append((params, gradient, updates))
        params = optax.apply_updates(params, updates)
    return *zip(*seen, strict=True), state


@pytest.mark.parametrize("distance", [0.003, 1, 300])
@pytest.mark.parametrize(("shape", "decay"), [((6, 5), 4.5), ((7,), 0)])
def test_each_step_follows_the_reference(shape, decay, distance):
    with jax.enable_x64():
        start, way, *noise = normal(shape, 72, np.float64)

        def gradient_of(w, step):
            return w - start - distance * (way + 0.1 * noise[step])

        weights, gradients, updates, _ = descend(nrmsprop_auto(60), gradient_of, start, 70)
        direction = scale_by_nrmsprop_soap(b1=0.88, b2=0.98, eps=0.0, covariance_decay=0.6)
        directions, _ = run(direction, gradients)
    expected = auto_reference.updates(*map(np.array, (gradients, directions, weights)), 60, decay)
    np.testing.assert_allclose(updates, list(expected), rtol=1e-6, atol=1e-12)


def least_squares(shape, size):
    x, target = normal((256, 32), 1)[0], size * normal(shape, 1, seed=1)[0] / 32**0.5
    return lambda w, key=None: jnp.mean((x @ (w - target)) ** 2)


@pytest.mark.parametrize("precision", ["default", "bf16"])
@pytest.mark.parametrize("shape", [(32,), (32, 1), (32, 16)])
def test_it_solves_least_squares_of_any_size(shape, precision):
    def share_left(size):
        loss, start = least_squares(shape, size), jnp.zeros(shape)
        return loss(train(nrmsprop_auto(1000), loss, start, 1000)[0]) / loss(start)

    with products_in(precision):
        assert jax.vmap(share_left)(jnp.array([1e-3, 0.03, 1, 30, 1e3])).max() < 1e-6


@pytest.mark.parametrize(
    "direction",
    [optax.contrib.scale_by_muon(), optax.scale_by_adam(), optax.trace(0.5)],
    ids=["muon", "adam", "momentum"],
)
def test_it_wraps_any_direction_at_any_scale(direction):
    loss, start = least_squares((32, 16), 1), jnp.zeros((32, 16))
    end, _ = train(auto_step_length(direction, 300), loss, start, 300)
    assert loss(end) < 1e-3 * loss(start)
    scaled = auto_step_length(optax.chain(direction, optax.scale(2.0**-10)), 300)
    np.testing.assert_allclose(train(scaled, loss, start, 300)[0], end, atol=1e-6)


@pytest.mark.parametrize("factor", [2.0**-30, 2.0**30])
def test_scaling_the_loss_changes_nothing(factor):
    gradients = [{"kernel": g + 0.5, "bias": g[0] + 0.5} for g in normal((12, 8), 30)]
    scaled = jax.tree.map(lambda g: factor * g, gradients)
    updates = [run(nrmsprop_auto(40), each)[0] for each in (gradients, scaled)]
    chex.assert_trees_all_close(*updates, rtol=1e-4, atol=1e-7)


def test_members_of_a_stack_find_their_own_lengths():
    start, way = normal((2, 6, 5), 2)
    target = start + way * jnp.array([1e-3, 10])[:, None, None]
    *_, updates, state = descend(nrmsprop_auto(100), lambda w, _: w - target, start, 20)
    lengths = step_lengths((optax.EmptyState(), state))
    assert lengths[1] > 20 * lengths[0] > 0
    alone = descend(nrmsprop_auto(100), lambda w, _: w - target[1], start[1], 20)[2]
    np.testing.assert_allclose(np.array(updates)[:, 1], alone, atol=0.02 * lengths[1])


def test_step_lengths_are_those_of_the_last_update():
    gradients = [{"kernel": g} for g in normal((12, 8), 5)]
    updates, state = run(nrmsprop_auto(40, mask=False), gradients)
    assert step_lengths(state)["kernel"] == pytest.approx(
        np.mean(np.square(updates[-1]["kernel"])) ** 0.5, 1e-4
    )
    with pytest.raises(ValueError, match="has 0"):
        step_lengths(optax.adam(1.0).init(gradients[0]))


@pytest.mark.parametrize("absent", [None, jnp.zeros((32, 16))], ids=["None", "zeros"])
def test_a_leaf_whose_gradient_starts_late_stays_put_and_then_finds_its_length(absent):
    optimizer, loss, start = nrmsprop_auto(300), least_squares((32, 16), 3), normal((32, 16), 1)[0]
    updates, state = run(optimizer, [[absent]] * 100, [start])
    assert not np.any(jax.tree.leaves(updates))
    assert step_lengths(state) == [0]
    weights, *_ = descend(optimizer, lambda w, _: [jax.grad(loss)(w[0])], [start], 200, state)
    assert loss(weights[-1][0]) < 1e-4 * loss(start)


def test_a_leaf_whose_gradient_stops_grows_no_longer_step():
    gradients = [jnp.ones(3)] * 3 + [jnp.zeros(3)] * 60
    shares = [run(nrmsprop_auto(300), gradients[:count])[1].blocks.share for count in (3, 63)]
    assert shares[0] == shares[1] == pytest.approx(0.03 * 1.4**2)


def test_rprop_outlives_slopes_that_overflow():
    huge = [jnp.full(4, 3e38)] * 3 + [3e38 * jnp.array([1, 1, -1, -1])] + [jnp.full(4, -3e38)]
    sign = optax.stateless(lambda g, _: jnp.sign(g))
    updates, state = run(auto_step_length(sign, 200), [*huge, *[jnp.ones(4)] * 100])
    chex.assert_tree_all_finite((updates, state))
    assert state.blocks.peak == 1


def test_a_short_run_reaches_the_bound_within_its_first_steps_and_does_not_hurry_past_it():
    def share(count):
        return run(nrmsprop_auto(75), [jnp.ones(3)] * count)[1].blocks.share

    assert share(3) < 0.5
    assert (share(4), share(6)) == pytest.approx((1, 1.4**2), rel=1e-5)


@pytest.mark.parametrize(
    ("mask", "decayed"),
    [
        (None, {"kernel"}),
        ({"kernel": False, "bias": True}, {"bias"}),
        (lambda _: True, {"kernel", "bias"}),
    ],
)
def test_the_mask_says_which_leaves_decay(mask, decayed):
    gradients = [{"kernel": jnp.ones((3, 3)), "bias": jnp.ones(3)}] * 3
    ours, bare = (run(nrmsprop_auto(10, mask=each), gradients)[0][-1] for each in (mask, False))
    assert {name for name in ours if (ours[name] < bare[name]).all()} == decayed


@pytest.mark.parametrize("unit", [1, 1j])
def test_only_weights_that_the_step_shrinks_decay(unit):
    weights, gradient = unit * jnp.ones((3, 3)), unit * jnp.array([[1.0, -1.0, 0.0]] * 3)
    ours, bare = (
        run(auto_step_length(optax.identity(), 10, mask=mask), [gradient] * 3, weights)[0][-1]
        for mask in (True, False)
    )
    np.testing.assert_array_equal(np.sign((ours - bare) / unit), [[-1, 0, 0]] * 3)


def test_the_multiplier_scales_every_step():
    gradients = normal((4, 4), 5)
    once, twice = (run(nrmsprop_auto(10, multiplier=m, mask=False), gradients)[0] for m in (1, 2))
    np.testing.assert_allclose(twice, 2 * np.array(once), rtol=1e-6)


def test_after_the_last_step_the_weights_stay_and_more_steps_lengthen_the_run():
    loss, start = least_squares((32, 16), 30), jnp.zeros((32, 16))

    def gradient_of(w, _):
        return jax.grad(loss)(w)

    weights, _, updates, state = descend(nrmsprop_auto(10), gradient_of, start, 12)
    assert [bool(update.any()) for update in updates] == [True] * 10 + [False] * 2
    longer, *_ = descend(nrmsprop_auto(300), gradient_of, weights[-1], 288, state)
    assert loss(longer[-1]) < 1e-3 * loss(weights[-1])


def test_under_multi_steps_it_counts_the_accumulated_updates():
    accumulated = optax.MultiSteps(nrmsprop_auto(3), 2).gradient_transformation()
    updates, _ = run(accumulated, normal((4, 4), 8), update=jax.jit(accumulated.update))
    assert [bool(update.any()) for update in updates] == [False, True] * 3 + [False] * 2


def test_update_asks_for_the_parameters():
    optimizer, params = nrmsprop_auto(10), jnp.ones(3)
    with pytest.raises(ValueError, match="pass params"):
        optimizer.update(params, optimizer.init(params))


def test_the_state_of_gpt2_small_is_under_adam_s():
    shapes = [(50257, 768), (1024, 768), *[(768, 2304), (768, 768), (768, 3072), (3072, 768)] * 12]
    params = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    ours, adam = (
        sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(jax.eval_shape(each.init, params)))
        for each in (nrmsprop_auto(10), optax.adam(1.0))
    )
    assert ours < adam
