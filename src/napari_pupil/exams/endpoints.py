"""What is reported of an operation: the pupil's size through it, and its reactions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from napari_pupil.analysis import Analysis
from napari_pupil.formats.tables import column_key
from napari_pupil.reactions.settings import STRENGTHS
from napari_pupil.storage.records import CONSENSUS

DETECTOR = "detector"
# Sizes are a running median over a second, and over no fewer frames than this.
_FEWEST_FRAMES = 5
# The starting and the final size are medians over the first, within the second of the ends.
_END_S, _NEAR_END_S = 2.0, 10.0
_LANDMARK_S = 1.0
_LEAST_SHARE = 0.5
_SIZES = ("start", "smallest", "final", "largest_drop", "mean_change")

Row = dict[str, Any]


@dataclass(frozen=True)
class EndpointOptions:
    """The choices that endpoints depend on."""

    reactions_by: str = DETECTOR
    """Whose reactions count: the detector's, a rater's, or the consensus."""
    threshold_mm: float = 6.0


def counted_reactions(analysis: Analysis, whose: str) -> tuple[pd.DataFrame | None, str]:
    """Those inside the window and outside the exclusions; or None, and why they are not known."""
    work, track = analysis.edits, analysis.tracks[0]
    if whose.casefold() == DETECTOR:
        if not analysis.predictions.analysed.all():
            return None, "the analysis is not finished"
        if not track.detection.searched:
            return None, "too little is measured to search"
        table = analysis.reactions
    else:
        raters = {rater.casefold(): rater for rater in work.raters()}
        settled = any(verdict.subject == "difference" for verdict in work.verdicts.values())
        if settled or (len(work.reviews) > 1 and not work.marked("reaction")):
            raters.setdefault(CONSENSUS, CONSENSUS)
        if whose.casefold() not in raters:
            return None, f"no annotations by {whose}"
        table = analysis.annotations
        table = table[(table["kind"] == "reaction") & (table["rater"] == raters[whose.casefold()])]
    return table[~track.trace.excluded[_middles(table)]], ""


def _middles(reactions: pd.DataFrame) -> NDArray:
    return ((reactions["start_frame"] + reactions["end_frame"]) // 2).to_numpy(int)


class Operation:
    def __init__(self, analysis: Analysis, counting: EndpointOptions) -> None:
        self._analysis, self._counting = analysis, counting
        track, scale = analysis.tracks[0], analysis.mm_per_px(0)
        table, self._times = track.frame_table, analysis.times
        self._included = ~track.trace.excluded
        self._valid = track.trace.valid & self._included
        steps = np.diff(self._times, append=np.inf)
        usual = float(np.median(steps[:-1])) if len(steps) > 1 else 0.0
        # A frame stands for the time until the next, but not for a join or a hole in the file.
        self._seconds = np.where(steps > 3 * usual, usual, steps)
        window = max(2 * round(0.5 / usual) + 1 if usual else 0, _FEWEST_FRAMES)
        raw = {"ratio": table["pupil_limbus_ratio"].to_numpy(), "mm": np.full(len(table), np.nan)}
        if scale is not None:
            raw["mm"] = table["pupil_diameter_px"].to_numpy() * scale
        self.sizes = {unit: np.full(len(table), np.nan) for unit in raw}
        for unit, values in raw.items():
            if self._valid.any() and not np.isnan(values[self._valid]).any():
                self.sizes[unit][self._valid] = ndimage.median_filter(
                    values[self._valid], window, mode="mirror"
                )
        self.reactions, self._no_reactions = counted_reactions(analysis, counting.reactions_by)

    def whole(self) -> Row:
        row, reasons = self._over(self._included, bool(self._analysis.edits.marked("window")))
        for landmark in self._analysis.edits.marked("landmark"):
            name = f"at_{column_key(landmark.name) or 'landmark'}"
            near = self._valid & (
                np.abs(self._times - self._times[landmark.start_frame]) <= _LANDMARK_S
            )
            if f"{name}_ratio" in row:
                continue
            enough = near.sum() >= 3
            row |= {
                f"{name}_{unit}": np.median(size[near]) if enough else math.nan
                for unit, size in self.sizes.items()
            }
            reasons += [f"{name}: not measured within {_LANDMARK_S:g} s of it"] * (not enough)
        return with_reasons(row, reasons)

    def phases(self) -> list[Row]:
        """Stretches of the same name are one phase."""
        frames: dict[str, NDArray] = {}
        for phase in self._analysis.edits.marked("phase"):
            inside = frames.setdefault(
                phase.name.strip().casefold(), np.zeros(len(self._times), bool)
            )
            inside[phase.start_frame : phase.end_frame + 1] = True
        return [
            {"phase": name} | with_reasons(*self._over(inside & self._included, True))
            for name, inside in frames.items()
        ]

    def _over(self, inside: NDArray, has_ends: bool) -> tuple[Row, list[str]]:
        """Without `has_ends` the operation starts and ends when the eye is first and last seen."""
        valid = self._valid & inside
        share = valid.sum() / inside.sum() if inside.any() else math.nan
        measured_s = float(self._seconds[valid].sum())
        row: Row = {
            "included_s": self._seconds[inside].sum(),
            "measured_s": measured_s,
            "measured_share": share,
        }
        row |= {f"{name}_{unit}": math.nan for unit in ("mm", "ratio") for name in _SIZES}
        row |= {"threshold_mm": self._counting.threshold_mm, "time_under_threshold_s": math.nan}
        if not self._analysis.predictions.analysed[inside].all():
            reasons = ["sizes: the analysis is not finished"]
        elif valid.sum() < _FEWEST_FRAMES:
            reasons = ["sizes: too few frames are measured"]
        else:
            reasons = self._add_sizes(row, inside, share >= _LEAST_SHARE, has_ends)
        return row | self._count(inside, measured_s, share >= _LEAST_SHARE, reasons), reasons

    def _add_sizes(self, row: Row, inside: NDArray, covered: bool, has_ends: bool) -> list[str]:
        valid = self._valid & inside
        times, seconds, limits = (
            self._times[valid],
            self._seconds[valid],
            self._times[inside][[0, -1]],
        )
        reasons = [] if covered else ["sizes over time: under half of the frames are measured"]
        ends = {}
        for name, away, limit in (
            ("start", times - times[0], limits[0]),
            ("final", times[-1] - times, limits[1]),
        ):
            if has_ends and np.abs(times - limit).min() > _NEAR_END_S:
                reasons.append(f"{name}: not measured within {_NEAR_END_S:g} s of it")
            else:
                ends[name] = away <= _END_S
        for unit, all_sizes in self.sizes.items():
            sizes = all_sizes[valid]
            row |= {f"{name}_{unit}": np.median(sizes[near]) for name, near in ends.items()}
            if covered:
                row[f"smallest_{unit}"] = sizes.min()
                row[f"largest_drop_{unit}"] = (np.maximum.accumulate(sizes) - sizes).max()
                row[f"mean_change_{unit}"] = (
                    np.average(sizes, weights=seconds) - row[f"start_{unit}"]
                )
        if self._analysis.settings.scale is None:
            reasons.append("mm: no limbus diameter is given")
        elif covered:
            row["time_under_threshold_s"] = seconds[
                self.sizes["mm"][valid] < row["threshold_mm"]
            ].sum()
        return reasons

    def _count(self, inside: NDArray, measured_s: float, covered: bool, reasons: list[str]) -> Row:
        names = ("", *(f"_{strength}" for strength in STRENGTHS), "_per_min")
        row: Row = {"reactions_by": self._counting.reactions_by}
        row |= {f"reactions{name}": math.nan for name in names}
        row |= {
            "strongest_size": math.nan,
            "strongest_start_s": math.nan,
            "strongest_direction": "",
        }
        if self.reactions is None or not inside.any():
            reasons.append(f"reactions: {self._no_reactions or 'all of it is excluded'}")
            return row
        here = self.reactions[inside[_middles(self.reactions)]]
        by_detector = self._counting.reactions_by.casefold() == DETECTOR
        if by_detector and not measured_s:
            reasons.append("reactions: no frame is measured")
            return row
        row["reactions"] = len(here)
        row |= {f"reactions_{s}": int((here["strength"] == s).sum()) for s in STRENGTHS}
        # A rater also sees reactions in frames that are not measured.
        if measured_s and (by_detector or covered):
            row["reactions_per_min"] = 60 * len(here) / measured_s
        else:
            reasons.append("reactions per minute: too few frames are measured")
        sizes = here["size"].to_numpy(float)
        if not np.isnan(sizes).all():
            strongest = here.iloc[np.nanargmax(sizes)]
            row |= {
                f"strongest_{name}": strongest[name] for name in ("size", "start_s", "direction")
            }
        return row


def with_reasons(row: Row, reasons: list[str]) -> Row:
    rounded = {name: round(float(v), 4) if isinstance(v, float) else v for name, v in row.items()}
    return rounded | {"reason": "; ".join(reasons)}
