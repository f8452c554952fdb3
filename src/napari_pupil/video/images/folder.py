"""A folder of images as a recording."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.video.base import FrameRateNeededError
from napari_pupil.video.files import list_images
from napari_pupil.video.images.sequence import ImageSequence
from napari_pupil.video.images.still import read_pixels

_LAST_NUMBER = re.compile("[0-9]+(?=[^0-9]*$)")
# Beyond this, neighbouring numbers would round to the same time.
_MAX_NUMBER = 2**52
# If this share of the names follow on by one, their numbers count the camera's frames.
_MIN_CONSECUTIVE_SHARE = 0.8


class FrameFolder(ImageSequence):
    """One image for each frame, in natural order or by the numbers in their names."""

    def __init__(self, path: Path, fps: float | None, numbered: bool, aspect_ratio: float | None):
        self._files = list_images(path)
        if not self._files:
            raise PupilError(f"{path.name}: the folder holds no images")
        if fps is None:
            raise FrameRateNeededError(
                f"{path.name}: a folder of frames needs a frame rate; give it with --fps"
            )
        if numbered:
            by_number = _by_number(self._files)
            self._files, numbers = list(by_number.values()), np.array(list(by_number))
        else:
            numbers = _count_with_gaps(self._files)
            if absent := numbers[-1] + 1 - len(numbers):
                self.notes = (
                    f"{path.name}: the numbering skips {absent} of {numbers[-1] + 1} frames, "
                    "which are left as gaps in time",
                )
        super().__init__(path, numbers / fps, aspect_ratio)

    def _decode(self, index: int) -> NDArray:
        return read_pixels(self._files[index])


def _count_with_gaps(files: list[Path]) -> NDArray[np.int64]:
    """Number the frames from 0, skipping those that a counter in the names shows to be absent."""
    names = [file.stem for file in files]
    numbers = [int(number) for name in names for number in _LAST_NUMBER.findall(name)]
    same_pattern = len({_LAST_NUMBER.sub("/", name) for name in names}) == 1
    if same_pattern and len(numbers) > 1 and numbers[-1] - numbers[0] < 2 * len(numbers):
        counter = np.array([number - numbers[0] for number in numbers])
        steps = np.diff(counter)
        if steps.min() > 0 and np.mean(steps == 1) >= _MIN_CONSECUTIVE_SHARE:
            return counter
    return np.arange(len(files))


def _by_number(files: list[Path]) -> dict[int, Path]:
    """Sort the files by the last number in each name."""
    found: dict[int, Path] = {}
    for file in files:
        digits = _LAST_NUMBER.search(file.stem)
        if not digits:
            raise PupilError(f"{file.name}: the name has no frame number")
        number = int(digits[0])
        if number >= _MAX_NUMBER:
            raise PupilError(f"{file.name}: {number} is too large to be a frame number")
        if number in found:
            raise PupilError(f"{file.name}: {found[number].name} has the same frame number")
        found[number] = file
    return dict(sorted(found.items()))
