"""Where Optuna keeps a tuning study: a journal in its folder, or a database that workers share."""

import functools
import json
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

import sqlalchemy.exc
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from nrmsprop_bench import console
from nrmsprop_bench.disk import output
from nrmsprop_bench.errors import UserError

P = ParamSpec("P")
T = TypeVar("T")

_CONNECT_ATTEMPTS = 4
_SECONDS_TO_RECONNECT = 120


def journal(folder: Path, opened: Callable[[BaseStorage], T]) -> T:
    """The folder's journal, `opened`. The records fill it again, so a damaged one is set aside."""
    path = folder / output.JOURNAL
    # We hold the folder's lock, so a lock or half a line here is from a process that died.
    Path(f"{path}.lock").unlink(missing_ok=True)
    if path.exists():
        content = path.read_bytes()
        try:
            if content and not content.endswith(b"\n"):
                with path.open("r+b") as file:
                    file.truncate(content.rindex(b"\n") + 1)
            with path.open("rb") as file:
                for line in file:  # Optuna overlooks a bad last line, then appends after it.
                    json.loads(line)
            return opened(_journal(path))
        except Exception:  # Replaying a journal can fail in any way.
            aside = path.rename(f"{path}.damaged-{uuid.uuid4().hex[:8]}")
            console.say(f"{path} is damaged, and is now {aside.name}. The records replace it.")
    return opened(_journal(path))


def _journal(path: Path) -> BaseStorage:
    # The default lock is a symbolic link, which Windows does not let users make.
    return JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path))))


def database(url: str) -> BaseStorage:
    for attempt in range(1, _CONNECT_ATTEMPTS + 1):
        try:
            return RDBStorage(url, engine_kwargs={"pool_pre_ping": True})
        except ImportError as error:
            driver = getattr(error.__cause__, "name", None) or error.name
            raise UserError(f"--storage needs the database driver {driver}. Install it.") from error
        except Exception as error:
            # Workers that start together race to create the tables, and the losers must retry.
            if attempt == _CONNECT_ATTEMPTS:
                raise UserError(
                    f"Cannot open the database of --storage: {_cause(error)}"
                ) from error
            time.sleep(0.5 * attempt)
    raise AssertionError


def reconnecting(action: Callable[P, T]) -> Callable[P, T]:
    """Repeats an action while the database is away. It must be safe to repeat."""

    @functools.wraps(action)
    def repeated(*args: P.args, **kwargs: P.kwargs) -> T:
        deadline = time.monotonic() + _SECONDS_TO_RECONNECT
        while True:
            try:
                return action(*args, **kwargs)
            except (StorageInternalError, sqlalchemy.exc.DBAPIError) as error:
                if time.monotonic() > deadline:
                    raise UserError(
                        f"Lost the database of --storage: {_cause(error.__cause__ or error)}. "
                        "Finished runs are kept. Run the same command to go on."
                    ) from error
                time.sleep(1)

    return repeated


def _cause(error: BaseException) -> str:
    return str(error).partition("\n")[0]
