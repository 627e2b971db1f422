"""Wrote the files of `stored.zip`, with commit d1b0500 installed. Later releases must open them."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

import nrmsprop_optax as ours

OPTIMIZERS = {
    "nrmsprop": ours.nrmsprop,
    "nrmspropw": ours.nrmspropw,
    "scale_by_nrmsprop": ours.scale_by_nrmsprop,
    "nrmsprop_as_printed": ours.nrmsprop_as_printed,
    "nrmsprop_soap": partial(ours.nrmsprop_soap, max_side=8),
    "rprop": ours.rprop,
    "irprop_plus": partial(ours.rprop, variant="irprop+"),
    "scale_by_rprop": ours.scale_by_rprop,
    "minibatch_rprop": partial(ours.minibatch_rprop, window=4),
}
SHAPES = {"bias": (5,), "conv": (4, 2, 3, 3), "dense": (6, 5), "tall": (20, 4), "wide": (12, 10)}
STEPS = 25

JOB = "--devices 1 --train-examples 200"
KILLED = f"compare {JOB} --epochs 4 --seeds 0 --augment --schedule cosine --learning-rate 0.01"
FINISHED = f"compare {JOB} --epochs 2 --seeds 0 1 --optimizers nrmsprop adam"
TUNED = f"tune {JOB} --epochs 2 --seeds 0 1 --trials 2 --optimizers nadamw nrmspropw"

_KILL_IN_EPOCH_3 = """
import os
from nrmsprop_bench.training import run
run.SECONDS_BETWEEN_CHECKPOINTS = 0
train = run.Run.train_epoch
run.Run.train_epoch = lambda self, s, i: os.kill(os.getpid(), 9) if i == 2 else train(self, s, i)
"""


def draw(seed):
    rng = np.random.default_rng(seed)
    return {name: rng.standard_normal(shape, np.float32) for name, shape in SHAPES.items()}


def write_states():
    params = draw(0)
    for name, factory in OPTIMIZERS.items():
        optimizer = factory()
        state = optimizer.init(params)
        for step in range(1, STEPS + 1):
            state = optimizer.update(draw(step), state, params, value=float(step % 3))[1]
        with ocp.StandardCheckpointer() as checkpointer:
            checkpointer.save(Path("states", name).resolve(), jax.device_get(state))
        update, _ = optimizer.update(draw(STEPS + 1), state, params, value=5.0)
        np.savez(Path("states", f"{name}-next-update.npz"), **update)


def command(arguments, prelude=""):
    code = f"{prelude}\nfrom nrmsprop_bench.__main__ import main\nmain()"
    subprocess.run([sys.executable, "-c", code, *arguments.split()], check=not prelude)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    write_states()
    command(FINISHED)
    command(TUNED)
    for optimizer in ("sgd", "nrmsprop_soap"):
        command(f"{KILLED} --optimizers {optimizer}", _KILL_IN_EPOCH_3)
    command(f"{KILLED} --optimizers sgd --out unbroken")
    for marker in Path().rglob("commit_success.txt"):
        marker.write_text("")  # Orbax puts the absolute path there, and never reads it.
