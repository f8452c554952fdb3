"""Sample frames from the whole of a recording."""

from collections.abc import Iterator
from contextlib import suppress

from numpy.typing import NDArray

from napari_pupil.geometry import Region
from napari_pupil.video import UnreadableFrameError, Video

_MAX_SAMPLES = 81


def sample_indices(count: int) -> list[int]:
    """Return up to 81 indices below `count`, ordered so that any first few are well spread.

    The first 3, 9, 27 and 81 are the middles of that many equal parts.
    """
    parts = [0]
    while len(parts) < _MAX_SAMPLES:
        parts = [3 * part + third for third in (1, 0, 2) for part in parts]
    return list(dict.fromkeys((2 * part + 1) * count // (2 * len(parts)) for part in parts))


def sample_frames(video: Video, region: Region | None = None) -> Iterator[NDArray]:
    """Decode ever more closely spaced frames, cropped to `region`, and skip unreadable ones."""
    for index in sample_indices(len(video)):
        with suppress(UnreadableFrameError):
            picture = video[index]
            yield picture[region.window] if region else picture
