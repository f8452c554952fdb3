"""Find the stretches of a recording that most need a person's look."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams.track import EYE_LOST
from napari_pupil.signals import running_percentile

_LOW_CONFIDENCE = 0.7
# A frame that is off its neighbours by a weak reaction's size.
_JUMP = 0.03
_JOIN_WITHIN_S = 0.5


@dataclass(frozen=True)
class Doubt:
    """A doubtful stretch of frames."""

    start_frame: int
    end_frame: int
    worst_frame: int
    reason: str


def find_doubts(table: pd.DataFrame, least_roundness: float) -> list[Doubt]:
    """List the doubtful stretches of a track's frame table, with the most doubtful first.

    Wrong measurements come before gaps, since only they can become false reactions. A stretch is
    off the list once its worst frame is corrected or checked. `least_roundness` is the exam's.
    """
    by_reason = _scores_by_reason(table, least_roundness)
    scores = np.nan_to_num(np.stack(list(by_reason.values())))
    score = np.where(table["excluded"], 0, scores.max(axis=0))
    seen = (table["checked"] | (table["status"] == "interpolated")).to_numpy()
    times, flagged = table["time_s"].to_numpy(), np.flatnonzero(score >= 1)
    ranked = []
    for frames in np.split(flagged, np.flatnonzero(np.diff(times[flagged]) > _JOIN_WITHIN_S) + 1):
        if not len(frames):
            continue
        worst = int(frames[score[frames].argmax()])
        if not seen[worst]:
            reason = list(by_reason)[scores[:, worst].argmax()]
            doubt = Doubt(int(frames[0]), int(frames[-1]), worst, reason)
            ranked.append((-score[worst], -len(frames), worst, doubt))
    return [doubt for *_, doubt in sorted(ranked)]


def doubt_scores(table: pd.DataFrame, least_roundness: float) -> NDArray:
    """Score each frame's doubtfulness. A frame is worth a look from a score of 1."""
    scores = _scores_by_reason(table, least_roundness)
    return np.asarray(np.nan_to_num(np.stack(list(scores.values()))).max(axis=0))


def _scores_by_reason(table: pd.DataFrame, least_roundness: float) -> dict[str, NDArray]:
    """Score each frame for each reason to doubt it."""
    ratio, times = table["pupil_limbus_ratio"].to_numpy(), table["time_s"].to_numpy()
    found = np.flatnonzero(~np.isnan(ratio))
    jump = np.zeros(len(table))
    if len(found) > 2:
        half_window = min(round(0.5 / float(np.median(np.diff(times)))), 60)
        usual = running_percentile(ratio[found], 2 * max(half_window, 1) + 1)
        jump[found] = np.abs(ratio[found] - usual) / _JUMP
    roundness = np.fmin(
        (table["pupil_minor_px"] / table["pupil_major_px"]).to_numpy(),
        (table["limbus_minor_px"] / table["limbus_major_px"]).to_numpy(),
    )
    lost = table["reason"].isin(EYE_LOST).to_numpy(float)
    return {
        "the size jumps": jump,
        "low confidence": 2 * (1 - table["confidence"].to_numpy()) / (1 - _LOW_CONFIDENCE) - 1,
        "the pupil crosses the limbus": 2.0
        * (~np.isnan(ratio) & ~table["pupil_inside_limbus"].to_numpy()),
        "an outline is far from round": (1 - roundness) / (1 - least_roundness),
        "no eye was found": lost,
    }
