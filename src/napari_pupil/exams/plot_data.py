"""What an exam gives to the viewer's plot and to the figures."""

from dataclasses import dataclass

from numpy.typing import NDArray


@dataclass(frozen=True)
class Line:
    """One curve over time."""

    label: str
    colour_key: str
    """What it shows: "pupil", "limbus", or a pupil's side ("right", "left" or "unknown")."""
    times: NDArray
    raw: NDArray
    filtered: NDArray | None = None


@dataclass(frozen=True)
class Plot:
    """The curves that share one axis."""

    axis_label: str
    lines: list[Line]
