"""Reports, made from stored records alone."""

import pkgutil
from pathlib import Path

from nrmsprop_bench import console
from nrmsprop_bench.disk import output
from nrmsprop_bench.errors import look_up

_WRITERS = {
    "compare": "nrmsprop_bench.report.compare:write",
    "tune": "nrmsprop_bench.report.tune:write",
    "speed": "nrmsprop_bench.report.speed:write",
    "h100": "nrmsprop_bench.report.speed_beside_muon:write_counts",
    "field": "nrmsprop_bench.field.report:write",
    "patterns": "nrmsprop_bench.patterns.report:write",
}


def write(folder: Path) -> None:
    """Writes `report.md` and its figures, and prints the main table."""
    writer = look_up("study", output.manifest(folder).get("study", ""), _WRITERS)
    console.show_table(*pkgutil.resolve_name(writer)(folder))
    console.say(f"Report: {folder / 'report.md'}")
