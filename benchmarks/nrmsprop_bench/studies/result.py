"""What a study hands back: its records, and each optimizer and its weights, ready to use."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import optax
from flax import serialization

from nrmsprop_bench.disk import files, output
from nrmsprop_bench.errors import look_up, require
from nrmsprop_bench.optimizers import source
from nrmsprop_bench.records import RunConfig, RunRecord
from nrmsprop_bench.report import decision
from nrmsprop_bench.studies.bench import Bench, prepared
from nrmsprop_bench.training.model import Variables
from nrmsprop_bench.training.packing import Packing
from nrmsprop_bench.training.run import Run
from nrmsprop_optax import leaf_treatments


@dataclass(frozen=True)
class Study:
    """What `compare`, `switch` and `tune` return.

    Attributes:
        folder: Where the records and `report.md` are.
        records: The runs at the study's length. For `tune`, those of the winners.
        trials: The runs that were scored on validation data, to choose the settings.
    """

    folder: Path
    records: list[RunRecord]
    trials: list[RunRecord]
    _bench: Bench = dataclasses.field(repr=False, compare=False)
    _chosen: dict[str, RunConfig] = dataclasses.field(repr=False)

    def optimizer(self, name: str) -> optax.GradientTransformationExtraArgs:
        """The optimizer at its winning settings, with its clipping, decay and schedule."""
        config = look_up("optimizer", name, self._chosen)
        return self._bench.contenders[name].ready(config, self._bench.knobs(config))

    def weights(self, name: str, seed: int | None = None) -> Any:
        """Its trained parameters, as `init` gives them, if the study had `keep_weights=True`.

        By default they are those of the first seed.
        """
        return self._bench.model.whole(self._variables(name, seed))

    def model_state(self, name: str, seed: int | None = None) -> Any:
        """The model state with which those `weights` were scored."""
        return self._variables(name, seed).state

    def _variables(self, name: str, seed: int | None) -> Variables:
        own = {r.config.seed: r.config for r in self.records if r.config.optimizer == name}
        seed = next(iter(own), 0) if seed is None else seed
        require(
            seed in own and weights_file(self.folder, own[seed]).exists(),
            f"{self.folder} has no weights of {name} for seed {seed}. They are kept for runs that "
            "finish, if you pass keep_weights=True.",
        )
        arrays = serialization.msgpack_restore(weights_file(self.folder, own[seed]).read_bytes())
        with prepared(self._bench.model.workload):
            variables: Variables = Packing(self._bench.model.init(jax.random.key(0))).unpack(arrays)
        return variables


def weights_file(folder: Path, config: RunConfig) -> Path:
    return folder / output.WEIGHTS / f"{config.name}.msgpack"


def save_weights(folder: Path, config: RunConfig, arrays: list[Any]) -> None:
    with files.atomic_file(weights_file(folder, config)) as file:
        file.write(serialization.msgpack_serialize(arrays))


def describe(folder: Path, runs: Sequence[Run]) -> None:
    """Stores what the report says of each optimizer, beyond its records."""
    described = decision.described(folder)
    for run in runs:
        state = run.steps.packing.tree_of(run.steps.shapes).optimizer
        described[run.config.optimizer] = {
            "code": source.code(run.steps.contender, run.config, run.settings),
            "state_bytes": sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(state)),
            "leaves": leaf_treatments(state),
        }
    files.write_json(folder / output.OPTIMIZERS, {"optimizers": described})
