"""The docs' tables, and the figures in their prose, are those of the stored records."""

import runpy

import pytest

from pages import ROOT

BENCHMARKS = ROOT / "benchmarks"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return runpy.run_path(str(BENCHMARKS / "update_docs.py"))


def stored(script, kind, folder):
    return script["TABLES"][kind](script["RESULTS"] / folder)


def table(script, kind, folder):
    header, rows = stored(script, kind, folder)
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
    header, rows = table(script, "suite-auto", "suite")
    muon, adamw = (header.index(rival) + 1 for rival in ("Tuned Muon", "Tuned AdamW"))
    fine_tunes = [rows.pop(name) for name in ("adapters", "fine_tune")]
    assert [(row[muon], row[adamw]) for row in fine_tunes] == [("tie", "tie"), ("loss", "tie")]
    verdicts = [row[muon] for row in rows.values()]
    searches = [
        len(study.trials_of("muon"))
        for study in script["suite_tables"].studies(script["RESULTS"] / "suite").values()
    ]
    steps = {
        name.split(",")[0]: row[2] for name, row in table(script, "nanogpt", "nanogpt")[1].items()
    }
    lengths = [row[-1] for row in stored(script, "lengths", "lengths").rows]
    card = stored(script, "speed-matrices", "h100").rows
    milliseconds = {row[1]: row[2] for row in card}  # The scanned model's rows come last.
    for claim in (
        "{} wins, {} ties and {} losses".format(*map(verdicts.count, ("win", "tie", "loss"))),
        "{} win, {} ties and {} losses".format(*map(lengths.count, ("win", "tie", "loss"))),
        f"a search of {min(searches)} to {max(searches)} runs",
        f"in {steps['nrmsprop_auto']} steps, and tuned Muon in {steps['muon']}",
        f"takes {milliseconds['nrmsprop_soap']} ms, between {milliseconds['Muon in bf16']} ms for "
        f"Muon in bf16 and {milliseconds['optax.contrib.muon']} ms",
    ):
        assert claim in prose("README.md")
    check = table(script, "compare", "nanogpt/check")[1]["adamw"][2]
    assert f"our `gpt` gives {check}." in prose("docs/results.md")
