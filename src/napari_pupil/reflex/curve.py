"""The size of one pupil over time, smoothed just enough to be differentiated."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from napari_pupil.reflex.blinks import find_dips
from napari_pupil.signals import even_grid, odd_window, runs, savitzky_golay

# Seven samples at 30 Hz. A surgical low-pass would erase a reflex.
_WINDOW_S = 7 / 30
# A blink or gap up to this long is interpolated.
BRIDGED_S = 0.6
# A gap up to this long counts as measured.
_HARMLESS_S = 0.11
# The values of `Curve.support`, from the best to the worst.
MEASURED, BRIDGED_BLINK, BRIDGED_GAP, BLINK, GAP, EXCLUDED = range(6)
# From below a pinpoint pupil to nearly the whole cornea.
_SMALLEST_MM, _LARGEST_MM = 0.8, 11.0


VIEW_COLUMNS = (
    *("pupil_x_px", "pupil_y_px", "pupil_diameter_px", "pupil_minor_px"),
    *("limbus_diameter_px", "confidence"),
)
_LIMBUS_PER_PUPIL = 2.8


@dataclass(frozen=True)
class View:
    """What a video shows of the eye in each sample, besides the pupil's size. NaN if unknown."""

    x: NDArray  # the pupil's centre, in widths of the eye
    y: NDArray
    roundness: NDArray  # the pupil's minor / major axis
    limbus: NDArray
    confidence: NDArray

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any] | pd.DataFrame) -> "View":
        """Make it from the `VIEW_COLUMNS` of ``measurements.csv``."""
        x, y, major, minor, limbus, confidence = (np.array(columns[n], float) for n in VIEW_COLUMNS)
        width = (
            np.nan_to_num(pd.Series(limbus).median())
            or _LIMBUS_PER_PUPIL * pd.Series(major).median()
        )
        return cls(x / width, y / width, minor / major, limbus, confidence)


@dataclass(frozen=True)
class Curve:
    """One pupil's samples, and their smoothed values on an even time grid.

    The fields are the arguments of `from_arrays`. `size`, `velocity`, `acceleration` and `support`
    have one value for each of `times`, which is the even grid.
    """

    frame_times: NDArray
    sizes: NDArray
    blink: NDArray
    excluded: NDArray
    view: View | None = None

    @classmethod
    def from_arrays(
        cls,
        times: NDArray,
        sizes: NDArray,
        *,
        blink: NDArray | None = None,
        excluded: NDArray | None = None,
        view: View | None = None,
    ) -> "Curve":
        """Make a curve from one eye's diameters. Without `blink`, dips and zeros are blinks."""
        blink = find_dips(times, sizes) if blink is None else blink
        excluded = np.zeros(len(times), bool) if excluded is None else excluded
        return cls(times, np.where(sizes > 0, sizes, np.nan), blink, excluded, view)

    @classmethod
    def from_table(cls, table: pd.DataFrame, column: str) -> "Curve":
        """Make a curve from `time_s`, a column of sizes, and what else it has of our columns."""
        blank = pd.Series("", table.index)
        status = table.get("status", blank)
        return cls.from_arrays(
            table["time_s"].to_numpy(float),
            np.where(status == "missing", np.nan, table[column].to_numpy(float)),
            blink=None if (status == "").all() else (status == "blink").to_numpy(),
            excluded=(table.get("excluded", blank) == 1).to_numpy(),
            view=View.from_columns(table) if set(VIEW_COLUMNS) <= set(table) else None,
        )

    @cached_property
    def _known(self) -> NDArray:
        return (self.sizes > 0) & ~self.blink & ~self.excluded

    @property
    def usable_sizes(self) -> NDArray:
        """The measured sizes outside blinks and exclusions."""
        return self.sizes[self._known]

    @cached_property
    def times(self) -> NDArray:
        """The even time grid."""
        return even_grid(self.frame_times) if len(self.frame_times) > 1 else self.frame_times

    @property
    def step(self) -> float:
        """The spacing of the grid, in seconds."""
        return float(self.times[1] - self.times[0]) if len(self.times) > 1 else 1.0

    @cached_property
    def unsmoothed(self) -> NDArray:
        """The usable sizes, interpolated linearly onto the grid."""
        return np.interp(self.times, self.frame_times[self._known], self.usable_sizes)

    def _smoothed(self, derivative: int) -> NDArray:
        window = odd_window(_WINDOW_S / self.step - 1, 3)
        if self._known.sum() < window:
            return np.full(len(self.times), np.nan)
        return savitzky_golay(self.unsmoothed, window, derivative, self.step)

    @cached_property
    def size(self) -> NDArray:
        """The smoothed size, which is all NaN if too few samples are measured."""
        return self._smoothed(0)

    @cached_property
    def velocity(self) -> NDArray:
        """The first derivative of the size, which is negative in a constriction."""
        return self._smoothed(1)

    @cached_property
    def acceleration(self) -> NDArray:
        """The second derivative of the size."""
        return self._smoothed(2)

    @cached_property
    def support(self) -> NDArray:
        """What each value on the grid is based on: one of `MEASURED` to `EXCLUDED`."""
        support = np.full(len(self.times), GAP)
        known = np.flatnonzero(self._known)
        if not len(known):
            return np.where(self._at_times(self.excluded), EXCLUDED, support)
        at = self.frame_times[known]
        before = (np.searchsorted(at, self.times + self.step / 4, "right") - 1).clip(0)
        after = np.searchsorted(at, self.times - self.step / 4).clip(max=len(at) - 1)
        span = np.maximum(at[after] - at[before] - self.step, 0)
        span[(self.times < at[0] - self.step / 2) | (self.times > at[-1] + self.step / 2)] = np.inf
        blink = self._at_times(self.blink)
        support[span <= BRIDGED_S] = BRIDGED_GAP
        support[span <= max(_HARMLESS_S, self.step / 2)] = MEASURED
        support[blink] = np.where(span[blink] <= BRIDGED_S, BRIDGED_BLINK, BLINK)
        support[self._at_times(self.excluded)] = EXCLUDED
        return support

    def _at_times(self, flags: NDArray) -> NDArray:
        return np.interp(self.times, self.frame_times, flags.astype(float)) > 0.5

    def between(self, start_s: float, end_s: float) -> slice:
        """Return the part of the grid from one time up to, but not including, another."""
        return slice(*np.searchsorted(self.times, np.array([start_s, end_s]) - 1e-6).tolist())

    @cached_property
    def filtered(self) -> NDArray:
        """The smoothed size at each sample, which is NaN in long blinks and gaps."""
        is_hidden = np.interp(self.frame_times, self.times, self.support >= BLINK) > 0.5
        return np.where(is_hidden, np.nan, np.interp(self.frame_times, self.times, self.size))

    @property
    def bridged(self) -> NDArray:
        """Flags for the samples that have a filtered size but no measurement."""
        return ~self._known & ~np.isnan(self.filtered)

    @property
    def blinks(self) -> list[tuple[int, int]]:
        """The index of each blink's first and last sample."""
        return [(start, stop - 1) for start, stop in runs(self.blink)]


def why_implausible(diameters_mm: ArrayLike) -> str:
    """Explain why diameters cannot be in millimetres, or return "". Outliers are ignored."""
    sizes = np.asarray(diameters_mm, float)
    sizes = sizes[sizes > 0]
    for size in np.percentile(sizes, [95, 5], method="nearest") if len(sizes) else ():
        if not _SMALLEST_MM <= size <= _LARGEST_MM:
            return (
                f"a pupil of {size:.3g} mm is not plausible ({_SMALLEST_MM:g} to {_LARGEST_MM:g} "
                "mm is), so check the unit or the scale"
            )
    return ""
