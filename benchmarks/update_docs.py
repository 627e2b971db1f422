"""Rewrites the docs' tables and figures from the records in benchmarks/results.

python benchmarks/update_docs.py

A table follows a line `<!-- table: KIND FOLDER ... -->`, where KIND is a key of `TABLES`. A figure
`figures/A--B.png` is a copy of `benchmarks/results/A/B.png`.
"""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

import paper_tables
from nrmsprop_bench import files, records
from nrmsprop_bench.report import compare, curves, patterns, speed, tune
from nrmsprop_bench.report.document import Table

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_TABLE = re.compile(r"^(<!-- table: (.+) -->)\n\n(?:\|.*\n)*", re.MULTILINE)
_FIGURE = re.compile(r"figures/([\w-]+\.png)")


def _workload(run: records.RunRecord) -> str:
    return f"{run.config.dataset} {run.config.model}: {curves.score_name(run)}"


def ablation(folder: Path) -> Table:
    workloads = [records.read_records(path) for path in sorted(folder.iterdir())]
    header = [_workload(runs[0]) for runs in workloads]
    rows = []
    for runs in zip(*workloads, strict=True):
        scores = [curves.final_scores([run], "validation").get(run.config.seed) for run in runs]
        rows.append([runs[0].config.optimizer, *(f"{x:.2f}" if x else "diverged" for x in scores)])
    return Table(["Variant", *header], rows)


def throughput(folder: Path) -> Table:
    rows = []
    for study in folder.iterdir():
        (run,) = records.by_optimizer(compare.read(study))["nrmsprop"]
        config = run.config
        rows.append(
            [
                config.dataset,
                config.model,
                str(config.batch_size),
                f"{run.steps_per_epoch * config.epochs:,}",
                f"{run.examples['train'] / np.median([e.seconds for e in run.epochs]):,.0f}",
                f"{run.environment['peak_memory_bytes'] / 1e9:.1f}",
                f"{100 * (run.final_score('test') or 0):.1f}",
            ]
        )
    header = ["Data set", "Model", "Batch", "Steps", "Images / s", "Peak memory, GB"]
    return Table([*header, "Test accuracy, %"], sorted(rows))


def pattern_set(folder: Path, name: str, offset: str) -> Table:
    study = files.read_json(folder / "patterns.json")
    (about,) = (about for about in study["sets"] if about["name"] == name)
    return patterns.set_table(study, about, float(offset))


def proben1(folder: Path, offset: str) -> Table:
    """Each cell has the mean test accuracy, and the median final training error."""
    names = ("diabetes", "gene", "soybean", "thyroid")
    columns = [
        patterns.results_of(files.read_json(folder / name / "patterns.json"), name, float(offset))
        for name in names
    ]
    rows = [
        [results[0]["method"]]
        + [
            f"{100 * np.mean(r['test_accuracy']):.1f} ({np.median(r['final_error']):.4f})"
            for r in results
        ]
        for results in zip(*columns, strict=True)
    ]
    return Table(["Method", *names], rows)


def tuned_pair(folder: Path, ours: str, theirs: str) -> Table:
    """One pair of optimizers on each tuned workload."""
    rows = []
    for study in map(tune.Study.read, folder.iterdir()):
        runs = (study.runs_of(optimizer, study.epochs) for optimizer in (ours, theirs))
        rows.append([_workload(study.trials[0]), tune.comparison(*runs)])
    return Table(["Workload", f"{ours} less {theirs}"], sorted(rows))


def _speed(folder: Path) -> speed.Json:
    return files.read_json(folder / "speed.json")


TABLES: dict[str, Callable[..., Table]] = {
    "ablation": ablation,
    "compare": lambda folder: compare.summary(compare.read(folder)),
    "paper-f1": paper_tables.f1_scores,
    "paper-long": paper_tables.long_run,
    "paper-powers": paper_tables.powers,
    "paper-short": paper_tables.short_run,
    "patterns": pattern_set,
    "proben1": proben1,
    "speed-compile": lambda folder: speed.compile_table(_speed(folder)),
    "speed-large": lambda folder: speed.tree_table(_speed(folder)["trees"]["Large leaves"]),
    "speed-loop": lambda folder: speed.loop_table(_speed(folder)["training"]),
    "speed-pairs": lambda folder: speed.pairs_table(_speed(folder)),
    "speed-scaling": lambda folder: speed.scaling_table(_speed(folder)),
    "speed-step": lambda folder: speed.step_table(_speed(folder)["training"]),
    "throughput": throughput,
    "tune": lambda folder: tune.summary(tune.Study.read(folder)),
    "tune-pair": tuned_pair,
    "tune-target": lambda folder: tune.to_target(tune.Study.read(folder)),
}


def with_current_tables(text: str) -> str:
    def table(match: re.Match[str]) -> str:
        kind, folder, *arguments = match[2].split()
        return f"{match[1]}\n\n{TABLES[kind](RESULTS / folder, *arguments).markdown()}\n"

    return _TABLE.sub(table, text)


def main() -> None:
    for page in PAGES:
        text = page.read_text("utf-8")
        files.write_text(page, with_current_tables(text))
        for name in _FIGURE.findall(text):
            shutil.copyfile(RESULTS / name.replace("--", "/"), ROOT / "docs/figures" / name)


if __name__ == "__main__":
    main()
