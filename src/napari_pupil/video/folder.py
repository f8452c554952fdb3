"""A folder of frames."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.video.base import FrameRateNeededError
from napari_pupil.video.files import list_images
from napari_pupil.video.images import open_image, read_pixels
from napari_pupil.video.sequence import ImageSequence


class FrameFolder(ImageSequence):
    """One image a frame, in natural order or by the numbers in their names."""

    def __init__(self, path: Path, fps: float | None, numbered: bool, aspect_ratio: float | None):
        files = list_images(path)
        if not files:
            raise PupilError(f"{path.name}: the folder holds no images")
        if fps is None:
            raise FrameRateNeededError(
                f"{path.name}: a folder of frames needs a frame rate; give it with --fps"
            )
        by_number = _by_number(files) if numbered else dict(enumerate(files))
        self._files = list(by_number.values())
        super().__init__(path, np.array(list(by_number), dtype=float) / fps, aspect_ratio)

    def _decode(self, index: int) -> NDArray:
        return read_pixels(lambda: open_image(self._files[index]))

    def close(self) -> None:
        """Do nothing: no file stays open between reads."""


def _by_number(files: list[Path]) -> dict[int, Path]:
    found: dict[int, Path] = {}
    for file in files:
        digits = re.findall("[0-9]+", file.stem)
        if not digits:
            raise PupilError(f"{file.name}: the name has no frame number")
        number = int(digits[-1])
        # Beyond this, neighbouring numbers would round to the same time.
        if number >= 2**52:
            raise PupilError(f"{file.name}: {number} is too large to be a frame number")
        if number in found:
            raise PupilError(f"{file.name}: {found[number].name} has the same frame number")
        found[number] = file
    return dict(sorted(found.items()))
