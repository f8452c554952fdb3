"""The measurements of one eye over time, as detectors see them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.signals import runs

REQUIRED_COLUMNS = ("time_s", "pupil_width_px", "limbus_width_px")
NUMBER_COLUMNS = (
    *REQUIRED_COLUMNS,
    "frame",
    "part",
    "confidence",
    "pupil_limbus_ratio",
    "mean_diameter_ratio",
)
FLAG_COLUMNS = ("pupil_inside_limbus", "excluded")


@dataclass(frozen=True)
class Trace:
    """Arrays with one value per frame, in order of time."""

    frames: NDArray
    times: NDArray
    pupil_width: NDArray
    limbus_width: NDArray
    ratio: NDArray
    """Pupil / limbus, from the steadiest measure that the table has."""
    confidence: NDArray
    valid: NDArray
    """Sokolova's rule: there is a pupil and an iris, and the pupil's box is inside the iris's."""
    excluded: NDArray
    part: NDArray
    """Which file of a joined recording the frame is in."""

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> "Trace":
        """From the columns of `measurements.csv`, of which only `REQUIRED_COLUMNS` are needed."""

        def column(name: str, default: NDArray | float) -> NDArray:
            values = table[name].to_numpy(float) if name in table else np.full(len(table), np.nan)
            return np.where(np.isnan(values), default, values)

        times, pupil, limbus = (table[name].to_numpy(float) for name in REQUIRED_COLUMNS)
        valid = (pupil > 0) & (limbus >= pupil) & (column("pupil_inside_limbus", 1) > 0)
        if "status" in table:
            valid &= ~table["status"].isin(["missing", "blink"]).to_numpy()
        ratio = column("pupil_limbus_ratio", pupil / np.where(valid, limbus, np.nan))
        return cls(
            frames=column("frame", np.arange(len(table))).astype(int),
            times=times,
            pupil_width=pupil,
            limbus_width=limbus,
            ratio=column("mean_diameter_ratio", ratio),
            confidence=column("confidence", 1),
            valid=valid,
            excluded=column("excluded", 0) > 0,
            part=column("part", 1),
        )

    def __getitem__(self, part: slice) -> "Trace":
        return Trace(*(getattr(self, field.name)[part] for field in fields(self)))

    @property
    def duration_s(self) -> float:
        return float(self.times[-1] - self.times[0])

    def change(self, first: int, last: int) -> float:
        """How pupil / limbus differs between the 0.3 s up to one frame and those from another."""
        start, stop = np.searchsorted(self.times, [self.times[first] - 0.3, self.times[last] + 0.3])
        before, after = (
            self.ratio[side][self.valid[side]]
            for side in (slice(start, first + 1), slice(last, stop))
        )
        return float(np.median(after) - np.median(before)) if len(before) and len(after) else np.nan

    def included_parts(self) -> Iterator[slice]:
        """The stretches between exclusions and joins. No detector looks from one into the next."""
        for start, stop in runs(~self.excluded):
            joins = (start + 1 + np.flatnonzero(np.diff(self.part[start:stop]))).tolist()
            yield from map(slice, [start, *joins], [*joins, stop])
