"""The docs' pages, and the code samples on them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Their samples need the benchmarks, and are run with their tests.
BENCHMARK_PAGES = [ROOT / "README.md", ROOT / "docs/workloads.md"]


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
