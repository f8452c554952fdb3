"""Find the stretches of a recording that most need a person's look."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_pupil.exams import Exam
from napari_pupil.exams.track import CUT_OFF, FROZEN, UNCLEAR, Track
from napari_pupil.reactions.trace import CORRECTED
from napari_pupil.signals import frame_step, odd_window, running_percentile

LOW_CONFIDENCE = 0.7
# A frame that is off its neighbours by a weak reaction's size, and got there faster than any pupil
# moves. Both are in pupil / limbus.
_JUMP, _FASTEST_PER_S = 0.03, 0.8
# In pupil / limbus: how much more than the model a correction may step from frame to frame.
_DISAGREEMENT = 0.02
_JOIN_WITHIN_S = 0.5
# A shorter gap hides no reaction.
_LONG_GAP_S = 0.5
_GAPS = {
    "no eye found": "no eye was found",
    "impossible jump": "the size jumps, so it is left out",
    UNCLEAR: "the pupil was not seen clearly",
    FROZEN: "the picture is frozen",
    CUT_OFF: "the eye is partly out of the frame",
}
_DISAGREES = "a correction disagrees with the frames beside it"
_MAY_HIDE, _MAY_FAKE = "It is long enough to hide a reaction.", "It could be taken for a reaction."


@dataclass(frozen=True)
class Doubt:
    """A doubtful stretch of frames."""

    start_frame: int
    end_frame: int
    worst_frame: int
    reason: str
    effect: str = ""
    """A sentence on how it bears on the results, if it does."""


def find_doubts(exam: Exam, eye_index: int = 0) -> list[Doubt]:
    """List one eye's doubtful stretches, with those that matter most to the results first.

    First come wrong measurements that a result rests on, then jumps and long gaps, and then the
    rest. A frame that someone has drawn or checked, or that was tracked from one, is doubted only
    if it disagrees with its neighbours.
    """
    track = exam.tracks[eye_index]
    table, by_reason = track.frame_table, _scores_by_reason(exam, eye_index)
    scores = np.nan_to_num(np.stack(list(by_reason.values())))
    scores[:, table["checked"].to_numpy() | track.per_frame(track.is_by_hand, False)] = 0
    by_reason[_DISAGREES] = _disagreements(track)
    scores = np.vstack([scores, by_reason[_DISAGREES]]) * ~track.excluded
    score, times = scores.max(axis=0), table["time_s"].to_numpy()
    is_gap, uses = (table["status"] == "missing").to_numpy(), exam.decisive_frames(eye_index)
    ranked = []
    for frames in (*_stretches(score * ~is_gap, times), *_stretches(score * is_gap, times)):
        first, last, worst = int(frames[0]), int(frames[-1]), int(frames[score[frames].argmax()])
        reason, length_s = list(by_reason)[scores[:, worst].argmax()], times[last] - times[first]
        use = next((use for use, flags in uses.items() if flags[first : last + 1].any()), "")
        if scores[-1, frames].any():
            worst, reason = int(frames[scores[-1, frames].argmax()]), _DISAGREES
            rank, effect = (0, f"{use} rests on it.") if use else (1, "")
        elif use and not is_gap[worst]:
            rank, effect = 0, f"{use} rests on it."
        elif is_gap[worst]:
            rank, effect = (2, _MAY_HIDE) if length_s >= _LONG_GAP_S else (4, "")
        else:
            rank, effect = (1, _MAY_FAKE) if reason == "the size jumps" else (3, "")
        ranked.append(
            (rank, -score[worst], -length_s, worst, Doubt(first, last, worst, reason, effect))
        )
    return [doubt for *_, doubt in sorted(ranked)]


def _stretches(score: NDArray, times: NDArray) -> list[NDArray]:
    flagged = np.flatnonzero(score >= 1)
    parts = np.split(flagged, np.flatnonzero(np.diff(times[flagged]) > _JOIN_WITHIN_S) + 1)
    return [frames for frames in parts if len(frames)]


def doubt_scores(exam: Exam, eye_index: int) -> NDArray:
    """Score each frame's doubtfulness. A frame is worth a look from a score of 1."""
    scores = _scores_by_reason(exam, eye_index)
    return np.asarray(np.nan_to_num(np.stack(list(scores.values()))).max(axis=0))


def _scores_by_reason(exam: Exam, eye_index: int) -> dict[str, NDArray]:
    """Score each frame for each reason to doubt it."""
    track = exam.tracks[eye_index]
    table, times = track.frame_table, track.frame_table["time_s"].to_numpy()
    ratio, discs = table["pupil_limbus_ratio"], track.discs
    roundness = np.fmin.reduce([table[f"{d}_minor_px"] / table[f"{d}_major_px"] for d in discs])
    # A jump that a correction has taken away is mended, and one that it has made is its own.
    jumps = [_jumps(own.relative_sizes, times) for own in {track, track.uncorrected}]
    scores = {
        "the size jumps": np.min(jumps, axis=0),
        "the model is unsure": 2 * (1 - table["confidence"]) / (1 - LOW_CONFIDENCE) - 1,
        "the pupil crosses the limbus": 2 * (ratio.notna() & ~table["pupil_inside_limbus"]),
        "an outline is far from round": (1 - roundness) / (1 - exam.least_roundness),
        **{words: table["reason"] == reason for reason, words in _GAPS.items()},
    }
    return {reason: np.asarray(values, float) for reason, values in scores.items()}


def _disagreements(track: Track) -> NDArray:
    """Score both frames of each sudden step that a correction has made. Checking one settles it."""
    table, scores = track.frame_table, np.zeros(len(track.frame_table))
    if track.uncorrected is track:
        return scores
    sizes, times, status = track.relative_sizes, table["time_s"].to_numpy(), table["status"]
    known = np.flatnonzero(~np.isnan(sizes))
    before, after = known[:-1], known[1:]
    models = np.nan_to_num(np.diff(track.uncorrected.relative_sizes[known]))
    steps = np.abs(np.diff(sizes[known]))
    # Within a correction the pupil may change as fast as any can, but not just where it ends.
    is_edge = track.per_frame(track.trace.correction_edges, False)[after] & (after == before + 1)
    allowed = np.where(is_edge, 0, _FASTEST_PER_S * np.diff(times[known]))
    allowed = np.maximum(allowed, np.abs(models) + _DISAGREEMENT)
    is_corrected = status.isin(CORRECTED).to_numpy()
    is_settled = (table["checked"] & (status == "measured")).to_numpy()
    is_open = (is_corrected[before] | is_corrected[after]) & ~(
        is_settled[before] | is_settled[after]
    )
    for frames in (before, after):  # Of the two, the one that a person is behind scores more.
        blame = is_corrected[frames] * (1 + table["checked"].to_numpy()[frames])
        found = (steps > allowed) * is_open * (steps / allowed + blame)
        scores[frames] = np.maximum(scores[frames], found)
    return scores


def _jumps(sizes: NDArray, times: NDArray) -> NDArray:
    """Score how far each frame is off its neighbours, near a step that is impossibly fast."""
    found, jumps = np.flatnonzero(~np.isnan(sizes)), np.zeros(len(sizes))
    if len(found) > 2:
        window = odd_window(1 / frame_step(times), 3, 121)
        steps = np.abs(np.diff(sizes[found], prepend=sizes[found[0]]))
        is_sudden = steps > np.maximum(_FASTEST_PER_S * np.diff(times[found], prepend=0), _JUMP)
        off = np.abs(sizes[found] - running_percentile(sizes[found], window))
        is_near = running_percentile(is_sudden.astype(float), window, 100) > 0
        jumps[found] = np.maximum(off * is_near / _JUMP, is_sudden)
    return jumps
