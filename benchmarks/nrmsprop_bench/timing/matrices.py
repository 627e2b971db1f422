"""The cost of the matrix optimizers beside Muon, on the shapes of GPT-2 small."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import optax

import nrmsprop_optax as ours
from nrmsprop_bench import console
from nrmsprop_bench.optimizers.muon import muon
from nrmsprop_bench.timing import clock, kernels, updates
from nrmsprop_bench.timing.updates import Shapes

_TABLES: Shapes = [(50257, 768), (1024, 768), (768,), (768,)]
_MATRICES: Shapes = [(768, 2304), (768, 768), (768, 3072), (3072, 768)]
_VECTORS: Shapes = [(2304,), (3072,), *[(768,)] * 6]
MODELS: dict[str, Shapes] = {
    "The matrices of 12 blocks": [*_MATRICES] * 12,
    "GPT-2 small": [*_TABLES, *[*_MATRICES, *_VECTORS] * 12],
    "GPT-2 small, scanned": [
        *_TABLES,
        *((12, *shape) for shape in _MATRICES),
        *((12, 1, *shape) for shape in _VECTORS),
    ],
}
TABLE: Shapes = [(50000, 768)]
TWINS: Shapes = [(512, 512)] * 16
DISTINCT_SHAPES: Shapes = [
    *((48, 32), (64, 96), (128, 512), (512, 128)),
    *((256, 256), (300, 200), (1000, 64), (768, 768)),
]
FEW_SHAPES: Shapes = [(128, 128), (128, 512), (512, 128), (128,)]

# Late in a run, one step in ten updates the covariances, and one such in ten the bases.
WAIT = 10
_PAST_THE_START = 10_000


def optimizers(shapes: Shapes, is_cpu: bool) -> dict[str, optax.GradientTransformation]:
    # Muon's authors leave tables and vectors to AdamW, and so the stacks of vectors of a scan.
    to_adamw = [1 in x or x in (*_TABLES, *TABLE) for x in shapes]
    rival = functools.partial(muon, 1e-3, to_adamw=to_adamw)
    each = {"optax.adamw": optax.adamw(1e-3), "optax.contrib.muon": rival()}
    if not is_cpu:
        # As in PyTorch's Muon, the whole iteration is then in bf16.
        narrowed = optax.stateless(lambda grads, _: optax.tree.cast(grads, jnp.bfloat16))
        each["Muon in bf16"] = optax.chain(narrowed, rival(mu_dtype=jnp.bfloat16))
    return each | {
        "nrmsprop_soap": ours.nrmsprop_soap(1e-3),
        "nrmsprop_auto": ours.nrmsprop_auto(10**6),
    }


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def aged(path: tuple[Any, ...], leaf: jax.Array) -> jax.Array:
    """A leaf of a state, as it would be late in a long run."""
    return leaf + _PAST_THE_START if getattr(path[-1], "name", "") in ("count", "age") else leaf


def measure(shapes: Shapes, rounds: int, sharding: Any = None) -> dict[str, Any]:
    """Each optimizer's seconds an update, and what its update asks of one device."""
    gradients = jax.device_put(updates.random_gradients(shapes), sharding)
    steps = {name: updates.Update(o, gradients) for name, o in optimizers(shapes, on_cpu()).items()}
    calls = {}
    for name, step in steps.items():
        # Each turn of ours then updates the covariances once, as any ten steps of a long run do.
        step.state = jax.tree.map_with_path(aged, step.state)
        step(clock.WARM_UP_CALLS)
        is_slow = "muon" in name and on_cpu()
        calls[name] = 1 if is_slow else WAIT
    turns = {name: functools.partial(step, calls[name]) for name, step in steps.items()}
    return {
        name: {
            "seconds": [seconds / calls[name] for seconds in times],
            "state_bytes": steps[name].state_bytes,
            "temporary_bytes": steps[name].temporary_bytes,
            **kernels.count(steps[name].compiled.as_text(), 1 / WAIT)._asdict(),
        }
        for name, times in clock.interleaved(turns, rounds, warm=True).items()
    }


def measure_all(models: Mapping[str, Shapes], leaves: int, rounds: int) -> dict[str, Any]:
    timed = {}
    for name, shapes in {**models, "A table of 50,000 × 768": TABLE}.items():
        console.say(f"Timing updates: {name}")
        timed[name] = measure(shapes, rounds)
    if (count := jax.local_device_count()) > 1 and TWINS[0][0] % count == 0:
        rows = jax.NamedSharding(jax.sharding.Mesh(jax.local_devices(), "x"), jax.P("x"))
        timed[f"16 leaves of 512 × 512, sharded over {count}"] = measure(TWINS, rounds, rows)
    compiled = {
        "8 distinct shapes": DISTINCT_SHAPES,
        f"{leaves} leaves of 4 shapes": [FEW_SHAPES[n % len(FEW_SHAPES)] for n in range(leaves)],
    }
    return {
        "updates": timed,
        "compile_seconds": {
            name: updates.compile_seconds(shapes, min(rounds, 3), optimizers(shapes, on_cpu()))
            for name, shapes in compiled.items()
        },
    }
