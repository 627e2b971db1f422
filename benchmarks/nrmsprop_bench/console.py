"""Output for people: bars on a terminal, plain lines in a log."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import rich.box
import rich.console
import rich.progress
import rich.table

T = TypeVar("T")

# Users' names pass through here, so nothing is read as markup.
_console = rich.console.Console(markup=False, emoji=False, highlight=False)


def say(line: str) -> None:
    _console.print(line, soft_wrap=True)


@contextmanager
def silenced(quiet: bool = True) -> Iterator[None]:
    before = _console.quiet
    _console.quiet = before or quiet
    try:
        yield
    finally:
        _console.quiet = before


def progress(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
        console=_console,
        transient=True,
        refresh_per_second=4,
    )
    if not _console.is_terminal:
        yield from items
        return
    with bar:
        yield from bar.track(items, total, description=label)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = (rich.table.Column(title, overflow="fold") for title in header)
    table = rich.table.Table(*columns, box=rich.box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    if not _console.is_terminal:
        _console.width = 200
    _console.print(table)
