"""What users are told: errors, progress, and the wording of messages."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

Progress = Callable[[int, int], object]
"""Is called with how much is done and how much there is. It may raise to cancel."""


class PupilError(Exception):
    """Something the user can put right. The message is one line: the file, then the cause."""


class ComponentError(PupilError):
    """A model, preset, detector or frame is unusable. The message names it, not the recording."""


def error_message(problem: BaseException | str) -> str:
    """Turn an error into one line that names the file."""
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    return " ".join(str(problem).splitlines())


def first_fault(error: "ValidationError") -> str:
    """Name the first value that pydantic refused, and say why."""
    fault = error.errors()[0]
    return ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])


def count_of(number: int, singular: str, plural: str = "") -> str:
    """Write a number with its noun, such as "1 frame" or "2,000 frames"."""
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"
