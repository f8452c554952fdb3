"""The base class of recordings that are made of still images."""

from abc import abstractmethod
from collections.abc import Generator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.video.base import Picture, Shape, Video, same_proportions, with_aspect_ratio
from napari_pupil.video.bit_depth import SAMPLED_FRAMES, white_level
from napari_pupil.video.files import evenly_spaced
from napari_pupil.video.images.still import IMAGE_ERRORS, to_picture
from napari_pupil.video.limits import check_frames


class ImageSequence(Video):
    """A recording of separate images, which are given one size and one brightness scale."""

    def __init__(self, path: Path, times: NDArray[np.float64], aspect_ratio: float | None):
        self.path = path
        self.times = times
        self.times.flags.writeable = False
        check_frames(path, len(times))
        samples = self._samples()
        # The commonest size, so that a stray title picture does not disqualify the real frames.
        sizes = [sample.shape[:2] for sample in samples]
        self._stored_shape = max(sizes, key=sizes.count)
        self._white = white_level(samples)
        self.shape = with_aspect_ratio(self._stored_shape, aspect_ratio)

    def close(self) -> None:
        """Do nothing, since no file stays open between reads."""

    @abstractmethod
    def _decode(self, index: int) -> NDArray: ...

    def _pixels(self, index: int) -> NDArray | None:
        """Decode one image, or return None if it is damaged."""
        try:
            return self._decode(index)
        except IMAGE_ERRORS as error:
            # An unplugged drive must stop the analysis, not fill it with missing frames.
            if not self.path.exists():
                raise PupilError(f"{self.path.name}: it is no longer there") from error
            return None

    def _samples(self) -> list[NDArray]:
        """Decode images from across the recording, or failing that the first readable one."""
        sampled = map(self._pixels, evenly_spaced(len(self), SAMPLED_FRAMES))
        if samples := [pixels for pixels in sampled if pixels is not None]:
            return samples
        for pixels in map(self._pixels, range(len(self))):
            if pixels is not None:
                return [pixels]
        raise PupilError(f"{self.path.name}: none of its images can be read")

    def _picture(self, index: int, shape: Shape) -> Picture | None:
        pixels = self._pixels(index)
        if pixels is None or not same_proportions(pixels.shape[:2], self._stored_shape):
            return None
        return to_picture(pixels, self._white, shape)

    def _read(self, index: int) -> Picture | None:
        return self._picture(index, self.shape)

    def _scan(self, indices: range, shape: Shape) -> Generator[Picture | None, None, None]:
        for index in indices:
            yield self._picture(index, shape)
