"""The light-reflex exam: blinks, stimuli, each pupil's reflexes, and comparing the eyes."""

import math
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams.blinking_track import BlinkingTrack
from napari_pupil.exams.endpoints import EndpointOptions, Row, with_reasons
from napari_pupil.exams.exam import Exam
from napari_pupil.exams.plot_data import Line, Plot
from napari_pupil.exams.stimuli import stimulus_of, trials_at_constrictions
from napari_pupil.reflex import (
    Curve,
    Reflex,
    Stimulus,
    measure_reflexes,
    reflex_table,
    stimulus_table,
)
from napari_pupil.reflex.comparison import (
    RAPD_FORMULA,
    PupilDifference,
    Rapd,
    compare_pupils,
    describe_eyes,
    score_rapd,
)
from napari_pupil.reflex.light import find_light
from napari_pupil.reflex.trials import Aligned, align_trials
from napari_pupil.wording import count_of

# The values that are averaged over trials, and each one's column. Recordings with and without a
# scale share a table, so a column's name has its unit.
_MEAN_COLUMNS = {
    "baseline": "baseline_{unit}",
    "minimum": "minimum_{unit}",
    "amplitude": "amplitude_{unit}",
    "max_constriction_velocity": "max_constriction_velocity_{unit}_per_s",
    "amplitude_percent": "amplitude_percent",
    "latency_s": "latency_s",
    "t75_s": "t75_s",
}


class LightReflexExam(Exam):
    """One eye or two before a fixed camera, with lights shone into them."""

    name = "light_reflex"
    title = "Light reflexes"
    tabs = ("reflex",)
    max_eyes = 2
    needs_limbus = False
    least_roundness = 0.44  # These cameras often look from the side.
    track_type = BlinkingTrack
    tracks: list[Any]

    def limbus_px(self, eye_index: int) -> float:
        """Return the median limbus diameter, since the camera's scale does not change."""
        # One camera has one scale: two would turn the limbus's error into unequal pupils.
        tracks = [self.tracks[eye_index]] if self.recording.paired else self.tracks
        limbi = (pd.Series(t.columns["limbus_diameter_px"][~t.trace.excluded]) for t in tracks)
        return float(pd.Series([diameters.median() for diameters in limbi]).mean())

    @cached_property
    def unit(self) -> str:
        """The unit of sizes: "mm" if there is a scale, else "px"."""
        return "px" if self.mm_per_px(0) is None else "mm"

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """Each pupil's diameter over time, in `unit`, by the eye's side."""
        return {track.name: track.curve(self.mm_per_px(track.eye_index)) for track in self.tracks}

    @cached_property
    def stimuli(self) -> list[Stimulus]:
        """The stored stimuli or, if there are none, those found in the picture's brightness."""
        times, stored = self.recording.times, self.edits.marked("stimulus")
        if stored or not self.settings.find_light:
            return [stimulus_of(interval, times) for interval in stored]
        brightness, gaze = [], []
        for track in self.tracks:
            columns = track.columns
            nearest = np.rint(np.interp(times, track.times, np.arange(len(track.times)))).astype(
                int
            )
            centres = np.column_stack([columns["pupil_x_px"], columns["pupil_y_px"]])
            brightness.append(columns["brightness"][nearest])
            gaze.append(centres[nearest] / pd.Series(columns["pupil_diameter_px"]).median())
        return find_light(
            times,
            np.array(brightness),
            np.array(gaze),
            self.blink_frames,
            [track.name for track in self.tracks],
            [reaction.start_s for track in self.tracks for reaction in track.detection.reactions],
        )

    @cached_property
    def reflexes(self) -> list[Reflex]:
        """Each pupil's response to each stimulus, or each constriction if no light is known."""
        found = [reaction for track in self.tracks for reaction in track.detection.reactions]
        rejected = {
            track.name: [
                (reaction.start_s, reaction.end_s)
                for reaction in set(track.detection.reactions) - set(track.counted_reactions)
            ]
            for track in self.tracks
        }
        stimuli = self.stimuli
        if not stimuli:
            # Such a trial is nothing but its constriction, so it goes with it in both eyes.
            stimuli = trials_at_constrictions(found)
            rejected = {side: list(chain(*rejected.values())) for side in rejected}
        return measure_reflexes(self.curves, stimuli, unit=self.unit, rejected=rejected)

    @cached_property
    def rapd(self) -> Rapd:
        """The relative afferent pupillary defect."""
        return score_rapd(self.reflexes)

    @cached_property
    def pupil_difference(self) -> PupilDifference:
        """How the two pupils differ under the same light."""
        return compare_pupils(self.reflexes)

    def aligned_trials(self) -> tuple[NDArray, dict[tuple[str, str], Aligned]]:
        """Return the times from the onset, and the usable trials by lit eye and measured eye."""
        return align_trials(self.curves, self.reflexes)

    def findings(self, with_formula: bool = False) -> list[str]:
        """Describe the RAPD and the difference between the pupils."""
        return describe_eyes(self.reflexes, self.unit, with_formula)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables of stimuli, reflexes and blinks."""
        reflexes = reflex_table(self.reflexes, self.unit)
        if self.unit == "mm":
            reflexes["calibration"] = str(self.settings.scale)
        blinks = pd.DataFrame(
            [
                (*track.trace.interval(first, last), track.name, curve.bridged[first])
                for track, curve in zip(self.tracks, self.curves.values(), strict=True)
                for first, last in curve.blinks
            ],
            columns=["start_s", "end_s", "start_frame", "end_frame", "eye", "bridged"],
        )
        return {"stimuli": stimulus_table(self.stimuli), "reflexes": reflexes, "blinks": blinks}

    def endpoints(self, options: EndpointOptions) -> tuple[Row, dict[str, pd.DataFrame]]:
        """Return each pupil's means over its usable trials, and the comparison of the eyes."""
        tables = {"reflexes": self.tables()["reflexes"]}
        measured = np.concatenate([track.usable[~track.trace.excluded] for track in self.tracks])
        row: Row = {"measured_share": measured.mean() if measured.size else math.nan}
        row["unit"] = self.unit
        if not self.predictions.analysed.all():
            return with_reasons(row, ["the analysis is not finished"]), tables
        usable = tables["reflexes"][~tables["reflexes"]["excluded"].astype(bool)]
        row |= {"stimuli": len(self.stimuli), "reflexes": len(usable)}
        row["reflexes_excluded"] = len(self.reflexes) - len(usable)
        has_two_eyes = len(self.curves) == 2
        for side, curve in self.curves.items():
            own, prefix = usable[usable["eye"] == side], f"{side}_" if has_two_eyes else ""
            row[f"{prefix}blinks"] = len(curve.blinks)
            for value, column in _MEAN_COLUMNS.items():
                row[prefix + column.format(unit=self.unit)] = float(own[value].astype(float).mean())
        if has_two_eyes or self.rapd.pairs:
            row |= {f"rapd_{name}": value for name, value in vars(self.rapd).items()}
        if has_two_eyes:
            row[f"right_minus_left_{self.unit}"] = self.pupil_difference.baseline
            row["left_to_right_amplitude"] = self.pupil_difference.amplitude_ratio
            row["slower_pupil"] = self.pupil_difference.slower_pupil
        lacking = [name for name in ("latency_s", "t75_s") if usable[name].isna().all()]
        reasons = [f"{name}: no trial has one; reflexes.csv says why" for name in lacking]
        return with_reasons(row, reasons if len(usable) else ["no usable reflex"]), tables

    def summary(self) -> dict[str, Any]:
        """Return the counts of blinks and stimuli, and the comparison of the eyes."""
        return {
            "blinks": {side: len(curve.blinks) for side, curve in self.curves.items()},
            "stimuli": len(self.stimuli),
            "unit": self.unit,
            "rapd": vars(self.rapd) | {"formula": RAPD_FORMULA},
            "pupil_difference": vars(self.pupil_difference),
        }

    def messages(self) -> list[str]:
        """Say if there is no latency."""
        if self.stimuli:
            return []
        return [
            "No light was found, so reflexes are timed from the constrictions and have no "
            "latency. Import the stimuli, or give a protocol."
        ]

    def plots(self) -> dict[str, Plot]:
        """Return each pupil's diameter."""
        lines = [
            Line(f"{side} pupil".removeprefix("unknown "), side, track.times, c.sizes, c.filtered)
            for track, (side, c) in zip(self.tracks, self.curves.items(), strict=True)
        ]
        return {"Diameters": Plot(f"pupil diameter ({self.unit})", lines)}

    def overview(self) -> list[tuple[NDArray, NDArray]]:
        """Return each pupil's smoothed diameter."""
        return [(track.times, self.curves[track.name].filtered) for track in self.tracks]

    def headline_counts(self) -> list[str]:
        """Return the numbers of blinks, stimuli and usable reflexes."""
        usable = sum(not reflex.excluded for reflex in self.reflexes)
        return [
            count_of(max(len(curve.blinks) for curve in self.curves.values()), "blink"),
            count_of(len(self.stimuli), "stimulus", "stimuli"),
            count_of(usable, "usable reflex", "usable reflexes"),
        ]

    @classmethod
    def main_endpoints(cls, rows: pd.DataFrame) -> list[str]:
        """Choose the RAPD score, and each pupil's baseline, amplitude and latency."""
        values = ("baseline_mm", "amplitude_percent", "latency_s")
        return ["rapd_score", *(side + v for v in values for side in ("", "right_", "left_"))]
