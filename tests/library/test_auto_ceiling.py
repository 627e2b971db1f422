"""No gradients make `auto_step_length` take long steps, and no single one makes it stall."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nrmsprop_optax import auto_step_length, nrmsprop_auto
from stepping import normal

STEPS = 400
SHAPES = {"kernel": (6, 5), "bias": (5,)}
MAKERS = {
    "nrmsprop_auto": nrmsprop_auto,
    **{
        name: lambda *args, direction=direction, **kwargs: auto_step_length(
            direction, *args, **kwargs
        )
        for name, direction in {
            "plain": optax.identity(),
            "momentum": optax.trace(0.9),
            "adam": optax.scale_by_adam(),
            "muon": optax.chain(optax.contrib.muon(1.0), optax.scale(-1)),
        }.items()
    },
}


def drawn(seed, count):
    return {name: jnp.stack(normal(shape, count, seed=seed)) for name, shape in SHAPES.items()}


@functools.partial(jax.jit, static_argnums=0)
def course(name, start, gradients, is_applied, multiplier, epochs):
    """The weights before each step, and its update."""
    optimizer = MAKERS[name](STEPS, epochs=epochs, multiplier=multiplier)

    def step(carry, now):
        updates, state = optimizer.update(now[0], carry[1], carry[0])
        return (optax.tree.add_scale(carry[0], now[1], updates), state), (carry[0], updates)

    return jax.lax.scan(step, (start, optimizer.init(start)), (gradients, is_applied))[1]


@pytest.mark.parametrize("name", ["nrmsprop_auto", "momentum"])
@given(
    seed=st.integers(0, 99),
    size=st.sampled_from([0.0, 1e-6, 1.0, 1e6]),
    exponents=st.lists(st.integers(-45, 37), min_size=1, max_size=5),
    noise=st.sampled_from([0.0, 0.1, 10.0]),
    applied=st.sampled_from([0.0, 0.5, 1.0]),
    multiplier=st.sampled_from([0.01, 1.0, 10.0]),
    epochs=st.sampled_from([1.0, 100.0]),
)
def test_no_step_passes_the_ceiling(
    name, seed, size, exponents, noise, applied, multiplier, epochs
):
    rng = np.random.default_rng(seed)
    start = jax.tree.map(lambda x: size * x[0], drawn(seed, 1))
    loudness = 10.0 ** np.resize(np.repeat(exponents, rng.integers(1, 200, len(exponents))), STEPS)
    gradients = jax.tree.map(
        lambda x: np.float32((loudness * np.array(x[0] + noise * x).T).T.clip(-3e38, 3e38)),
        drawn(seed + 1, STEPS),
    )
    is_applied = np.float32(rng.random(STEPS) < applied)
    weights, updates = course(name, start, gradients, is_applied, multiplier, epochs)
    for leaf, rate in {"kernel": 0.58 / STEPS**0.45, "bias": 5 / STEPS ** (2 / 3)}.items():
        w, update = (np.float64(x[leaf]).reshape(STEPS, -1) for x in (weights, updates))
        sizes, usual = np.sqrt(np.mean(w**2, 1)), w.shape[1] ** -0.25
        least = max(sizes[0], usual)
        ceiling = 4 * multiplier * np.clip(sizes / 2, least, 1000 * least) * rate
        # The decay takes a part off each weight, and so adds nothing to its size.
        growth = np.maximum(np.abs(w + update) - np.abs(w), 0)
        assert (np.sqrt(np.mean(growth**2, 1)) <= 1.001 * ceiling).all()
        decay = (leaf == "kernel") * sizes * min(multiplier * 65 / STEPS, 1)
        assert (np.sqrt(np.mean(update**2, 1)) <= 1.001 * (ceiling + decay)).all()


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("distance", [0.02, 1], ids=["pretrained", "from scratch"])
def test_one_wild_gradient_neither_buys_long_steps_nor_stalls_the_run(name, distance):
    shapes = {"kernel": (24, 20), "bias": (20,)}
    start, way = ({k: normal(shape, 1, seed=n)[0] for k, shape in shapes.items()} for n in (0, 1))
    target, optimizer = optax.tree.add_scale(start, distance, way), MAKERS[name](STEPS)

    def outcome(when, factor):
        def step(carry, t):
            noise = optax.tree.random_like(jax.random.fold_in(jax.random.key(0), t), start)
            gradient = optax.tree.add_scale(optax.tree.sub(carry[0], target), 0.1, noise)
            gradient = optax.tree.scale(jnp.where(t == when, factor, 1), gradient)
            updates, state = optimizer.update(gradient, carry[1], carry[0])
            return (optax.apply_updates(carry[0], updates), state), optax.tree.norm(updates)

        (end, _), lengths = jax.lax.scan(step, (start, optimizer.init(start)), jnp.arange(STEPS))
        return optax.tree.norm(optax.tree.sub(end, target)), lengths.max()

    cases = [(-1, 1.0), *((t, x) for t in (0, 1, 5, 100) for x in (1e3, 1e30, -1e8))]
    errors, longest = jax.vmap(outcome)(*jnp.array(cases).T)
    assert errors.max() < 1.3 * errors[0]
    assert longest.max() < 1.5 * longest[0]
