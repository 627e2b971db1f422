"""The `--out` folder: one process and one set of settings at a time."""

import errno
import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from nrmsprop_bench import records
from nrmsprop_bench.disk import files
from nrmsprop_bench.errors import UserError, require

MANIFEST = "study.json"
DIGESTS = "digests.json"
STEP_SECONDS = "step_seconds.json"
OPTIMIZERS = "optimizers.json"
WEIGHTS = "trained_weights"
FIELD, SPEED, COUNTS, RETURNS = "field.json", "speed.json", "counts.json", "returns.json"
EQUAL_TIME = "equal_time"
JOURNAL = "optuna.log"
LEASE_SECONDS = 30.0
FIGURES = ("curves", "confusion", "rates", "errors", "features", "noise", "scaling")
RECORDS = ("trials", "runs", EQUAL_TIME)
_RESULTS = (*RECORDS, "checkpoints", "report.md", "patterns.json", FIELD, SPEED, COUNTS, RETURNS)
_WRITTEN = (
    *_RESULTS,
    *(MANIFEST, DIGESTS, STEP_SECONDS, OPTIMIZERS, WEIGHTS, JOURNAL, "classes.md"),
    *(f"{name}.png" for name in FIGURES),
)


def digest(settings: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]


def folder_for(out: str | Path | None, settings: dict[str, Any], *words: str) -> Path:
    """`out`, or else a folder that the same settings find again, and other settings do not."""
    safe_words = (re.sub(r"\W+", "_", Path(word).name)[:40] for word in words)
    default = Path("results", "-".join([*safe_words, digest(settings)]))
    return default if out is None else Path(out).expanduser()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes out. The lock is freed however this one ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = _acquired(folder)
    except filelock.Timeout:
        raise UserError(
            f"Another process is using {folder}. Wait, or pass another --out."
        ) from None
    with lock:
        yield


def _acquired(folder: Path) -> Any:
    try:
        return filelock.FileLock(folder / ".lock", fallback_to_soft=False).acquire(blocking=False)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    # Without flock, as on some Lustre and NFS mounts, only a heartbeat shows that a holder lives.
    lease = filelock.SoftFileLease(folder / ".lease", lease_duration=LEASE_SECONDS)
    return lease.acquire(timeout=1.5 * LEASE_SECONDS)


def manifest(folder: Path) -> dict[str, Any]:
    require(
        (folder / MANIFEST).exists(),
        f"{folder} has no {MANIFEST}, which says what kind of study it holds.",
    )
    return files.read_json(folder / MANIFEST)


@contextmanager
def claimed(
    folder: Path, study: str, settings: dict[str, Any], free: Collection[str] = ()
) -> Iterator[dict[str, Any]]:
    """Locks the folder and gives its settings, unless it holds others' files or other results.

    The settings in `free` may change from call to call. Where they are `None`, they stay.
    """
    _require_ours(folder)  # Before the lock, which leaves a file.
    wanted = json.loads(json.dumps({"study": study, **settings}))
    with locked(folder):
        stored = {}
        if any((folder / name).exists() for name in _RESULTS):
            stored = manifest(folder)
            require(
                stored.get("study") == study,
                f"{folder} holds a {stored.get('study')} study. Pass another --out.",
            )
            changed = records.differences(stored, wanted | {key: stored.get(key) for key in free})
            require(
                not changed,
                f"{folder} holds results with other settings: there, {changed}. "
                "Pass another --out.",
            )
            wanted |= {key: stored.get(key) for key in free if wanted[key] is None}
        if wanted != stored:
            files.write_json(folder / MANIFEST, wanted)
        yield wanted


def _require_ours(folder: Path) -> None:
    require(folder.is_dir() or not folder.exists(), f"--out {folder} is not a folder.")
    if taken := [name for name in _WRITTEN if os.path.lexists(folder / name)]:
        try:
            require("study" in manifest(folder), f"{MANIFEST} is not from nrmsprop-bench.")
        except UserError as error:
            raise UserError(
                f"{folder} holds {', '.join(taken)}, which a study would overwrite. {error} "
                "Pass another --out."
            ) from error
