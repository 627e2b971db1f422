"""`nrmsprop_auto` in runs of a tenth and of ten times the suite's length, beside tuned Muon.

python benchmarks/lengths.py [--data-dir DIR] [--out DIR]
"""

from pathlib import Path

import tyro

from nrmsprop_bench import console, tune
from nrmsprop_bench.machine import process
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.report.tuned import Tuned
from nrmsprop_bench.workloads.named import SUITE
from suite_tables import AUTO

# Each case's steps, and where Muon's search starts: longer runs want lower rates.
CASES = {
    "autoencoder": {40: 0.03, 4000: 0.004},
    "characters": {80: 0.045, 8000: 0.009},
    "mlp": {60: 0.02, 6000: 0.002},
    "physics": {200: 0.02, 20000: 0.002},
}
SHORT_RUN = 100
SHORT_MEMORY = {"muon": {"beta": [0.8]}}


def run(name: str, steps: int, data_dir: Path | None, out: Path) -> None:
    tune(
        SUITE[name](data_dir),
        ["muon", AUTO],
        steps=steps,
        learning_rate=CASES[name][steps],
        # Holding the schedule saves long trials, but on physics Muon's search picks the cosine.
        schedule=None if name == "physics" else "linear",
        arguments=SHORT_MEMORY if steps < SHORT_RUN else None,
        short=(),
        score_every=steps,
        out=out / f"{name}-{steps}",
    )


def table(folder: Path) -> Table:
    rows = []
    for name, lengths in CASES.items():
        for steps in lengths:
            study = Tuned.read(folder / f"{name}-{steps}")
            scores = map(study.mean_test_score, (AUTO, "muon"))
            searched = str(len(study.trials_of("muon")))
            rows.append([name, f"{steps:,}", *scores, searched, study.verdict(AUTO, "muon")])
    return Table(["Workload", "Steps", AUTO, "Tuned Muon", "Runs searched", "Verdict"], rows)


def main(data_dir: Path | None = None, out: Path = Path("results/lengths")) -> None:
    for name, lengths in CASES.items():
        for steps in lengths:
            run(name, steps, data_dir, out)
    console.show_table(*table(out.expanduser()))


if __name__ == "__main__":
    process.set_up()
    tyro.cli(main)
