"""Each published study is one file, with a line for each of the JSON files of its folder."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nrmsprop_bench.disk import files, output
from nrmsprop_bench.errors import require

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "benchmarks/results"


def publish(folder: Path = Path("results"), /, to: Path = RESULTS) -> None:
    """Store every study under a folder, at the same place under benchmarks/results."""
    folder = folder.expanduser()
    studies = sorted(path.parent for path in folder.glob(f"*/**/{output.MANIFEST}"))
    require(studies, f"No folder under {folder} holds a study.")
    for study in studies:
        paths = [
            *study.glob("*.json"),
            *(x for k in output.RECORDS for x in study.glob(f"{k}/*.json")),
        ]
        lines = (
            json.dumps({"path": x.relative_to(study).as_posix(), "content": files.parse_json(x)})
            for x in sorted(paths)
        )
        files.write_text(to / f"{study.relative_to(folder)}.jsonl", "\n".join(lines) + "\n")


def unpack(to: Path = Path("results"), /, source: Path = RESULTS) -> None:
    """Make a folder of each published study, to draw its report or to add runs to it."""
    studies = {
        path: to.expanduser() / path.relative_to(source).with_suffix("")
        for path in sorted(source.rglob("*.jsonl"))
    }
    taken = [str(folder) for folder in studies.values() if folder.exists()]
    require(not taken, f"Nothing is overwritten, and these are there already: {', '.join(taken)}.")
    for path, folder in studies.items():
        for entry in map(json.loads, path.read_bytes().splitlines()):
            (folder / entry["path"]).parent.mkdir(parents=True, exist_ok=True)
            (folder / entry["path"]).write_text(json.dumps(entry["content"]), "utf-8")


@contextmanager
def unpacked() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        unpack(Path(folder))
        yield Path(folder)
