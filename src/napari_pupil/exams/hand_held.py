"""The light-reflex exam for a camera that moves, such as a phone."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams.blinking_track import BlinkingTrack
from napari_pupil.exams.light_reflex import LightReflexExam
from napari_pupil.reactions import Trace
from napari_pupil.signals import running_percentile

# Long enough to steady the limbus, and short against the sway of a hand.
_LIMBUS_WINDOW_S = 0.3


class HandHeldTrack(BlinkingTrack):
    """Its sizes are pupil / limbus, times the median limbus, so that distance makes no reflex."""

    @cached_property
    def _to_usual_distance(self) -> NDArray:
        limbus = self.columns["limbus_diameter_px"]
        known, factors = ~np.isnan(limbus), np.full(len(limbus), np.nan)
        if known.sum() > 1:
            window = 2 * round(_LIMBUS_WINDOW_S / np.median(np.diff(self.times)) / 2) + 1
            steady = running_percentile(limbus[known], min(window, 301))
            usual = pd.Series(limbus[~self.columns["excluded"]]).median()
            factors[known] = usual / steady
        return factors

    @property
    def diameters_px(self) -> NDArray:
        """The pupil's diameter in each sample, as it would be at the camera's usual distance."""
        return np.round(super().diameters_px * self._to_usual_distance, 3)

    @cached_property
    def trace(self) -> Trace:
        """The samples as detectors see them."""
        return replace(super().trace, pupil_diameter=self.diameters_px)


class HandHeldExam(LightReflexExam):
    """Light reflexes, measured against the limbus in the same frame."""

    needs_limbus = True
    track_type = HandHeldTrack

    def limbus_px(self, eye_index: int) -> float:
        """Return an eye's own median limbus, since a face may be turned toward the camera."""
        return self._median_limbus_px([self.tracks[eye_index]])
