"""The steps that each optimizer needs for the published loss of nanoGPT's CPU run.

python benchmarks/nanogpt.py [--data-dir DIR] [--out DIR]
"""

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import optax
import tyro

from nrmsprop_bench import Workload, compare, console, optimizers, process, records, tune
from nrmsprop_bench.records import RunConfig
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.report.statistics import MISSING
from nrmsprop_bench.report.tuned import Tuned
from nrmsprop_bench.workloads.language import workload as language

TARGET = 1.88
OPTIMIZERS = ("nadamw", "muon", "soap", "nrmsprop_soap")
SEARCH_STEPS = 500
SHORTER, FIRST, LONGER = (500, 350, 250), 700, (1000, 1400, 2000)


def matrices(params: Any) -> Any:
    return jax.tree.map_with_path(lambda path, _: path[-1].key != "scale", params)


def adamw(rate: float) -> optax.GradientTransformation:
    """nanoGPT's settings. The workload has its batch of 12, its 2,000 steps and its clipping."""
    schedule = optax.warmup_cosine_decay_schedule(rate / 101, rate, 100, 2000, rate / 10)
    return optax.adamw(schedule, b2=0.99, weight_decay=0.1, mask=matrices)


def in_its_form(winner: RunConfig, workload: Workload) -> str | Callable[..., Any]:
    """The optimizer with the changes that won its search."""
    changes = (winner.form or "").split("+")
    spec = f"{winner.optimizer}({', '.join(change for change in changes if '=' in change)})"
    if optimizers.OUTER_LAYERS not in changes or not workload.outer_layers:
        return spec
    outer = workload.outer_layers(jax.eval_shape(workload.init, jax.random.key(0)))
    return functools.partial(optimizers.find(spec).factory, to_adamw=outer)


def straddle(winner: RunConfig, workload: Workload, out: Path) -> None:
    """Runs whole schedules of one length after another, until the target lies between two."""

    def reaches(steps: int) -> bool:
        (run,) = compare(
            workload,
            {winner.optimizer: in_its_form(winner, workload)},
            steps=steps,
            learning_rate=winner.learning_rate,
            weight_decay=winner.weight_decay,
            schedule="cosine",
            seeds=[0],
            score_every=steps,
            out=out / f"{winner.optimizer}-{steps}",
        ).records
        return (run.final_score("test") or math.inf) <= TARGET

    at_first = reaches(FIRST)
    for steps in SHORTER if at_first else LONGER:
        if reaches(steps) != at_first:
            return


def steps_to_target(losses: Mapping[int, float]) -> float | None:
    """A loss falls about as a power of the steps."""
    for (short, above), (long, below) in itertools.pairwise(sorted(losses.items())):
        if above > TARGET >= below:
            part = math.log(above / TARGET) / math.log(above / below)
            return float(short * (long / short) ** part)
    return None


def table(folder: Path) -> Table:
    search = Tuned.read(folder / "search")
    runs = records.by_optimizer(
        run for path in folder.glob("lengths/*/runs") for run in records.read_records(path)
    )
    rows = []
    for name in OPTIMIZERS:
        losses = {run.total_steps: run.final_score("test") or math.inf for run in runs[name]}
        winner, steps = search.winners[name].config, steps_to_target(losses)
        rows.append(
            [
                search.label(name),
                f"{winner.learning_rate:g}",
                "; ".join(f"{length:,}: {loss:.3f}" for length, loss in sorted(losses.items())),
                f"{round(steps, -1):,.0f}" if steps else MISSING,
                f"{steps * search.step_seconds[name]:.0f}" if steps else MISSING,
            ]
        )
    return Table(["Optimizer", "Rate", "Steps: loss", f"Steps to {TARGET}", "Seconds"], rows)


def main(data_dir: Path | None = None, out: Path = Path("results/nanogpt")) -> None:
    workload = language.load("shakespeare", "gpt", data_dir)
    compare(workload, [adamw], learning_rate=1e-3, seeds=[0], score_every=1000, out=out / "check")
    search = tune(
        language.load("shakespeare", "gpt", data_dir, validate=True),
        OPTIMIZERS,
        steps=SEARCH_STEPS,
        weight_decay=0.1,
        seeds=(),
        score_every=SEARCH_STEPS,
        out=out / "search",
    )
    for winner in Tuned.read(search.folder).winners.values():
        straddle(winner.config, workload, out / "lengths")
    console.show_table(*table(out.expanduser()))


if __name__ == "__main__":
    process.set_up()
    tyro.cli(main)
