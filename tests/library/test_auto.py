"""The step lengths of `nrmsprop_auto` and `auto_step_length`."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import auto_reference
from nrmsprop_optax import (
    auto_step_length,
    averaged_params,
    nrmsprop_auto,
    scale_by_nrmsprop_soap,
    step_lengths,
)
from rounding import products_in
from stepping import descend, normal, rms, run, train


@pytest.mark.parametrize("distance", [0.003, 1, 300])
@pytest.mark.parametrize(("steps", "epochs"), [(60, None), (60, 30), (None, None)])
def test_each_step_follows_the_reference(steps, epochs, distance):
    with jax.enable_x64():
        start, way, *noise = zip(normal((6, 5), 72, float), normal((7,), 72, float), strict=True)

        def gradient_of(params, step):
            parts = zip(params, start, way, noise[step], strict=True)
            return [w - first - distance * (own + 0.1 * n) for w, first, own, n in parts]

        optimizer = nrmsprop_auto(steps, epochs=epochs)
        weights, gradients, updates, _ = descend(optimizer, gradient_of, list(start), 70)
        decay = 0.6 if steps else 0.85
        direction = scale_by_nrmsprop_soap(
            0.88, 0.98, 0.0, covariance_decay=decay, power=0.2 / (epochs or 1) ** 0.5
        )
        whisper = [2.0**-50 * g / rms(g) for g in gradients[0]]
        directions, _ = run(direction, [whisper, *gradients[1:]])
    seen = jax.device_get((gradients, directions, weights))
    expected = list(auto_reference.updates(*seen, steps, epochs or 1))
    chex.assert_trees_all_close(list(updates), expected, rtol=1e-5, atol=1e-8)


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

    @jax.jit
    def trained(scale):
        scaled = auto_step_length(optax.chain(direction, optax.scale(scale)), 300)
        return train(scaled, loss, start.astype(float), 300)[0]

    assert loss(trained(1.0)) < 1e-3 * loss(start)
    with jax.enable_x64():  # Float32 cannot square the least entries of the first, scaled whisper.
        np.testing.assert_allclose(trained(2.0**-10), trained(1.0), atol=1e-9)


@pytest.mark.parametrize("factor", [2.0**-30, 2.0**30])
def test_scaling_the_loss_changes_nothing(factor):
    with jax.enable_x64():  # In float32, directions past the gradient's rank follow the rounding.
        gradients = [{"kernel": g + 0.5, "bias": g[0] + 0.5} for g in normal((12, 8), 30, float)]
        scaled = jax.tree.map(lambda g: factor * g, gradients)
        updates = [run(nrmsprop_auto(40), each)[0] for each in (gradients, scaled)]
    chex.assert_trees_all_close(*updates, rtol=1e-4, atol=1e-7)


def noisy_bowl(target, noise):
    def loss(params, key):
        keys = iter(jax.random.split(key, 9))

        def part(w, end):
            return jnp.sum((w - end) ** 2 / 2 + noise * w * jax.random.normal(next(keys), w.shape))

        return sum(jax.tree.leaves(jax.tree.map(part, params, target)))

    return loss


def test_separate_models_keep_their_own_shares_and_a_stack_has_one():
    start, way = normal((2, 24, 20), 2)
    target = start + way * jnp.array([1e-3, 1])[:, None, None]

    def steps(start, target):
        return train(nrmsprop_auto(300, mask=False), noisy_bowl(target, 0.3), start, 30)[1][-1]

    apart, stacked = jax.vmap(steps)(start, target), steps(start, target)
    assert rms(apart[1]) > 20 * rms(apart[0]) > 0
    assert rms(stacked[1]) == pytest.approx(rms(stacked[0]), rel=0.2)


def test_weights_that_are_already_good_keep_their_knowledge():
    start, way = normal((32, 32), 2)
    target = start + 0.02 * way
    end, _ = train(nrmsprop_auto(300), noisy_bowl(target, 0.1), start, 300)
    assert rms(end - target) < 0.6 * rms(start - target)


def test_step_lengths_are_those_of_the_last_update_in_every_group():
    tree = [
        {"a": {"kernel": g, "bias": g[0]}, "b": {"gain": g[:1]}, "c": g} for g in normal((12, 8), 9)
    ]
    groups = {"a": nrmsprop_auto(40), "b": nrmsprop_auto(multiplier=0.1), "c": optax.sgd(1.0)}
    groups["unused"] = nrmsprop_auto(40)
    updates, state = run(optax.partition(groups, {name: name for name in "abc"}), tree)
    expected = jax.tree.map(rms, updates[-1]) | {"c": optax.MaskedNode()}
    chex.assert_trees_all_close(step_lengths(state), expected, rtol=1e-4)
    with pytest.raises(ValueError, match="no state of nrmsprop_auto"):
        step_lengths(optax.adam(1.0).init(tree[0]))
    with pytest.raises(ValueError, match="several step lengths"):
        step_lengths((state, state))


def test_a_thin_leaf_is_a_vector_to_the_direction_the_bound_and_the_decay():
    gradients = normal((12,), 9)
    updates, _ = run(nrmsprop_auto(40), gradients)
    for name, shape in {"gain": (1, 12), "column": (6, 2), "scale": (3, 4)}.items():
        own, _ = run(nrmsprop_auto(40), [{name: g.reshape(shape)} for g in gradients])
        np.testing.assert_allclose([each[name].ravel() for each in own], updates, rtol=1e-4)


@pytest.mark.parametrize("absent", [None, jnp.zeros((32, 16))], ids=["None", "zeros"])
def test_a_leaf_whose_gradient_starts_late_stays_put_and_then_finds_its_length(absent):
    optimizer, loss, start = nrmsprop_auto(300), least_squares((32, 16), 3), normal((32, 16), 1)[0]
    updates, state = run(optimizer, [[absent]] * 100, [start])
    assert not np.any(jax.tree.leaves(updates))
    assert step_lengths(state) == [0]
    weights, *_ = descend(optimizer, lambda w, _: [jax.grad(loss)(w[0])], [start], 200, state)
    assert loss(weights[-1][0]) < 1e-4 * loss(start)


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


@pytest.mark.parametrize("distance", [0.05, 1], ids=["pretrained", "from scratch"])
def test_the_path_shrinks_about_as_the_multiplier_does(distance):
    start, way = normal((32, 32), 2)

    def path(multiplier):
        optimizer = nrmsprop_auto(500, epochs=4, multiplier=multiplier)
        updates = train(optimizer, noisy_bowl(start + distance * way, 0.2), start, 500)[1]
        return jnp.linalg.norm(updates, axis=(1, 2)).sum()

    whole, tenth, hundredth, none = jax.vmap(path)(jnp.array([1, 0.1, 0.01, 0]))
    assert 1 / 4 < tenth / whole / 0.1 < 4
    assert 1 / 4 < hundredth / whole / 0.01 < 4
    assert none == 0


def test_the_multiplier_may_be_a_prefix_tree():
    start = {"encoder": normal((8, 8), 2), "head": normal((8, 8), 1, seed=1)[0]}
    loss = noisy_bowl(optax.tree.scale(2, start), 0.3)
    _, updates = train(nrmsprop_auto(50, multiplier={"encoder": 0.1, "head": 1}), loss, start, 50)
    for layer in updates["encoder"]:
        assert rms(layer) / rms(updates["head"]) == pytest.approx(0.1, rel=0.3)
    for wrong in ({"decoder": 1}, {"encoder": None, "head": 1}):
        with pytest.raises(ValueError, match="multiplier"):
            nrmsprop_auto(50, multiplier=wrong).init(start)


@pytest.mark.parametrize("stop", [98, 105])
def test_stopping_a_few_steps_early_or_late_loses_next_to_nothing(stop):
    target = normal((16, 16), 1)[0]

    def error(steps):
        end, _ = train(nrmsprop_auto(100, epochs=3), noisy_bowl(target, 1), target / 2, steps)
        return rms(end - target)

    assert error(stop) == pytest.approx(error(100), rel=0.01)


def test_epochs_keep_noisy_data_from_being_learnt_by_heart():
    x, held = normal((200, 16), 2)
    truth, noise = normal((16, 1), 1, seed=1)[0] / 4, normal((200, 1), 1, seed=2)[0]
    start = normal((16, 64), 1, seed=3)[0] / 4, normal((64, 4), 1, seed=4)[0] / 8

    def predicted(params, x):
        return (jax.nn.relu(x @ params[0]) @ params[1]).mean(1, keepdims=True)

    def loss(params, key):
        rows = jax.random.randint(key, (20,), 0, 200)
        return jnp.mean((predicted(params, x[rows]) - (x @ truth + noise)[rows]) ** 2)

    def error(epochs):
        end, _ = train(nrmsprop_auto(600, epochs=epochs), loss, start, 600)
        return jnp.mean((predicted(end, held) - held @ truth) ** 2)

    part, one, just_over, many = jax.vmap(error)(jnp.array([0.5, 1, 1.01, 60])).tolist()
    assert part == one
    assert abs(just_over - one) < (one - many) / 2  # Rounding alone moves such a run by a tenth.
    assert many < 0.7 * one


def test_epochs_hold_with_more_inputs_than_examples():
    (causes,), (noise,), (mixing,) = (
        normal((1200, 2), 1),
        normal((1200, 400), 1, seed=1),
        normal((2, 400), 1, seed=2),
    )
    x, y = noise + causes @ mixing / 4, (causes[:, 0] + 0.3 * noise[::-1, 0] > 0).astype(int)
    start = normal((400, 16), 1, seed=3)[0] / 20, normal((16, 2), 1, seed=4)[0] / 4

    def loss(w, rows):
        logits = jax.nn.relu(x[rows] @ w[0]) @ w[1]
        return optax.softmax_cross_entropy_with_integer_labels(logits, y[rows]).mean()

    def held_out(optimizer):
        end, _ = train(
            optimizer, lambda w, key: loss(w, jax.random.choice(key, 200, (20,))), start, 300
        )
        return loss(end, jnp.arange(200, 1200))

    assert held_out(nrmsprop_auto(300, epochs=30)) < held_out(optax.adamw(1e-3))


def test_epochs_need_steps():
    with pytest.raises(ValueError, match=r"epochs .* needs steps"):
        nrmsprop_auto(epochs=3)


def test_a_run_with_no_end_is_as_good_at_any_time_as_one_that_knew_its_length():
    target, keys = normal((16, 16), 1)[0] / 4, jax.random.split(jax.random.key(0), 900)
    gradient, params, state = jax.jit(jax.grad(noisy_bowl(target, 1))), 0 * target, None
    for done, stop in [(0, 300), (300, 900)]:
        weights, _, updates, state = descend(
            nrmsprop_auto(),
            lambda w, t, at=done: gradient(w, keys[at + t]),
            params,
            stop - done,
            state,
        )
        params = weights[-1] + updates[-1]
        known, _ = train(nrmsprop_auto(stop), noisy_bowl(target, 1), 0 * target, stop)
        error = rms(averaged_params(state, params) - target)
        assert error < 1.1 * rms(known - target)
        assert error < rms(params - target)


def test_averaged_params_are_right_in_every_mode():
    params = {name: jnp.ones((3, 3), jnp.bfloat16) for name in ("endless", "known", "adam")}
    groups = {"endless": nrmsprop_auto(), "known": nrmsprop_auto(9), "adam": optax.adam(0.1)}
    optimizer = optax.partition(groups, {name: name for name in groups})
    chex.assert_trees_all_equal(averaged_params(optimizer.init(params), params), params)
    _, state = run(optimizer, [params] * 20, params)
    moved = optax.tree.scale(5, params)
    averaged = averaged_params(state, moved)
    chex.assert_trees_all_equal(
        averaged, moved | {"endless": (1 + 4 / (1 + 0.1 * 20)) * params["endless"]}, strict=True
    )
    # A run that is given an end stops averaging.
    own = run(nrmsprop_auto(), [params] * 20, params)[1]
    _, own = nrmsprop_auto(50).update(params, own, params)
    chex.assert_trees_all_equal(averaged_params(own, moved), moved)


def test_averaged_params_take_the_models_of_nnx_and_equinox():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    eqx = pytest.importorskip("equinox", exc_type=ImportError)
    layer = nnx.Linear(4, 4, rngs=nnx.Rngs(0))
    wrapped, before = nnx.Optimizer(layer, nrmsprop_auto(), wrt=nnx.Param), layer.kernel[...]
    wrapped.update(layer, nnx.grad(lambda m: m(jnp.eye(4)).var())(layer))
    averaged = averaged_params(wrapped.opt_state, nnx.state(layer, nnx.Param))
    expected = before + (layer.kernel[...] - before) / 1.1
    np.testing.assert_allclose(averaged["kernel"][...], expected, atol=1e-6)
    model = eqx.nn.MLP(4, 4, 4, 1, key=jax.random.key(0))
    state = nrmsprop_auto().init(eqx.filter(model, eqx.is_array))
    np.testing.assert_array_equal(averaged_params(state, model)(jnp.ones(4)), model(jnp.ones(4)))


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
    ours, endless, adam = (
        sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(jax.eval_shape(each.init, params)))
        for each in (nrmsprop_auto(10, epochs=5), nrmsprop_auto(), optax.adam(1.0))
    )
    assert ours < adam
    assert endless < 1.5 * adam
