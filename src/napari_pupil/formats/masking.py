"""Black out the parts of a frame that an exported picture may not show."""

from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from napari_pupil.analysis import Analysis
from napari_pupil.formats.anonymisation import NAMED, Sharing
from napari_pupil.formats.writing import is_own_png, signed_source, write_png
from napari_pupil.geometry import Disc, draw_outline
from napari_pupil.saving import write_errors

# Below this the viewer lists a frame as doubtful: its outline may lie on a caption.
_MIN_CONFIDENCE = 0.7
# Where no limbus is known, this shows enough iris to judge the pupil's outline.
_PUPIL_MARGIN = 1.2


def masked(analysis: Analysis, frame: int, picture: NDArray, sharing: Sharing) -> NDArray:
    """Return a copy of a frame with its blackouts applied.

    Parameters
    ----------
    analysis, frame, picture
        The recording, the frame's number, and its full-size pixels.
    sharing
        If it hides pictures, all but the eyes is black too.
    """
    picture = np.array(picture)
    if sharing.hides("pictures"):
        eyes = np.zeros(analysis.shape, np.uint8)
        for eye_index in range(len(analysis.tracks)):
            if (disc := _certain_eye(analysis, frame, eye_index)) is not None:
                draw_outline(eyes, disc.outline, 1)
        picture[eyes == 0] = 0
    for region in analysis.settings.blackouts:
        picture[region.window] = 0
    return picture


def _certain_eye(analysis: Analysis, frame: int, eye_index: int) -> Disc | None:
    """Return the disc that a person, or a confident model, saw to be eye in this very frame."""
    row = analysis.tracks[eye_index].frame_table.iloc[frame]
    if row["status"] in ("missing", "blink"):
        return None
    eye = analysis.eye(frame, eye_index) if row["checked"] else None
    if eye is None:
        # An outline that was filled in from other frames says nothing of this one.
        eye = analysis.predictions.eye(frame, eye_index)
        if not eye.confidence >= _MIN_CONFIDENCE:
            return None
    if eye.limbus is not None or eye.pupil is None:
        return eye.limbus
    shift = (1 - _PUPIL_MARGIN) * (eye.pupil.ellipse.centre + 0.5)
    return eye.pupil.scaled(_PUPIL_MARGIN, shift)


def picture_source(analysis: Analysis) -> dict[str, Any]:
    """Describe what a page or a video shows, to be signed into it."""
    blackouts = [list(astuple(region)) for region in analysis.settings.blackouts]
    return {"recording": analysis.recording.fingerprint, "blackouts": blackouts}


def cover_earlier_pictures(analysis: Analysis, folder: Path) -> None:
    """Leave nothing of ours in a results folder that shows what has been blacked out since.

    Reports and videos are deleted, and training frames are blacked out. A file that someone has
    edited stays as it is.
    """
    present = picture_source(analysis)
    if not present["blackouts"]:
        return
    for path in [*folder.glob("overlay*.mp4"), *folder.glob("report*.html")]:
        source = signed_source(path)
        if (
            source is not None
            and source["recording"] == present["recording"]
            and any(box not in source["blackouts"] for box in present["blackouts"])
        ):
            with write_errors(path):
                path.unlink()
    for path in folder.glob(f"images/*_{present['recording'][:6]}_*.png"):
        if is_own_png(path):
            with Image.open(path) as image:
                picture = np.array(image)
            if not np.array_equal(covered := masked(analysis, 0, picture, NAMED), picture):
                write_png(covered, path)
