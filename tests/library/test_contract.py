"""What every public optimizer promises. A new optimizer joins by a line in `FACTORIES`."""

import inspect
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest
from flax.training.train_state import TrainState

import nrmsprop_optax as ours
from rounding import products_in
from stepping import normal, run, weights_like


def around_nrmsprop(steps, epochs=10, multiplier=1.0):
    direction = ours.scale_by_nrmsprop(eps=0.0)
    return ours.auto_step_length(direction, steps, epochs=epochs, multiplier=multiplier)


FACTORIES = {
    "nrmsprop": ours.nrmsprop,
    "nrmspropw": ours.nrmspropw,
    "scale_by_nrmsprop": ours.scale_by_nrmsprop,
    "nrmsprop_as_printed": ours.nrmsprop_as_printed,
    "nrmsprop_as_printed powers": partial(ours.nrmsprop_as_printed, decay_powers=True),
    "nrmsprop_soap": ours.nrmsprop_soap,
    "nrmsprop_soap tf32": ours.nrmsprop_soap,
    "scale_by_nrmsprop_soap leading": partial(ours.scale_by_nrmsprop_soap, max_side=2),
    "scale_by_nrmsprop_soap leading bf16": partial(ours.scale_by_nrmsprop_soap, max_side=2),
    "nrmsprop_auto": partial(ours.nrmsprop_auto, steps=1000),
    "nrmsprop_auto endless": ours.nrmsprop_auto,
    "auto_step_length": partial(around_nrmsprop, steps=1000),
    # Rprop's other variants differ from these two in their mathematics alone.
    "rprop": ours.rprop,
    "rprop irprop+": partial(ours.rprop, variant="irprop+"),
    "scale_by_rprop": ours.scale_by_rprop,
    "minibatch_rprop": partial(ours.minibatch_rprop, window=2),
}
SHAPE = (4, 4)
STEPS = 23  # Of the last four, two refresh a matrix's bases and two do not.


@pytest.fixture(params=FACTORIES)
def name(request):
    """A name that ends in a precision has its products rounded to that."""
    with products_in(request.param.split()[-1]):
        yield request.param


@pytest.fixture
def factory(name):
    return FACTORIES[name]


@pytest.fixture
def optimizer(factory):
    return factory()


def arguments(factory):
    return inspect.signature(factory).parameters


def has_bases(name):
    return "soap" in name or name.startswith("nrmsprop_auto")


def tolerance(name, exact):
    """Rounded products turn a basis among directions of nearly equal variance."""
    is_rounded = name.endswith(("tf32", "bf16")) or jax.default_backend() != "cpu"
    return 0.15 if has_bases(name) and is_rounded else exact


def assert_close(actual, expected, rtol=2e-3):
    """Close beside the largest entry: a rotation spreads rounding over a whole matrix."""
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=rtol * np.abs(b).max(initial=0))


def test_every_public_optimizer_is_in_the_suite():
    others = {"flat_spot_sigmoid", "describe_soap", "step_lengths", "upgrade_soap_state"}
    others |= {"averaged_params", "leaf_treatments", "plan_leaves"}
    public = {name for name in ours.__all__ if name.islower()} - others
    assert public == {name.split()[0] for name in FACTORIES}


@pytest.mark.parametrize(
    ("param_dtype", "gradient_dtype"),
    [
        (jnp.float32, jnp.float32),
        (jnp.bfloat16, jnp.bfloat16),
        (jnp.float16, jnp.float16),
        (jnp.bfloat16, jnp.float32),
        (jnp.float32, jnp.bfloat16),
        (jnp.float32, jnp.float64),
        (jnp.float64, jnp.float64),
        (jnp.complex64, jnp.complex64),
    ],
)
def test_shapes_and_dtypes(optimizer, param_dtype, gradient_dtype):
    with jax.enable_x64(gradient_dtype == jnp.float64):
        params = {"kernel": jnp.ones((2, 3, 4), param_dtype), "bias": jnp.ones(3, param_dtype)}
        grads = optax.tree.cast(params, gradient_dtype)
        state = jax.eval_shape(optimizer.init, params)
        updates, after = jax.eval_shape(partial(optimizer.update, value=1.0), grads, state, params)
    chex.assert_trees_all_equal_shapes_and_dtypes(updates, grads)
    chex.assert_trees_all_equal_shapes_and_dtypes(after, state)
    for path, leaf in jax.tree.leaves_with_path(state):
        assert not leaf.weak_type
        if "last_direction" in str(path) and param_dtype != jnp.complex64:
            assert leaf.dtype == jnp.float16
        elif jnp.issubdtype(leaf.dtype, jnp.floating) and leaf.ndim:
            assert leaf.dtype == (jnp.float64 if param_dtype == jnp.float64 else jnp.float32)


@pytest.mark.parametrize("rate", [np.float64(0.01), jnp.float32(0.01), jnp.bfloat16(0.01), 1])
def test_the_rate_does_not_decide_the_dtype(factory, rate):
    optimizer = factory(learning_rate=rate) if "learning_rate" in arguments(factory) else factory()
    (update,), _ = run(optimizer, normal(SHAPE, 1, jnp.bfloat16), jnp.ones(SHAPE))
    assert update.dtype == jnp.bfloat16


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_16_bit_gradients_are_worked_in_float32(optimizer, dtype):
    gradients = normal(SHAPE, 5, dtype)
    params = weights_like(gradients[0])
    updates, state = run(optimizer, gradients, params)
    wide_updates, wide_state = run(optimizer, *optax.tree.cast((gradients, params), jnp.float32))
    for leaf, wide in zip(*map(jax.tree.leaves, (state, wide_state)), strict=True):
        # A last bit of float32 can turn the rounding of a leaf that is stored in float16.
        assert_close(leaf, wide, rtol=2**-10 if leaf.dtype == jnp.float16 else 1e-6)
    assert_close(optax.tree.cast(updates, jnp.float32), wide_updates, rtol=2**-8)


def test_scan_with_bf16_parameters_and_float32_gradients(optimizer):
    params, gradients = jnp.ones(SHAPE, jnp.bfloat16), normal(SHAPE, 5)

    def step(state, gradient):
        return optimizer.update(gradient, state, params, value=0.0)[::-1]

    _, updates = jax.lax.scan(step, optimizer.init(params), jnp.stack(gradients))
    assert_close(list(updates), run(optimizer, gradients, params, values=[0] * 5)[0])


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.float16])
def test_zero_gradients_give_zero_updates(factory, dtype):
    no_eps = {key: 0.0 for key in ("eps", "eps_root") if key in arguments(factory)}
    zeros = jnp.zeros(SHAPE, dtype)
    for optimizer in (factory(), factory(**no_eps)):
        updates, state = run(optimizer, [zeros] * 3, zeros)
        np.testing.assert_array_equal(updates, 0)
        chex.assert_tree_all_finite(state)


def test_derivatives_through_the_update(name, factory):
    def total(gradients, rate, **options):
        rates = {"learning_rate": rate} if "learning_rate" in arguments(factory) else {}
        return jnp.sin(jnp.stack(run(factory(**rates, **options), list(gradients))[0])).sum()

    if has_bases(name):
        with pytest.raises(NotImplementedError, match="cannot be differentiated"):
            jax.grad(total)(jnp.stack(normal(SHAPE, 2)), 0.01)
    shape = (3,) if has_bases(name) else (3, 2)  # Vectors are not rotated.
    with jax.enable_x64():
        gradients = jnp.stack(normal(shape, 3, np.float64))
        tangent = jnp.stack(normal(shape, 3, np.float64, seed=1))
        by_gradients, by_rate = jax.grad(total, (0, 1))(gradients, 0.005)
        h = 1e-7
        ahead, behind = (total(gradients + d * tangent, 0.005 + d) for d in (h, -h))
        slope = jnp.vdot(by_gradients, tangent) + by_rate
        np.testing.assert_allclose(slope, (ahead - behind) / (2 * h), rtol=1e-5, atol=1e-9)
    no_eps = {key: 0.0 for key in ("eps", "eps_root") if key in arguments(factory)}
    for options in ({}, no_eps):
        at_zero = jax.grad(partial(total, **options), (0, 1))(jnp.zeros((2, *shape)), 0.005)
        chex.assert_tree_all_finite(at_zero)


@pytest.mark.parametrize("size", [1e20, 3e38])
def test_huge_gradients_give_an_ordinary_step(name, optimizer, size):
    signs = [jnp.sign(gradient) for gradient in normal(SHAPE, 6)]
    updates, state = run(optimizer, [size * sign for sign in signs])
    chex.assert_tree_all_finite((updates, state))
    assert_close(updates[0], run(optimizer, [1e4 * signs[0]])[0][0], tolerance(name, 2e-3))
    assert np.abs(updates).max() < 100


def test_tiny_gradients(name, optimizer):
    gradients = normal(SHAPE, 6)
    updates, state = run(optimizer, [1e-30 * gradient for gradient in gradients])
    chex.assert_tree_all_finite((updates, state))
    if "rprop" in name:
        chex.assert_trees_all_equal(updates, run(optimizer, gradients)[0])


def test_fp16_updates_stay_finite(factory):
    sizes = ("learning_rate", "max_step_size", "rms", "multiplier")
    huge = {key: 1e9 for key in sizes if key in arguments(factory)}
    optimizer = factory(**huge) if huge else factory(b2=0.0, bounded=False)
    updates, _ = run(optimizer, [jnp.full(SHAPE, 6e4, jnp.float16)] * 200)
    assert np.abs(updates).max() == jnp.finfo(jnp.float16).max


def test_nan_shows_at_once_and_apply_if_finite_recovers(optimizer):
    good = normal(SHAPE, 3)
    bad = good[0].at[1, 2].set(jnp.nan)
    assert jnp.isnan(run(optimizer, [good[0], bad])[0][1][1, 2])
    guarded = optax.apply_if_finite(optimizer, 5)
    updates, _ = run(guarded, [good[0], bad, *good[1:]], None, [0] * 4, jax.jit(guarded.update))
    np.testing.assert_array_equal(updates.pop(1), 0)
    assert_close(updates, run(optimizer, good, values=[0] * 3)[0])


@pytest.mark.parametrize("shape", [SHAPE, (3,)])
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.float16])
def test_an_infinity_shows_as_nan_unless_only_its_sign_counts(name, optimizer, shape, dtype):
    first, second = normal(shape, 2, dtype)
    (_, update), _ = run(optimizer, [first, second.at[1].set(-jnp.inf)])
    if name.startswith(("rprop", "scale_by_rprop")):
        np.testing.assert_array_equal(update, run(optimizer, [first, second.at[1].set(-1)])[0][1])
    else:
        assert jnp.isnan(update[1]).all()


def test_complex_parameters(name, optimizer):
    gradients = normal(SHAPE, 6, np.complex64)
    zeros = jnp.zeros(SHAPE, jnp.complex64)
    updates, _ = run(optimizer, gradients, zeros)
    if "rprop" in name:
        for part in (jnp.real, jnp.imag):
            alone, _ = run(optimizer, [part(gradient) for gradient in gradients])
            chex.assert_trees_all_equal([part(update) for update in updates], alone)
    else:  # A rule on |·|² turns with the phase of the gradient.
        phase = (3 + 4j) / 5
        turned, _ = run(optimizer, [phase * gradient for gradient in gradients], zeros)
        assert_close(turned, [phase * update for update in updates], rtol=1e-4)


@pytest.mark.parametrize(
    "tree",
    [{}, [None], 1.5, {"none": None, "scalar": np.float32(2), "empty": np.ones((0, 3), "f")}],
)
def test_odd_trees_pass_through(optimizer, tree):
    (_, update), state = run(optimizer, [tree, tree])
    chex.assert_trees_all_equal_structs(state, optimizer.init(tree))
    assert jax.tree.map(np.shape, update) == jax.tree.map(np.shape, tree)


def test_a_none_gradient_leaves_its_parameter_alone(optimizer):
    params = dict.fromkeys(["frozen", "free"], weights_like(jnp.ones(SHAPE)))
    gradients = normal(SHAPE, 3)
    updates, _ = run(optimizer, [{"frozen": None, "free": g} for g in gradients], params)
    assert [update["frozen"] for update in updates] == [None] * 3
    assert_close([update["free"] for update in updates], run(optimizer, gradients)[0])


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_inject_hyperparams(factory, dtype):
    injected = optax.inject_hyperparams(factory)()
    gradients = normal(SHAPE, 5, dtype)
    updates, _ = run(injected, gradients, update=jax.jit(injected.update))
    assert_close(updates, run(factory(), gradients)[0])


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_inject_hyperparams_in_16_bits_names_the_fix(factory, dtype):
    gradients = normal(SHAPE, 2, dtype)
    with pytest.raises(ValueError, match=r"hyperparam_dtype=jnp\.float32"):
        optax.inject_hyperparams(factory)().init(gradients[0])
    fixed = optax.inject_hyperparams(factory, hyperparam_dtype=jnp.float32)()
    assert run(fixed, gradients)[0][-1].dtype == dtype


def test_wrappers(optimizer):
    gradients = normal(SHAPE, 3)
    expected, _ = run(optimizer, gradients, values=[0] * 3)

    def through(wrapper, gradients):
        return run(wrapper, gradients, None, [0] * len(gradients), jax.jit(wrapper.update))[0]

    assert_close(through(optax.chain(optax.clip(1e3), optimizer), gradients), expected)
    doubled = [factor * gradient for gradient in gradients for factor in (0.5, 1.5)]
    accumulated = optax.MultiSteps(optimizer, 2).gradient_transformation()
    assert_close(through(accumulated, doubled)[1::2], expected)
    pairs = [{"a": gradient, "b": gradient} for gradient in gradients]
    for wrapper in (
        optax.masked(optimizer, {"a": True, "b": False}),
        optax.partition({"x": optimizer, "y": optax.identity()}, {"a": "x", "b": "y"}),
    ):
        wanted = [{"a": a, "b": b} for a, b in zip(expected, gradients, strict=True)]
        assert_close(through(wrapper, pairs), wanted)


def test_wrappers_that_pass_no_value(name, optimizer):
    params, (gradient,) = weights_like(jnp.ones(SHAPE)), normal(SHAPE, 1)
    lookahead, both = optax.lookahead(optimizer, 5, 0.5), optax.LookaheadParams.init_synced(params)
    linen = TrainState.create(apply_fn=None, params={"w": params}, tx=optimizer)
    steps = (
        lambda: lookahead.update(gradient, lookahead.init(both), both)[0].fast,
        lambda: linen.apply_gradients(grads={"w": gradient}).params["w"] - params,
    )
    for step in steps:
        if "irprop+" in name:
            with pytest.raises(ValueError, match="value=loss"):
                step()
        else:
            assert_close(step(), run(optimizer, [gradient])[0][0])


def test_nnx_and_equinox(optimizer):
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    eqx = pytest.importorskip("equinox", exc_type=ImportError)
    layer = nnx.Linear(*SHAPE, rngs=nnx.Rngs(0))
    before, grads = layer.kernel[...], nnx.grad(lambda m: m(jnp.eye(4)).var())(layer)
    nnx.Optimizer(layer, optimizer, wrt=nnx.Param).update(layer, grads, value=1.0)
    assert_close(layer.kernel[...] - before, run(optimizer, [grads.kernel[...]], before)[0][0])

    model = eqx.nn.MLP(4, 4, 4, 1, key=jax.random.key(0))
    grads = eqx.filter_grad(lambda m: m(jnp.ones(4)).var())(model)
    state = optimizer.init(eqx.filter(model, eqx.is_array))
    updates, _ = optimizer.update(grads, state, model, value=1.0)
    expected, _ = run(optimizer, [grads.layers[0].weight], model.layers[0].weight)
    assert_close(updates.layers[0].weight, expected[0])


def test_map_params_finds_the_state_of_each_parameter(name, optimizer):
    params = {"a": jnp.ones((4, 3)), "b": jnp.ones(5)}
    seen = []
    optax.tree.map_params(
        optimizer,
        lambda leaf, p: seen.append(leaf.shape == p.shape),
        optimizer.init(params),
        params,
    )
    assert len(seen) >= (2 if "soap" in name else 4)
    assert all(seen)


def test_unknown_keywords_are_accepted(optimizer):
    (gradient,) = normal(SHAPE, 1)
    update, _ = optimizer.update(gradient, optimizer.init(gradient), gradient, value=0.0, extra=1)
    chex.assert_trees_all_equal(update, run(optimizer, [gradient], gradient)[0][0])


@pytest.mark.parametrize(
    "name",
    [name for name in FACTORIES if "by_nrms" not in name and "auto" not in name],
    indirect=True,
)
def test_schedules(name, factory):
    gradients, schedule = normal(SHAPE, 3), optax.linear_schedule(1.0, 0.0, 4)
    if "rprop" in name:
        with pytest.raises(ValueError, match=r"optax\.chain\(.*scale_by_schedule"):
            factory(schedule)
        scheduled, plain = optax.chain(factory(), optax.scale_by_schedule(schedule)), factory()
    else:
        scheduled, plain = factory(schedule), factory(1.0)
    expected = [schedule(t) * update for t, update in enumerate(run(plain, gradients)[0])]
    assert_close(run(scheduled, gradients)[0], expected, rtol=1e-6)


BAD_VALUES = {
    "learning_rate": [-1e-3, float("nan"), jnp.float32(-1)],
    "b1": [0.0, 1.0],
    "b2": [-0.1, 1.0, optax.constant_schedule(0.9)],
    "beta1": [-0.1, 1.0],
    "beta2": [0.0, 1.0],
    "eps": [-1e-8],
    "eps_root": [-1e-8],
    "weight_decay": [-1.0],
    "covariance_decay": [1.0],
    "observe_every": [0, 1.5],
    "refresh_every": [0, 1.5],
    "max_side": [-1],
    "rank": [0, 1.5],
    "power": [-1.0],
    "rms": [-1.0],
    "steps": [0, 1.5, 2**31, 10**400, float("inf"), float("nan"), "100", [100], np.ones(2)],
    "epochs": [0, -1, float("inf"), "2"],
    "multiplier": [-1.0, float("inf"), float("nan"), "1", {"a": -1}],
    "eta_minus": [0.0, 1.2],
    "eta_plus": [0.5, 1.0],
    "min_step_size": [-1.0, 100.0],
    "max_step_size": [0.0],
    "variant": ["rprop"],
    "momentum": [1.0],
    "window": [0, 2**15],
}


def test_bad_arguments_are_named(factory):
    free = {"nesterov", "bounded", "mu_dtype", "mask", "decay_powers", "weight_dimension_numbers"}
    for argument in arguments(factory).keys() - free:
        for value in BAD_VALUES[argument]:
            with pytest.raises(ValueError, match=rf"\b{argument}\b"):
                factory(**{argument: value})


def test_jit_traces_once_and_reruns_bitwise(optimizer):
    chex.clear_trace_counter()
    update = jax.jit(chex.assert_max_traces(optimizer.update, n=1))
    gradients = normal(SHAPE, STEPS)
    first = run(optimizer, gradients, update=update)
    chex.assert_trees_all_equal(first, run(optimizer, gradients, update=update))
    assert_close(first[0], run(optimizer, gradients)[0])


def test_the_kernel_is_jitted_inside(optimizer):
    params = jnp.ones(SHAPE)
    update = partial(optimizer.update, value=1.0)
    steps = [
        e.primitive.name
        for e in jax.make_jaxpr(update)(params, optimizer.init(params), params).eqns
    ]
    assert "jit" in steps
    assert len(steps) <= 8


def test_vmap(optimizer):
    gradients = jnp.stack(normal((3, *SHAPE), STEPS), axis=1)

    def updates(sequence):
        return jnp.stack(run(optimizer, list(sequence))[0])

    assert_close(list(jax.vmap(updates)(gradients)), [updates(each) for each in gradients])


def test_pmap_keeps_replicas_bitwise_in_step(optimizer):
    devices = jax.devices("cpu")
    assert len(devices) > 1
    params = jnp.stack([weights_like(jnp.ones(SHAPE))] * len(devices))

    @partial(jax.pmap, axis_name="i", devices=devices)
    def step(gradient, state, params):
        return optimizer.update(jax.lax.pmean(gradient, "i"), state, params, value=0.0)

    gradients = normal(params.shape, STEPS)
    state = jax.pmap(optimizer.init, devices=devices)(np.asarray(params))
    for gradient in gradients:
        update, state = step(np.asarray(gradient), state, np.asarray(params))
    for leaf in jax.tree.leaves(jax.device_get((update, state))):
        np.testing.assert_array_equal(leaf, np.broadcast_to(leaf[0], leaf.shape))
    expected, _ = run(optimizer, [gradient.mean(0) for gradient in gradients], values=[0] * STEPS)
    assert_close(np.asarray(update)[0], expected[-1])


def test_every_leaf_can_be_donated(optimizer):
    params = {"a": jnp.ones(SHAPE), "b": jnp.ones(SHAPE)}
    state = optimizer.init(params)
    buffers = [leaf.unsafe_buffer_pointer() for leaf in jax.tree.leaves((state, params))]
    assert len(set(buffers)) == len(buffers)
    jax.jit(partial(optimizer.update, value=1.0), donate_argnums=1)(params, state, params)
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(state))


@pytest.mark.parametrize("axis_type", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_state_takes_the_sharding_of_its_parameter(name, optimizer, axis_type):
    mesh = jax.make_mesh((4,), ("x",), (axis_type,), devices=jax.devices("cpu"))
    sharding = jax.NamedSharding(mesh, jax.P(None, "x"))
    with jax.default_device(jax.devices("cpu")[0]):  # An accelerator would round its products.
        gradients = normal((2, 4, 3), STEPS)
        expected, _ = run(optimizer, gradients)
    with jax.set_mesh(mesh):
        gradients = jax.device_put(gradients, sharding)
        updates, last = run(optimizer, gradients)
        states = [optimizer.init(gradients[0])]
        if axis_type == jax.sharding.AxisType.Explicit:
            states += [jax.jit(optimizer.init)(gradients[0]), last]
            assert jax.tree.map(jax.typeof, states[1]) == jax.tree.map(jax.typeof, last)
    for state in states:
        per_weight = [leaf for leaf in jax.tree.leaves(state) if leaf.shape == (2, 4, 3)]
        assert len(per_weight) >= (1 if "soap" in name else 2)
        assert all(leaf.sharding.is_equivalent_to(sharding, 3) for leaf in per_weight)
    assert_close(updates, expected, tolerance(name, 2e-2))


def test_init_takes_shapes_alone(optimizer):
    state = optimizer.init(jax.ShapeDtypeStruct(SHAPE, jnp.bfloat16))
    chex.assert_trees_all_equal(state, optimizer.init(jnp.ones(SHAPE, jnp.bfloat16)))


def test_it_lowers_for_accelerators(optimizer):
    params = {"kernel": jnp.ones(SHAPE), "bias": jnp.ones(3)}
    update = jax.jit(partial(optimizer.update, value=1.0))
    for platform in ("cuda", "tpu"):
        exported = jax.export.export(update, platforms=[platform])
        assert exported(params, optimizer.init(params), params).platforms == (platform,)


@pytest.mark.parametrize("name", [name for name in FACTORIES if "rprop" not in name], indirect=True)
def test_the_count_does_not_wrap(optimizer):
    (gradient,) = normal(SHAPE, 1)
    most = jnp.iinfo(jnp.int32).max
    state = jax.tree.map_with_path(
        lambda path, x: x + most if path[-1].name in ("count", "age") else x,
        optimizer.init(gradient),
    )
    for _ in range(3):
        update, state = optimizer.update(gradient, state, gradient, value=0.0)
    assert optax.tree.get(state, "count") == optax.tree.get(state, "age", most) == most
    chex.assert_tree_all_finite(update)


def test_a_state_survives_numpy_s_own_files(optimizer, tmp_path):
    leaves = jax.tree.leaves(run(optimizer, normal(SHAPE, 3))[1])
    np.savez(tmp_path / "state.npz", *leaves)
    chex.assert_trees_all_equal(list(np.load(tmp_path / "state.npz").values()), leaves, strict=True)


def test_orbax_takes_a_group_without_parameters(optimizer, tmp_path):
    groups = optax.partition({"empty": optimizer, "all": optax.adam(0.1)}, {"w": "all"})
    _, state = run(groups, [{"w": jnp.ones(SHAPE)}])
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "state", state)
        checkpointer.wait_until_finished()
        chex.assert_trees_all_equal(checkpointer.restore(tmp_path / "state", state), state)


def test_an_orbax_round_trip_continues_bitwise(optimizer, tmp_path):
    *gradients, last = normal(SHAPE, STEPS)
    _, state = run(optimizer, gradients)
    kernel_state = state[0] if type(state) is tuple else state
    assert getattr(ours, type(kernel_state).__name__) is type(kernel_state)
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "state", state)
        checkpointer.wait_until_finished()
        restored = checkpointer.restore(tmp_path / "state", optimizer.init(last))
    chex.assert_trees_all_equal(
        *(optimizer.update(last, each, last, value=5.0) for each in (state, restored))
    )
