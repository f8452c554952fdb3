"""The ways to correct a frame. Each is one step of the undo history.

`which` is the eye: 0, or 1 for the one on the picture's right.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.geometry import (
    IRIS_LABEL,
    PUPIL_LABEL,
    Disc,
    Ellipse,
    Eye,
    disc_from_mask,
    draw_outline,
    own_labels,
)
from napari_pupil.storage.human_edits import Edit
from napari_pupil.storage.records import Change, Correction, CorrectionKind

DiscName = Literal["pupil", "limbus"]
_MIN_AXIS_PX = 2


def paint(
    analysis: Analysis, frame: int, labels: NDArray, rater: str, extend: bool = False
) -> bool:
    """Replace a frame's mask. A disc whose pixels did not change keeps its sub-pixel measurement.

    With `extend`, this continues the stroke before it. Gives whether anything changed.
    """
    eyes = len(analysis.regions)
    if labels.shape != analysis.shape or labels.min() < 0 or labels.max() > PUPIL_LABEL * eyes:
        raise PupilError(f"{analysis.name}: a mask has the frame's size, with 1 iris and 2 pupil")
    shown, changes = analysis.labels(frame), []
    for which in range(eyes):
        old, new = (own_labels(both.astype(np.uint8), which) for both in (shown, labels))
        if np.array_equal(old, new):
            continue
        eye = analysis.eye(frame, which)
        pupil, limbus = eye.pupil, eye.limbus
        if not np.array_equal(old == PUPIL_LABEL, new == PUPIL_LABEL):
            pupil = disc_from_mask(new == PUPIL_LABEL)
        if not (new == IRIS_LABEL).any():
            limbus = None
        elif limbus is None or not np.array_equal(_solid(old), _solid(new)):
            limbus = disc_from_mask(new > 0)
        changes.append(_change(analysis, frame, which, "corrected", rater, Eye(pupil, limbus), new))
    analysis.history.do(Edit("painting", frame, changes), extend)
    return bool(changes)


def _solid(labels: NDArray) -> NDArray:
    """The limbus disc, with any holes that the eraser left filled in."""
    solid = labels > 0
    for box in ndimage.find_objects(solid.view(np.uint8)):
        surroundings, _ = ndimage.label(np.pad(~solid[box], 1, constant_values=True))
        solid[box] = (surroundings != surroundings[0, 0])[1:-1, 1:-1]
    return solid


def set_ellipses(
    analysis: Analysis,
    frame: int,
    ellipses: dict[DiscName, Ellipse | None],
    rater: str,
    extend: bool = False,
    which: int = 0,
) -> None:
    """Make each named disc that ellipse, or remove it. A painted disc that is not named stays."""
    discs: dict[str, Disc | None] = {}
    for name, ellipse in ellipses.items():
        if ellipse and not _MIN_AXIS_PX <= ellipse.minor <= ellipse.major <= 4 * max(
            analysis.shape
        ):
            raise PupilError(
                f"{analysis.name}: that ellipse is too small or too large for a {name}"
            )
        discs[name] = None if ellipse is None else Disc.from_ellipse(ellipse)
    old, painted = analysis.eye(frame, which), analysis.painted(frame, which)
    eye = Eye(discs.get("pupil", old.pupil), discs.get("limbus", old.limbus))
    if painted is None or len(discs) == 2:
        labels = None
    elif "pupil" in discs:
        labels = (_solid(painted) & (eye.limbus is not None)).astype(np.uint8)
        if eye.pupil is not None:
            draw_outline(labels, eye.pupil.outline, PUPIL_LABEL)
    else:
        labels = Eye(limbus=eye.limbus).labels(analysis.shape)
        labels[painted == PUPIL_LABEL] = PUPIL_LABEL
    change = _change(analysis, frame, which, "corrected", rater, eye, labels)
    analysis.history.do(Edit("ellipse", frame, [change]), extend)


def mark_no_eye(analysis: Analysis, first: int, last: int, rater: str, which: int = 0) -> None:
    """Frames that someone drew or checked stay as they are, unless only that frame is named."""
    frames = [first] if first == last else _untouched(analysis, range(first, last + 1), which)
    changes = [_change(analysis, frame, which, "no_eye", rater, Eye()) for frame in frames]
    analysis.history.do(Edit("no eye", first, changes))


def copy_previous(analysis: Analysis, frame: int, rater: str, which: int = 0) -> None:
    eye = analysis.eye(frame - 1, which) if frame > 0 else Eye()
    if eye.pupil is None and eye.limbus is None:
        raise PupilError(f"{analysis.name}: the frame before has no eye to copy")
    change = _change(
        analysis, frame, which, "corrected", rater, eye, analysis.painted(frame - 1, which)
    )
    analysis.history.do(Edit("copy", frame, [change]))


def fill_between(analysis: Analysis, frame: int, rater: str, which: int = 0) -> tuple[int, int]:
    """Interpolate ellipses over time, between the corrected or checked frames around `frame`.

    On such a frame, the range that ends there is filled. Gives the two frames.
    """
    anchors = analysis.edits.vouched_frames(which)
    first = max((anchor for anchor in anchors if anchor < frame), default=None)
    last = min((anchor for anchor in anchors if anchor >= frame), default=None)
    if first is None or last is None:
        raise PupilError(
            f"{analysis.name}: correct or check a frame on each side of this one first"
        )
    start, end, times = analysis.eye(first, which), analysis.eye(last, which), analysis.times
    has_limbus = start.limbus and end.limbus
    if not (start.pupil and end.pupil and (has_limbus or analysis.infrared)):
        raise PupilError(
            f"{analysis.name}: frames {first} and {last} each need a pupil and a limbus"
        )
    changes = []
    for between in _untouched(analysis, range(first + 1, last), which):
        share = (times[between] - times[first]) / (times[last] - times[first])
        pupil, limbus = (
            one and other and Disc.from_ellipse(one.ellipse.toward(other.ellipse, share))
            for one, other in ((start.pupil, end.pupil), (start.limbus, end.limbus))
        )
        changes.append(_change(analysis, between, which, "interpolated", rater, Eye(pupil, limbus)))
    analysis.history.do(Edit("fill", frame, changes))
    return first, last


def mark_checked(analysis: Analysis, first: int, last: int, rater: str, which: int = 0) -> None:
    """Accept the predictions as they are. They are copied, so a later model leaves them alone."""
    frames = [f for f in range(first, last + 1) if (f, which) not in analysis.edits.corrections]
    if not analysis.predictions.analysed[frames].all():
        raise PupilError(f"{analysis.name}: there is no prediction to accept here yet")
    changes = [
        _change(analysis, frame, which, "checked", rater, analysis.eye(frame, which))
        for frame in frames
    ]
    analysis.history.do(Edit("check", first, changes))


def revert(analysis: Analysis, first: int, last: int, which: int = 0) -> None:
    """Go back to the predictions."""
    corrections = analysis.edits.corrections_of(which)
    changes = [Change(c, None) for frame, c in corrections.items() if first <= frame <= last]
    analysis.history.do(Edit("back to prediction", first, changes))


def _untouched(analysis: Analysis, frames: Iterable[int], which: int) -> list[int]:
    corrections = analysis.edits.corrections_of(which)
    return [f for f in frames if f not in corrections or corrections[f].kind == "interpolated"]


def _change(
    analysis: Analysis,
    frame: int,
    which: int,
    kind: CorrectionKind,
    rater: str,
    eye: Eye,
    painted: NDArray | None = None,
) -> Change:
    if not 0 <= frame < len(analysis):
        raise PupilError(f"{analysis.name}: there is no frame {frame}")
    if eye.pupil is None and eye.limbus is None:
        kind, eye = "no_eye", replace(eye, confidence=math.nan)
    else:
        eye = replace(eye, confidence=1.0)
    correction = Correction.of(int(frame), which, kind, rater, analysis.shape[1], eye, painted)
    return Change(analysis.edits.corrections.get((frame, which)), correction)
