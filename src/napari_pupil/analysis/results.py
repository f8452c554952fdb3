"""What an analysis says: each frame's eyes, and the tables that follow from them."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.exams import tables
from napari_pupil.exams.pupillometry import Pupillometry
from napari_pupil.exams.track import Track
from napari_pupil.geometry import PUPIL_LABEL, Eye
from napari_pupil.storage.database import parsing
from napari_pupil.storage.human_edits import HumanEdits
from napari_pupil.storage.predictions import Predictions
from napari_pupil.storage.recording import Recording
from napari_pupil.storage.settings import Regions, Settings
from napari_pupil.storage.store import Store


class Results:
    """The reading half of `Analysis`. A correction lies over its prediction, and wins."""

    store: Store
    recording: Recording
    settings: Settings
    predictions: Predictions
    edits: HumanEdits

    def __len__(self) -> int:
        return len(self.times)

    @property
    def path(self) -> Path:
        return self.store.path

    @property
    def name(self) -> str:
        return self.recording.files[0].name

    @property
    def times(self) -> NDArray[np.float64]:
        return self.recording.times

    @property
    def shape(self) -> tuple[int, int]:
        return self.recording.shape

    @property
    def infrared(self) -> bool:
        run = self.settings.run
        return (run.preset if run else self.settings.preset) == "infrared" or len(self.regions) > 1

    @property
    def regions(self) -> Regions:
        """Where each eye is, from the picture's left."""
        return (self.settings.run or self.settings).regions

    @property
    def eye_names(self) -> tuple[str, ...]:
        return self.settings.eye_names(len(self.regions))

    def eye_at(self, x: float) -> int:
        """The eye on whose side of the picture a column lies."""
        return int(x > divide(self.regions))

    # What is in a frame

    def eye(self, frame: int, eye: int = 0) -> Eye:
        """The correction if there is one, else the prediction."""
        correction = self.edits.corrections.get((frame, eye))
        with parsing(self.path):
            return (
                correction.discs(self.shape[1]) if correction else self.predictions.eye(frame, eye)
            )

    def painted(self, frame: int, eye: int = 0) -> NDArray[np.uint8] | None:
        correction = self.edits.corrections.get((frame, eye))
        with parsing(self.path):
            return correction.painted(self.shape) if correction else None

    def own_labels(self, frame: int, eye: int) -> NDArray[np.uint8]:
        painted = self.painted(frame, eye)
        return self.eye(frame, eye).labels(self.shape) if painted is None else painted

    def labels(self, frame: int) -> NDArray[np.uint8]:
        """0 other, 1 iris, 2 pupil; 3 and 4 for the eye on the picture's right."""
        labels = self.own_labels(frame, 0)
        if len(self.regions) > 1:
            second = self.own_labels(frame, 1)
            labels[second > 0] = second[second > 0] + PUPIL_LABEL
        return labels

    # Derived on demand

    @cached_property
    def tracks(self) -> list[Track]:
        parts = self.infrared, self.recording, self.settings, self.predictions, self.edits
        tracks = [Track(eye, name, *parts) for eye, name in enumerate(self.eye_names)]
        with parsing(self.path):
            _ = [track.frame_table for track in tracks]
        return tracks

    def mm_per_px(self, eye: int) -> NDArray | float | None:
        """In surgery a limbus gives each frame its own scale, which cancels zoom."""
        scale = self.settings.scale
        if scale is None or not scale.by_limbus:
            return None if scale is None else scale.mm
        if not self.infrared:
            return scale.mm / self.tracks[eye].frame_table["limbus_diameter_px"].to_numpy()
        # One camera has one scale: two would turn the limbus's error into unequal pupils.
        tracks = self.tracks[eye : eye + 1] if self.recording.paired else self.tracks
        limbus = pd.Series([track.limbus_px for track in tracks]).mean()
        return None if np.isnan(limbus) else float(scale.mm / limbus)

    @cached_property
    def pupillometry(self) -> Pupillometry:
        return Pupillometry(self.tracks, [self.mm_per_px(track.eye) for track in self.tracks])

    @property
    def measurements(self) -> pd.DataFrame:
        """A row for each frame and eye."""
        both = pd.concat([track.measurements(self.mm_per_px(track.eye)) for track in self.tracks])
        return both.sort_values("frame", kind="stable", ignore_index=True)

    @property
    def reactions(self) -> pd.DataFrame:
        tables = [track.reactions for track in self.tracks]
        both = pd.concat([table for table in tables if len(table)] or tables[:1])
        return both.sort_values("start_s", kind="stable", ignore_index=True)

    @property
    def annotations(self) -> pd.DataFrame:
        eye = self.eye_names[0] if len(self.regions) == 1 else "both"
        return tables.annotation_table(self.edits.marked(), self.tracks[0].trace, eye)

    @property
    def stimuli(self) -> pd.DataFrame:
        return self._light_table("stimuli")

    @property
    def reflexes(self) -> pd.DataFrame:
        return self._light_table("reflexes")

    @property
    def blinks(self) -> pd.DataFrame:
        return self._light_table("blinks")

    def _light_table(self, name: str) -> pd.DataFrame:
        if not self.infrared:
            raise PupilError(f"{self.name}: only infrared video has {name}")
        return self.pupillometry.tables()[name]


def divide(regions: Regions) -> float:
    """The column between two eyes."""
    first, last = regions[0], regions[-1]
    return (first.x + first.width + last.x) / 2 if first and last and len(regions) > 1 else np.inf
