"""What a sample of a recording's frames shows about the number, place and size of its eyes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Survey:
    """The result of `Segmenter.survey`. The default says nothing, which suits a single eye."""

    eye_px: float | None = None
    """The approximate diameter of the limbus."""
    has_two_eyes: bool = False
    divide_x: int | None = None
    """The column midway between two eyes, if any frame showed two."""
