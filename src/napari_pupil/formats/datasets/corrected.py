"""The frames that people corrected or checked, in a `.pupil` file."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.formats.datasets.frame import LabelledFrame

# A range that is accepted with one key is many frames alike, and must not swamp the drawn ones.
_APART_S, _MOST_UNDRAWN = 0.5, 200


def corrected_frames(path: Path) -> list[LabelledFrame]:
    analysis = open_analysis(path)
    video = f"{Path(analysis.name).stem}_{analysis.recording.fingerprint[:6]}"
    preset = analysis.settings.run.preset if analysis.settings.run else analysis.settings.preset
    return [
        LabelledFrame(f"{video}_{f:06}", "own", video, partial(_read, analysis, f, eyes), preset)
        for f, eyes in teaching_frames(analysis).items()
    ]


def teaching_frames(analysis: Analysis) -> dict[int, list[int]]:
    """The frames to learn from, in order, and the eyes in each that someone vouches for."""
    chosen: dict[int, list[int]] = {}
    undrawn: dict[int, list[int]] = {}
    last_s = -np.inf
    for (frame, eye), correction in sorted(analysis.edits.corrections.items()):
        if correction.kind == "corrected" or (correction.kind == "checked" and frame in chosen):
            chosen.setdefault(frame, []).append(eye)
        elif correction.kind == "checked" and (
            frame in undrawn or analysis.times[frame] >= last_s + _APART_S
        ):
            undrawn.setdefault(frame, []).append(eye)
            last_s = analysis.times[frame]
    for frame in list(undrawn)[:: len(undrawn) // _MOST_UNDRAWN + 1]:
        chosen.setdefault(frame, []).extend(undrawn[frame])
    return dict(sorted(chosen.items()))


def _read(analysis: Analysis, frame: int, eyes: list[int]) -> tuple[NDArray, NDArray]:
    """Only the eye's own region, since elsewhere there may be an eye without labels."""
    with analysis:
        image = analysis.video[frame]
    if len(eyes) == 2:
        return image, analysis.labels(frame)
    region = analysis.regions[eyes[0]]
    window = region.window if region else np.s_[:, :]
    return image[window], analysis.own_labels(frame, eyes[0])[window]
