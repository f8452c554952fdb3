"""The track of an eye that is free to blink, before a fixed or a hand-held camera."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams.track import EYE_LOST, UNCLEAR, Columns, Track, clear_measurements
from napari_pupil.reactions import Trace
from napari_pupil.reflex import Curve
from napari_pupil.reflex.blinks import find_blinks, find_spikes
from napari_pupil.reflex.curve import View
from napari_pupil.signals import frame_step, odd_window, running_percentile
from napari_pupil.storage.records import DISCS, DiscName

# A picture below this share of its usual brightness is a camera that has gone dark, not a blink.
_DARK = 0.3
# Long enough to steady the limbus, and short against the sway of a hand.
_LIMBUS_WINDOW_S = 0.3
# A pupil that can be seen at all is seen in most frames of this time.
_SEEN_WINDOW_S = 1.0
# A hand moves the eye across the picture too, so a glance must be this many times as large.
_SWAY = 3
_USUAL_RATIO = 0.45


class BlinkingTrack(Track):
    """Blinks and impossible jumps lose their measurements, unless a person drew or checked them."""

    discs: ClassVar[tuple[DiscName, ...]] = ("pupil",)

    def _measure(self) -> Columns:
        columns, sources = super()._measure(), self._sources
        times, status, reason = columns["time_s"], columns["status"], columns["reason"]
        scenes = sources.predictions.scenes(self.eye_index)[self.frames]
        brightness, cover, glints = scenes.astype(float).T
        # A correction is no movement of the eye, so blinks are found in the predictions.
        by_hand, (x, y, diameters) = self.is_by_hand, self._predicted[:, 1:4].astype(float).T

        spike = find_spikes(times, diameters) & ~by_hand
        status[spike], reason[spike] = "missing", "impossible jump"

        known = brightness[~np.isnan(brightness)]
        dark = brightness < _DARK * (np.median(known) if len(known) else 0)
        lost = (reason.isin(EYE_LOST) | (by_hand & np.isnan(x))) & ~spike & ~dark
        view = View.from_columns(columns | {"pupil_x_px": x, "pupil_y_px": y})
        blink, hidden = find_blinks(times, lost, np.where(dark, 0, cover), view.x + 1j * view.y)
        hidden &= ~by_hand
        status[hidden], reason[hidden] = "missing", "no eye found"
        for marked in sources.edits.marked("blink"):
            blink |= (marked.start_frame <= self.frames) & (self.frames <= marked.end_frame)
        blink &= ~by_hand
        status[blink], reason[blink] = "blink", ""

        clear_measurements(columns, blink | spike | hidden)
        scene = {"lid_cover": cover, "brightness": brightness, "glint_percent": glints}
        return columns | {name: values.round(3) for name, values in scene.items()}

    @property
    def usable(self) -> NDArray:
        """For each sample, whether it has a pupil. The limbus need not be in view."""
        return self.measured[self.frames]

    @property
    def relative_sizes(self) -> NDArray:
        """The pupil's size in each frame, with its median taken for a usual pupil / limbus."""
        diameters = pd.Series(self.per_frame(self.diameters_px))
        return (_USUAL_RATIO * diameters / diameters.median()).to_numpy()

    @property
    def diameters_px(self) -> NDArray:
        """The pupil's diameter in each sample."""
        return np.asarray(self.columns["pupil_diameter_px"])

    def curve(self, mm_per_px: float | None = None) -> Curve:
        """Return the pupil's diameter over time: in pixels, or in millimetres with a scale."""
        if mm_per_px is None:
            return self._curve_px
        return self._curve_of(np.round(self.diameters_px * mm_per_px, 4))

    @cached_property
    def _curve_px(self) -> Curve:
        return self._curve_of(self.diameters_px)

    def _curve_of(self, sizes: NDArray) -> Curve:
        trace = self.trace
        return Curve.from_arrays(
            trace.times, sizes, blink=trace.blink, excluded=trace.excluded, view=self._view()
        )

    def _view(self) -> View:
        return View.from_columns(self.columns)

    def filtered_columns(self) -> Columns:
        """Return the smoothed diameter, and where it bridges a blink or a gap."""
        return {
            "pupil_diameter_filtered_px": self.per_frame(self._curve_px.filtered.round(3)),
            "bridged": self.per_frame(self._curve_px.bridged, False),
        }


def _running_median(values: NDArray, times: NDArray, window_s: float) -> NDArray:
    """Filter over as many values as there are frames in `window_s`, at the rate of `times`."""
    return running_percentile(values, odd_window(window_s / frame_step(times), most=301))


class HandHeldTrack(BlinkingTrack):
    """Its sizes are pupil / limbus, times the median limbus, so that distance makes no reflex."""

    discs = DISCS

    def _measure(self) -> Columns:
        """Discard a pupil that shows only briefly, since it is a glint or a reflection."""
        columns = super()._measure()
        status, reason = columns["status"], columns["reason"]
        is_seen = ~np.isnan(self._predicted[:, 3])
        is_open = is_seen | (reason == UNCLEAR)
        if is_open.sum() > 1:
            is_guess = is_seen & ~self.is_by_hand & (status != "blink")
            usually = _running_median(is_seen[is_open] * 1.0, columns["time_s"], _SEEN_WINDOW_S)
            is_guess[is_open] &= usually < 0.5
            status[is_guess], reason[is_guess] = "missing", UNCLEAR
            clear_measurements(columns, is_guess)
        return columns

    @cached_property
    def _to_usual_distance(self) -> NDArray:
        limbus = self.columns["limbus_diameter_px"]
        known, factors = ~np.isnan(limbus), np.full(len(limbus), np.nan)
        if known.sum() > 1:
            steady = _running_median(limbus[known], self.times, _LIMBUS_WINDOW_S)
            usual = pd.Series(limbus[~self.columns["excluded"]]).median()
            factors[known] = usual / steady
        return factors

    @property
    def diameters_px(self) -> NDArray:
        """The pupil's diameter in each sample, as it would be at the camera's usual distance."""
        return np.round(super().diameters_px * self._to_usual_distance, 3)

    def _view(self) -> View:
        """Allow for the camera's sway. The sizes do not depend on the limbus's own."""
        view = super()._view()
        return replace(view, x=view.x / _SWAY, y=view.y / _SWAY, limbus=view.limbus * np.nan)

    @cached_property
    def trace(self) -> Trace:
        """The samples as detectors see them."""
        return replace(super().trace, pupil_diameter=self.diameters_px)
