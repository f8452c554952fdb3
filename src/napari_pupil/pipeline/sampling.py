"""Sample frames from the whole of a recording."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain, pairwise

from numpy.typing import NDArray

from napari_pupil.geometry import Region
from napari_pupil.segmentation.appearance import distinct_pictures, is_blank
from napari_pupil.video import UnreadableFrameError, Video

_MAX_SAMPLES = 81
# In a longer video, reaching a frame far from its keyframe costs more than measuring many.
_MAX_FRAMES_SAMPLED_EXACTLY = 500


def sample_indices(count: int) -> list[int]:
    """Return up to 81 indices below `count`, ordered so that any first few are well spread.

    The first 3, 9, 27 and 81 are the middles of that many equal parts.
    """
    parts = [0]
    while len(parts) < _MAX_SAMPLES:
        parts = [3 * part + third for third in (1, 0, 2) for part in parts]
    indices = ((2 * part + 1) * count // (2 * len(parts)) for part in parts)
    return list(dict.fromkeys(indices)) if count else []


class FrameSampler:
    """Samples a video between its first and last frames that are not blank.

    Blank frames at either end therefore have no effect on which pictures are sampled.
    """

    def __init__(self, video: Video) -> None:
        self._video = video

    def pictures(self, region: Region | None = None) -> Iterator[NDArray]:
        """Decode ever more closely spaced frames on demand, and yield the distinct ones."""
        indices = [self._content[index] for index in sample_indices(len(self._content))]
        if len(self._content) > _MAX_FRAMES_SAMPLED_EXACTLY:
            quick = [i for i in map(self._video.quick_frame, indices) if i in self._content]
            indices = list(dict.fromkeys(quick + indices))[:_MAX_SAMPLES]
        readable = (frame for frame in self._read_ahead(indices) if frame is not None)
        return distinct_pictures(frame[region.window] if region else frame for frame in readable)

    def _read_ahead(self, indices: Sequence[int]) -> Iterator[NDArray | None]:
        """Yield frames, each of which is decoded while the one before it is being looked at."""
        with ThreadPoolExecutor(1) as pool:
            reads = (pool.submit(self._read, index) for index in indices)
            # Taking them in pairs starts the next read before this one is yielded.
            for read, _ in pairwise(chain(reads, [None])):
                assert read is not None
                yield read.result()

    @cached_property
    def _content(self) -> range:
        frames = range(len(self._video))
        frames = frames[self._count_leading_blanks(frames) :]
        return frames[: len(frames) - self._count_leading_blanks(frames[::-1])]

    def _count_leading_blanks(self, frames: Sequence[int]) -> int:
        """Step through the frames until one has content, and then bisect the last step."""
        start = 0
        for stop in sorted({0, *sample_indices(len(frames)), len(frames) - 1}) if frames else ():
            if self._has_content(frames[stop]):
                return bisect_left(frames, True, start, stop, key=self._has_content)
            start = stop
        return len(frames)

    def _has_content(self, index: int) -> bool:
        frame = self._read(index)
        return frame is not None and not is_blank(frame)

    def _read(self, index: int) -> NDArray | None:
        try:
            return self._video[index]
        except UnreadableFrameError:
            return None
