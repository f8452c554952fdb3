"""One eye of an analysis through all its frames: measurements, trace and detections."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams.anchors import CorrectedFrames
from napari_pupil.exams.counting import detections_count, excluded_frames, verdict_names
from napari_pupil.geometry.eye import expected_error
from napari_pupil.reactions import Detection, Reaction, Trace, detect, reaction_table
from napari_pupil.reactions.trace import BREAK_REASONS, CUT_REASON, JUMP_REASON
from napari_pupil.storage.human_edits import HumanEdits
from napari_pupil.storage.measures import (
    ALIGNED,
    CUT,
    JUMP,
    OUT_OF_FRAME,
    ROW_LENGTH,
    measure_columns,
)
from napari_pupil.storage.predictions import Predictions
from napari_pupil.storage.recording import Recording
from napari_pupil.storage.records import DERIVED_KINDS, DISCS, Correction, DiscName
from napari_pupil.storage.settings import Settings

STATUSES = ("measured", "corrected", "tracked", "interpolated", "blink", "missing")
UNCLEAR = "pupil not seen clearly"
EYE_LOST = ("no eye found", "marked as no eye", JUMP_REASON, UNCLEAR)
NO_OWN_FRAME = "no new frame from this camera"
FROZEN, CUT_OFF = "frozen picture", "eye partly out of the frame"
REASONS = (
    *("", "not analysed", "unreadable frame"),
    *(*EYE_LOST, NO_OWN_FRAME, CUT_REASON, FROZEN, CUT_OFF),
)
_STATUS_OF_CORRECTION = {"checked": "measured", "no_eye": "missing"}

Columns = dict[str, Any]


def clear_measurements(columns: Columns, samples: NDArray) -> None:
    """Empty the sizes, positions and confidence of the flagged samples, in place."""
    for name, nothing in measure_columns(np.full((1, ROW_LENGTH), np.nan)).items():
        columns[name][samples] = nothing[0]


@dataclass(frozen=True)
class Sources:
    """Everything that results are derived from."""

    recording: Recording
    settings: Settings
    predictions: Predictions
    edits: HumanEdits

    def corrected_frames(self, eye_index: int) -> CorrectedFrames:
        """Lay the corrections of one eye over its predictions."""
        return CorrectedFrames(self.recording, self.predictions, self.edits, eye_index)

    def uncorrected(self) -> "Sources":
        """Return the same without any outline that people drew, checked or carried."""
        edits = copy.copy(self.edits)
        edits.corrections = {k: c for k, c in edits.corrections.items() if c.kind == "no_eye"}
        edits.carries = {}
        return replace(self, edits=edits)


class Track:
    """One eye. Everything is derived on first use, and an analysis makes new tracks as it changes.

    `columns`, `trace` and `detection` have a value for each of the eye's own samples, and
    `frame_table`, `measured` and `excluded` have one for each frame of the recording. These differ
    only for an eye whose own camera is slower than the other eye's.

    Attributes
    ----------
    eye_index
        0, or 1 for the eye on the picture's right.
    name
        "right", "left" or "unknown".
    frames, times
        The frame that each sample is in, and the time at which it was taken.
    """

    discs: ClassVar[tuple[DiscName, ...]] = DISCS
    """The discs without which a frame is of no use."""

    def __init__(self, sources: Sources, eye_index: int, name: str, exam_name: str) -> None:
        self._sources, self._exam_name = sources, exam_name
        self.eye_index, self.name = eye_index, name
        self.frames, self.times = sources.recording.samples(eye_index)
        self.excluded = excluded_frames(sources.edits, len(sources.recording.times))
        self._predicted = sources.predictions.rows(eye_index)[self.frames]
        self._corrected = sources.corrected_frames(eye_index)
        self._uncorrected_sources = sources.uncorrected()
        self._uncorrected: Track | None = None
        self.columns = self._measure()

    @property
    def uncorrected(self) -> "Track":
        """The track as the model measured it, which is this one if nobody corrected it."""
        if not self._corrected.has_outlines:
            return self
        self._uncorrected = self._uncorrected or type(self)(
            self._uncorrected_sources, self.eye_index, self.name, self._exam_name
        )
        return self._uncorrected

    def keep_uncorrected(self, earlier: "Track") -> None:
        """Take over the uncorrected track of one that differs only in people's outlines."""
        self._uncorrected = earlier._uncorrected

    def _corrections(self) -> dict[int, Correction]:
        """Return the corrections by sample. One made on a repeated picture goes to that picture."""
        by_frame = self._sources.edits.corrections_of(self.eye_index)
        if not by_frame or not len(self.frames):
            return {}
        frames = np.array(list(by_frame))
        samples = np.rint(np.interp(frames, self.frames, np.arange(len(self.frames)))).astype(int)
        nearest_last = np.argsort(-np.abs(self.frames[samples] - frames), kind="stable")
        return {int(samples[n]): by_frame[frames[n]] for n in nearest_last}

    def _measure(self) -> Columns:
        """Lay the corrections over the predictions, and compute each sample's columns."""
        recording, predictions = self._sources.recording, self._sources.predictions
        corrections, frames = self._corrections(), self.frames.copy()
        frames[list(corrections)] = [correction.frame for correction in corrections.values()]
        rows, flags = self._corrected.rows[frames], predictions.flags[self.eye_index, self.frames]
        found, is_carried = ~np.isnan(self._predicted[:, 1]), self._corrected.is_carried[frames]
        causes = {
            "": is_carried,
            "not analysed": ~predictions.analysed[self.frames],
            "unreadable frame": predictions.unreadable[self.frames],
            CUT_REASON: flags & CUT > 0,
            JUMP_REASON: flags & JUMP > 0,
            CUT_OFF: flags & OUT_OF_FRAME > 0,
            UNCLEAR: ~found & ~np.isnan(self._predicted[:, 0]),
            "no eye found": ~found,
        }
        reason = np.select(list(causes.values()), [REASONS.index(cause) for cause in causes])
        status = np.where(found, STATUSES.index("measured"), STATUSES.index("missing"))
        status[is_carried] = STATUSES.index("tracked")
        checked = np.zeros(len(rows), bool)
        aligned = (flags & ALIGNED > 0) | self._corrected.is_tracked[frames]
        for sample, correction in corrections.items():
            kind = correction.kind
            status[sample] = STATUSES.index(_STATUS_OF_CORRECTION.get(kind, kind))
            reason[sample] = REASONS.index("marked as no eye" if kind == "no_eye" else "")
            checked[sample] = kind not in DERIVED_KINDS
            aligned[sample] &= kind == "checked"
        rows[status == STATUSES.index("missing")] = np.nan
        parts = recording.parts
        return {
            "frame": self.frames,
            "time_s": self.times.round(6),
            "status": pd.Categorical.from_codes(status, pd.Index(STATUSES)),
            **measure_columns(rows),
            "checked": checked,
            "excluded": self.excluded[self.frames],
            "reason": pd.Categorical.from_codes(reason, pd.Index(REASONS)),
            **({"aligned": aligned} if predictions.flags.any() else {}),
            **({} if parts is None else {"part": parts}),
        }

    def per_frame(self, values: Any, fill: Any = np.nan) -> Any:
        """Spread one value for each sample over all frames, with `fill` between the samples."""
        if len(self.frames) == len(self.excluded):
            return values
        every_frame = values[np.zeros(len(self.excluded), int)]
        every_frame[:] = fill
        every_frame[self.frames] = values
        return every_frame

    @cached_property
    def frame_table(self) -> pd.DataFrame:
        """The measurements that are neither filtered nor calibrated. Do not change this table."""
        count = len(self.excluded)
        fills = {
            "frame": np.arange(count),
            "time_s": self._sources.recording.times.round(6),
            "status": "missing",
            "reason": NO_OWN_FRAME,
            "excluded": self.excluded,
            "checked": False,
            "pupil_inside_limbus": False,
        }
        table = pd.DataFrame(
            {n: self.per_frame(values, fills.get(n, np.nan)) for n, values in self.columns.items()}
        )
        table.insert(2, "eye", pd.Series(self.name, table.index, "category"))
        return table

    @cached_property
    def trace(self) -> Trace:
        """The samples as detectors see them."""
        numbers = {n: values for n, values in self.columns.items() if n not in ("status", "reason")}
        status, cut = self.columns["status"], self.columns["reason"].isin(BREAK_REASONS)
        trace = Trace.from_arrays(
            missing=status == "missing", blink=status == "blink", cut=cut, **numbers
        )
        if self.uncorrected is self:
            return trace
        edges = np.diff(np.cumsum(self._corrected.edges)[self.frames], prepend=0) > 0
        return replace(trace, correction_edges=edges, uncorrected=self.uncorrected.trace)

    @cached_property
    def detection(self) -> Detection:
        """Everything that the detector finds, whatever people's verdicts are."""
        uncorrected = None if self.uncorrected is self else self.uncorrected.detection
        found = detect(self.trace, self._sources.settings.detector, self._exam_name, uncorrected)
        reactions = [replace(reaction, eye_index=self.eye_index) for reaction in found.reactions]
        return replace(found, reactions=reactions)

    @property
    def measured(self) -> NDArray:
        """For each frame, whether it has a measurement."""
        return self.per_frame(~self.columns["status"].isin(["missing", "blink"]), False)

    @property
    def relative_sizes(self) -> NDArray:
        """The pupil's size in each frame, on the scale of pupil / limbus."""
        return self.frame_table["pupil_limbus_ratio"].to_numpy()

    @property
    def is_by_hand(self) -> NDArray:
        """For each sample, whether its pupil is a person's, or was tracked from a person's."""
        by_hand = self._corrected.is_tracked[self.frames]
        by_hand[[s for s, c in self._corrections().items() if c.kind != "no_eye"]] = True
        return by_hand

    @property
    def usable(self) -> NDArray:
        """For each sample, whether its measurement can be used."""
        return self.trace.valid

    @property
    def counted_reactions(self) -> list[Reaction]:
        """The detections that count: those that people have not rejected."""
        found = self.detection.reactions
        counts = detections_count(found, self._sources.edits, self.excluded)
        return [reaction for reaction, counted in zip(found, counts, strict=True) if counted]

    @property
    def reactions(self) -> pd.DataFrame:
        """This eye's rows of ``reactions.csv``."""
        found, edits = self.detection.reactions, self._sources.edits
        return reaction_table(found, self.name).assign(
            verdict=verdict_names(found, edits),
            counted=detections_count(found, edits, self.excluded),
        )

    def change_between(self, first_frame: int, last_frame: int) -> float:
        """Measure the change in pupil / limbus from just before one frame to just after another."""
        first, last = np.searchsorted(self.frames, [first_frame, last_frame])
        return self.trace.change(*np.minimum([first, last], len(self.frames) - 1).tolist())

    def filtered_columns(self) -> Columns:
        """Return any further columns of ``measurements.csv``, with a value for each frame."""
        return {}

    def measurements(self, mm_per_px: NDArray | float | None) -> pd.DataFrame:
        """Return this eye's rows of ``measurements.csv``, with millimetres if there is a scale."""
        table = self.frame_table.astype({"eye": str, "status": str, "reason": str})
        filtered = {
            "pupil": self.detection.pupil_filtered,
            "limbus": self.detection.limbus_filtered,
        }
        for disc, widths in filtered.items():
            # The filter runs through gaps, but a frame that was not measured gets no number.
            widths = np.where(self.measured, self.per_frame(widths.round(3)), np.nan)
            table.insert(list(table.columns).index("checked"), f"{disc}_width_filtered_px", widths)
        table = table.assign(**self.filtered_columns())
        if (run := self._sources.settings.run) and run.estimates_error:
            is_predicted = (table["status"] == "measured") & ~table["checked"]
            errors = expected_error(table["confidence"].to_numpy()).round(4)
            table["expected_error"] = np.where(is_predicted, errors, np.nan)
        if mm_per_px is not None:
            for name in ("pupil_width", "pupil_diameter", "pupil_diameter_filtered"):
                if f"{name}_px" in table:
                    table[f"{name}_mm"] = np.round(table[f"{name}_px"] * mm_per_px, 4)
            table["calibration"] = str(self._sources.settings.scale)
        return table
