"""Rewrites the docs' tables and figures from the records in benchmarks/results.

python benchmarks/update_docs.py

A table follows a line `<!-- table: KIND FOLDER -->`, where KIND is a key of `TABLES`.
A listing follows a line `<!-- code: PATH -->`.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import lengths
import nanogpt
import paper_tables
import suite_figure
import suite_tables
from nrmsprop_bench import records
from nrmsprop_bench.disk import files
from nrmsprop_bench.report import compare, curves, speed, tune
from nrmsprop_bench.report.document import Table
from nrmsprop_bench.report.tuned import Tuned

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_TABLE = re.compile(r"^(<!-- table: (.+) -->)\n+(?:\|.*\n)*\n*", re.MULTILINE)
_CODE = re.compile(r"^(<!-- code: (.+) -->)\n+(?:```py\n(?s:.*?)```\n)?\n*", re.MULTILINE)


def ablation(folder: Path) -> Table:
    """Its comparisons have the validation split for a test set."""
    workloads = {path.name: compare.read(path) for path in sorted(folder.iterdir())}
    header = [f"{name}: {runs[0].metric.title}" for name, runs in workloads.items()]
    columns = [[_score(run, runs) for run in runs] for runs in workloads.values()]
    names = [run.config.optimizer for run in next(iter(workloads.values()))]
    return Table(["Variant", *header], list(zip(names, *columns, strict=True)))


def _score(run: records.RunRecord, others: Sequence[records.RunRecord]) -> str:
    score = curves.final_scores([run], "test").get(run.config.seed)
    return "diverged" if score is None else f"{score:{curves.form(others, 'test')}}"


def _speed(folder: Path) -> speed.Json:
    return files.read_json(folder / "speed.json")


def _beside_muon(folder: Path) -> speed.Json:
    """That part of a speed study, stored on its own."""
    return files.read_json(folder / "beside_muon.json")


TABLES: dict[str, Callable[[Path], Table]] = {
    "ablation": ablation,
    "compare": lambda folder: compare.summary(compare.read(folder)),
    "lengths": lengths.table,
    "nanogpt": nanogpt.table,
    "paper-long": paper_tables.long_runs,
    "paper-short": paper_tables.short_runs,
    "patterns": paper_tables.pattern_sets,
    "speed-compile": lambda folder: speed.matrices_compile_table(_beside_muon(folder)),
    "speed-matrices": lambda folder: speed.matrices_table(_beside_muon(folder)),
    "speed-pairs": lambda folder: speed.pairs_table(_speed(folder)),
    "speed-step": lambda folder: speed.step_table(_speed(folder)["training"]),
    **{f"suite-{name}": table for name, table in suite_tables.TABLES.items()},
    "tune": lambda folder: tune.summary(Tuned.read(folder)),
}


def with_current_tables(text: str) -> str:
    def table(match: re.Match[str]) -> str:
        kind, folder = match[2].split()
        # Without the blank line after it, Markdown would take the next line for a row.
        return f"{match[1]}\n\n{TABLES[kind](RESULTS / folder).markdown()}\n\n"

    def listing(match: re.Match[str]) -> str:
        return f"{match[1]}\n\n```py\n{(ROOT / match[2]).read_text('utf-8')}```\n\n"

    return _CODE.sub(listing, _TABLE.sub(table, text)).rstrip() + "\n"


def main() -> None:
    for page in PAGES:
        text = page.read_text("utf-8")
        files.write_text(page, with_current_tables(text))
    suite_figure.draw(RESULTS / "suite", ROOT / "docs/figures/suite.png")


if __name__ == "__main__":
    main()
