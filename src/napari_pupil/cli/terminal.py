"""Messages and progress bars."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress
from rich.console import Console

from napari_pupil.errors import Progress, error_message


def print_error(problem: Exception | str) -> None:
    """Print an error or a warning on stderr, as one line."""
    print(error_message(problem), file=sys.stderr)


def print_event(done: int, total: int, **details: object) -> None:
    """Print the progress as a line of JSON, for the viewer or another program to read."""
    print(json.dumps({"done": done, "total": total, **details}), flush=True)


class _WarningPrinter(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._printed:
            self._printed.add(message)
            print_error(message)


@contextmanager
def printing_warnings() -> Iterator[None]:
    """Print each warning that the package logs, once."""
    logger, printer = logging.getLogger("napari_pupil"), _WarningPrinter()
    logger.addHandler(printer)
    try:
        yield
    finally:
        logger.removeHandler(printer)


def print_renamed_files(paths: Iterable[Path]) -> None:
    """Say where the files that were in the way of an export are now."""
    for path in paths:
        print_error(f"{path}: the file that was in the way is kept under this name")


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Show a progress bar, and yield a function to call with the work done and the total."""
    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
