"""`nrmsprop_auto` in runs of a tenth of the suite's length, beside tuned Muon."""

from pathlib import Path

from nrmsprop_bench import console, tune
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.workloads.named import SUITE

from .tables import AUTO, against

# Each case's steps, and where Muon's search starts: shorter runs want higher rates.
CASES = {
    "autoencoder": (40, 0.03),
    "characters": (80, 0.045),
    "mlp": (60, 0.02),
    "physics": (200, 0.02),
}
SHORT_RUN = 100
SHORT_MEMORY = {"muon": {"beta": [0.8]}}


def run(name: str, steps: int, rate: float, data_dir: Path | None, out: Path) -> None:
    tune(
        SUITE[name](data_dir),
        [AUTO, "muon"],
        steps=steps,
        learning_rate=rate,
        # Holding the schedule saves long trials, but on physics Muon's search picks the cosine.
        schedule=None if name == "physics" else "linear",
        arguments=SHORT_MEMORY if steps < SHORT_RUN else None,
        short=(),
        score_every=steps,
        out=out / f"{name}-{steps}",
    )


def table(folder: Path) -> Table:
    cases = ((name, steps) for name, (steps, _) in CASES.items())
    studies = {f"{name}, {n:,} steps": Tuned.read(folder / f"{name}-{n}") for name, n in cases}
    return against(studies, AUTO, "muon")


def main(data_dir: Path | None = None, out: Path = Path("results/lengths")) -> None:
    """Run four workloads at a tenth of their length."""
    for name, case in CASES.items():
        run(name, *case, data_dir, out)
    console.show_table(*table(out.expanduser()))
