"""One pupil's size over time, smoothed just enough to take its speed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from napari_pupil.reflex.blinks import find_dips
from napari_pupil.signals import even_grid, runs

# Seven samples at 30 Hz. A surgical low-pass would erase a reflex.
_WINDOW_S = 7 / 30
# A blink up to this long is bridged; a gap as short as the second harms nothing.
BRIDGED_S, _HARMLESS_S = 0.6, 0.11
# What each time of the grid rests on.
MEASURED, BRIDGED_BLINK, BRIDGED_GAP, BLINK, GAP, EXCLUDED = range(6)


@dataclass(frozen=True)
class Curve:
    frame_times: NDArray
    sizes: NDArray
    """The diameter in each frame; NaN where there is none."""
    blink: NDArray
    excluded: NDArray

    @classmethod
    def from_arrays(
        cls,
        times: NDArray,
        sizes: NDArray,
        *,
        blink: NDArray | None = None,
        excluded: NDArray | None = None,
    ) -> "Curve":
        """Make a curve from one eye's own samples.

        Parameters
        ----------
        times
            The sample times in seconds, in ascending order. The other eye may have other times.
        sizes
            The pupil's diameters, NaN where there is none.
        blink
            Flags for the samples in blinks. If None, blinks are found from dips in the sizes.
        excluded
            Flags for the samples that must not be used.
        """
        blink = find_dips(times, sizes) if blink is None else blink
        return cls(
            times, sizes, blink, np.zeros(len(times), bool) if excluded is None else excluded
        )

    @classmethod
    def from_table(cls, table: pd.DataFrame, column: str) -> "Curve":
        """Make a curve from `time_s`, a column of sizes, and `status` and `excluded` if present."""
        blank = pd.Series("", table.index)
        status = table.get("status", blank)
        return cls.from_arrays(
            table["time_s"].to_numpy(float),
            np.where(status == "missing", np.nan, table[column].to_numpy(float)),
            blink=None if (status == "").all() else (status == "blink").to_numpy(),
            excluded=(table.get("excluded", blank) == 1).to_numpy(),
        )

    @cached_property
    def _known(self) -> NDArray:
        return (self.sizes > 0) & ~self.blink & ~self.excluded

    @cached_property
    def times(self) -> NDArray:
        return even_grid(self.frame_times) if len(self.frame_times) > 1 else self.frame_times

    @property
    def step(self) -> float:
        return float(self.times[1] - self.times[0]) if len(self.times) > 1 else 1.0

    def _smoothed(self, derivative: int) -> NDArray:
        window = max(2 * round((_WINDOW_S / self.step - 1) / 2) + 1, 3)
        if self._known.sum() < window:
            return np.full(len(self.times), np.nan)
        even = np.interp(self.times, self.frame_times[self._known], self.sizes[self._known])
        return scipy.signal.savgol_filter(even, window, 2, derivative, self.step, mode="nearest")

    @cached_property
    def size(self) -> NDArray:
        return self._smoothed(0)

    @cached_property
    def velocity(self) -> NDArray:
        return self._smoothed(1)

    @cached_property
    def acceleration(self) -> NDArray:
        return self._smoothed(2)

    @cached_property
    def support(self) -> NDArray:
        """For each time of the grid, one of `MEASURED` to `EXCLUDED`."""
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
        """The times of the grid from one time up to another."""
        return slice(*np.searchsorted(self.times, np.array([start_s, end_s]) - 1e-6).tolist())

    @cached_property
    def filtered(self) -> NDArray:
        """The smoothed size in each frame, across short blinks and gaps but not long ones."""
        usable = ~self._at_frames(self.support >= BLINK)
        return np.where(usable, np.interp(self.frame_times, self.times, self.size), np.nan)

    def _at_frames(self, flags: NDArray) -> NDArray:
        return np.interp(self.frame_times, self.times, flags.astype(float)) > 0.5

    @property
    def bridged(self) -> NDArray:
        """The frames that have a filtered size and no measurement."""
        return ~self._known & ~np.isnan(self.filtered)

    @property
    def blinks(self) -> list[tuple[int, int]]:
        """Each blink's first and last frame."""
        return [(start, stop - 1) for start, stop in runs(self.blink)]
