"""The steps that each optimizer needs for the published loss of nanoGPT's CPU run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import optax

from nrmsprop_bench import Workload, compare, console, records, tune
from nrmsprop_bench.judging.shares import mean_ends, steps_to_reach
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.optimizers import Contender
from nrmsprop_bench.records import RunConfig, RunRecord
from nrmsprop_bench.report import scores
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.report.statistics import MISSING
from nrmsprop_bench.workloads.language import workload as language

from .suite import FEW_SEEDS

TARGET = 1.88
OPTIMIZERS = ("nadamw", "muon", "soap")
AUTO = "nrmsprop_auto"
SEARCH_STEPS = 500
SHORTER, FIRST, LONGER = (350, 250), 500, (700, 1000, 1400, 2000)


def matrices(params: Any) -> Any:
    return jax.tree.map_with_path(lambda path, _: path[-1].key != "scale", params)


def adamw(rate: float) -> optax.GradientTransformation:
    """nanoGPT's settings. The workload has its batch of 12, its 2,000 steps and its clipping."""
    schedule = optax.warmup_cosine_decay_schedule(rate / 101, rate, 100, 2000, rate / 10)
    return optax.adamw(schedule, b2=0.99, weight_decay=0.1, mask=matrices)


def straddle(winner: RunConfig, workload: Workload, out: Path) -> None:
    """Runs whole schedules of one length after another, until the target lies between two."""
    name, shapes = winner.optimizer, jax.eval_shape(workload.init, jax.random.key(0))
    optimizer = Contender(name, name, workload, shapes).in_form(winner.form)

    def reaches(steps: int) -> bool:
        runs = compare(
            workload,
            {name: optimizer},
            steps=steps,
            learning_rate=winner.learning_rate,
            weight_decay=winner.weight_decay,
            schedule="linear" if winner.schedule == "linear" else "cosine",
            score_every=steps,
            out=out / f"{name}-{steps}",
        ).records
        return any(loss <= TARGET for loss in mean_ends(runs, "test").values())

    at_first = reaches(FIRST)
    for steps in SHORTER if at_first else LONGER:
        if reaches(steps) != at_first:
            return


def steps_to_target(runs: Sequence[RunRecord]) -> float | None:
    """`None` unless the mean losses of two lengths straddle it."""
    losses = mean_ends(runs, "test")
    steps = steps_to_reach(TARGET, losses, runs[0].metric) if losses else None
    return steps.value if steps and not steps.bound else None


def _rounded(steps: float | None) -> str:
    return f"{round(steps, -1):,.0f}" if steps else MISSING


def table(folder: Path) -> Table:
    search = Tuned.read(folder / "search")
    by_optimizer = records.by_optimizer(
        run for path in folder.glob("lengths/*/runs") for run in records.read_records(path)
    )
    rows = []
    for name in (*OPTIMIZERS, AUTO):
        runs = by_optimizer[name]
        seeds = sorted({run.config.seed for run in runs})
        by_seed = (steps_to_target([r for r in runs if r.config.seed == seed]) for seed in seeds)
        label = scores.label(search.winners[name].config) if name in search.winners else name
        counts = map(_rounded, (steps_to_target(runs), *by_seed))
        rows.append([label, str(len(search.trials_of(name))), *counts])
    header = ["Optimizer", "Runs searched", f"Steps to {TARGET}", *(f"Seed {n}" for n in seeds)]
    return Table(header, rows)


def main(data_dir: Path | None = None, out: Path = Path("results/nanogpt")) -> None:
    """Find the steps in which each optimizer reaches the published loss of nanoGPT's CPU run."""
    workload = language.load("shakespeare", "gpt", data_dir)
    compare(workload, [adamw], learning_rate=1e-3, seeds=[0], score_every=1000, out=out / "check")
    search = tune(
        language.load("shakespeare", "gpt", data_dir, validate=True),
        OPTIMIZERS,
        steps=SEARCH_STEPS,
        weight_decay=0.1,
        seeds=FEW_SEEDS,
        short=(),
        score_every=SEARCH_STEPS,
        out=out / "search",
    )
    winners = Tuned.read(search.folder).winners
    untuned = RunConfig(workload.dataset, workload.model, AUTO, seed=0).untuned()
    for config in (untuned, *(winners[name].config for name in OPTIMIZERS)):
        straddle(config, workload, out / "lengths")
    console.show_table(*table(out.expanduser()))
