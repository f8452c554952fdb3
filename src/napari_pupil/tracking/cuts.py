"""Find where an edited video cuts or dissolves from one shot to another.

An eye that jerks or rolls changes the picture but keeps its vessels, and a change of light changes
neither pattern much. At a cut both change for good: no frame after it resembles any frame before.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_pupil.signals import runs
from napari_pupil.tracking.pose import radii
from napari_pupil.tracking.rings import interpolate, ring_points

SAMPLES_PER_S = 8
# From the outer iris to the sclera, in limbus radii. The pupil's size makes no difference there.
_DISTANCES = np.linspace(-0.12, 0.52, 9)
_THUMBNAIL_SIDE, _THUMBNAIL_BIN = 32, 3
# In samples: how many are compared on each side, and the fewest that will do.
_SIDE, _FEWEST = 16, 6
# For a cut and for dissolves of about one and two seconds: how many samples are passed over on each
# side, and the correlation of the eyes below which they are two. Over a longer time, the same eye
# changes more.
_TRANSITIONS = ((0, 0.45), (4, 0.45), (8, 0.3))
_SAME_PICTURE = 0.86


@dataclass(frozen=True)
class Samples:
    """Some frames' patterns, as rows of length 1."""

    frames: NDArray
    eyes: NDArray
    """The vessels round the limbus, whatever the eye's place, size and light."""
    pictures: NDArray


def describe(frames: NDArray, pictures: Sequence[NDArray], limbus: NDArray) -> Samples:
    """Take the patterns of frames that show an eye, given each one's planes and limbus pose."""
    if not len(frames):
        return Samples(frames, np.empty((0, 0)), np.empty((0, 0)))
    points = ring_points(limbus, np.ones(1), radii(limbus) * _DISTANCES, rays=2)
    rings = np.log(interpolate(pictures, *points)[0].mean(axis=3) + 10)
    eyes = np.stack([rings[:, 1], 2 * (rings[:, 0] - rings[:, 1])], axis=1)
    eyes -= ndimage.gaussian_filter(eyes, 1.5, axes=(2, 3), mode=("nearest", "wrap"))
    eyes -= eyes.mean(axis=3, keepdims=True)
    # Compressed, so that a glint or an instrument does not outweigh the vessels.
    eyes = np.tanh(eyes / (2 * np.abs(eyes).mean(axis=(1, 2, 3), keepdims=True) + 1e-6))

    side, size = _THUMBNAIL_SIDE, _THUMBNAIL_BIN
    rows, columns = (np.linspace(0, n - 1, side * size).astype(int) for n in pictures[0].shape[1:])
    green = np.array([picture[1, rows][:, columns] for picture in pictures], np.float32)
    thumbnails = np.log(green.reshape(-1, side, size, side, size).mean(axis=(2, 4)) + 10)
    thumbnails -= ndimage.gaussian_filter(thumbnails, 1.5, axes=(1, 2))
    return Samples(frames, _unit_rows(eyes), _unit_rows(thumbnails))


def _unit_rows(patterns: NDArray) -> NDArray:
    rows = patterns.reshape(len(patterns), -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def find_cuts(chunks: Sequence[Samples]) -> list[tuple[int, int]]:
    """Return the start and stop frame of each cut or dissolve, from consecutive chunks' samples."""
    chunks = [chunk for chunk in chunks if len(chunk.frames)]
    if not chunks:
        return []
    frames, eyes, pictures = map(
        np.concatenate, zip(*(vars(c).values() for c in chunks), strict=True)
    )
    eyes, pictures = eyes @ eyes.T, pictures @ pictures.T
    # A step lies between one sample and the next.
    is_cut = np.zeros(len(frames) - 1, bool)
    for passed, same_eye in _TRANSITIONS:
        differs = (_best_match(eyes, passed) < same_eye) & (
            _best_match(pictures, passed) < _SAME_PICTURE
        )
        for start, stop in runs(differs):
            steps = is_cut[max(start - passed, 0) : stop + passed]
            if not steps.any():  # Or else a shorter transition explains it.
                steps[:] = True
    return [(int(frames[start]) + 1, int(frames[stop]) + 1) for start, stop in runs(is_cut)]


def _best_match(correlations: NDArray, passed: int) -> NDArray:
    """For each step, find the best correlation of a sample before it with a sample after it."""
    count = len(correlations)
    padded = np.pad(correlations, _SIDE, constant_values=-1)
    blocks = np.lib.stride_tricks.sliding_window_view(padded, (_SIDE, _SIDE))
    steps = np.arange(passed + _FEWEST - 1, count - passed - _FEWEST)
    best = np.ones(count - 1)
    best[steps] = blocks[steps - passed + 1, steps + passed + 1 + _SIDE].max(
        axis=(1, 2), initial=-1
    )
    return best
