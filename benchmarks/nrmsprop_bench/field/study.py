"""`field`: an untuned optimizer on every job, beside AdamW."""

import math
from dataclasses import dataclass
from pathlib import Path

from nrmsprop_bench import console, optimizers, report
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.errors import look_up, require, require_positive
from nrmsprop_bench.field import contest
from nrmsprop_bench.field.jobs import JOBS, UNSEEN
from nrmsprop_bench.machine import environment
from nrmsprop_bench.training import digests


@dataclass(frozen=True)
class Field:
    """Try to break an untuned optimizer on small jobs of many kinds, offline, beside AdamW."""

    jobs: tuple[str, ...] = ()
    """Their names. By default all."""
    optimizer: str = "nrmsprop_auto"
    """As in compare. The first parameter of its function must be steps."""
    seeds: int = 5
    """How many seeds each job has."""
    out: Path | None = None
    """Folder for the results. By default one under results/, named after the settings."""

    def run(self) -> None:
        require_positive("seeds", self.seeds)
        jobs = {name: look_up("job", name, JOBS) for name in self.jobs or JOBS}
        found = optimizers.find(self.optimizer)
        require(
            found.schedules_itself and "steps" not in found.given,
            f"{self.optimizer} must take the run's length as its first parameter, named steps.",
        )
        settings = {"optimizer": self.optimizer, "seeds": self.seeds}
        settings["versions"] = digests.versions()
        folder = output.folder_for(self.out, settings, "field")
        with output.claimed(folder, "field", settings):
            path = folder / output.FIELD
            done = files.read_json(path)["jobs"] if path.exists() else {}
            for name in (name for name in jobs if name not in done):
                console.say(f"Running {name}")
                job = jobs[name]()
                outcome = contest.contest(job, found.factory, self.seeds)._asdict()
                done[name] = {key: x if math.isfinite(x) else None for key, x in outcome.items()}
                done[name] |= {"rate": job.rate, "can_overfit": job.can_overfit}
                done[name]["is_unseen"] = name in UNSEEN
                files.write_json(path, {"environment": environment.describe(), "jobs": done})
            report.write(folder)
