"""Wrote `stored.zip`, with commit a13e87d installed. Later releases must open what it holds."""

import os
import pickle
import runpy
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp

import nrmsprop_optax as ours

HERE = Path(__file__).resolve().parent
EARLIER = runpy.run_path(str(HERE.parent / "format2/make.py"))
workload, KILLED, TUNED = (EARLIER[name] for name in ("workload", "KILLED", "TUNED"))
SHAPES = EARLIER["SHAPES"] | {"gain": (1, 12), "scale": (3, 12)}
LAYOUT = EARLIER["LAYOUT"] | {"gain": None, "scale": None}
OPTIMIZERS = EARLIER["OPTIMIZERS"] | {
    "nrmsprop_soap_layout": partial(
        ours.nrmsprop_soap, max_side=8, rank=3, weight_dimension_numbers=LAYOUT
    )
}
# These train, since their state depends on where their steps lead.
SELF_SCHEDULED = {
    "nrmsprop_auto": partial(ours.nrmsprop_auto, 200),
    "nrmsprop_auto_layout": partial(ours.nrmsprop_auto, 200, weight_dimension_numbers=LAYOUT),
    "auto_step_length": partial(ours.auto_step_length, optax.scale_by_adam(), 200),
}
STEPS = 25


def draw(seed):
    rng = np.random.default_rng(seed)
    return {name: rng.standard_normal(shape, np.float32) for name, shape in SHAPES.items()}


def noisy_gradient(params, step):
    """That of half the squared distance to `draw(1000)`."""
    return jax.tree.map(lambda w, end, noise: w - end + noise / 2, params, draw(1000), draw(step))


def save(name, state, **trees):
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(Path("states", name).resolve(), jax.device_get(state))
    Path("states", f"{name}.pickle").write_bytes(pickle.dumps(jax.device_get(state)))
    for kind, tree in trees.items():
        np.savez(Path("states", f"{name}-{kind.replace('_', '-')}.npz"), **tree)


def write_states():
    for name, factory in OPTIMIZERS.items():
        optimizer, params = factory(), draw(0)
        state = optimizer.init(params)
        for step in range(1, STEPS + 1):
            state = optimizer.update(draw(step), state, params, value=float(step % 3))[1]
        update, _ = optimizer.update(draw(STEPS + 1), state, params, value=5.0)
        save(name, state, next_update=update)
    for name, factory in SELF_SCHEDULED.items():
        optimizer, params = factory(), draw(0)
        state = optimizer.init(params)
        for step in range(1, STEPS + 1):
            update, state = optimizer.update(noisy_gradient(params, step), state, params)
            params = optax.apply_updates(params, update)
        update, _ = optimizer.update(noisy_gradient(params, STEPS + 1), state, params)
        save(name, state, next_update=update, params=params)


def write_studies():
    from nrmsprop_bench import compare, tune

    tune(workload(), ["nadamw", "nrmsprop_auto"], keep_weights=True, **TUNED)
    for optimizer in ("nrmsprop_soap", "nrmsprop_auto"):
        subprocess.run([sys.executable, HERE / "make.py", optimizer], check=False)
    compare(workload(), ["nrmsprop_soap", "nrmsprop_auto"], out="unbroken", **KILLED)
    for figure in Path().rglob("*.png"):
        figure.unlink()
    for marker in Path().rglob("commit_success.txt"):
        marker.write_text("")  # Orbax puts the absolute path there, and never reads it.


if __name__ == "__main__":
    if sys.argv[1:]:
        EARLIER["die_at_step_20"](sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_states()
        write_studies()
        shutil.make_archive(str(HERE / "stored"), "zip")
