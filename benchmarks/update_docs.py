"""Rewrites the docs' tables and figures from the records in benchmarks/results.

python benchmarks/update_docs.py

A table follows a line `<!-- table: KIND FOLDER ... -->`, where KIND is a key of `TABLES`. A figure
`figures/A--B.png` is figure B of the report in `benchmarks/results/A`.
"""

import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import paper_tables
import suite
from nrmsprop_bench import files, records, report
from nrmsprop_bench.patterns import report as patterns
from nrmsprop_bench.report import compare, curves, speed
from nrmsprop_bench.report.document import Table

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_TABLE = re.compile(r"^(<!-- table: (.+) -->)\n\n(?:\|.*\n)*", re.MULTILINE)
_FIGURE = re.compile(r"figures/([\w-]+\.png)")


def ablation(folder: Path) -> Table:
    """Its comparisons have the validation split for a test set."""
    workloads = {path.name: compare.read(path) for path in sorted(folder.iterdir())}
    header = [f"{name}: {runs[0].metric.title}" for name, runs in workloads.items()]
    columns = [[_score(run, runs) for run in runs] for runs in workloads.values()]
    names = [run.config.optimizer for run in next(iter(workloads.values()))]
    return Table(["Variant", *header], list(zip(names, *columns, strict=True)))


def _score(run: records.RunRecord, others: Sequence[records.RunRecord]) -> str:
    score = curves.final_scores([run], "test").get(run.config.seed)
    return "diverged" if score is None else f"{score:.{curves.digits(others, 'test')}f}"


def rates(folder: Path) -> Table:
    """One comparison at each rate."""
    studies = sorted(
        map(compare.read, folder.iterdir()), key=lambda runs: runs[0].config.learning_rate
    )
    columns = [[_score(run, runs) for run in runs] for runs in studies]
    header = [f"Rate {runs[0].config.learning_rate:g}" for runs in studies]
    names = [run.config.optimizer for run in studies[0]]
    return Table(["Optimizer", *header], list(zip(names, *columns, strict=True)))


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
                f"{run.total_steps:,}",
                f"{run.examples['train'] / np.median([e['seconds'] for e in run.epochs]):,.0f}",
                f"{run.environment['peak_memory_bytes'] / 1e9:.1f}",
            ]
        )
    header = ["Data set", "Model", "Batch", "Steps", "Images / s", "Peak memory, GB"]
    return Table(header, sorted(rows))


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
    "rates": rates,
    "speed-compile": lambda folder: speed.compile_table(_speed(folder)),
    "speed-large": lambda folder: speed.tree_table(_speed(folder)["trees"]["Large leaves"]),
    "speed-loop": lambda folder: speed.loop_table(_speed(folder)["training"]),
    "speed-matrices": lambda folder: speed.matrices_table(_speed(folder)["matrices"]),
    "speed-pairs": lambda folder: speed.pairs_table(_speed(folder)),
    "speed-scaling": lambda folder: speed.scaling_table(_speed(folder)),
    "speed-step": lambda folder: speed.step_table(_speed(folder)["training"]),
    "suite-scores": suite.scores,
    "suite-shares": suite.shares,
    "throughput": throughput,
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
            drawn = RESULTS / name.replace("--", "/")
            report.write(drawn.parent)
            shutil.copyfile(drawn, ROOT / "docs/figures" / name)


if __name__ == "__main__":
    main()
