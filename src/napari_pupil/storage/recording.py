"""The file or files that an analysis is of."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from napari_pupil.video.multi_file import joined_times, paired_shape


@dataclass(frozen=True)
class VideoFile:
    """A row of the `files` table."""

    relative_path: str
    absolute_path: str
    fingerprint: str
    height: int
    width: int
    lost_frames: int
    frame_times: bytes

    @property
    def name(self) -> str:
        return PurePosixPath(self.absolute_path).name

    @property
    def times(self) -> NDArray[np.float64]:
        return np.frombuffer(self.frame_times, "<f8")


def fingerprint_of(files: Sequence[str]) -> str:
    """A recording's fingerprint, from its files'."""
    return files[0] if len(files) == 1 else hashlib.sha256("".join(files).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Recording:
    files: tuple[VideoFile, ...]
    paired: bool = False
    """The files are the two eyes', and not one after another."""

    @property
    def fingerprint(self) -> str:
        return fingerprint_of([file.fingerprint for file in self.files])

    @property
    def lost_frames(self) -> int:
        return sum(file.lost_frames for file in self.files)

    @cached_property
    def times(self) -> NDArray[np.float64]:
        return joined_times([file.times for file in self.files[: 1 if self.paired else None]])

    @cached_property
    def shape(self) -> tuple[int, int]:
        shapes = [(file.height, file.width) for file in self.files]
        return paired_shape(shapes) if self.paired else shapes[0]

    @property
    def parts(self) -> NDArray | None:
        """Which file each frame is in, from 1; None unless files are joined."""
        if self.paired or len(self.files) == 1:
            return None
        return np.repeat(np.arange(len(self.files)) + 1, [len(file.times) for file in self.files])
