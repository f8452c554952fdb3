"""The part of an analysis that is only read: each frame's discs, and the tables."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.exams import Exam
from napari_pupil.exams.consensus import Event
from napari_pupil.exams.endpoints import DETECTOR
from napari_pupil.exams.track import Sources, Track
from napari_pupil.geometry import PUPIL_LABEL, Eye
from napari_pupil.presets import PRESETS, Preset, get_preset
from napari_pupil.storage.database import parsing
from napari_pupil.storage.human_edits import HumanEdits
from napari_pupil.storage.predictions import Predictions
from napari_pupil.storage.recording import Recording
from napari_pupil.storage.settings import Regions, Settings


class Results(ABC):
    """What an analysis says. A correction lies over its prediction, and wins."""

    recording: Recording
    settings: Settings
    predictions: Predictions
    edits: HumanEdits
    _exam: Exam | None = None
    _tracks: list[Track] | None = None

    def __len__(self) -> int:
        return len(self.times)

    @property
    @abstractmethod
    def path(self) -> Path:
        """The `.pupil` file. It is created at the first change."""

    @property
    def name(self) -> str:
        """The name of the video, or of the first one if there are several."""
        return self.recording.files[0].name

    @property
    def times(self) -> NDArray[np.float64]:
        """The time of each frame, in seconds."""
        return self.recording.times

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of a frame, in pixels."""
        return self.recording.shape

    @property
    def preset(self) -> Preset:
        """The kind of video: as it was analysed, else as it is set, else the first that fits."""
        if name := (self.settings.run or self.settings).preset:
            return get_preset(name)
        return next(p for p in PRESETS.values() if p.exam.max_eyes >= len(self.regions))

    @property
    def regions(self) -> Regions:
        """Where each eye is, starting from the picture's left. None is the whole frame."""
        return (self.settings.run or self.settings).regions

    @property
    def eye_names(self) -> tuple[str, ...]:
        """Each eye's side, starting from the picture's left: "right", "left" or "unknown"."""
        return self.settings.eye_names(len(self.regions))

    def eye_at(self, x: float) -> int:
        """Return the index of the eye on whose side of the picture the column `x` lies."""
        return int(x > dividing_column(self.regions))

    # What is in a frame

    def eye(self, frame: int, eye_index: int = 0) -> Eye:
        """Return one eye's discs: the correction if there is one, else the prediction."""
        correction = self.edits.corrections.get((frame, eye_index))
        if correction is None:
            return self.predictions.eye(frame, eye_index)
        with parsing(self.path):
            return correction.discs(self.shape[1])

    def painted(self, frame: int, eye_index: int = 0) -> NDArray[np.uint8] | None:
        """Return the mask that someone painted for one eye, if there is one."""
        correction = self.edits.corrections.get((frame, eye_index))
        with parsing(self.path):
            return correction.painted(self.shape) if correction else None

    def own_labels(self, frame: int, eye_index: int) -> NDArray[np.uint8]:
        """Return one eye's masks as a label image: 0 other, 1 iris and 2 pupil."""
        painted = self.painted(frame, eye_index)
        return self.eye(frame, eye_index).labels(self.shape) if painted is None else painted

    def labels(self, frame: int) -> NDArray[np.uint8]:
        """Return a frame's masks as a new label image.

        Parameters
        ----------
        frame
            The frame's number, from 0.

        Returns
        -------
        numpy.ndarray
            0 other, 1 iris and 2 pupil; 3 and 4 for a second eye, on the picture's right.
        """
        labels = self.own_labels(frame, 0)
        if len(self.regions) > 1:
            second = self.own_labels(frame, 1)
            labels[second > 0] = second[second > 0] + PUPIL_LABEL
        return labels

    # Derived on first use

    @property
    def exam(self) -> Exam:
        """The preset's exam, which gives the tables, endpoints and plots."""
        if self._exam is None:
            sources = Sources(self.recording, self.settings, self.predictions, self.edits)
            with parsing(self.path):
                self._exam = self.preset.exam(sources, self._tracks)
            self._tracks = self._exam.tracks
        return self._exam

    def _discard_results(self, keep_tracks: bool = False) -> None:
        self._exam, self._tracks = None, self._tracks if keep_tracks else None

    @property
    def tracks(self) -> list[Track]:
        """Each eye's measurements and detections."""
        return self.exam.tracks

    @property
    def measurements(self) -> pd.DataFrame:
        """The table ``measurements.csv``, with a row for each frame and eye."""
        return self.exam.measurements

    @property
    def reactions(self) -> pd.DataFrame:
        """The table ``reactions.csv``. A rejected detection stays in it, with `counted` false."""
        return self.exam.reactions

    @property
    def annotations(self) -> pd.DataFrame:
        """The table ``annotations.csv``, with every interval that people marked."""
        return self.exam.annotations

    def counted_reactions(self, reactions_by: str = DETECTOR) -> pd.DataFrame | None:
        """Return the reactions that count in endpoints and figures.

        Parameters
        ----------
        reactions_by
            "detector", "consensus", or a rater's name.

        Returns
        -------
        pandas.DataFrame or None
            Those inside the window, outside the exclusions, and not rejected. None if they are
            not known, as when that rater has not looked at the recording.
        """
        return self.exam.counted_reactions(reactions_by)[0]

    @property
    def consensus_is_finished(self) -> bool:
        """Whether there is a consensus with no difference left to settle."""
        return self.exam.consensus_is_finished

    @property
    def unsettled_differences(self) -> list[Event]:
        """The events that a consensus, once started, has not settled yet."""
        return list(self.exam.unsettled_differences)

    @property
    def stimuli(self) -> pd.DataFrame:
        """The table ``stimuli.csv``, for a light-reflex video."""
        return self._exam_table("stimuli")

    @property
    def reflexes(self) -> pd.DataFrame:
        """The table ``reflexes.csv``, for a light-reflex video."""
        return self._exam_table("reflexes")

    @property
    def conditions(self) -> pd.DataFrame:
        """The table ``conditions.csv``, for a light-reflex video."""
        return self._exam_table("conditions")

    @property
    def blinks(self) -> pd.DataFrame:
        """The table ``blinks.csv``, for a light-reflex video."""
        return self._exam_table("blinks")

    @property
    def pupillometry(self) -> Any:
        """A light-reflex video's exam, with `rapd`, `rapd_log_units` and `pupil_difference`."""
        return self.exam

    def _exam_table(self, name: str) -> pd.DataFrame:
        if name not in (tables := self.exam.tables()):
            raise PupilError(f"{self.name}: {self.preset.title} has no {name}")
        return tables[name]


def dividing_column(regions: Regions) -> float:
    """Return the column between two eyes, or infinity if there is one eye."""
    first, last = regions[0], regions[-1]
    return (first.x + first.width + last.x) / 2 if first and last and len(regions) > 1 else np.inf
