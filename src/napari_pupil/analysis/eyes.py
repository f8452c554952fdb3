"""Where each eye is, and its discs in a frame. A correction lies over its prediction, and wins."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_pupil.exams.anchors import CorrectedFrames, moved_disc
from napari_pupil.exams.track import Sources
from napari_pupil.geometry import PUPIL_LABEL, Disc, Eye, draw_outline
from napari_pupil.geometry.outline import fill_holes
from napari_pupil.storage.database import parsing
from napari_pupil.storage.records import DISCS, DiscName
from napari_pupil.storage.settings import Regions


class Eyes:
    """The eyes of a recording, counted from the picture's left. `path` is its `.pupil` file."""

    def __init__(self, sources: Sources, path: Path) -> None:
        self._sources, self._path = sources, path
        self._corrected: dict[int, CorrectedFrames] = {}

    @property
    def regions(self) -> Regions:
        """Where each eye is. None is the whole frame."""
        return self._sources.settings.eye_regions

    @property
    def names(self) -> tuple[str, ...]:
        """Each eye's side: "right", "left" or "unknown"."""
        return self._sources.settings.eye_names(len(self.regions))

    def index_at(self, x: float) -> int:
        """Return the index of the eye on whose side of the picture the column `x` lies."""
        return int(x > dividing_column(self.regions))

    def corrected(self, eye_index: int) -> CorrectedFrames:
        """Return what the corrections make of each frame of one eye."""
        if eye_index not in self._corrected:
            self._corrected[eye_index] = self._sources.corrected_frames(eye_index)
        return self._corrected[eye_index]

    def discs(self, frame: int, eye_index: int = 0) -> Eye:
        """Return one eye's discs in a frame, with all corrections applied."""
        if not self._sources.edits.corrections:
            return self._sources.predictions.eye(frame, eye_index)
        corrected, discs = self.corrected(eye_index), list[Disc | None]()
        correction = self._sources.edits.corrections.get((frame, eye_index))
        predicted = self._sources.predictions.eye(frame, eye_index)
        for index, name in enumerate(DISCS):
            disc, ellipse = getattr(predicted, name), corrected.ellipse(frame, index)
            keyframe = int(corrected.shaped_by[frame, index])
            if correction and (correction.holds(name) or (disc is None and keyframe < 0)):
                discs.append(getattr(self._stored(frame, eye_index), name))
                continue
            if keyframe >= 0:
                disc = getattr(self._stored(keyframe, eye_index), name)
            discs.append(
                disc and moved_disc(disc, ellipse) if corrected.is_carried[frame] else disc
            )
        return Eye(discs[0], discs[1], float(corrected.rows[frame, 0]))

    def _stored(self, frame: int, eye_index: int) -> Eye:
        correction = self._sources.edits.corrections[frame, eye_index]
        with parsing(self._path):
            return correction.discs(self._sources.recording.shape[1])

    def painted(self, frame: int, eye_index: int = 0) -> NDArray[np.uint8] | None:
        """Return the mask that someone painted for one eye, if there is one."""
        correction = self._sources.edits.corrections.get((frame, eye_index))
        with parsing(self._path):
            labels = correction.painted(self._sources.recording.shape) if correction else None
        if labels is None:
            return None
        # The disc that was not painted may have moved since, with a carry or a new analysis.
        stored, shown = self._stored(frame, eye_index), self.discs(frame, eye_index)
        for name in DISCS:
            was, now = (getattr(getattr(eye, name), "ellipse", None) for eye in (stored, shown))
            labels = labels if was == now else with_disc(labels, shown, name)
        return labels

    def all_labels(self, frame: int) -> NDArray[np.uint8]:
        """Return every eye's masks as a label image, in which the second eye has 3 and 4."""
        labels = self.labels(frame, 0)
        if len(self.regions) > 1:
            second = self.labels(frame, 1)
            labels[second > 0] = second[second > 0] + PUPIL_LABEL
        return labels

    def labels(self, frame: int, eye_index: int) -> NDArray[np.uint8]:
        """Return one eye's masks as a label image: 0 other, 1 iris and 2 pupil."""
        painted = self.painted(frame, eye_index)
        if painted is not None:
            return painted
        return self.discs(frame, eye_index).labels(self._sources.recording.shape)


def filled(labels: NDArray) -> NDArray:
    """Return the limbus disc, with any holes that the eraser left filled in."""
    disc = labels > 0
    for box in ndimage.find_objects(disc.view(np.uint8)):
        disc[box] = fill_holes(disc[box])
    return disc


def with_disc(painted: NDArray, eye: Eye, name: DiscName) -> NDArray[np.uint8]:
    """Redraw one disc of a painted mask as `eye` has it, and keep the paint of the other."""
    if name == "limbus":
        labels = Eye(limbus=eye.limbus).labels(painted.shape)
        labels[painted == PUPIL_LABEL] = PUPIL_LABEL
        return labels
    labels = (filled(painted) & (eye.limbus is not None)).astype(np.uint8)
    if eye.pupil is not None:
        draw_outline(labels, eye.pupil.outline, PUPIL_LABEL)
    return labels


def dividing_column(regions: Regions) -> float:
    """Return the column between two eyes, or infinity if there is one eye."""
    first, last = regions[0], regions[-1]
    return (first.x + first.width + last.x) / 2 if first and last and len(regions) > 1 else np.inf
