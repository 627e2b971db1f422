"""The docs' tables are those of the stored records."""

import runpy

from pages import ROOT

BENCHMARKS = ROOT / "benchmarks"


def test_the_docs_show_what_the_stored_records_hold(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    script = runpy.run_path(str(BENCHMARKS / "update_docs.py"))
    for page in script["PAGES"]:
        text = page.read_text("utf-8")
        assert script["with_current_tables"](text) == text, "Run benchmarks/update_docs.py"
