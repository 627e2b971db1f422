"""Jobs that were written once the rule was fixed. A job that changes the rule must move out."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from nrmsprop_bench.field.job import (
    Job,
    Maker,
    constant,
    cross_entropy,
    dense,
    descend,
    descent,
    forward,
    held_out,
    ring,
    squared_error,
)


def _teacher(x: Any, seed: int = 0) -> Any:
    return jnp.tanh(x @ constant(seed, x.shape[1], 16) / x.shape[1] ** 0.5) @ constant(9, 16, 4) / 4


def neural_ode() -> Job:
    """A Van der Pol oscillator, learnt through eight steps of the midpoint method."""

    def oscillator(x: Any) -> Any:
        return jnp.stack([x[:, 1], (1 - x[:, 0] ** 2) * x[:, 1] - x[:, 0]], 1)

    def path(field: Any, start: Any) -> Any:
        def step(x: Any, _: None) -> tuple[Any, Any]:
            return (x + 0.1 * field(x + 0.05 * field(x)),) * 2

        return jax.lax.scan(step, start, length=8)[1]

    def loss(layers: Any, key: jax.Array) -> Any:
        start = jax.random.uniform(key, (16, 2), minval=-2, maxval=2)
        learnt = path(lambda x: forward(layers, x, jnp.tanh), start)
        return squared_error(learnt, path(oscillator, start))

    return descent(lambda key: dense(key, 2, 32, 2), loss, 600, 3e-3)


def vae() -> Job:
    """A variational autoencoder of noisy bits."""

    def init(key: jax.Array) -> Any:
        first, second = jax.random.split(key)
        return dense(first, 32, 32, 8), dense(second, 4, 32, 32)

    def loss(params: Any, key: jax.Array) -> Any:
        cause_key, bit_key, code_key = jax.random.split(key, 3)
        odds = 6 * jnp.sin(jax.random.normal(cause_key, (32, 2)) @ constant(0, 2, 32))
        bits = jax.random.bernoulli(bit_key, jax.nn.sigmoid(odds)).astype(float)
        mean, log_variance = jnp.split(forward(params[0], bits), 2, 1)
        code = mean + jnp.exp(log_variance / 2) * jax.random.normal(code_key, mean.shape)
        misfit = optax.sigmoid_binary_cross_entropy(forward(params[1], code), bits).sum()
        return (misfit + (mean**2 + jnp.expm1(log_variance) - log_variance).sum() / 2) / 32

    return descent(init, loss, 1000, 1e-3)


def coupling_flow() -> Job:
    """A normalising flow of four affine couplings, whose scales are exponentials."""

    def loss(couplings: Any, key: jax.Array) -> Any:
        (kept, moved), stretch = jnp.split(ring(key, 64), 2, 1), jnp.zeros([])
        for layers in couplings:
            shift, log_scale = jnp.split(forward(layers, kept, jnp.tanh), 2, 1)
            kept, moved, stretch = moved * jnp.exp(log_scale) + shift, kept, stretch + log_scale
        return -(jax.scipy.stats.norm.logpdf(jnp.stack([kept, moved])).sum(0) + stretch).mean()

    def init(key: jax.Array) -> Any:
        couplings = [dense(own, 1, 16, 2) for own in jax.random.split(key, 4)]
        return [[first, optax.tree.zeros_like(last)] for first, last in couplings]

    return descent(init, loss, 1000, 1e-3)


def experts() -> Job:
    """Each example goes to one of four experts, so that some batches miss one."""

    def init(key: jax.Array) -> Any:
        keys = jax.random.split(key, 5)
        return dense(keys[0], 8, 4), jax.vmap(lambda own: dense(own, 8, 16, 4))(keys[1:])

    def loss(params: Any, key: jax.Array) -> Any:
        x = jax.random.normal(key, (16, 8))
        gates = jax.nn.softmax(forward(params[0], x))
        chosen = gates * (gates == gates.max(1, keepdims=True))
        answers = jax.vmap(forward, (0, None))(params[1], x)
        return squared_error(jnp.einsum("be,ebo->bo", chosen, answers), _teacher(x))

    return descent(init, loss, 1000, 1e-3)


def associative_recall() -> Job:
    """One head of attention must find the value that goes with a key."""

    def init(key: jax.Array) -> Any:
        return dict(zip("kvqo", 0.02 * jax.random.normal(key, (4, 16, 16)), strict=True))

    def loss(params: Any, key: jax.Array) -> Any:
        order_key, value_key = jax.random.split(key)
        names = jax.random.uniform(order_key, (32, 16)).argsort(1)[:, :6]
        values = jax.random.randint(value_key, (32, 6), 0, 16)
        scores = jnp.einsum("bd,bnd->bn", params["q"][names[:, 0]], params["k"][names]) / 4
        recalled = jnp.einsum("bn,bnd->bd", jax.nn.softmax(scores), params["v"][values])
        logits = recalled @ params["o"]
        labels = optax.smooth_labels(jax.nn.one_hot(values[:, 0], 16), 0.05)
        return optax.softmax_cross_entropy(logits, labels).mean()

    return descent(init, loss, 500, 3e-3)


def raw_prices() -> Job:
    """Inputs from 0.1 to 1,000, and targets of about 200,000, with nothing standardised."""

    def loss(layers: Any, key: jax.Array) -> Any:
        x, noise = jnp.split(jax.random.normal(key, (64, 9)), [8], 1)
        price = 2e5 + 5e4 * _teacher(x)[:, :1] + 1e4 * noise
        return squared_error(forward(layers, (x + 2) * jnp.geomspace(0.1, 1e3, 8)), price)

    return descent(lambda key: dense(key, 8, 32, 1), loss, 1500, 1e-2)


def heavy_tails() -> Job:
    """Least squares under Cauchy noise. The score is the error against the true function."""

    def loss(layers: Any, key: jax.Array) -> Any:
        input_key, noise_key = jax.random.split(key)
        x = jax.random.normal(input_key, (32, 8))
        noise = 0.02 * jax.random.cauchy(noise_key, (32, 4))
        return squared_error(forward(layers, x), _teacher(x) + noise)

    def score(layers: Any) -> Any:
        return squared_error(forward(layers, constant(3, 1024, 8)), _teacher(constant(3, 1024, 8)))

    return descent(lambda key: dense(key, 8, 32, 4), loss, 1000, 1e-3, score)


def ternary_weights() -> Job:
    """Weights of three values, trained through a straight-through estimate."""

    def rounded(w: Any) -> Any:
        size = jnp.abs(w).mean()
        return w + jax.lax.stop_gradient(size * jnp.round(w / size).clip(-1, 1) - w)

    def loss(layers: Any, key: jax.Array) -> Any:
        x = jax.random.normal(key, (64, 16))
        narrow = [layer | {"kernel": rounded(layer["kernel"])} for layer in layers]
        return cross_entropy(forward(narrow, x), _teacher(x).argmax(1))

    return descent(lambda key: dense(key, 16, 48, 4), loss, 1000, 1e-3)


def changing_task() -> Job:
    """Halfway through, the targets become those of another function."""
    steps = 1000

    def loss_of(seed: int) -> Any:
        def loss(layers: Any, key: jax.Array) -> Any:
            x = jax.random.normal(key, (32, 8))
            return squared_error(forward(layers, x), _teacher(x, seed))

        return loss

    def train(make: Maker, key: jax.Array) -> Any:
        optimizer, params = make(steps), dense(key, 8, 32, 4)
        carry = params, optimizer.init(params)
        for seed, keys in enumerate(jax.random.split(key, (2, steps // 2))):
            carry = descend(optimizer, loss_of(seed), carry, keys)
        return held_out(loss_of(1), carry[0])

    return Job(train, 1e-3)


def deep_and_plain() -> Job:
    """Twelve layers, with no norm and no skip."""

    def loss(layers: Any, key: jax.Array) -> Any:
        x = jax.random.normal(key, (32, 8))
        return squared_error(forward(layers, x), _teacher(x))

    return descent(lambda key: dense(key, 8, *[16] * 11, 4), loss, 800, 1e-3)


def phase_retrieval() -> Job:
    """Complex weights, from the noisy sizes of their projections."""
    truth = constant(0, 24) + 1j * constant(1, 24)

    @jax.custom_vjp
    def conjugating(w: Any) -> Any:
        return w

    # JAX's gradient of a real loss points uphill only once it is conjugated.
    conjugating.defvjp(lambda w: (w, None), lambda _, gradient: (gradient.conj(),))

    def loss(w: Any, key: jax.Array) -> Any:
        probe_key, noise_key = jax.random.split(key)
        probes = jax.random.normal(probe_key, (64, 24), jnp.complex64)
        sizes = abs(probes @ truth) + 0.3 * jax.random.normal(noise_key, (64,))
        return squared_error(abs(probes @ conjugating(w)), sizes)

    return descent(lambda key: jax.random.normal(key, (24,), jnp.complex64), loss, 1000, 1e-2)


def bf16_weights() -> Job:
    """The weights themselves are in bfloat16, so short steps are lost in rounding."""

    def loss(layers: Any, key: jax.Array) -> Any:
        x = jax.random.normal(key, (32, 8))
        return squared_error(forward(layers, x.astype(jnp.bfloat16)), _teacher(x))

    def init(key: jax.Array) -> Any:
        return optax.tree.cast(dense(key, 8, 32, 32, 4), jnp.bfloat16)

    return descent(init, loss, 800, 1e-3)
