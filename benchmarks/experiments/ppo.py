"""PPO on CartPole, as `examples/ppo_cartpole.py` has it, beside Adam at each of several rates."""

import runpy
from pathlib import Path

import numpy as np

from nrmsprop_bench import console
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.machine import environment
from nrmsprop_bench.report.document import Table
from nrmsprop_optax import nrmsprop_auto

from .published import ROOT

RATES = (2.5e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1)


def main(seeds: int = 16, out: Path = Path("results/ppo")) -> None:
    """Train PPO with nrmsprop_auto, and with Adam at six rates."""
    out, example = out.expanduser(), runpy.run_path(str(ROOT / "examples/ppo_cartpole.py"))
    optimizers = {"nrmsprop_auto": nrmsprop_auto(example["STEPS"])}
    optimizers |= {f"Adam at {rate:g}": example["adam"](rate) for rate in RATES}
    with output.claimed(out, "ppo", {"seeds": seeds}):
        path = out / output.RETURNS
        done = files.read_json(path)["returns"] if path.exists() else {}
        for name in (name for name in optimizers if name not in done):
            console.say(f"Running {name}")
            done[name] = example["over_seeds"](optimizers[name], seeds).tolist()
            files.write_json(path, {"environment": environment.describe(), "returns": done})
    console.show_table(*table(out))


def table(folder: Path) -> Table:
    rows = [
        [name, f"{np.mean(each):.0f}", f"{np.std(each, ddof=1) / len(each) ** 0.5:.0f}"]
        for name, each in files.read_json(folder / output.RETURNS)["returns"].items()
    ]
    return Table(["Optimizer", "Mean return", "Standard error"], rows)
