"""Models, optimizers and batches, on one device and on several."""

import dataclasses
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import stepping
import toy
from nrmsprop_bench import OnDemand, compare
from nrmsprop_bench.optimizers import OPTIMIZERS, Contender, Knobs, schedules
from nrmsprop_bench.studies.bench import Bench
from nrmsprop_bench.training.batches import Batches
from nrmsprop_bench.training.steps import first_replica
from nrmsprop_bench.workloads.images import layers, networks, workload


def shapes(name, image, bf16=False):
    def init():
        network = networks.build(name, 10, bf16)
        return network.init_with_output(jax.random.key(0), jnp.zeros((2, *image)), False)

    return jax.eval_shape(init)


@pytest.mark.parametrize(
    ("name", "image", "count"),
    [
        ("resnet20v2", (32, 32, 3), 570_602),
        ("resnet56v2", (32, 32, 3), 1_663_338),
        ("2c2d", (28, 28, 1), 3_274_634),
        ("3c3d", (32, 32, 3), 895_210),
    ],
)
def test_published_parameter_counts(name, image, count):
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes(name, image)[1]["params"])) == count


@pytest.mark.parametrize("name", sorted(networks.MODELS.keys() - {"resnet56v2"}))
def test_models_take_odd_sizes_and_keep_float32_weights_in_bf16(name):
    output, variables = shapes(name, (9, 13, 3), bf16=True)
    assert output.shape == ((2, 9, 13, 3) if name == "autoencoder" else (2, 10))
    assert output.dtype == jnp.bfloat16
    assert {leaf.dtype.name for leaf in jax.tree.leaves(variables)} == {"float32"}


@pytest.mark.parametrize(
    ("size", "channels", "options"),
    [
        (1, 8, {}),
        (1, 8, {"strides": 2}),
        (3, 1, {}),
        (3, 3, {"strides": 2}),
        (5, 3, {"padding": "VALID"}),
        (3, 3, {"padding": 2}),
        (3, 3, {"kernel_dilation": 2}),
        (1, 8, {"feature_group_count": 2}),
    ],
)
def test_a_convolution_as_a_product_equals_flax_s(size, channels, options):
    x = jax.random.normal(jax.random.key(0), (2, 7, 6, channels))
    ours, plain = (make(4, (size, size), **options) for make in (layers.Conv, nn.Conv))
    variables = plain.init(jax.random.key(1), x)
    np.testing.assert_allclose(ours.apply(variables, x), plain.apply(variables, x), atol=1e-5)


def test_the_fast_pooled_convolution_equals_the_plain_one():
    x = jax.random.normal(jax.random.key(0), (2, 7, 6, 3))
    fast = layers.PooledConv(4, 3, jnp.float32, bias_init=nn.initializers.normal(1.0))
    variables = fast.init(jax.random.key(1), x)

    def plain(variables, x):
        params = {**variables["params"]["Conv_0"], "bias": variables["params"]["bias"]}
        return nn.max_pool(nn.relu(nn.Conv(4, (3, 3)).apply({"params": params}, x)), (2, 2), (2, 2))

    def with_gradients(layer):
        total = jax.value_and_grad(lambda *inputs: jnp.sin(layer(*inputs)).sum(), (0, 1))
        return jax.tree.leaves(jax.jit(total)(variables, x))

    for ours, expected in zip(with_gradients(fast.apply), with_gradients(plain), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


PARAMS = {"kernel": jnp.ones((2, 2, 3, 4)), "bias": jnp.ones(4)}
TUNED = [n for n in OPTIMIZERS if n not in ("nrmsprop_auto", "prodigy", "schedule_free_adamw")]
COUPLED = ["optax:adadelta", "optax:lamb"]


@pytest.mark.parametrize("name", [*TUNED, *COUPLED, "optax:lion"])
def test_every_optimizer_gets_the_same_decoupled_decay(name):
    contender = Contender(name, name, toy.line(), PARAMS)
    assert contender.decays_itself is (name == "optax:lion") or ":" not in name
    grads = optax.tree.random_like(jax.random.key(0), PARAMS)

    @jax.jit
    def update(decay):
        optimizer = contender.build(Knobs(0.01, decay, 1))
        return optimizer.update(grads, optimizer.init(PARAMS), PARAMS)[0]

    for leaf in optax.tree.sub(update(0.5), update(0.0)).values():
        np.testing.assert_allclose(leaf, -0.01 * 0.5, rtol=1e-4)


@pytest.mark.parametrize(("warmup", "total"), [(0, 7), (3, 60)])
def test_the_schedule_is_optax_s(warmup, total):
    expected = optax.warmup_cosine_decay_schedule(1 / (warmup + 1), 1.0, warmup, total)
    steps = jnp.arange(total)
    np.testing.assert_allclose(
        schedules.FACTORS["cosine"](steps, total), expected(steps), atol=1e-6
    )


def test_muon_can_leave_the_outer_layers_to_adamw():
    task = toy.line(outer_layers=lambda params: {"inner": False, "outer": True})
    grads = dict.fromkeys(("inner", "outer"), jax.random.normal(jax.random.key(0), (4, 4)))
    contender = Contender("muon", "muon", task, grads)

    def first(optimizer):
        return optimizer.update(grads, optimizer.init(grads), grads)[0]

    plain, mixed = (
        first(contender.build(Knobs(0.1, 0.0, 1), form)) for form in (None, contender.changes[-1])
    )
    np.testing.assert_allclose(mixed["inner"], plain["outer"], rtol=1e-3)
    np.testing.assert_allclose(mixed["outer"], first(optax.nadam(0.1))["outer"], rtol=1e-5)


def second_update(name, task, grads):
    optimizer = Contender(name, name, task, grads).build(Knobs(0.1, 0.0, 1))
    update = jax.jit(optimizer.update)
    return update(grads, update(grads, optimizer.init(grads), grads)[1], grads)[0]


@pytest.mark.parametrize("name", ["muon", "soap"])
def test_a_rival_takes_one_layout_for_a_whole_subtree(name):
    layers = jax.random.normal(jax.random.key(0), (4, 4, 4))
    scanned = toy.line(layout=lambda _: {"blocks": optax.contrib.MuonDimensionNumbers(1, 2)})
    together = second_update(name, scanned, {"blocks": {"kernel": layers}})["blocks"]["kernel"]
    one = toy.line(layout=lambda _: [optax.contrib.MuonDimensionNumbers(1, 2)])
    np.testing.assert_array_equal(together, second_update(name, one, [layers])[0])
    assert not np.allclose(together, second_update(name, toy.line(), layers), atol=1e-3)


def test_the_rivals_step_against_a_complex_gradient():
    grads = jax.random.normal(jax.random.key(0), (4, 4), jnp.complex64)
    soap, muon = (second_update(name, toy.line(), grads) for name in ("soap", "muon"))
    np.testing.assert_allclose(soap, -0.1 * grads / abs(grads), rtol=1e-4)
    sizes = np.linalg.svd(muon, compute_uv=False)
    assert sizes.max() < 2 * sizes.min()


def test_rmsprop_has_no_floor_under_its_root():
    optimizer = Contender("rmsprop", "rmsprop", toy.line(), PARAMS).build(Knobs(1.0, 0.0, 1))
    update, _ = optimizer.update(jnp.float32(1e-6), optimizer.init(jnp.float32(0)), jnp.float32(0))
    assert update == pytest.approx(-(10**0.5), rel=0.05)


def test_plain_soap_follows_the_paper():
    gradients = np.random.default_rng(0).normal(size=(25, 4, 4))
    sides = [0.05 * x @ x.T for x in (gradients[0], gradients[0].T)]
    left, right = (np.linalg.eigh(side)[1][:, ::-1] for side in sides)
    mean, squares, expected = 0, 0, [np.zeros((4, 4))]
    for t, g in enumerate(gradients[1:], 1):
        mean, squares = 0.95 * mean + 0.05 * g, 0.95 * squares + 0.05 * (left.T @ g @ right) ** 2
        ratio = left.T @ mean @ right / (squares**0.5 + 1e-8) / (1 - 0.95**t) ** 0.5
        expected.append(-left @ ratio @ right.T)
        sides = [0.95 * side + 0.05 * x @ x.T for side, x in zip(sides, (g, g.T), strict=True)]
        if t % 10 == 0:
            pairs = list(zip(sides, (left, right), strict=True))
            orders = [np.argsort(-np.diag(q.T @ side @ q)) for side, q in pairs]
            squares = squares[np.ix_(*orders)]
            left, right = (
                np.linalg.qr(side @ q[:, order]).Q
                for (side, q), order in zip(pairs, orders, strict=True)
            )
    soap = OPTIMIZERS["soap"].factory(1.0)
    updates, _ = stepping.run(soap, list(jnp.float32(gradients)), update=jax.jit(soap.update))
    np.testing.assert_allclose(updates, expected, atol=2e-3)


def test_an_epoch_counts_every_example_once_and_a_stream_can_start_anywhere():
    batches = Batches(OnDemand(np.arange(21), lambda rows: rows), 8, 4)
    counted = [b.rows[b.weights > 0] for b in itertools.islice(batches.shuffled(0), 6)]
    first, second = np.concatenate(counted[:3]), np.concatenate(counted[3:])
    assert sorted(first) == sorted(second) == list(range(21))
    assert list(first) != list(second)
    assert list(next(batches.shuffled(0, first_step=4)).rows.ravel()) == list(counted[4])


def test_augmentation_draws_every_shift_and_flip():
    image = np.arange(64, dtype=np.uint8).reshape(8, 8, 1)
    keys = jax.random.split(jax.random.key(0), 400)
    drawn, _ = jax.vmap(workload.crop_and_flip, (None, 0))((image, 0), keys)
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)), "reflect")
    crops = [padded[top : top + 8, left : left + 8] for top in range(3) for left in range(3)]
    expected = {crop[:, ::way].tobytes() for crop in crops for way in (1, -1)}
    assert {each.tobytes() for each in np.asarray(drawn)} == expected


def test_one_device_and_four_train_alike():
    """With BatchNorm, augmentation and a ragged batch. SGD would show a gradient's scale."""
    task = workload.load("digits", "resnet_narrow", augment=True, train_examples=37)

    def trained(count):
        bench = Bench(task, ["sgd"], epochs=1, batch_size=32, devices=count)
        job = bench.run(dataclasses.replace(bench.base, learning_rate=0.01))
        start = job.steps.replicate(job.initial_state())
        state, scores = job.advance(start, job.batches.shuffled(0), 2)
        return [*first_replica(state), scores["train_loss"], scores["train_accuracy"]]

    for one, four in zip(trained(1), trained(4), strict=True):
        np.testing.assert_allclose(four, one, rtol=1e-3, atol=1e-4)


def test_scores_use_statistics_that_fit_the_weights():
    """Scored on its one training batch, a network must give that batch's training loss."""
    task = workload.load("digits", "resnet_narrow", train_examples=64)
    task = dataclasses.replace(task, test=task.train, batch_size=64)
    (result,) = compare(task, ["adam"], epochs=3, learning_rate=0.02, seeds=[0], devices=1).records
    for before, after in itertools.pairwise(result.epochs):
        assert before["test_loss"] == pytest.approx(after["train_loss"], rel=1e-4)


def test_no_interval_pays_for_compiling(caplog):
    bench = Bench(toy.line(), ["adam"], devices=1)
    job = bench.run(bench.base)
    initial, stream = job.initial_state(), job.batches.shuffled(0)
    with jax.log_compiles():
        job.compile(initial)
        state = job.steps.replicate(initial)
        assert "Compiling" in caplog.text
        caplog.clear()
        for _ in range(2):
            state, _ = job.advance(state, stream, 9)
    assert "Compiling" not in caplog.text


def test_the_training_step_lowers_for_accelerators():
    bench = Bench(workload.load("digits", "resnet_narrow"), ["nrmsprop_soap"], batch_size=8)
    job = bench.run(bench.base)
    state, batch = job.steps.replicate(job.initial_state()), next(job.batches.in_order())
    step = jax.jit(lambda *arguments: job.steps.train(*arguments))
    exported = jax.export.export(step, platforms=["cuda", "tpu"])
    assert exported(state, job.zero_totals(), batch, job.knobs, None).nr_devices == 4
