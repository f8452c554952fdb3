"""What every exam offers. Code above this package asks the exam, and never which exam it is."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams.consensus import (
    UNFINISHED_CONSENSUS,
    MarkPair,
    consensus_events,
    settlement,
)
from napari_pupil.exams.counting import is_included, middle_frames, without_repeats
from napari_pupil.exams.endpoints import DETECTOR, EndpointOptions, Row
from napari_pupil.exams.plot_data import Course, Plot
from napari_pupil.exams.track import Sources, Track
from napari_pupil.reflex import Reflex, Stimulus, why_implausible
from napari_pupil.reflex.trials import AlignedTrials
from napari_pupil.storage.names import find_name, folded
from napari_pupil.storage.records import CONSENSUS, Interval

ANNOTATION_COLUMNS = (
    *("start_s", "end_s", "start_frame", "end_frame", "eye", "direction", "size", "strength"),
    *("unclear", "kind", "rater", "note", "name", "origin", "steady_view"),
)
LEVEL_S = 0.3
"""The sizes before and after a reaction are medians over this time."""


class Exam(ABC):
    """The results of one recording at one moment. An analysis makes a new one at each change.

    It is given the `tracks` of the exam before, if the change has not touched them.
    """

    name: ClassVar[str]
    """Detectors and the templates of methods paragraphs refer to an exam by this name."""
    title: ClassVar[str]
    """The heading for such recordings in a study's report."""
    tabs: ClassVar[tuple[str, ...]]
    """The viewer's tabs that only this exam has: "score" or "reflex"."""
    max_eyes: ClassVar[int] = 1
    least_roundness: ClassVar[float] = 0.72
    """An outline whose minor / major axis is below this is doubtful."""
    overview_range: ClassVar[tuple[float, float] | None] = None
    """The axis that all recordings' `overview` curves share, if they share one."""
    starting_sizes: ClassVar[tuple[str, ...]] = ()
    """The endpoints that `--adjust-for start` may stand for, with the preferred one first."""
    track_type: ClassVar[type[Track]] = Track

    def __init__(self, sources: Sources, tracks: list[Track] | None = None) -> None:
        self.settings, self.edits = sources.settings, sources.edits
        self.recording, self.predictions = sources.recording, sources.predictions
        names = self.settings.eye_names(len(self.settings.eye_regions))
        self.tracks = tracks or [
            self.track_type(sources, eye_index, name, self.name)
            for eye_index, name in enumerate(names)
        ]
        self.excluded: NDArray = self.tracks[0].excluded
        """For each frame, whether it is outside the window or in an exclusion."""

    # What each exam must give

    @abstractmethod
    def limbus_px(self, eye_index: int) -> NDArray | float:
        """Return the limbus diameter that a scale rests on: one number, or one for each frame."""

    @abstractmethod
    def endpoints(self, options: EndpointOptions) -> tuple[Row, dict[str, pd.DataFrame]]:
        """Return the recording's row of ``cohort.csv``, and its rows of the other study tables.

        The table "endpoints" has a row for each `Endpoint`. Without it, a study takes the row's
        `compared_endpoints`.
        """

    @abstractmethod
    def plots(self) -> dict[str, Plot]:
        """Return the curves that can be plotted, by name, with the default first."""

    @abstractmethod
    def overview(self) -> list[tuple[NDArray, NDArray]]:
        """Return the times and sizes of each pupil, for a small picture in a study's report."""

    @abstractmethod
    def headline_counts(self) -> list[str]:
        """Return phrases such as "3 reactions" for the line that sums the recording up."""

    @classmethod
    @abstractmethod
    def main_endpoints(cls, rows: pd.DataFrame) -> list[str]:
        """Choose the columns of ``cohort.csv`` that a study's report shows, if they have values."""

    # What an exam may give

    @classmethod
    def endpoint_caveat(cls, endpoint: str, rows: pd.DataFrame) -> str:
        """Return a few words that must stand beside an endpoint wherever groups are compared."""
        return ""

    @classmethod
    def compared_endpoints(cls, rows: pd.DataFrame) -> list[str]:
        """Choose the endpoints in which groups are compared. `rows` has a column for each."""
        return cls.main_endpoints(rows)

    def methods_counts(self) -> dict[str, int]:
        """Count what the exam's methods paragraph must know of this recording."""
        return {}

    def proposed_window(self) -> tuple[int, int] | None:
        """Return the first and last frame of a window for a person to confirm, if one is needed."""
        return None

    def courses(self) -> list[Course]:
        """Return the curves from which a study's mean curves are made."""
        return []

    def figure_plots(self) -> list[Plot]:
        """Return the panels of the recording's figure."""
        return list(self.plots().values())

    def decisive_frames(self, eye_index: int) -> dict[str, NDArray]:
        """Flag the frames that each kind of result rests on, by the result's name in a sentence."""
        spans = [(r.start_s, r.end_s) for r in self.tracks[eye_index].counted_reactions]
        return {"A detected reaction": self._frames_near(spans, LEVEL_S)}

    def _frames_near(self, spans: Sequence[tuple[float, float]], margin_s: float) -> NDArray:
        wider = [(start - margin_s, end + margin_s) for start, end in spans]
        return ~is_included(self.recording.times, [], wider)

    def describe_change(self, eye_index: int, first_frame: int, last_frame: int) -> str:
        """Give the pupil's size before and after some frames: "8.3 → 6.9 mm", or in percent."""
        times, (sizes, unit) = self.tracks[eye_index].times, self.pupil_sizes(eye_index)
        start_s, end_s = self.recording.times[[first_frame, last_frame]]
        levels = []
        for from_s in (start_s - LEVEL_S, end_s):
            first, last = np.searchsorted(times, [from_s, from_s + LEVEL_S])
            known = [size for size in sizes[first : last + 1].tolist() if size > 0]
            levels.append(statistics.median(known) if known else math.nan)
        before, after = levels
        if math.isnan(before + after):
            return "not measured"
        if unit == "mm":
            return f"{before:.1f} → {after:.1f} mm"
        return f"{100 * (after / before - 1):+.0f} %".replace("-", "\N{MINUS SIGN}")

    def pupil_sizes(self, eye_index: int) -> tuple[NDArray, str]:
        """Return the pupil's size in each of its samples, and the unit: "mm", "ratio" or "px"."""
        return self.tracks[eye_index].columns["pupil_diameter_px"], "px"

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that only this exam has, by the stem of their file."""
        return {}

    def summary(self) -> dict[str, Any]:
        """Return the entries of ``summary.json`` that only this exam has."""
        return {}

    def messages(self) -> list[str]:
        """Return what a user should know before trusting this exam's numbers."""
        return []

    def findings(self, with_formula: bool = False) -> list[str]:
        """Return the exam's conclusions as sentences."""
        return []

    @property
    def stimuli(self) -> list[Stimulus]:
        """The lights that were shone into the eyes."""
        return []

    @property
    def reflexes(self) -> list[Reflex]:
        """Each pupil's response to each stimulus."""
        return []

    def aligned_trials(
        self, percent: bool = False, range_s: tuple[float, float] | None = None
    ) -> AlignedTrials:
        """Return the usable trials by condition, lit eye and pupil; see `align_trials`."""
        return AlignedTrials(np.empty(0), {}, "")

    # What is the same for every exam

    def mm_per_px(self, eye_index: int) -> Any:
        """Return the scale: one number, one for each frame, or None if there is no usable one."""
        scale = self.settings.scale
        if scale is None or self.scale_problem:
            return None
        return scale.mm / self.limbus_px(eye_index) if scale.by_limbus else scale.mm

    def size_of_reading(self, eye_index: int, pupil: float, limbus: float) -> tuple[float, str]:
        """Convert someone's own diameters in pixels to the study's unit, and name that unit."""
        scale = self.settings.scale
        has_limbus = "limbus" in self.tracks[eye_index].discs
        if scale is None:
            return (pupil / limbus, "pupil / limbus") if has_limbus else (pupil, "px")
        if has_limbus and scale.by_limbus:
            return pupil / limbus * scale.mm, scale.unit
        mm_per_px = self.mm_per_px(eye_index)
        return (pupil, "px") if mm_per_px is None else (pupil * float(mm_per_px), scale.unit)

    @cached_property
    def scale_problem(self) -> str:
        """Why the scale that is set gives no millimetres; empty if it does, or none is set."""
        scale = self.settings.scale
        for track in self.tracks if scale and self.predictions.chunks else ():
            assert scale is not None
            if not scale.by_limbus:
                sizes = track.columns["pupil_diameter_px"][~track.trace.excluded]
                if problem := why_implausible(sizes * scale.mm):
                    return problem
            elif np.isnan(self.limbus_px(track.eye_index)).all():
                return "the limbus is never in view, so it gives no scale"
        return ""

    @property
    def start_s(self) -> float:
        """When the exam starts: with its window, or else when the eye is first measured."""
        is_seen = bool(self.edits.marked("window")) | ~self.gaps(0)
        return float(self.recording.times[np.argmax(is_seen & ~self.excluded)])

    @property
    def blink_frames(self) -> NDArray:
        """For each frame, whether either eye blinks."""
        blinks = np.zeros(len(self.excluded), bool)
        for track in self.tracks:
            is_blink = track.columns["status"] == "blink"
            blinks |= np.interp(self.recording.times, track.times, is_blink) >= 0.5
        return blinks

    def gaps(self, eye_index: int) -> NDArray:
        """Flag the analysed frames in which an eye has no usable measurement."""
        track = self.tracks[eye_index]
        unusable = np.interp(self.recording.times, track.times, ~track.usable) >= 0.5
        return unusable & self.predictions.analysed

    @property
    def measurements(self) -> pd.DataFrame:
        """The table ``measurements.csv``, with a row for each frame and eye."""
        tables = [track.measurements(self.mm_per_px(track.eye_index)) for track in self.tracks]
        return pd.concat(tables).sort_values("frame", kind="stable", ignore_index=True)

    @property
    def reactions(self) -> pd.DataFrame:
        """The table ``reactions.csv``, with every detection, its verdict and whether it counts."""
        self.settings.detector.detector_for(self.name)  # Raises if it is not installed.
        tables = [track.reactions for track in self.tracks]
        both = pd.concat([table for table in tables if len(table)] or tables[:1])
        return both.sort_values("start_s", kind="stable", ignore_index=True)

    @property
    def annotations(self) -> pd.DataFrame:
        """The table ``annotations.csv``, with every interval that people marked."""
        rows = [self._annotation_row(interval) for interval in self.edits.marked()]
        return pd.DataFrame(rows, columns=list(ANNOTATION_COLUMNS))

    def _annotation_row(self, interval: Interval) -> Row:
        frames = interval.start_frame, interval.end_frame
        start_s, end_s = self.recording.times[list(frames)].round(6)
        row = vars(interval) | {"start_s": start_s, "end_s": end_s, "size": np.nan}
        row["eye"] = self.tracks[0].name if len(self.tracks) == 1 else "both"
        row["rater"] = self.shown_rater(interval.rater)
        if interval.kind == "stimulus":
            row["eye"] = interval.name
        if interval.kind == "reaction":
            row["size"] = round(abs(self.tracks[0].change_between(*frames)), 5)
        if interval.rater == CONSENSUS and interval.origin == "blind":
            row["origin"] = "unblinded"  # Files of format 2 copied the origin of a rater's mark.
        return row

    def shown_rater(self, rater: str) -> str:
        """Return a rater's name for tables, in which an unfinished consensus is called so."""
        return UNFINISHED_CONSENSUS if rater == CONSENSUS and self.unsettled_differences else rater

    @cached_property
    def unsettled_differences(self) -> Sequence[MarkPair]:
        """The events that a consensus, once started, has not settled yet."""
        events = consensus_events(self.edits, self.recording.times)
        return [event for event in events if settlement(self.edits, event) is None]

    @property
    def consensus_is_finished(self) -> bool:
        """Whether there is a consensus with nothing left to settle. It may hold no reactions."""
        edits = self.edits
        all_found_none = len(edits.reviews) > 1 and not edits.marked("reaction")
        started = CONSENSUS in edits.raters() or bool(edits.verdicts_on("difference"))
        return all_found_none or (started and not self.unsettled_differences)

    @property
    def raters(self) -> list[str]:
        """Those whose reactions can count. A finished consensus is one, even if it found none."""
        people = [rater for rater in self.edits.raters() if rater != CONSENSUS]
        return [*people, CONSENSUS] if self.consensus_is_finished else people

    def counted_reactions(self, reactions_by: str = DETECTOR) -> tuple[pd.DataFrame | None, str]:
        """Return the reactions of "detector", "consensus" or a rater; or None and the reason."""
        wanted = folded(reactions_by)
        if wanted == DETECTOR:
            if not self.predictions.analysed.all():
                return None, "the analysis is not finished"
            table = self.reactions
            if not self.tracks[0].detection.searched:
                return None, "too little is measured to search"
            return table[table["counted"]], ""
        if wanted == CONSENSUS and self.unsettled_differences:
            return None, "the consensus is not finished"
        if (rater := find_name(reactions_by, self.raters)) is None:
            return None, f"no annotations by {reactions_by}"
        table = self.annotations
        table = table[(table["kind"] == "reaction") & (table["rater"] == rater)]
        return without_repeats(table[~self.excluded[middle_frames(table)]]), ""
