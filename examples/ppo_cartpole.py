"""PPO (Schulman et al. 2017) on CartPole, with all seeds in one `vmap`.

The settings are CleanRL's defaults. An episode's return is its length, which is at most 500.
"""

import jax
import jax.numpy as jnp
import optax

from nrmsprop_optax import nrmsprop_auto

ROLLOUTS, ENVIRONMENTS, HORIZON, EPOCHS, BATCHES = 150, 4, 128, 4, 4
STEPS = ROLLOUTS * EPOCHS * BATCHES
DISCOUNT, TRACE_DECAY, CLIP = 0.99, 0.95, 0.2


def moved(cart, action):
    """Barto, Sutton and Anderson's equations, with Gymnasium's constants."""
    _, speed, angle, spin = cart
    push = (20.0 * action - 10 + 0.05 * spin**2 * jnp.sin(angle)) / 1.1
    inertia = 0.5 * (4 / 3 - 0.1 * jnp.cos(angle) ** 2 / 1.1)
    turn = (9.8 * jnp.sin(angle) - jnp.cos(angle) * push) / inertia
    return cart + 0.02 * jnp.array([speed, push - 0.05 * turn * jnp.cos(angle) / 1.1, spin, turn])


def new_carts(key):
    return jax.random.uniform(key, (ENVIRONMENTS, 4), minval=-0.05, maxval=0.05)


def new_network(key, outputs, last_gain):
    layers = [((4, 64), 2**0.5), ((64, 64), 2**0.5), ((64, outputs), last_gain)]
    return [
        (jax.nn.initializers.orthogonal(gain)(own, shape), jnp.zeros(shape[1]))
        for own, (shape, gain) in zip(jax.random.split(key, 3), layers, strict=True)
    ]


def forward(network, x):
    for kernel, bias in network[:-1]:
        x = jnp.tanh(x @ kernel + bias)
    return x @ network[-1][0] + network[-1][1]


def judge(params, carts, actions):
    """The actions' log-probabilities, the policy's entropy and the carts' values."""
    logs = jax.nn.log_softmax(forward(params["actor"], carts))
    chosen = jnp.where(actions == 1, logs[..., 1], logs[..., 0])
    return chosen, -(jnp.exp(logs) * logs).sum(-1), forward(params["critic"], carts)[..., 0]


def rollout(params, world, key):
    """The world after `HORIZON` moves, and what was seen. The world is each cart and its age."""

    def move(world, key):
        (carts, ages), (action_key, reset_key) = world, jax.random.split(key)
        actions = jax.random.categorical(action_key, forward(params["actor"], carts))
        after, ages = jax.vmap(moved)(carts, actions), ages + 1
        done = (abs(after[:, 0]) > 2.4) | (abs(after[:, 2]) > jnp.radians(12)) | (ages == 500)
        after = jnp.where(done[:, None], new_carts(reset_key), after)
        return (after, ages * ~done), (carts, actions, done, ages * done)

    def look_back(later, now):
        advantage = now[0] + DISCOUNT * TRACE_DECAY * ~now[1] * later
        return advantage, advantage

    world, (carts, actions, done, ends) = jax.lax.scan(move, world, jax.random.split(key, HORIZON))
    logs, _, values = judge(params, carts, actions)
    following = jnp.concatenate([values[1:], forward(params["critic"], world[0]).T])
    surprises = 1 + DISCOUNT * ~done * following - values
    _, advantages = jax.lax.scan(look_back, 0 * values[0], (surprises, done), reverse=True)
    return world, (carts, actions, logs, values, advantages), ends


def ppo_loss(params, batch):
    carts, actions, old_logs, old_values, advantages = batch
    logs, entropy, values = judge(params, carts, actions)
    ratios, scaled = jnp.exp(logs - old_logs), jax.nn.standardize(advantages)
    gain = jnp.minimum(ratios * scaled, ratios.clip(1 - CLIP, 1 + CLIP) * scaled)
    change = values - old_values
    error = jnp.maximum((change - advantages) ** 2, (change.clip(-CLIP, CLIP) - advantages) ** 2)
    return (0.25 * error - gain - 0.01 * entropy).mean()


def mean_return(optimizer, key):
    """Trains one agent. The mean is over all moves, of the return of the last finished episode."""
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optimizer)

    def learn(agent, batch):
        params, state = agent
        updates, state = optimizer.update(jax.grad(ppo_loss)(params, batch), state, params)
        return (optax.apply_updates(params, updates), state), None

    def iteration(carry, key):
        (agent, world), (rollout_key, *order_keys) = carry, jax.random.split(key, 1 + EPOCHS)
        world, seen, ends = rollout(agent[0], world, rollout_key)
        orders = [jax.random.permutation(own, HORIZON * ENVIRONMENTS) for own in order_keys]
        rows = jnp.stack(orders).reshape(EPOCHS * BATCHES, -1)
        batches = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[rows], seen)
        return (jax.lax.scan(learn, agent, batches)[0], world), ends

    keys = jax.random.split(key, 4)
    params = {"actor": new_network(keys[0], 2, 0.01), "critic": new_network(keys[1], 1, 1.0)}
    start = (params, optimizer.init(params)), (new_carts(keys[2]), jnp.zeros(ENVIRONMENTS, int))
    ends = jax.lax.scan(iteration, start, jax.random.split(keys[3], ROLLOUTS))[1]
    latest = jax.lax.associative_scan(
        lambda a, b: jnp.where(b > 0, b, a), ends.reshape(-1, ENVIRONMENTS)
    )
    return latest.mean()


def over_seeds(optimizer, count):
    keys = jax.random.split(jax.random.key(0), count)
    return jax.jit(jax.vmap(lambda key: mean_return(optimizer, key)))(keys)


def adam(rate):
    return optax.adam(optax.linear_schedule(rate, 0, STEPS), eps=1e-5)


if __name__ == "__main__":
    for name, optimizer in {"nrmsprop_auto": nrmsprop_auto(STEPS), "Adam": adam(2.5e-4)}.items():
        print(f"{name}: a mean return of {over_seeds(optimizer, 16).mean():.0f}")
