"""Find eyes in infrared pictures, and follow one through frames.

An eye may fill the picture or a tenth of it, so it is searched for in tiles of several sizes. The
pupil is measured on a close-up of its own. The limbus is faint in infrared, and may be left out.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from napari_pupil.geometry import Disc, Ellipse, Eye, Region
from napari_pupil.segmentation.backends import LIMBUS, PUPIL
from napari_pupil.segmentation.confidence import (
    MIN_CONFIDENCE,
    MIN_STILL_CONFIDENCE,
    SMALLEST_RATIO,
    infrared_confidence,
    limbus_fits,
)
from napari_pupil.segmentation.segmenter import Segmenter
from napari_pupil.segmentation.snapping import brightness_change, snap_infrared
from napari_pupil.segmentation.survey import Survey
from napari_pupil.segmentation.views import PUPIL_SHARE, Square, to_grey

_TRIES = 4
_SURE = 0.75
_SMALLEST_PUPIL_PX = 5
# In a tile of a sixth of the picture's width, an eye of a tenth of it is seen well.
_TILE_SHARES = (1, 1 / 2.5, 1 / 6)
_SMALLEST_TILE_PX = 90
# Limbus / pupil, as a first guess.
_TYPICAL_LIMBUS = 2.8
# Frames are decoded so that the limbus is this wide, but with no more than this many rows.
_WORKING_EYE_PX, _MAX_ROWS = 220, 1080


def eye_size(eye: Eye) -> float:
    """The limbus's diameter, or a guess at it."""
    assert eye.pupil is not None
    return eye.limbus.ellipse.major if eye.limbus else eye.pupil.ellipse.major * _TYPICAL_LIMBUS


class InfraredSegmenter(Segmenter):
    """Measures the pupils of one or two eyes in infrared pictures."""

    max_eyes = 2

    def working_scale(self, shape: tuple[int, int], region: Region, eye_px: float | None) -> float:
        return min(_WORKING_EYE_PX / (eye_px or 1), _MAX_ROWS / shape[0])

    def prepare(self, picture: NDArray) -> NDArray:
        return to_grey(picture)

    def survey(self, samples: Iterable[NDArray]) -> Survey:
        frames = [eyes for picture in islice(samples, 9) if (eyes := self.find_eyes(picture))]
        if not frames:
            return Survey()
        middles = [x for eyes in frames if len(eyes) > 1 and (x := _middle_of_pair(*eyes[:2]))]
        return Survey(
            eye_px=round(float(np.median([eye_size(eyes[0]) for eyes in frames])), 1),
            has_two_eyes=len(middles) >= 0.4 * len(frames),
            divide_x=round(float(np.median(middles))) if middles else None,
        )

    def find_eye(self, picture: NDArray) -> Eye:
        eye = self._search(to_grey(picture))
        return eye if eye.confidence >= MIN_STILL_CONFIDENCE else Eye()

    def find_eyes(self, picture: NDArray) -> list[Eye]:
        """Every eye that can be measured, surest first."""
        grey = to_grey(picture)
        eyes: list[Eye] = []
        for side in self._tile_sides(grey):
            eyes = self._find_in_tiles(grey, side, eyes)
        eyes = [eye for eye in eyes if eye.confidence >= MIN_CONFIDENCE]
        # One camera shows both pupils about alike, and a blotch of skin far more faintly.
        steps = [abs(brightness_change(grey, eye.pupil).sum()) for eye in eyes if eye.pupil]
        return [eye for eye, step in zip(eyes, steps, strict=True) if step >= steps[0] / 5]

    def follow(
        self, pictures: Iterable[NDArray | None], eye_px: float | None = None
    ) -> Iterator[Eye]:
        last = Eye()
        for picture in pictures:
            if picture is None:
                yield Eye()
                continue
            grey, eye = to_grey(picture), Eye()
            if last.pupil is not None:
                eye = self._measure(grey, last.pupil.ellipse, eye_px or eye_size(last))
            if not (_usable(eye, eye_px) and _continues(last, eye)):
                found = [e for e in (eye, self._search(grey, eye_px)) if _usable(e, eye_px)]
                eye = max(found, key=_standing, default=Eye(cover=eye.cover))
            if eye.pupil is not None:
                last = eye
            elif last.pupil is not None and math.isnan(eye.cover):
                eye = Eye(cover=self._cover_at(grey, last))
            yield eye

    def _tile_sides(self, grey: NDArray) -> list[float]:
        sides = [max(grey.shape) * share for share in _TILE_SHARES]
        return [sides[0], *(side for side in sides[1:] if side >= _SMALLEST_TILE_PX)]

    def _search(self, grey: NDArray, eye_px: float | None = None) -> Eye:
        eyes: list[Eye] = []
        for side in [min(4.5 * eye_px, max(grey.shape))] if eye_px else self._tile_sides(grey):
            eyes = self._find_in_tiles(grey, side, eyes)
            if eyes and eyes[0].confidence >= _SURE and eyes[0].limbus:
                break
        sized = (e for e in eyes if not eye_px or 0.4 < eye_size(e) / eye_px < 2.5)
        return next(sized, Eye())

    def _find_in_tiles(self, grey: NDArray, side: float, known: list[Eye]) -> list[Eye]:
        """The known eyes and any others, surest first."""
        eyes, scale = list(known), side / self.card.input_side
        height, width = grey.shape
        for middle in ((x, y) for y in _middles(height, side) for x in _middles(width, side)):
            tile = Square.around(np.array(middle), side)
            output = self.backend.predict(tile.grey_view(grey, self.card.input_side))
            # A small pupil may not show at this scale where its iris does.
            spots = output.candidates(PUPIL)[:3] + [
                (c, d / _TYPICAL_LIMBUS) for c, d in output.candidates(LIMBUS)[:2]
            ]
            for centre, diameter in spots:
                x, y = tile.to_picture(centre, self.card.input_side).tolist()
                guess = Ellipse(x, y, diameter * scale, diameter * scale, 0)
                if not any(_holds(eye, guess) and eye.confidence >= _SURE for eye in eyes):
                    eyes.append(self._measure(grey, guess, guess.major * _TYPICAL_LIMBUS))
        distinct: list[Eye] = []
        for eye in sorted((eye for eye in eyes if eye.pupil), key=_standing, reverse=True):
            if eye.pupil and not any(_holds(other, eye.pupil.ellipse) for other in distinct):
                distinct.append(eye)
        return distinct

    def _measure(self, grey: NDArray, guess: Ellipse, eye_px: float) -> Eye:
        """Measure the pupil, and again until the close-up is centred on what it measured."""
        side = self.card.input_side
        square = Square.around(guess.centre, max(guess.mean, _SMALLEST_PUPIL_PX) / PUPIL_SHARE)
        for tries_left in reversed(range(_TRIES)):
            output = self.backend.predict(square.grey_view(grey, side))
            edge = output.edge(PUPIL, square.picture_box(grey, side))
            if edge is None:
                return Eye()
            pupil = edge.disc.scaled(square.side / side, (square.x, square.y))
            if not _SMALLEST_PUPIL_PX <= pupil.ellipse.major <= max(grey.shape):
                return Eye()
            better = Square.around(pupil.ellipse.centre, pupil.ellipse.mean / PUPIL_SHARE)
            if square.is_near(better) or not tries_left:
                break
            square = better
        assert edge is not None
        cover = output.lid_cover(edge.disc.outline)
        confidence = infrared_confidence(edge, cover) * (1 if square.is_near(better) else 0.6)
        if confidence < MIN_STILL_CONFIDENCE:
            return Eye(pupil, None, confidence, cover)
        if self.backend.needs_snapping:
            pupil = snap_infrared(grey, pupil)
        limbus, seen_from_afar = self._limbus(grey, pupil, eye_px)
        return Eye(pupil, limbus, confidence, max(cover, seen_from_afar))

    def _limbus(self, grey: NDArray, pupil: Disc, eye_px: float) -> tuple[Disc | None, float]:
        """The limbus, and the lids' cover of the pupil, which is plainer in this wider view."""
        side, share = self.card.input_side, self.card.eye_share
        square = Square.around(pupil.ellipse.centre, max(eye_px, 1.2 * pupil.ellipse.major) / share)
        for _ in range(3):
            output = self.backend.predict(square.grey_view(grey, side))
            cover = output.lid_cover(square.to_view(pupil.outline, side))
            edge = output.edge(LIMBUS, square.picture_box(grey, side))
            if edge is None or edge.disc.ellipse.major > 2 * side:
                break
            limbus = edge.disc.scaled(square.side / side, (square.x, square.y))
            better = Square.around(pupil.ellipse.centre, limbus.ellipse.major / share)
            if abs(better.side / square.side - 1) < 0.2:
                return limbus if limbus_fits(replace(edge, disc=limbus), pupil) else None, cover
            square = better
        return None, cover

    def _cover_at(self, grey: NDArray, eye: Eye) -> float:
        """The lids' cover of where the pupil last was; NaN if they do not explain its loss."""
        assert eye.pupil is not None
        side = self.card.input_side
        square = Square.around(eye.pupil.ellipse.centre, eye_size(eye) / self.card.eye_share)
        output = self.backend.predict(square.grey_view(grey, side))
        cover = output.lid_cover(square.to_view(eye.pupil.outline, side))
        return cover if cover > 0.5 else math.nan


def _middle_of_pair(one: Eye, other: Eye) -> float | None:
    """Return the x midway between two eyes, if they are side by side, apart and similar in size."""
    assert one.pupil is not None
    assert other.pupil is not None
    (x, y), (other_x, other_y) = one.pupil.ellipse.centre, other.pupil.ellipse.centre
    small, large = sorted((eye_size(one), eye_size(other)))
    is_pair = large < 2 * small and abs(x - other_x) > max(1.2 * small, abs(y - other_y))
    return float(x + other_x) / 2 if is_pair else None


def _middles(length: int, side: float) -> list[float]:
    """Of tiles that overlap by a quarter or more."""
    if length <= side + 1:
        return [(length - 1) / 2]
    count = math.ceil((length - side) / (0.75 * side)) + 1
    return (np.linspace(side / 2, length - side / 2, count) - 0.5).tolist()


def _usable(eye: Eye, eye_px: float | None) -> bool:
    """A crypt in the iris looks like a pupil from near by, but no pupil is that small."""
    if eye.pupil is None or not eye.confidence >= MIN_CONFIDENCE:
        return False
    return eye.pupil.ellipse.major > SMALLEST_RATIO * (eye_px or 0)


def _continues(last: Eye, eye: Eye) -> bool:
    assert last.pupil is not None
    assert eye.pupil is not None
    change = eye.pupil.ellipse.major / last.pupil.ellipse.major
    return 0.8 < change < 1.25 and bool(eye.limbus or not last.limbus)


def _standing(eye: Eye) -> float:
    """A dark spot with no iris round it is less likely a pupil."""
    return eye.confidence * (1 if eye.limbus else 0.7)


def _holds(eye: Eye, spot: Ellipse) -> bool:
    if eye.pupil is None:
        return False
    return bool(np.hypot(*(eye.pupil.ellipse.centre - spot.centre)) < eye_size(eye) / 2)
