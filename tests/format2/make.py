"""Wrote the files of `stored.zip`, with commit de7e861 installed. Later releases must open them."""

import os
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
from optax.contrib import MuonDimensionNumbers

import nrmsprop_optax as ours

HERE = Path(__file__).resolve().parent
SHAPES = {
    "bias": (5,),
    "column": (12, 1),
    "conv": (4, 2, 3, 3),
    "scanned": (2, 6, 10),
    "tall": (10, 6),
    "twin": (10, 6),
    "wide": (12, 10),
}
LAYOUT = {name: None if name == "bias" else MuonDimensionNumbers(-2, -1) for name in SHAPES}
LAYOUT["conv"] = MuonDimensionNumbers((1, 2, 3), 0)
OPTIMIZERS = runpy.run_path(str(HERE.parent / "format1/make.py"))["OPTIMIZERS"] | {
    "nrmsprop_soap": partial(ours.nrmsprop_soap, max_side=8, rank=3),
    "nrmsprop_soap_layout": partial(
        ours.nrmsprop_soap, max_side=8, rank=3, weight_dimension_numbers=LAYOUT
    ),
}
STEPS = 25

JOB = {"steps": 40, "batch_size": 8, "devices": 1}
KILLED = {**JOB, "seeds": [0], "score_every": 10, "schedule": "cosine", "learning_rate": 0.02}
TUNED = {**JOB, "seeds": [0, 1], "trials": 2, "short": [20]}


def draw(seed):
    rng = np.random.default_rng(seed)
    return {name: rng.standard_normal(shape, np.float32) for name, shape in SHAPES.items()}


def workload():
    from nrmsprop_bench import Workload

    def loss(params, x, key):
        hidden = jnp.tanh(x @ params["layers"][0]) @ params["layers"][1]
        return (hidden @ params["head"] - x[:, 0] * x[:, 1] - x[:, 2]) ** 2

    x = np.random.default_rng(0).standard_normal((96, 4), np.float32)
    return Workload(
        init=lambda key: {"layers": jax.random.normal(key, (2, 4, 4)) / 2, "head": jnp.zeros(4)},
        loss=loss,
        train=x[:64],
        validation=x[64:80],
        test=x[80:],
        layout=lambda _: {"layers": MuonDimensionNumbers(1, 2), "head": None},
    )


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


def die_at_step_20(optimizer):
    from nrmsprop_bench import compare
    from nrmsprop_bench.training import run

    def die(config, scores):
        if scores["step"] == 20:
            os.kill(os.getpid(), 9)

    run.SECONDS_BETWEEN_CHECKPOINTS = 0
    compare(workload(), [optimizer], on_score=die, **KILLED)


def write_studies():
    from nrmsprop_bench import compare, tune

    tune(workload(), ["nadamw", "nrmsprop_soap"], **TUNED)
    for optimizer in ("nrmsprop", "nrmsprop_soap"):
        subprocess.run([sys.executable, HERE / "make.py", optimizer], check=False)
    compare(workload(), ["nrmsprop"], out="unbroken", **KILLED)
    for figure in Path().rglob("*.png"):
        figure.unlink()
    for marker in Path().rglob("commit_success.txt"):
        marker.write_text("")  # Orbax puts the absolute path there, and never reads it.


if __name__ == "__main__":
    os.chdir(HERE)
    if sys.argv[1:]:
        die_at_step_20(sys.argv[1])
    write_states()
    write_studies()
