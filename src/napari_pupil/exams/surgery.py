"""The exam for cataract surgery: the pupil's size through an operation, and its reactions."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.errors import count_of
from napari_pupil.exams.endpoints import EndpointOptions, Row
from napari_pupil.exams.exam import Exam
from napari_pupil.exams.plot_data import Course, Line, Plot
from napari_pupil.exams.surgery_courses import operation_courses
from napari_pupil.exams.surgery_endpoints import END_S, SurgeryEndpoints, smoothed_sizes
from napari_pupil.exams.surgery_track import SurgeryTrack

# The eye stays in view if it is measured in about half of the frames of this time.
_STAY = pd.Timedelta(seconds=6)
_MIN_LEFT_OUT_S = 2.0


class SurgeryExam(Exam):
    """One eye under a microscope, whose zoom may change at any time."""

    name = "surgery"
    title = "Operations"
    tabs = ("score",)
    overview_range = (0.2, 1.0)
    starting_sizes = ("start_mm", "start_ratio")
    track_type = SurgeryTrack

    def limbus_px(self, eye_index: int) -> NDArray:
        """Return each frame's own limbus diameter, so that the scale cancels zoom."""
        return np.asarray(self.tracks[eye_index].columns["limbus_diameter_px"])

    def endpoints(self, options: EndpointOptions) -> tuple[Row, dict[str, pd.DataFrame]]:
        """Return the endpoints of the whole operation, and those of each phase."""
        return SurgeryEndpoints(self, options).tables()

    def proposed_window(self) -> tuple[int, int] | None:
        """Propose the time in which the eye is in view, unless that is all of the recording."""
        if self.edits.marked("window") or not self.predictions.analysed.all():
            return None
        times, is_seen = self.recording.times, self.tracks[0].usable
        # A glimpse of the eye, or of something like it, does not start or end the operation.
        stays = pd.Series(is_seen, pd.to_timedelta(times, "s")).rolling(_STAY, center=True).mean()
        frames = np.flatnonzero(is_seen & (stays.to_numpy() >= 0.45))
        if not len(frames) or np.ptp(times) - np.ptp(times[frames]) < _MIN_LEFT_OUT_S:
            return None
        return int(frames[0]), int(frames[-1])

    def plots(self) -> dict[str, Plot]:
        """Return the widths, pupil / limbus, and the diameter in millimetres if it is known."""
        track, scale = self.tracks[0], self.settings.scale
        trace, detection, times = track.trace, track.detection, track.times
        waiting = ~self.predictions.analysed & ~trace.valid
        pupil, limbus = np.where(
            waiting, np.nan, [detection.pupil_filtered, detection.limbus_filtered]
        )
        widths = [
            Line("pupil", "pupil", times, trace.pupil_width, pupil),
            Line("limbus", "limbus", times, trace.limbus_width, limbus),
        ]
        plots = {
            "Widths": Plot("width (px)", widths),
            "Ratio": Plot("pupil / limbus", [Line("pupil / limbus", "pupil", times, trace.ratio)]),
        }
        if scale is not None and not self.scale_problem:
            sizes, _ = self.pupil_sizes(0)
            line = Line(f"pupil, by {scale}", "pupil", times, sizes)
            plots["Pupil (mm)"] = Plot(f"pupil ({scale.unit})", [line])
        return plots

    def pupil_sizes(self, eye_index: int) -> tuple[NDArray, str]:
        """Return pupil / limbus, times the limbus in millimetres if there is a scale."""
        return self._pupil_sizes

    @cached_property
    def _pupil_sizes(self) -> tuple[NDArray, str]:
        track, scale = self.tracks[0], self.mm_per_px(0)
        if scale is None:
            return track.trace.ratio, "ratio"
        return track.trace.ratio * track.trace.limbus_diameter * scale, "mm"

    def decisive_frames(self, eye_index: int) -> dict[str, NDArray]:
        """Add the frames of the starting, the smallest and the final size."""
        sizes, times = pd.Series(smoothed_sizes(self)["ratio"]).dropna(), self.recording.times
        frames = super().decisive_frames(eye_index)
        if len(sizes):
            places = {
                "smallest": sizes.idxmin(),
                "starting": sizes.index[0],
                "final": sizes.index[-1],
            }
            for name, frame in places.items():
                margin_s = 0.5 if name == "smallest" else END_S
                frames[f"The {name} size"] = self._frames_near(
                    [(times[frame], times[frame])], margin_s
                )
        return frames

    def figure_plots(self) -> list[Plot]:
        """Return the widths above the pupil's size, in millimetres if they are known."""
        widths, *sizes = self.plots().values()
        return [widths, sizes[-1]]

    def overview(self) -> list[tuple[NDArray, NDArray]]:
        """Return the smoothed pupil / limbus."""
        return [(self.tracks[0].times, smoothed_sizes(self)["ratio"])]

    def courses(self) -> list[Course]:
        """Return the pupil's size from the start, around each landmark, and through each phase."""
        return operation_courses(self)

    def headline_counts(self) -> list[str]:
        """Return the number of reactions, if the detector could search."""
        track = self.tracks[0]
        if not track.detection.searched:
            return []
        counted = len(track.counted_reactions)
        rejected = len(track.detection.reactions) - counted
        return [count_of(counted, "reaction") + (f" ({rejected} rejected)" if rejected else "")]

    @classmethod
    def main_endpoints(cls, rows: pd.DataFrame) -> list[str]:
        """Choose the sizes in millimetres, and as ratios too unless every recording has a scale."""
        counts = rows.reindex(columns=["start_mm", "start_ratio"]).count()
        all_have_mm = counts["start_mm"] >= max(counts["start_ratio"], 1)
        units = ["mm"] if all_have_mm else ["mm", "ratio"]
        sizes = [f"{size}_{u}" for u in units for size in ("start", "smallest", "largest_drop")]
        return [*sizes, "under_threshold", "constrictions_per_min", "dilations_per_min"]

    @classmethod
    def compared_endpoints(cls, rows: pd.DataFrame) -> list[str]:
        """Choose all of them."""
        return list(rows.columns)
