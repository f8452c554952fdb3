"""What detectors find."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.reactions.settings import Direction, Strength


@dataclass(frozen=True)
class Reaction:
    """Both frames are inside the interval, and the times are theirs."""

    start_s: float
    end_s: float
    start_frame: int
    end_frame: int
    direction: Direction
    size: float
    """The change in pupil / limbus, without its sign."""
    strength: Strength
    unclear: bool
    peak_speed_per_s: float = math.nan
    score: float = math.nan

    @property
    def change(self) -> float:
        """The size, negative for a constriction."""
        return -self.size if self.direction == "constriction" else self.size


@dataclass(frozen=True)
class Narrowing:
    """A slow fall in pupil / limbus by `size`, beyond any reactions during it."""

    start_s: float
    end_s: float
    start_frame: int
    end_frame: int
    size: float


@dataclass(frozen=True)
class Detection:
    reactions: list[Reaction]
    pupil_filtered: NDArray
    limbus_filtered: NDArray
    """Widths, one per frame; NaN where there was nothing to filter."""
    message: str = ""
    """Why the detector could not look at the trace, or at part of it."""
    narrowings: Sequence[Narrowing] = ()

    @property
    def searched(self) -> bool:
        """Whether no reactions means that there are none, rather than that nothing is known."""
        return not np.isnan(self.pupil_filtered).all()


def reaction_table(reactions: Sequence[Reaction], eye: str) -> pd.DataFrame:
    names = [field.name for field in fields(Reaction)]
    table = pd.DataFrame([vars(reaction) for reaction in reactions], columns=names)
    table.insert(names.index("direction"), "eye", eye)
    return table.round({"size": 5, "peak_speed_per_s": 4, "score": 2})
