"""Carry a keyframe's correction through a range of frames, or through the whole recording.

Only the discs that a person changed are carried. Where the model's track is sound, nothing but the
range is stored, and `exams/anchors.py` does the rest. Where there is no track, or it is on another
structure, the discs are tracked from the keyframe. Carrying has two steps, so that the slow one can
run in any thread: `carry` may read the video, and `store_carried` makes the edit.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from napari_pupil.analysis.edits.corrections import changes_to_store, check_frames
from napari_pupil.analysis.file import AnalysisFile
from napari_pupil.analysis.following import follow_eye, poses_of
from napari_pupil.analysis.history import Edit
from napari_pupil.errors import Progress, PupilError
from napari_pupil.exams.anchors import (
    OTHER_STRUCTURE,
    difference,
    distance,
    has_jumped,
    posed_eye,
    with_difference,
)
from napari_pupil.exams.track import EYE_LOST
from napari_pupil.signals import runs
from napari_pupil.storage.location import VideoNotFoundError
from napari_pupil.storage.measures import ellipses_of
from napari_pupil.storage.records import (
    DERIVED_KINDS,
    DISCS,
    TRACKED_TYPE,
    Carry,
    Change,
    Correction,
    disc_names,
)
from napari_pupil.tracking import pose

MAX_OPEN_ENDED_S = 20
"""How far a keyframe is carried, at most, when no end is given."""
# The model is right again once it has been this near for this long.
_RIGHT_WITHIN, _RIGHT_FOR_S = 0.04, 0.3


class Ending(Enum):
    """Why carrying stopped. Each value completes a sentence for the user."""

    REACHED = "as far as was asked"
    KEYFRAME = "up to a frame that someone drew or checked"
    AGREES = "where the model is right again"
    GAP_FILLED = "where the gap ends"
    LOST = "after which the eye was lost"
    VIDEO_ENDS = "where the video ends"
    LIMIT = f"which is {MAX_OPEN_ENDED_S} s from the keyframe"


@dataclass(frozen=True)
class Carried:
    """The outcome of carrying a keyframe: a record for each disc, unless it reached no frame."""

    keyframe: int
    last_frame: int
    ending: Ending
    carries: Sequence[Carry]


def is_keyframe(file: AnalysisFile, frame: int, eye_index: int) -> bool:
    """Tell whether someone drew or checked this frame, and it has the discs that its exam needs."""
    correction = file.edits.corrections.get((frame, eye_index))
    if correction is None or not correction.is_keyframe:
        return False
    eye = file.eyes.discs(frame, eye_index)
    return all(getattr(eye, name) for name in file.preset.exam.track_type.discs)


def _keyframe(file: AnalysisFile, frame: int, eye_index: int) -> Correction:
    check_frames(file, frame, frame)
    if not is_keyframe(file, frame, eye_index):
        raise PupilError(
            f"{file.name}: frame {frame} is not a keyframe. Correct or check it first, so that it "
            "has a pupil and, unless it is infrared, a limbus"
        )
    return file.edits.corrections[frame, eye_index]


def _model_track(file: AnalysisFile, eye_index: int) -> tuple[NDArray, NDArray]:
    """Return the model's poses, which are NaN where it measured nothing, and flag its gaps.

    A blink, a cut or a frozen picture is no gap: there is nothing to find in it.
    """
    track = file.preset.exam(file.sources.uncorrected()).tracks[eye_index]
    poses, table = pose.to_poses(ellipses_of(file.predictions.rows(eye_index))), track.frame_table
    poses[~track.measured] = np.nan
    return poses, table["reason"].isin([*EYE_LOST, "not analysed"]).to_numpy()


def apply_to_recording(file: AnalysisFile, keyframe: int, rater: str, eye_index: int = 0) -> None:
    """Apply what was changed in a keyframe to every frame that the model measured."""
    correction = _keyframe(file, keyframe, eye_index)
    if correction.kind != "corrected":
        raise PupilError(
            f"{file.name}: frame {keyframe} is unchanged, so there is nothing to apply"
        )
    eye = file.eyes.discs(keyframe, eye_index)
    distances = distance(poses_of(eye), _model_track(file, eye_index)[0][keyframe])
    names = [name for name in disc_names(correction.changed) if getattr(eye, name)]
    if not all(distances[DISCS.index(name)] < OTHER_STRUCTURE for name in names):
        raise PupilError(
            f"{file.name}: in frame {keyframe} the model has no outline, or one of something else, "
            "so this correction does not fit its other frames. Carry it on, or through a range"
        )
    whole = [c for c in file.edits.carries_of(eye_index) if c.stop_frame is None]
    earlier = [carry for carry in whole if carry.disc in names]
    anchors = {(name, keyframe): rater for name in names}
    anchors = {(carry.disc, carry.keyframe): carry.rater for carry in earlier} | anchors
    new = [
        Carry(
            eye=eye_index,
            disc=name,
            keyframe=frame,
            stop_frame=None,
            start_frame=0,
            end_frame=len(file.recording.times) - 1,
            rater=whose,
            frame_width=file.recording.shape[1],
        )
        for (name, frame), whose in anchors.items()
    ]
    changes = [*(Change(old, None) for old in earlier), *(Change(None, carry) for carry in new)]
    file.apply(Edit("correction of the whole recording", keyframe, changes), rater)


def carry(
    file: AnalysisFile,
    keyframe: int,
    direction: int,
    rater: str,
    stop_frame: int | None = None,
    eye_index: int = 0,
    progress: Progress = lambda *_: None,
) -> Carried:
    """Carry a keyframe forwards (1) or backwards (-1). Nothing is stored.

    It goes through `stop_frame`, or else to the end of the keyframe's gap, or until the model is
    right again. It always stops at another keyframe of the same disc, and where it loses the eye.
    """
    path = _Path(file, _keyframe(file, keyframe, eye_index), direction, stop_frame, progress)
    if stop_frame is None or path.is_astray.any():
        path.track_from_keyframe(until_right=stop_frame is None)
    # Without the video, a carry along a sound track still works, and leaves its gaps.
    with suppress(VideoNotFoundError):
        path.track_through_holes()
    return path.result(rater)


class _Path:
    """The frames that a keyframe is carried through, in that order, with the keyframe first.

    Arrays have the axes frame and disc. `_tracked` is NaN wherever the model's track serves.
    """

    def __init__(
        self,
        file: AnalysisFile,
        keyframe: Correction,
        direction: int,
        stop_frame: int | None,
        progress: Progress,
    ) -> None:
        self._file, self._keyframe, self._progress = file, keyframe, progress
        self._eye = file.eyes.discs(keyframe.frame, keyframe.eye)
        self._drawn = poses_of(self._eye)
        model, is_gap = _model_track(file, keyframe.eye)
        self._starts_in_gap = bool(np.isnan(model[keyframe.frame, 0, 0]))
        changed = DISCS if self._starts_in_gap else disc_names(keyframe.changed)
        self._is_carried = np.isin(DISCS, changed) & ~np.isnan(self._drawn[:, 0])
        self.is_astray = self._is_carried & ~(
            distance(self._drawn, model[keyframe.frame]) < OTHER_STRUCTURE
        )
        self._is_changed = keyframe.kind == "corrected" or self.is_astray.any()
        # Filling a gap with one disc would need the other, which a person has not vouched for.
        self._fills_gaps = {*file.preset.exam.track_type.discs} <= {*changed}
        self._frames, self._ending = self._frames_ahead(direction, stop_frame)
        measured = np.flatnonzero(~np.isnan(model[self._frames, 0, 0]))
        self._gap_stop = int(measured[0]) if self._starts_in_gap and len(measured) else None
        if stop_frame is None and self._gap_stop is not None:
            self._frames, self._ending = self._frames[: self._gap_stop], Ending.GAP_FILLED
        self._model, self._is_gap = model[self._frames], is_gap[self._frames]
        self._times = file.recording.times[self._frames]
        self._tracked = np.full(self._model.shape, np.nan)
        self._tracked[0], self._confidence = self._drawn, np.ones(len(self._frames))
        self._count, self._joins = len(self._frames), np.zeros(2, int)
        """How many frames it reaches, and where each disc takes up the model's track."""

    def _stops_at(self, frame: int) -> bool:
        other = self._file.edits.corrections.get((frame, self._keyframe.eye))
        if other is None or other.kind in DERIVED_KINDS:
            return False
        return bool((self._is_carried & [other.holds(name) for name in DISCS]).any())

    def _frames_ahead(self, direction: int, stop_frame: int | None) -> tuple[NDArray, Ending]:
        """Return the frames, and why they end. A keyframe that ends them is one of them."""
        times, first = self._file.recording.times, self._keyframe.frame
        if stop_frame is None:
            near = np.flatnonzero(np.abs(times - times[first]) <= MAX_OPEN_ENDED_S)
            last = int(near[-1] if direction > 0 else near[0])
            ending = Ending.VIDEO_ENDS if last in (0, len(times) - 1) else Ending.LIMIT
        else:
            check_frames(self._file, stop_frame, stop_frame)
            last, ending = stop_frame, Ending.REACHED
        # A keyframe just beyond the last frame is to be met without a jump, too.
        beyond = range(first + direction, last + 2 * direction, direction)
        if (other := next(filter(self._stops_at, beyond), None)) is not None:
            last, ending = first if other == first + direction else other, Ending.KEYFRAME
        return np.arange(first, last + direction, direction), ending

    def _track(self, start: int, stop: int, poses: NDArray) -> Iterator[tuple[int, NDArray]]:
        """Yield the index and the poses of each frame after `start`, which has `poses`."""
        frames = self._frames[start:stop].tolist()
        with closing(follow_eye(self._file, frames, posed_eye(self._eye, poses))) as found:
            for index, (own, confidence) in enumerate(found, start + 1):
                self._progress(index, len(self._frames))
                self._confidence[index] = confidence
                yield index, own

    def track_from_keyframe(self, until_right: bool) -> None:
        """Track the discs that the model does not have, or find where it is right again."""
        discs, model = self._is_carried, self._model
        # A small correction ends once the eye lies nearer to the model's outline than to its own.
        amount = distance(self._drawn, model[0])[discs].max()
        limit = _RIGHT_WITHIN if self.is_astray.any() else amount / 2
        if not limit:
            self._count, self._ending = 1, Ending.AGREES
            return
        found, reached, last_wrong = np.full(model.shape, np.nan), 0, 0
        for reached, poses in self._track(0, len(model), self._drawn):
            found[reached], distances = poses, distance(poses, model[reached])[discs]
            if reached == self._gap_stop and not (distances >= OTHER_STRUCTURE).any():
                break
            if not (distances < limit).all():
                last_wrong = reached
            elif until_right and abs(self._times[reached] - self._times[last_wrong]) > _RIGHT_FOR_S:
                self._count, self._ending = last_wrong + 1, Ending.AGREES
                break
        else:
            if reached + 1 < len(model) and (until_right or last_wrong == reached):
                self._count, self._ending = reached + 1, Ending.LOST
        # Where the model is right again for good, its own track serves.
        join = min(last_wrong + 1, reached, self._count - 1)
        self._tracked[1 : join + 1, self.is_astray] = found[1 : join + 1, self.is_astray]
        self._joins[self.is_astray] = join

    def track_through_holes(self) -> None:
        """Track the discs where the model's track has a gap, or jumps to another structure."""
        if not self._is_changed:
            return
        discs, count = np.arange(2), self._count
        offsets = difference(self._tracked[self._joins, discs], self._model[self._joins, discs])
        is_tracked = ~np.isnan(self._tracked[:count])
        poses = np.where(
            is_tracked, self._tracked[:count], with_difference(self._model, offsets)[:count]
        )
        jumped = [has_jumped(self._model[:, n], self._times, self._joins[n]) for n in discs]
        is_hole = np.column_stack(jumped)[:count] | (self._is_gap[:count, None] & self._fills_gaps)
        is_hole &= self._is_carried & ~is_tracked[..., 0]
        for start, stop in runs(is_hole.any(axis=1)):
            found = np.array([own for _, own in self._track(start - 1, stop + 1, poses[start - 1])])
            if len(found) > stop - start:
                # The tracked frames lead into the first one that has a sound track again.
                miss = np.nan_to_num(poses[stop] - found[-1])
                found = (found + miss * np.linspace(0, 1, len(found) + 1)[1:, None, None])[:-1]
            if len(found):
                filled = slice(start, start + len(found))
                self._tracked[filled][is_hole[filled]] = found[is_hole[filled]]

    def result(self, rater: str) -> Carried:
        frames, file = self._frames[: self._count], self._file
        keyframe, stop = int(frames[0]), int(frames[-1])
        last = int(frames[-2]) if stop != keyframe and self._stops_at(stop) else stop
        carries = []
        for index in np.flatnonzero(self._is_carried).tolist() if last != keyframe else ():
            is_kept = ~np.isnan(self._tracked[: self._count, index, 0])
            if not self._fills_gaps:
                is_kept &= ~np.isnan(self._model[: self._count, 0, 0])
            places = np.flatnonzero(is_kept) if is_kept[1:].any() else np.zeros(0, int)
            tracked = np.zeros(len(places), TRACKED_TYPE)
            tracked["frame"], tracked["confidence"] = frames[places], self._confidence[places]
            tracked["pose"] = self._tracked[places, index]
            join = int(frames[self._joins[index]])
            record = Carry(
                eye=self._keyframe.eye,
                disc=DISCS[index],
                keyframe=keyframe,
                stop_frame=stop,
                start_frame=min(keyframe, last),
                end_frame=max(keyframe, last),
                rater=rater,
                frame_width=file.recording.shape[1],
                tracked=tracked.tobytes(),
                join_frame=join if join in tracked["frame"] else None,
            )
            carries.append(record)
        return Carried(keyframe, last, self._ending, carries)


def store_carried(file: AnalysisFile, results: Sequence[Carried], rater: str) -> None:
    """Store carries as one edit. They replace what was carried through the same frames before."""
    carries = [carry for carried in results for carry in carried.carries]
    file.apply(Edit("carrying", results[0].keyframe, changes_to_store(file, carries)), rater)
