"""The docs' tables, and the figures in their prose, are those of the published records."""

from pathlib import Path

import pytest

import nrmsprop_optax
import toy
from benchmarks.experiments import api, docs, published, tables
from command import run
from nrmsprop_bench import UserError, tune
from pages import ROOT


def rows(results, kind, study, *arguments):
    return docs.TABLES[kind](results / study, *arguments).rows


def prose(page):
    return " ".join((ROOT / page).read_text("utf-8").split())


def test_the_docs_show_what_the_records_and_the_docstrings_hold(results):
    for page in docs.PAGES:
        text = page.read_text("utf-8")
        assert docs.current(text, results) == text, "Run python -m benchmarks.experiments docs"


def test_a_table_is_set_off_from_the_text_after_it(results):
    text = docs.current("<!-- table: ppo ppo -->\n\n| old |\nText\n", results)
    assert text.endswith(" |\n\nText\n")
    assert "old" not in text


def test_the_reference_has_each_argument_and_no_example():
    text = api.of_object("nrmsprop_auto", nrmsprop_optax.nrmsprop_auto)
    assert "`nrmsprop_auto(steps=None, *, epochs=None," in text
    assert "\n- `mu_dtype`: Dtype in which real leaves store the mean gradient.\n" in text
    assert ">>>" not in text


def test_the_figures_in_the_prose_are_the_records(results):
    _, _, _, mean, low, high, _ = rows(results, "overview", "suite")[0]
    studies = tables.studies(results / "suite")
    searches = [len(studies[name].trials_of("muon")) for name in tables.HELD_OUT]
    field = {row[0]: max(row[1:], key=float) for row in rows(results, "field", "field")}
    customary, tuned = (field[f"Worst loss over {x} AdamW's"] for x in ("customary", "tuned"))
    for claim in (
        f"{mean} times the test loss of Muon",
        f"95% interval {low} to {high}",
        f"a search of {min(searches)} to {max(searches)} runs",
        f"at worst {float(customary):.2f} times",
        f"and {float(tuned):.1f} times",
    ):
        assert claim in prose("README.md")
    check = rows(results, "compare", "nanogpt/check")[0][2]
    assert f"our `gpt` gives {check}." in prose("docs/results.md")


def test_a_study_in_one_file_gives_the_same_report_and_resumes():
    job = {"trials": 2, "seeds": [0], "devices": 1}
    first = tune(toy.line(), ["sgd"], out="results/toy/line", **job)
    published.publish(Path("results"), Path("stored"))
    assert [x.as_posix() for x in Path("stored").rglob("*.*")] == ["stored/toy/line.jsonl"]
    published.unpack(Path("again"), Path("stored"))
    run("report again/toy/line")
    assert prose(Path("again/toy/line/report.md").resolve()) == prose(
        first.folder.resolve() / "report.md"
    )
    assert tune(toy.line(), ["sgd"], out="again/toy/line", **job).records == first.records
    with pytest.raises(UserError, match="Nothing is overwritten"):
        published.unpack(Path("again"), Path("stored"))
