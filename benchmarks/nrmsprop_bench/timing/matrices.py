"""The cost of `nrmsprop_soap` beside Muon, on the matrices of GPT-2 small."""

import math
from typing import Any

import jax
import numpy as np
import optax

import nrmsprop_optax as ours
from nrmsprop_bench.timing import clock, updates

OPTIMIZERS = {
    "optax.adam": optax.adam(1e-3),
    "optax.contrib.muon": optax.contrib.muon(1e-3),
    "nrmsprop_soap": ours.nrmsprop_soap(1e-3),
}
BLOCK = [(768, 2304), (768, 768), (768, 3072), (3072, 768)]
WHOLE = [(50257, 768), (1024, 768), *BLOCK * 12]
FEW_SHAPES = [(128, 128), (128, 512), (512, 128), (128,)]

_REFRESH_EVERY = 10
_PAST_THE_START = 1000


def measure(block: updates.Shapes, leaves: int, rounds: int) -> dict[str, Any]:
    """Times one block's update, counts the whole model's state, and times compiling `leaves`."""
    gradients = jax.device_put(updates.random_gradients(block))
    steps = {name: updates.Update(optimizer, gradients) for name, optimizer in OPTIMIZERS.items()}
    # Each turn then holds exactly one refresh, as any ten steps of a long run do.
    soap = steps["nrmsprop_soap"]
    soap.state = optax.tree.set(soap.state, count=np.int32(_PAST_THE_START))
    whole = [jax.ShapeDtypeStruct(shape, np.float32) for shape in WHOLE]
    few = [FEW_SHAPES[index % len(FEW_SHAPES)] for index in range(leaves)]
    return {
        "parameters": sum(map(math.prod, block)),
        "seconds": clock.interleaved(steps, rounds, calls=_REFRESH_EVERY),
        "state_bytes": {
            name: sum(
                x.size * x.dtype.itemsize for x in jax.tree.leaves(jax.eval_shape(o.init, whole))
            )
            for name, o in OPTIMIZERS.items()
        },
        "leaves": leaves,
        "compile_seconds": updates.compile_seconds(few, rounds, OPTIMIZERS),
    }
