"""`nrmsprop_auto` in runs of a tenth and of ten times the suite's length, beside tuned Muon."""

from pathlib import Path

from nrmsprop_bench import console, tune
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.workloads.named import SUITE

from .suite import FEW_SEEDS
from .tables import AUTO, against

# Each case's steps, and where Muon's search starts: longer runs want lower rates.
CASES = {
    "autoencoder": {40: 0.03, 4000: 0.004},
    "characters": {80: 0.045, 8000: 0.009},
    "mlp": {60: 0.02, 6000: 0.002},
    "physics": {200: 0.02, 20000: 0.002},
}
SHORT_RUN, SUITE_RUN = 100, 2000
SHORT_MEMORY = {"muon": {"beta": [0.8]}}


def run(name: str, steps: int, data_dir: Path | None, out: Path) -> None:
    tune(
        SUITE[name](data_dir),
        [AUTO, "muon"],
        steps=steps,
        learning_rate=CASES[name][steps],
        # Holding the schedule saves long trials, but on physics Muon's search picks the cosine.
        schedule=None if name == "physics" else "linear",
        arguments=SHORT_MEMORY if steps < SHORT_RUN else None,
        short=(),
        seeds=None if steps <= SUITE_RUN else FEW_SEEDS,
        score_every=steps,
        out=out / f"{name}-{steps}",
    )


def table(folder: Path) -> Table:
    cases = ((name, steps) for name, lengths in CASES.items() for steps in lengths)
    studies = {f"{name}, {n:,} steps": Tuned.read(folder / f"{name}-{n}") for name, n in cases}
    return against(studies, AUTO, "muon")


def main(data_dir: Path | None = None, out: Path = Path("results/lengths")) -> None:
    """Run four workloads at a tenth and at ten times their length."""
    for name, lengths in CASES.items():
        for steps in lengths:
            run(name, steps, data_dir, out)
    console.show_table(*table(out.expanduser()))
