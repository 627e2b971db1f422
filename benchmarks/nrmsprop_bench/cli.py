"""The command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

from nrmsprop_bench import report
from nrmsprop_bench.commands import Compare, Switch, Tune
from nrmsprop_bench.disk import output
from nrmsprop_bench.errors import require
from nrmsprop_bench.field.study import Field
from nrmsprop_bench.patterns.study import Patterns
from nrmsprop_bench.studies.h100 import H100
from nrmsprop_bench.studies.speed import Speed


@dataclass(frozen=True)
class Report:
    """Rebuild a study's report from its records."""

    dir: tyro.conf.Positional[Path]
    """The --out folder of a study."""

    def run(self) -> None:
        folder = self.dir.expanduser()
        require(folder.is_dir(), f"{folder} is not a folder.")
        output.manifest(folder)  # Before the lock, which leaves a file.
        with output.locked(folder):
            report.write(folder)


_COMMANDS: dict[str, Any] = {
    "switch": Switch,
    "compare": Compare,
    "tune": Tune,
    "field": Field,
    "patterns": Patterns,
    "speed": Speed,
    "h100": H100,
    "report": Report,
}


def parse(arguments: Sequence[str]) -> Any:
    return tyro.extras.subcommand_cli_from_dict(
        _COMMANDS,
        prog="nrmsprop-bench",
        description="Benchmarks of NRMSProp and Rprop against Optax's optimizers.",
        args=arguments,
    )
