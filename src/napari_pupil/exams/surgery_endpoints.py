"""The endpoints of an operation, of its phases and at its landmarks."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams.counting import middle_frames
from napari_pupil.exams.endpoints import (
    DETECTOR,
    ENDPOINTS,
    UNMEASURED,
    WINDOW_ADVICE,
    Endpoint,
    EndpointOptions,
    Missing,
    Row,
    column_names,
    with_reasons,
)
from napari_pupil.exams.exam import Exam
from napari_pupil.reactions import STRENGTHS
from napari_pupil.signals import frame_step, odd_window, running_percentile, runs
from napari_pupil.storage.names import column_key, folded

# Sizes are a running median over a second, and over no fewer frames than this.
_FEWEST_FRAMES = 5
# The starting and the final size are medians over this long.
END_S = 2.0
# They must be measured within this time of the ends, and within this share of the length. Without a
# window the ends are only roughly known, and the second share is always allowed.
_NEAR_END_S, _NEAR_END_SHARE, _UNMARKED_END_SHARE = 10.0, 0.1, 0.05
_NEAR_LANDMARK_S = 1.0
# Sizes over time need a share of the frames to be measured, and a share of the time to lie outside
# the gaps that are long enough to hide a pupil's smallest size.
_MIN_MEASURED_SHARE, _MIN_COVERED_SHARE, _LONG_GAP_S = 0.5, 0.9, 5.0
# A detector still finds a change of level across a gap this long.
_SEARCHED_GAP_S = 2.0
_SIZES = ("start", "smallest", "final", "largest_drop", "mean_change")
_RATES = ("reactions_per_min", "constrictions_per_min", "dilations_per_min")
_UNITS = {
    **{f"{name}_{unit}": unit for unit in ("mm", "ratio") for name in _SIZES},
    **{"time_under_threshold_s": "s", "under_threshold": "share"},
    **dict.fromkeys(_RATES, "per min"),
    "strongest_size": "ratio",
}

Values = dict[str, float | Missing]


def smoothed_sizes(exam: Exam) -> dict[str, NDArray]:
    """Return each frame's pupil size as a "ratio" and in "mm"; NaN where it does not count."""
    track, (own_sizes, own_unit) = exam.tracks[0], exam.pupil_sizes(0)
    valid, step = track.usable & ~exam.excluded, frame_step(track.times)
    window = odd_window(1 / step, _FEWEST_FRAMES)
    sizes = {unit: np.full(len(valid), np.nan) for unit in ("ratio", "mm")}
    for unit, values in {"ratio": track.trace.ratio, own_unit: own_sizes}.items():
        if not np.isnan(values[valid]).any():
            sizes[unit][valid] = running_percentile(values[valid], window)
    return sizes


def phase_frames(exam: Exam) -> dict[str, NDArray]:
    """Flag the frames of each phase, by its name in lower case."""
    phases: dict[str, NDArray] = {}
    spellings: dict[str, str] = {}
    for phase in exam.edits.marked("phase"):
        name = spellings.setdefault(column_key(phase.name), phase.name.strip().casefold())
        inside = phases.setdefault(name, np.zeros_like(exam.excluded))
        inside[phase.start_frame : phase.end_frame + 1] = True
    return phases


def plain_name(name: str, default: str) -> str:
    """Spell a name so that it is the same in all recordings, whatever its case or punctuation."""
    return column_key(name).replace("_", " ") or default


class SurgeryEndpoints:
    """Computes sizes and counts of reactions over any set of an operation's frames."""

    def __init__(self, exam: Exam, options: EndpointOptions) -> None:
        self._exam, self._options, self._times = exam, options, exam.recording.times
        self._valid = exam.tracks[0].usable & ~exam.excluded
        steps, usual = np.diff(self._times, append=np.inf), frame_step(self._times)
        # A frame stands for the time until the next, but not for a join or a hole in the file.
        self._seconds = np.where(steps > 3 * usual, usual, steps)
        self._sizes = smoothed_sizes(exam)
        self._reactions, self._why_no_reactions = exam.counted_reactions(options.reactions_by)
        self._no_mm = exam.scale_problem if exam.settings.scale else "no limbus diameter is given"

    def tables(self) -> tuple[Row, dict[str, pd.DataFrame]]:
        """Return the operation's row, a row for each phase, and all their values one by one."""
        exam = self._exam
        row, values = self._over(~exam.excluded, has_ends=bool(exam.edits.marked("window")))
        at_landmarks = self._at_landmarks()
        reasons = [row.pop("reason"), *(value.reason for value in at_landmarks)]
        row |= {n: v.value for n, v in zip(column_names(at_landmarks), at_landmarks, strict=True)}
        values += at_landmarks
        phases = []
        for name, inside in phase_frames(exam).items():
            phase_row, own = self._over(inside & ~exam.excluded, has_ends=True)
            phases.append({"phase": name} | phase_row)
            values += [value._replace(phase=plain_name(name, "phase")) for value in own]
        long = pd.DataFrame(values).assign(eye=exam.tracks[0].name)
        return with_reasons(row, reasons), {"phases": pd.DataFrame(phases), ENDPOINTS: long}

    def _at_landmarks(self) -> list[Endpoint]:
        """Measure the size at each landmark, and the change from each to every later one."""
        times_s: dict[str, float] = {}
        for mark in self._exam.edits.marked("landmark"):
            times_s.setdefault(plain_name(mark.name, "landmark"), self._times[mark.start_frame])
        sizes = [self._at(name, times_s[name], unit) for name in times_s for unit in self._sizes]
        changes = [
            second._replace(
                endpoint=f"change_{second.unit}",
                landmark=f"{first.landmark} to {second.landmark}",
                value=round(second.value - first.value, 4),
                measured_share=min(first.measured_share, second.measured_share),
                reason=first.reason or second.reason,
                reason_kind=first.reason_kind or second.reason_kind,
            )
            for first, second in combinations(sizes, 2)
            if first.unit == second.unit
        ]
        return sizes + changes

    def _at(self, landmark: str, time_s: float, unit: str) -> Endpoint:
        near = np.abs(self._times - time_s) <= _NEAR_LANDMARK_S
        size = Endpoint(
            f"size_{unit}",
            landmark=landmark,
            unit=unit,
            covered_s=2 * _NEAR_LANDMARK_S,
            measured_share=self._valid[near].mean(),
        )
        if unit == "mm" and self._no_mm:
            return size.holding(Missing(f"mm: {self._no_mm}"))
        if (self._valid & near).sum() < 3:
            reason = f"at_{column_key(landmark)}: not measured within {_NEAR_LANDMARK_S:g} s of it"
            return size.holding(Missing(reason, UNMEASURED))
        return size.holding(np.median(self._sizes[unit][self._valid & near]))

    def _over(self, inside: NDArray, has_ends: bool) -> tuple[Row, list[Endpoint]]:
        """Compute the endpoints of the frames flagged `inside`, as one row and one by one."""
        valid, included_s = self._valid & inside, self._seconds[inside].sum()
        share = valid.sum() / inside.sum() if inside.any() else math.nan
        searched = self._searched(inside)
        searched_s = self._seconds[searched].sum()
        counts, of_reactions = self._count_reactions(inside, searched)
        found = self._measure_sizes(inside, has_ends) | of_reactions
        values = {
            name: Endpoint(name, unit=unit, covered_s=included_s, measured_share=share).holding(
                found[name]
            )
            for name, unit in _UNITS.items()
        }
        for name in _RATES:
            if not isinstance(rate := found[name], Missing):
                events = round(rate * searched_s / 60)
                values[name] = values[name]._replace(events=events, covered_s=searched_s)
        row: Row = {
            "included_s": included_s,
            "measured_s": self._seconds[valid].sum(),
            "measured_share": share,
            **{name: value.value for name, value in values.items()},
            "threshold_mm": self._options.threshold_mm,
            "reactions_by": self._options.reactions_by,
            **counts,
        }
        if not math.isnan(row["under_threshold"]):
            row["under_threshold"] = int(row["under_threshold"])
        return with_reasons(row, (value.reason for value in values.values())), [*values.values()]

    def _outside_gaps(self, inside: NDArray, longest_s: float) -> NDArray:
        """Flag the frames of `inside` that are measured, or in a gap no longer than `longest_s`."""
        frames, covered = np.flatnonzero(inside), inside.copy()
        for start, stop in runs(~self._valid[frames]):
            covered[frames[start:stop]] = self._seconds[frames[start:stop]].sum() <= longest_s
        return covered & self._valid[inside].any()

    def _searched(self, inside: NDArray) -> NDArray:
        """Flag the frames in which a reaction could be seen. A rater needs no measurement."""
        if folded(self._options.reactions_by) == DETECTOR:
            return self._outside_gaps(inside, _SEARCHED_GAP_S)
        return inside

    def _measure_sizes(self, inside: NDArray, has_ends: bool) -> Values:
        """Compute the endpoints of size that a stretch has the coverage for."""
        names = [name for name in _UNITS if name not in (*_RATES, "strongest_size")]
        if not self._exam.predictions.analysed[inside].all():
            return dict.fromkeys(names, Missing("sizes: the analysis is not finished"))
        valid, seconds = self._valid[inside], self._seconds[inside]
        if valid.sum() < _FEWEST_FRAMES:
            return dict.fromkeys(names, Missing("sizes: too few frames are measured", UNMEASURED))
        clock = seconds.cumsum()  # It stands still during exclusions.
        first, last = np.flatnonzero(valid)[[0, -1]]
        lacking = _lacking_ends(clock, first, last, has_ends)
        between = inside.copy()
        between[inside] = (clock[first] <= clock) & (clock <= clock[last])
        if why := self._why_not_covered(between, bool(lacking), valid.mean()):
            over_time = (name for name in names if not name.startswith(("start", "final")))
            lacking |= dict.fromkeys(over_time, Missing(f"sizes over time: {why}", UNMEASURED))
        values: Values = {}
        for unit, all_sizes in self._sizes.items():
            sizes = all_sizes[inside][valid]
            # Gaps are bridged, so that each size has the weight of the time that it stands for.
            bridged = np.interp(clock, clock[valid], sizes)[first : last + 1]
            start = np.median(sizes[clock[valid] <= clock[first] + END_S])
            values |= {
                f"start_{unit}": start,
                f"smallest_{unit}": sizes.min(),
                f"final_{unit}": np.median(sizes[clock[valid] >= clock[last] - END_S]),
                f"largest_drop_{unit}": (np.maximum.accumulate(sizes) - sizes).max(),
                f"mean_change_{unit}": np.average(bridged, weights=self._seconds[between]) - start,
            }
            if unit == "mm":
                is_under = bridged < self._options.threshold_mm
                values["time_under_threshold_s"] = self._seconds[between][is_under].sum()
                values["under_threshold"] = is_under.any()
        if self._no_mm:
            in_mm = (name for name in names if _UNITS[name] != "ratio")
            lacking |= dict.fromkeys(in_mm, Missing(f"mm: {self._no_mm}"))
        return values | lacking

    def _why_not_covered(self, between: NDArray, lacks_an_end: bool, measured_share: float) -> str:
        """Say why the time from the first to the last measured frame gives no sizes over time."""
        seconds = self._seconds[between].sum()
        covered = self._outside_gaps(between, min(_LONG_GAP_S, _NEAR_END_SHARE * seconds))
        if measured_share < _MIN_MEASURED_SHARE:
            return "under half of the frames are measured"
        if self._seconds[covered].sum() < _MIN_COVERED_SHARE * seconds:
            return "over a tenth of the time is in long gaps"
        return "the start or the end is not measured" if lacks_an_end else ""

    def _count_reactions(self, inside: NDArray, searched: NDArray) -> tuple[Row, Values]:
        """Return the counts of reactions, and their rates in the `searched` frames."""
        counts: Row = {f"reactions{end}": math.nan for end in ("", *(f"_{s}" for s in STRENGTHS))}
        counts |= {"strongest_start_s": math.nan, "strongest_direction": ""}
        names = (*_RATES, "strongest_size")
        if self._reactions is None or not inside.any():
            reason = f"reactions: {self._why_no_reactions or 'all of it is excluded'}"
            return counts, dict.fromkeys(names, Missing(reason))
        if not (minutes := self._seconds[searched].sum() / 60):
            missing = Missing("reactions: no frame is measured", UNMEASURED)
            return counts, dict.fromkeys(names, missing)
        middles = middle_frames(self._reactions)
        here, seen = self._reactions[inside[middles]], self._reactions[searched[middles]]
        counts["reactions"] = len(here)
        counts |= {f"reactions_{s}": int((here["strength"] == s).sum()) for s in STRENGTHS}
        values: Values = {"reactions_per_min": len(seen) / minutes}
        for direction in ("constriction", "dilation"):
            values[f"{direction}s_per_min"] = (
                Missing("constrictions and dilations per minute: a reaction has no direction")
                if (seen["direction"] == "").any()
                else (seen["direction"] == direction).sum() / minutes
            )
        values["strongest_size"] = Missing("strongest reaction: none is measured")
        if not np.isnan(sizes := here["size"].to_numpy(float)).all():
            strongest = here.iloc[np.nanargmax(sizes)]
            values["strongest_size"] = strongest["size"]
            counts |= {f"strongest_{n}": strongest[n] for n in ("start_s", "direction")}
        return counts, values


def _lacking_ends(clock: NDArray, first: int, last: int, has_ends: bool) -> Values:
    """Leave out the starting or the final size, if it was measured too far from its end."""
    near_s = min(_NEAR_END_S, _NEAR_END_SHARE * clock[-1])
    if not has_ends:
        near_s = max(near_s, _UNMARKED_END_SHARE * clock[-1])
    advice = "" if has_ends else f" ({WINDOW_ADVICE})"
    distances_s = {"start": clock[first] - clock[0], "final": clock[-1] - clock[last]}
    return {
        f"{name}_{unit}": Missing(f"{name}: not measured near it{advice}", UNMEASURED)
        for name, distance_s in distances_s.items()
        for unit in ("mm", "ratio")
        if distance_s > near_s
    }
