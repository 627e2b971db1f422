"""`speed`: the cost of an update and of a training step, beside the peers."""

import datetime
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from nrmsprop_bench import console, report
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.errors import require, require_positive
from nrmsprop_bench.machine import environment
from nrmsprop_bench.machine.memory import require_memory
from nrmsprop_bench.timing import matrices, networks, pytorch, training, updates

_SCALING = (0.4, 1, 2, 4)
_BYTES_A_LEAF = 5_000_000  # Nearly all of it for compiling.
_SCALED_OPTIMIZERS = ("optax.adam", "nrmsprop", "rprop")
_BYTES_A_PARAMETER = 300  # Of the large tree. The peak comes with the largest scaled one.


@dataclass(frozen=True)
class Speed:
    """Time the updates and the training step. Run it on a quiet machine."""

    parameters: int = 25_000_000
    """Size of the large tree. The scaling runs from 0.4 to 4 times this."""
    leaves: int = 200
    """Leaves of the small tree, on which compiling is timed too."""
    rounds: int = 30
    """Turns that each candidate gets."""
    updates_only: bool = False
    """Leave out the ResNet's tree, GPT-2's shapes and the training step."""
    matrices_only: bool = False
    """Time only the matrix optimizers, beside Muon and Adam."""
    out: Path | None = None
    """Folder for the results. By default a new one under results/."""

    def run(self) -> None:
        settings = {key: getattr(self, key) for key in ("parameters", "leaves", "rounds")}
        for name, value in settings.items():
            require_positive(name, value)
        require_memory(_BYTES_A_PARAMETER * self.parameters, "This", "Use fewer --parameters.")
        require_memory(_BYTES_A_LEAF * self.leaves, "This", "Use fewer --leaves.")
        require(
            not (self.updates_only and self.matrices_only), "Those two flags leave nothing to time."
        )
        settings |= {"matrices_only": True} if self.matrices_only else {}
        now = datetime.datetime.now()
        out = (self.out or Path("results", f"speed-{now:%Y%m%d-%H%M%S}")).expanduser()
        with output.claimed(out, "speed", {**settings, "updates_only": self.updates_only}):
            if (out / output.SPEED).exists():
                console.say("Already measured. Pass another --out to measure again.")
            else:
                files.write_json(out / output.SPEED, self._measure())
            report.write(out)

    def _measure(self) -> dict[str, Any]:
        about = environment.describe()
        if pytorch.is_usable():
            about["versions"]["torch"] = metadata.version("torch")
        result: dict[str, Any] = {"environment": about, "trees": {}, "training": None}
        if not self.updates_only:
            turns = -(-self.rounds // 5)
            result["beside_muon"] = matrices.measure_all(matrices.MODELS, self.leaves, turns)
            result["beside_muon"]["steps"] = training.measure_all(turns)
        if not self.matrices_only:
            self._add_elementwise(result)
        about |= environment.peak_memory()
        return result

    def _add_elementwise(self, result: dict[str, Any]) -> None:
        trees = {
            "Large leaves": updates.large_leaves(self.parameters),
            "Small leaves": updates.small_leaves(self.leaves),
        }
        if not self.updates_only:
            trees["resnet56v2"] = networks.resnet_leaves("resnet56v2")
            console.say("Timing the training step")
            result["training"] = networks.measure(networks.CIFAR_EXAMPLES, self.rounds)
        for name, shapes in trees.items():
            console.say(f"Timing updates: {name}")
            result["trees"][name] = updates.measure(shapes, self.rounds)
        console.say("Timing updates: scaling")
        result["scaling"] = [
            updates.measure(
                updates.large_leaves(int(factor * self.parameters)),
                -(-self.rounds // 3),
                _SCALED_OPTIMIZERS,
                with_torch=False,
            )
            for factor in _SCALING
        ]
        console.say("Timing compilation")
        result["compile_seconds"] = updates.compile_seconds(
            trees["Small leaves"], -(-self.rounds // 5)
        )
