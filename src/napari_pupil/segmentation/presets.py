"""Which kind of video the models are for."""

import numpy as np

from napari_pupil.errors import PupilError
from napari_pupil.video import Video


def check_preset(preset: str) -> None:
    if preset not in ("auto", "surgery"):
        raise PupilError(f"preset {preset}: this version has a model for surgical video only")


def preset_notes(video: Video) -> list[str]:
    """A note if the video is of one hue, as infrared video is, whether grey or tinted."""
    middle = len(video) // 2
    (picture,) = video.scan(middle, middle + 1, (48, 64))
    if picture is None:
        return []
    _, second, first = np.linalg.eigvalsh(np.cov(picture.reshape(-1, 3).T))
    if second >= 0.001 * first:
        return []
    return [
        f"{video.path.name}: it has no colour, and is measured as surgical video. If it is "
        "infrared, do not use the results: this version has no model for that"
    ]
