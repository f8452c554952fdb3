"""What an analysis knows about its recording, and how it was made."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from napari_pupil.errors import PupilError
from napari_pupil.geometry import Region
from napari_pupil.reactions import DetectorSettings


class Reading(BaseModel, frozen=True):
    """The options of `open_video`."""

    fps: float | None = None
    numbered: bool = False
    aspect_ratio: float | None = None


def parse_aspect_ratio(text: str) -> float:
    """From "16:9", "16/9" or "1.78"."""
    width, _, height = text.replace(",", ".").replace("/", ":").partition(":")
    try:
        return float(width) / float(height or 1)
    except (ValueError, ZeroDivisionError):
        raise PupilError(f"aspect ratio {text}: give width:height, such as 4:3") from None


class Run(BaseModel, frozen=True):
    """What made the stored predictions."""

    model: str
    model_sha256: str
    preset: Literal["surgery"] = "surgery"
    region: Region | None
    chunk_frames: int
    software_version: str

    def continues(self, other: "Run | None") -> bool:
        """Whether the two give the same predictions, so that one may resume the other."""
        incidental = {"model", "software_version"}
        return other is not None and (
            self.model_dump(exclude=incidental) == other.model_dump(exclude=incidental)
        )


class Settings(BaseModel, frozen=True):
    reading: Reading = Reading()
    detector: DetectorSettings = DetectorSettings()
    regions: tuple[Region | None, ...] = (None,)
    """Where to look, for each eye."""
    run: Run | None = None


@dataclass(frozen=True)
class VideoFile:
    """One file of a recording: a row of the `files` table."""

    relative_path: str
    absolute_path: str
    fingerprint: str
    height: int
    width: int
    lost_frames: int
    frame_times: bytes

    @property
    def times(self) -> NDArray[np.float64]:
        return np.frombuffer(self.frame_times, "<f8")
