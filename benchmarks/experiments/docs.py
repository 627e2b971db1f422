"""Rewrites what the docs draw from the published records, the code and the docstrings.

A table follows a line `<!-- table: KIND STUDY [ARGUMENT ...] -->`, where KIND is a key of `TABLES`.
A listing follows a line `<!-- code: PATH -->`.
"""

import functools
import re
from collections.abc import Callable
from pathlib import Path

import nrmsprop_bench
import nrmsprop_optax
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.field import report as field
from nrmsprop_bench.records import RunRecord
from nrmsprop_bench.report import compare, speed, speed_beside_muon
from nrmsprop_bench.report.document import Table

from . import ablations, api, endless, figure, lengths, nanogpt, papers, ppo, published, tables
from .published import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_TABLE = re.compile(r"^(<!-- table: (.+) -->)\n+(?:\|.*\n)*\n*", re.MULTILINE)
_CODE = re.compile(r"^(<!-- code: (.+) -->)\n+(?:```py\n(?s:.*?)```\n)?\n*", re.MULTILINE)
_API = re.compile(r"^(<!-- api -->\n).*", re.MULTILINE | re.DOTALL)

_suite = functools.cache(tables.studies)


def _speed(folder: Path) -> speed.Json:
    return files.read_json(folder / output.SPEED)


TABLES: dict[str, Callable[..., Table]] = {
    "ablation": ablations.table,
    "accuracies": lambda folder: tables.accuracies(_suite(folder)),
    "against": lambda folder, ours, rival: tables.against(_suite(folder), ours, rival),
    "compare": lambda folder: compare.summary(compare.read(folder)),
    "endless": lambda folder: endless.table(_suite(folder)),
    "field": lambda folder: field.summary(files.read_json(folder / output.FIELD)["jobs"]),
    "h100": lambda folder: speed_beside_muon.counts_table(files.read_json(folder / output.COUNTS)),
    "lengths": lengths.table,
    "nanogpt": nanogpt.table,
    "overview": lambda folder: tables.overview(_suite(folder)),
    "paper-long": papers.long_runs,
    "paper-short": papers.short_runs,
    "patterns": papers.pattern_sets,
    "ppo": ppo.table,
    "shares": lambda folder: tables.shares(_suite(folder)),
    "speed-compile": lambda x: speed_beside_muon.compile_table(_speed(x)["beside_muon"]),
    "speed-matrices": lambda x: speed_beside_muon.updates_table(_speed(x)["beside_muon"]),
    "speed-pairs": lambda folder: speed.pairs_table(_speed(folder)),
    "speed-step": lambda folder: speed.step_table(_speed(folder)["training"]),
    "speed-whole": lambda x: speed_beside_muon.steps_table(_speed(x)["beside_muon"]),
}


def current(text: str, results: Path) -> str:
    """`results` holds the published studies, unpacked."""

    def table(match: re.Match[str]) -> str:
        kind, study, *arguments = match[2].split()
        # Without the blank line after it, Markdown would take the next line for a row.
        return f"{match[1]}\n\n{TABLES[kind](results / study, *arguments).markdown()}\n\n"

    def listing(match: re.Match[str]) -> str:
        return f"{match[1]}\n\n```py\n{(ROOT / match[2]).read_text('utf-8')}```\n\n"

    def reference(match: re.Match[str]) -> str:
        parts = [
            f"## `{x.__name__}`\n\n{api.of_module(x)}" for x in (nrmsprop_optax, nrmsprop_bench)
        ]
        return "\n\n".join([match[1].strip(), *parts, api.of_object("RunRecord", RunRecord)])

    return _API.sub(reference, _CODE.sub(listing, _TABLE.sub(table, text))).rstrip() + "\n"


def main() -> None:
    """Rewrite the docs' tables, figure and reference."""
    with published.unpacked() as results:
        for page in PAGES:
            files.write_text(page, current(page.read_text("utf-8"), results))
        figure.draw(_suite(results / "suite"), ROOT / "docs/figures/suite.png")
