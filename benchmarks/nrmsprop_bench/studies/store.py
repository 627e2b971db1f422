"""The runs in a claimed folder: their records, their checkpoints, and the code that made them."""

from collections.abc import Mapping
from pathlib import Path

from nrmsprop_bench import console, records
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.errors import require
from nrmsprop_bench.records import Digests, RunConfig, RunRecord
from nrmsprop_bench.training import checkpoints


class Store:
    """Runs are found by their config, whatever their files are named. None is ever overwritten.

    Raises:
        UserError: If the workload or an optimizer has changed since its runs here were made.
    """

    def __init__(self, folder: Path, digests: Mapping[str, Digests]) -> None:
        self._folder, self._digests = folder, digests
        self.finished = {
            record.config: record
            for kind in output.RECORDS
            for record in records.read_records(folder / kind)
        }
        self.unfinished = {
            config: path
            for path in sorted(folder.glob("checkpoints/[!.]*"))
            if (config := checkpoints.config_of(path))
        }
        for record in self.finished.values():
            self.check(record.config.optimizer, record.digests)
        self._note_digests()
        for config in self.finished.keys() & self.unfinished.keys():  # A kill left these.
            checkpoints.discard(self.unfinished.pop(config))

    def checkpoint(self, config: RunConfig) -> Path:
        return self.unfinished.get(config, self._folder / "checkpoints" / config.name)

    def require_free(self, config: RunConfig) -> None:
        if config not in self.finished and (path := self._path(config)).exists():
            stored = records.read_record(path).config
            changed = records.differences(stored.to_dict(), config.to_dict())
            require(False, f"{path} is from another run: there, {changed}. Pass another --out.")

    def add(self, record: RunRecord) -> None:
        config = record.config
        if config not in self.finished:
            self.check(config.optimizer, record.digests)
            self.require_free(config)
            records.write_record(self._path(config), record)
            self.finished[config] = record
        checkpoints.discard(self.checkpoint(config))
        self.unfinished.pop(config, None)

    def check(self, optimizer: str, stored: Digests | None) -> None:
        now = self._digests.get(optimizer)
        shared = next(iter(self._digests.values()))
        if stored is None or stored.versions != shared.versions:
            return
        require(
            stored.workload == shared.workload,
            f"The workload has changed since the runs in {self._folder} were made. They are kept. "
            "Pass another --out.",
        )
        require(
            now is None or stored.optimizer == now.optimizer,
            f"The optimizer {optimizer} has changed since its runs in {self._folder} were made. "
            "They are kept. Pass another --out, or give it another name.",
        )

    def _note_digests(self) -> None:
        """Covers checkpoints, and runs from other versions, whose own digests say nothing now."""
        path = self._folder / output.DIGESTS
        present = {config.optimizer for config in (*self.finished, *self.unfinished)}
        noted = files.read_json(path)["optimizers"] if path.exists() else {}
        seen = {name: {Digests(*each) for each in noted.get(name, ())} for name in present}
        for name, each in seen.items():
            for digests in each:
                self.check(name, digests)
        for name, digests in self._digests.items():
            seen.setdefault(name, set()).add(digests)
            own = [r.digests for c, r in self.finished.items() if c.optimizer == name]
            if others := sum(each != digests for each in own):
                console.say(
                    f"{name}: {others} of its runs were made under other versions. They are kept, "
                    "but cannot be checked against today's code."
                )
        files.write_json(path, {"optimizers": {name: sorted(seen[name]) for name in sorted(seen)}})

    def _path(self, config: RunConfig) -> Path:
        kind = output.EQUAL_TIME if config.at_equal_time else "runs"
        return self._folder / ("trials" if config.is_trial else kind) / f"{config.name}.json"
