"""The time of a training step for each of a study's optimizers, measured in turns."""

from collections.abc import Callable, Sequence
from pathlib import Path

from nrmsprop_bench import console
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.machine import environment
from nrmsprop_bench.timing import clock
from nrmsprop_bench.training.run import Run

_STEPS_A_TURN = 20  # Long enough to hold the refreshes of a preconditioner.
_MOST_TURNS = 10


def measure_once(folder: Path, runs: Sequence[Run]) -> None:
    """Times from different hours do not compare, so a new optimizer has all measured again.

    One that comes alone has nothing to be compared with, and leaves the stored times as they are.
    """
    path = folder / output.STEP_SECONDS
    timed = [[run.config.optimizer, run.config.form] for run in runs]
    stored = files.read_json(path)["timed"] if path.exists() else []
    if all(x in stored for x in timed) or (stored and len(runs) == 1):
        return
    console.say("Timing the steps in turns")
    count = min(_STEPS_A_TURN, runs[0].total_steps)
    turns = max(1, min(_MOST_TURNS, runs[0].total_steps // count - clock.WARM_UP_CALLS))
    with console.silenced():
        times = clock.interleaved({r.config.optimizer: stepper(r, count) for r in runs}, turns)
    files.write_json(
        path,
        {
            "timed": timed,
            "seconds": {name: [x / count for x in each] for name, each in times.items()},
            "environment": environment.describe(len(runs[0].steps.devices)),
        },
    )


def stepper(run: Run, count: int) -> Callable[[], None]:
    """Each call trains on for `count` steps, with the batches coming from the host."""
    held = [run.steps.replicate(run.initial_state())]
    stream = run.batches.shuffled(run.config.seed)
    return lambda: held.append(run.advance(held.pop(), stream, count)[0])
