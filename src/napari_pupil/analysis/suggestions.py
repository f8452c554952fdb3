"""Choose the frames that are most worth correcting, to teach the model a new camera."""

import numpy as np

from napari_pupil.analysis.doubts import doubt_scores
from napari_pupil.exams import Exam
from napari_pupil.exams.track import NO_OWN_FRAME

_FEATURES = ["time_s", "pupil_limbus_ratio", "pupil_x_px", "pupil_y_px", "limbus_diameter_px"]
CHECKED_INTERVAL_S = 0.5
"""Checked frames that are closer together are so alike that only one of them is trained on."""


def suggest_frames(exam: Exam, eye_index: int = 0, count: int = 12) -> list[int]:
    """List doubtful frames that are unlike each other and unlike those done, the best first."""
    table = exam.tracks[eye_index].frame_table
    # An eye that was not found may just be away, so a doubtful outline comes before it.
    doubt = np.where(table["status"] == "missing", 0.5, doubt_scores(exam, eye_index).clip(0, 3))
    is_open = (~table["checked"] & ~table["excluded"] & (table["status"] != "blink")).to_numpy()
    is_open = is_open & ~table["reason"].isin(["unreadable frame", NO_OWN_FRAME]).to_numpy()
    stretches = np.array_split(np.flatnonzero(is_open), 5 * count)
    candidates = np.array([some[doubt[some].argmax()] for some in stretches if len(some)], int)
    features = table[_FEATURES]
    places = ((features - features.mean()) / features.std()).fillna(0).clip(-2, 2).to_numpy()
    nearest, times = np.full(len(candidates), 10.0), table["time_s"].to_numpy()
    taken = np.flatnonzero(table["checked"])[-200:].tolist()
    suggested: list[int] = []
    while len(suggested) < min(count, len(candidates)):
        for frame in taken:
            nearest = np.minimum(
                nearest, np.linalg.norm(places[candidates] - places[frame], axis=1)
            )
            nearest[np.abs(times[candidates] - times[frame]) < CHECKED_INTERVAL_S] *= 1e-6
        taken = [int(candidates[np.argmax(nearest * (0.5 + doubt[candidates]))])]
        suggested += taken
    return suggested
