"""The blinks, stimuli and light reflexes of an infrared analysis."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams.track import Track
from napari_pupil.reflex import (
    Curve,
    Reflex,
    Stimulus,
    measure_reflexes,
    reflex_table,
    stimulus_table,
)
from napari_pupil.reflex.comparison import (
    PupilDifference,
    Rapd,
    compare_pupils,
    describe_eyes,
    score_rapd,
)
from napari_pupil.reflex.light import find_light
from napari_pupil.reflex.stimuli import SIDES, Source
from napari_pupil.storage.records import Interval

SOURCES: dict[str, Source] = {
    "detection": "brightness",
    "imported": "imported",
    "protocol": "protocol",
}
# Before a constriction that no light is known for, this much is left out of its baseline.
_USUAL_LATENCY_S = 0.2


def stimulus_of(interval: Interval, times: NDArray) -> Stimulus:
    start, end = times[[interval.start_frame, interval.end_frame]].tolist()
    side = interval.name.casefold()
    return Stimulus(
        start + interval.start_offset_s,
        end + interval.end_offset_s,
        side if side in SIDES else "unknown",
        SOURCES.get(interval.origin, "hand"),
    )


class Pupillometry:
    def __init__(
        self, tracks: Sequence[Track], mm_per_px: Sequence[NDArray | float | None]
    ) -> None:
        self._tracks, self._settings = tracks, tracks[0].settings
        self._times = tracks[0].recording.times
        calibrated = all(scale is not None for scale in mm_per_px)
        self.unit = "mm" if calibrated else "px"
        self.curves = {
            track.name: Curve.from_table(track.measurements(scale), "pupil_diameter_mm")
            if calibrated
            else track.curve
            for track, scale in zip(tracks, mm_per_px, strict=True)
        }

    @cached_property
    def stimuli(self) -> list[Stimulus]:
        """Those that are stored, or if there is none, those in the picture's brightness."""
        stored = self._tracks[0].edits.marked("stimulus")
        if stored or not self._settings.find_light:
            return [stimulus_of(interval, self._times) for interval in stored]
        tables = [track.frame_table for track in self._tracks]
        return find_light(
            self._times,
            np.array([table["brightness"] for table in tables]),
            np.array(
                [t[["pupil_x_px", "pupil_y_px"]] / t["pupil_diameter_px"].median() for t in tables]
            ),
            np.any([table["status"] == "blink" for table in tables], axis=0),
            [track.name for track in self._tracks],
            [r.start_s for track in self._tracks for r in track.detection.reactions],
        )

    @cached_property
    def reflexes(self) -> list[Reflex]:
        return measure_reflexes(self.curves, self.stimuli or self._unlit())

    def _unlit(self) -> list[Stimulus]:
        """With no light known, each constriction is a trial, and both pupils' are the same one."""
        trials: list[Stimulus] = []
        found = (r for track in self._tracks for r in track.detection.reactions)
        for reaction in sorted(found, key=lambda r: r.start_s):
            if not trials or reaction.start_s > trials[-1].end_s:
                start = reaction.start_s - _USUAL_LATENCY_S
                trials.append(Stimulus(start, reaction.end_s, "unknown", "none"))
        return trials

    @cached_property
    def rapd(self) -> Rapd:
        return score_rapd(self.reflexes)

    @cached_property
    def pupil_difference(self) -> PupilDifference:
        return compare_pupils(self.reflexes)

    def findings(self, with_formula: bool = False) -> list[str]:
        return describe_eyes(self.reflexes, self.unit, with_formula)

    def tables(self) -> dict[str, pd.DataFrame]:
        reflexes = reflex_table(self.reflexes, self.unit)
        if self.unit == "mm":
            reflexes["calibration"] = str(self._settings.scale)
        blinks = pd.DataFrame(
            [
                (*self._times[[first, last]].round(6), first, last, name, curve.bridged[first])
                for name, curve in self.curves.items()
                for first, last in curve.blinks
            ],
            columns=["start_s", "end_s", "start_frame", "end_frame", "eye", "bridged"],
        )
        return {"stimuli": stimulus_table(self.stimuli), "reflexes": reflexes, "blinks": blinks}
