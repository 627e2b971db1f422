"""The docs' pages, and the code samples on them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Its sample needs the benchmarks, and is run with their tests.
ARCHITECTURE = ROOT / "docs/architecture.md"


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
