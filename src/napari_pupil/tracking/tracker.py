"""Align the frames of one chunk to a template that is made from the chunk itself.

The network measures a few keyframes. The frames between them are aligned by bisection, each from a
guess midway between two that are done. A frame that does not align goes to the network, so the
tracker can neither lose the eye nor follow anything that the network would not take for one.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_pupil.signals import runs
from napari_pupil.tracking.chunk import MIN_AGREEMENT, NO_CHAIN, ChunkState, Measure, Tracks
from napari_pupil.tracking.matching import Band, Ring
from napari_pupil.tracking.motion import differences, fit_motion
from napari_pupil.tracking.pose import (
    LOG_RADIUS,
    between,
    centres,
    radii,
)
from napari_pupil.tracking.rings import SECTORS, Profiles

# Below this share of the keyframes' agreement, the guess may have been too far off.
_RETRY_SHARE, _RETRY_SHARE_IF_MOVED = 0.6, 0.85
_FEWEST_VISIBLE_SECTORS = 20
# In limbus radii: a sector's error after a search and after refinement, and a move that is so
# large that the search is repeated from its result.
_SEARCH_ERROR, _REFINED_ERROR, _LARGE_MOVE = 0.015, 0.004, 0.025
_SHORTEST_CHAIN = 12


def track(pictures: Sequence[NDArray | None], keyframes: Sequence[int], measure: Measure) -> Tracks:
    """Find the eye in consecutive frames.

    Parameters
    ----------
    pictures
        Contiguous arrays with the axes colour, row and column, or None for an unreadable frame.
    keyframes
        The indices at which the network runs in any case.
    measure
        Runs the network.
    """
    chunk = ChunkState(pictures, measure)
    chunk.run_network(keyframes)
    weights = np.full(len(pictures), 0.05)
    weights[keyframes] = 1
    spans, chain = [(0, len(pictures))], 0
    while spans:
        start, stop = spans.pop()
        _Aligner(chunk, start, stop).align(chain)
        # After a cut, or a great change of light, a template of their own may fit the others.
        left = (chunk.chains == NO_CHAIN) & chunk.has_eye
        spans += [
            (start + first, start + last)
            for first, last in runs(left[start:stop])
            if _SHORTEST_CHAIN <= last - first < stop - start
        ]
        chain += 1
    chunk.drop_jumps()
    return chunk.result(weights)


class _Aligner:
    """Aligns a span of a chunk to one template."""

    def __init__(self, chunk: ChunkState, start: int, stop: int) -> None:
        self._chunk, self._start, self._stop = chunk, start, stop
        chunk.run_network([start, stop - 1])
        self._measured = chunk.measured_in(start, stop)
        self._keyframes = self._measured[chunk.has_eye[self._measured]]

    def align(self, chain: int) -> None:
        """Put the frames that align into `chain`, and leave the network's result in the others."""
        chunk, frames = self._chunk, np.arange(self._start, self._stop)
        if len(self._keyframes):
            self._align_keyframes()
            self._bisect()
        is_aligned = chunk.agreement[frames] > MIN_AGREEMENT
        if is_aligned.sum() > 1 and chunk.has_eye[frames[is_aligned]].any():
            self._refine(frames[is_aligned])
            chunk.chains[frames[is_aligned]] = chain
            frames = frames[~is_aligned]
        chunk.run_network(frames)

    def _align_keyframes(self) -> None:
        """Make a template from the most typical keyframe, and then from all that match it."""
        chunk, keyframes = self._chunk, self._keyframes
        log_ratios = differences(chunk.network[keyframes])[:, LOG_RADIUS]
        merit = chunk.confidence[keyframes] - 3 * np.abs(log_ratios - np.median(log_ratios))
        best = keyframes[[merit.argmax()]]
        # Each ring stops short of the other's edge.
        iris = 1 - np.exp(log_ratios.max())
        bands = (
            Band(0.11, np.clip(iris - 0.04, 0.04, 0.11), step=0.016),
            Band(np.clip(iris - 0.06, 0.04, 0.08), 0.26, step=0.02),
        )
        self._rings = list(map(Ring, bands, np.median(chunk.shapes[keyframes], axis=0)))
        self._learn(best)
        self._search(keyframes)
        matching = keyframes[chunk.agreement[keyframes] > MIN_AGREEMENT]
        self._learn(matching if len(matching) else best)
        self._search(keyframes)

    def _bisect(self) -> None:
        chunk, done = self._chunk, self._measured
        typical = np.median(chunk.agreement[self._keyframes])
        while len(gaps := np.flatnonzero(np.diff(done) > 1)):
            before, after = done[gaps], done[gaps + 1]
            middle = (before + after) // 2
            share = (middle - before) / (after - before)
            chunk.poses[middle] = guess = between(chunk.poses[before], chunk.poses[after], share)
            self._search(middle)
            has_moved = _distance(guess, chunk.poses[middle]) > _LARGE_MOVE
            self._search(middle[has_moved])
            # A poor guess can lead to a false match, which agrees only a little less well.
            has_moved |= _distance(chunk.poses[before], chunk.poses[after]) > 4 * _LARGE_MOVE
            enough = typical * np.where(has_moved, _RETRY_SHARE_IF_MOVED, _RETRY_SHARE)
            self._retry(middle[chunk.agreement[middle] < enough.clip(MIN_AGREEMENT)])
            done = np.union1d(done, middle)

    def _retry(self, frames: NDArray) -> None:
        """Search from the network's result, and keep that if it agrees better."""
        chunk = self._chunk
        poses, agreement = chunk.poses[frames], chunk.agreement[frames]
        chunk.run_network(frames)
        self._search(frames)
        was_better = (agreement > chunk.agreement[frames]) & chunk.has_eye[frames]
        chunk.poses[frames[was_better]] = poses[was_better]
        chunk.agreement[frames[was_better]] = agreement[was_better]

    def _learn(self, frames: NDArray) -> list[Profiles]:
        """Make both templates from aligned frames, and return those frames' profiles."""
        pictures, poses = self._chunk.pictures(frames), self._chunk.poses[frames]
        self._usual = np.median(differences(poses), axis=0)
        profiles = []
        for disc, ring in enumerate(self._rings):
            profiles.append(ring.sample(pictures, poses[:, disc], radii(poses[:, 1])))
            ring.learn(profiles[-1])
        return profiles

    def _search(self, frames: NDArray) -> None:
        """Align frames roughly from their present poses, and note how well they agree."""
        chunk = self._chunk
        frames = frames[chunk.is_readable[frames] & ~np.isnan(chunk.poses[frames, 0, 0])]
        if not len(frames):
            return
        pictures, poses = chunk.pictures(frames), chunk.poses[frames]
        found = [
            ring.search(pictures, poses[:, disc], radii(poses[:, 1]))
            for disc, ring in enumerate(self._rings)
        ]
        shifts, correlations, visible = _by_disc(found)
        weights = correlations**3 / _SEARCH_ERROR**2
        chunk.poses[frames], residuals = fit_motion(
            poses, shifts, weights, self._usual, scales=(0.05, 0.03, 0.02)
        )
        chunk.limbus_in_view[frames] = visible[:, 1] / SECTORS
        agreeing = (correlations / (1 + (residuals / 0.025) ** 2)).sum(axis=2)
        chunk.agreement[frames] = (agreeing / visible.clip(_FEWEST_VISIBLE_SECTORS)).min(axis=1)

    def _refine(self, frames: NDArray) -> None:
        """Align frames to a fraction of a pixel, with a template that is made from all of them."""
        pairs = zip(self._rings, self._learn(frames), strict=True)
        found = [ring.refine(profiles) for ring, profiles in pairs]
        shifts, variances = _by_disc(found)
        variances += _REFINED_ERROR**2
        poses, scales = self._chunk.poses[frames], (0.012, 0.012)
        _, residuals = fit_motion(poses, shifts, 1 / variances, self._usual, scales)
        # A sector that often disagrees is not trusted even where it happens to agree.
        variances += np.average(residuals**2, axis=0, weights=1 / variances)
        self._chunk.poses[frames], _ = fit_motion(poses, shifts, 1 / variances, self._usual, scales)


def _distance(poses: NDArray, others: NDArray) -> NDArray:
    """Return how far the pupil has moved, in limbus radii."""
    return (np.abs(centres(poses[:, 0]) - centres(others[:, 0])) / radii(poses[:, 1]))[:, 0]


def _by_disc(results: Sequence[tuple[NDArray, ...]]) -> list[NDArray]:
    """Stack the two rings' results, with the disc as each array's second axis."""
    return [np.stack(pair, axis=1) for pair in zip(*results, strict=True)]
