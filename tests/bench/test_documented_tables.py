"""The docs' tables, and the figures in their prose, are those of the stored records."""

import runpy

import pytest

from pages import ROOT

BENCHMARKS = ROOT / "benchmarks"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return runpy.run_path(str(BENCHMARKS / "update_docs.py"))


def table(script, kind, folder):
    header, rows = script["TABLES"][kind](script["RESULTS"] / folder)
    return header, {row[0]: row for row in rows}


def prose(page):
    return " ".join((ROOT / page).read_text("utf-8").split())


def test_the_docs_show_what_the_stored_records_hold(script):
    for page in script["PAGES"]:
        text = page.read_text("utf-8")
        assert script["with_current_tables"](text) == text, "Run benchmarks/update_docs.py"


def test_a_table_is_set_off_from_the_text_after_it(script):
    text = script["with_current_tables"]("<!-- table: tune wide -->\n\n| old |\nText\n")
    assert text.endswith(" |\n\nText\n")
    assert "old" not in text


def test_the_figures_in_the_prose_are_the_records(script):
    header, rows = table(script, "suite", "suite")
    muon, nadamw = header.index("Muon"), header.index("NAdamW")
    of_muon, of_nadamw = (rows["Geometric mean"][n + 1].split(" / ")[0] for n in (muon, nadamw))
    verdicts = [row[muon].rpartition(" ")[2] for row in rows.values()]
    update = table(script, "speed-matrices", "speed")[1]["nrmsprop_soap"][2].split()[0]
    steps = {
        name.split(",")[0]: row[3] for name, row in table(script, "nanogpt", "nanogpt")[1].items()
    }
    for claim in (
        f"it needs {steps['muon']} steps to our {steps['nrmsprop_soap']}",
        f"in {of_muon} of its steps",
        f"NAdamW's in {of_nadamw.removeprefix('≤')} or fewer",
        "{} wins, {} ties and {} losses".format(*map(verdicts.count, ("win", "tie", "loss"))),
        f"update takes {update} of Muon's time",
    ):
        assert claim in prose("README.md")
    check = table(script, "compare", "nanogpt/check")[1]["adamw"][2]
    assert f"our `gpt` gives {check}." in prose("docs/results.md")
