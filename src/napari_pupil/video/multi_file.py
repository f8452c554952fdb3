"""Several files as one recording: one after another, or one for each eye."""

from collections.abc import Generator, Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.video.base import Picture, Shape, Video
from napari_pupil.video.limits import check_frames

# No file says how long the recorder paused. This is long enough to show as a gap.
JOIN_S = 2.0


def joined_times(parts: Sequence[NDArray]) -> NDArray:
    timeline = [parts[0]]
    for times in parts[1:]:
        timeline.append(times - times[0] + timeline[-1][-1] + JOIN_S)
    return np.concatenate(timeline)


def paired_shape(shapes: Sequence[Shape]) -> Shape:
    return max(height for height, _ in shapes), sum(width for _, width in shapes)


class Combined(Video):
    def __init__(self, parts: Sequence[Video]) -> None:
        self._parts, self.path = tuple(parts), parts[0].path
        self.lost_frames = sum(part.lost_frames for part in parts)
        self.notes = tuple(note for part in parts for note in part.notes)

    @property
    def parts(self) -> tuple[Video, ...]:
        return self._parts

    def close(self) -> None:
        for part in self.parts:
            part.close()


class Joined(Combined):
    """The files that a recorder split one operation into."""

    def __init__(self, parts: Sequence[Video]) -> None:
        super().__init__(parts)
        self.shape, self.times = parts[0].shape, joined_times([part.times for part in parts])
        check_frames(self.path, len(self))
        for part in parts:
            if part.shape != self.shape:
                raise PupilError(
                    f"{part.path.name}: its frames are of another size than {self.path.name}'s, "
                    "so the two cannot be joined"
                )
        self._starts = np.cumsum([0, *map(len, parts)]).tolist()

    def _read(self, index: int) -> Picture | None:
        part = int(np.searchsorted(self._starts, index, "right")) - 1
        return self.parts[part]._read(index - self._starts[part])

    def _scan(self, indices: range, shape: Shape) -> Generator[Picture | None, None, None]:
        for part, start in zip(self.parts, self._starts, strict=False):
            first, stop = max(indices.start - start, 0), min(indices.stop - start, len(part))
            if first < stop:
                yield from part.scan(first, stop, shape)


class Paired(Combined):
    """Two cameras that start together, side by side, on the first one's clock."""

    def __init__(self, parts: Sequence[Video]) -> None:
        super().__init__(parts)
        if len(parts) != 2:
            raise PupilError(f"{self.path.name}: a pair is two files, the right eye's first")
        self.shape, self.times = paired_shape([part.shape for part in parts]), parts[0].times
        since, other = (part.times - part.times[0] for part in parts)
        nearest = np.rint(np.interp(since, other, np.arange(len(other)))).astype(int)
        step = max(np.median(np.diff(times)) if len(times) > 1 else 1 for times in (since, other))
        self._partner = np.where(np.abs(other[nearest] - since) <= step, nearest, -1)
        if abs(since[-1] - other[-1]) > max(1, 2 * step):
            self.notes += (
                f"{self.path.name} lasts {since[-1]:.1f} s and {parts[1].path.name} "
                f"{other[-1]:.1f} s. They are taken to start together, and to end with the first",
            )

    def _together(self, halves: Sequence[Picture | None], shape: Shape) -> Picture | None:
        """A half that is lacking is black, so that the other eye is still measured."""
        if all(half is None for half in halves):
            return None
        picture, left = np.zeros((*shape, 3), np.uint8), 0
        for half, (height, width) in zip(halves, self._shapes(shape), strict=True):
            picture[:height, left : left + width] = 0 if half is None else half
            left += width
        return picture

    def _shapes(self, shape: Shape) -> list[Shape]:
        first = min(max(round(self.parts[0].shape[1] * shape[1] / self.shape[1]), 1), shape[1] - 1)
        heights = (max(round(part.shape[0] * shape[0] / self.shape[0]), 1) for part in self.parts)
        return list(zip(heights, (first, shape[1] - first), strict=True))

    def _read(self, index: int) -> Picture | None:
        partner = int(self._partner[index])
        second = self.parts[1]._read(partner) if partner >= 0 else None
        return self._together([self.parts[0]._read(index), second], self.shape)

    def _scan(self, indices: range, shape: Shape) -> Generator[Picture | None, None, None]:
        wanted, shapes = self._partner[indices.start : indices.stop], self._shapes(shape)
        at, second = int(wanted[wanted >= 0].min(initial=len(self.parts[1]))) - 1, None
        with (
            closing(self.parts[0].scan(indices.start, indices.stop, shapes[0])) as firsts,
            closing(self.parts[1].scan(at + 1, None, shapes[1])) as seconds,
        ):
            for first, partner in zip(firsts, wanted.tolist(), strict=True):
                while at < partner:
                    at, second = at + 1, next(seconds)
                yield self._together([first, second if partner >= 0 else None], shape)
