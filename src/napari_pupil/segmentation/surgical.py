"""Find an eye under an operating microscope, and follow it through frames."""

import math
from collections.abc import Iterable, Iterator

from numpy.typing import NDArray

from napari_pupil.geometry import Disc, Eye, Region
from napari_pupil.segmentation.backends import LIMBUS, PUPIL
from napari_pupil.segmentation.confidence import (
    MIN_CONFIDENCE,
    MIN_STILL_CONFIDENCE,
    surgical_confidence,
)
from napari_pupil.segmentation.segmenter import Segmenter
from napari_pupil.segmentation.views import Square

_TRIES = 3
# The logit at which the limbus is read. At 0 it is 0.7 % too wide on held-out surgeries.
_LIMBUS_LOGIT = 0.3
# The short side of a region, as decoded. An eye that spans 40 % of it fills the network's input.
_WORKING_SIDE_PX = 360


class SurgicalSegmenter(Segmenter):
    """Measures the pupil and limbus of one eye in colour pictures from an operating microscope.

    The network finds the eye in the whole picture, and then measures it in a close-up. An eye is
    therefore always measured at the same scale, whatever the microscope's zoom.
    """

    def working_scale(self, shape: tuple[int, int], region: Region, eye_px: float | None) -> float:
        return _WORKING_SIDE_PX / min(region.width, region.height)

    def brightness(self, picture: NDArray) -> float:
        return math.nan  # Surgery has no light stimuli.

    def find_eye(self, picture: NDArray) -> Eye:
        eye = self._search(picture)
        return eye if eye.confidence >= MIN_STILL_CONFIDENCE else Eye()

    def follow(
        self, pictures: Iterable[NDArray | None], eye_px: float | None = None
    ) -> Iterator[Eye]:
        eye = Eye()
        for picture in pictures:
            last, eye = eye.limbus, Eye()
            if picture is not None and last is not None:
                eye = self._settle(picture, self._close_up(last))
            if picture is not None and not eye.confidence >= MIN_CONFIDENCE:
                eye = self._search(picture)
            if not eye.confidence >= MIN_CONFIDENCE:
                eye = Eye()
            yield eye

    def _close_up(self, limbus: Disc) -> Square:
        return Square.around(limbus.ellipse.centre, limbus.ellipse.mean / self.card.eye_share)

    def _search(self, picture: NDArray) -> Eye:
        whole, side = Square.over(picture), self.card.input_side
        for centre, diameter in self.backend.predict(whole.colour_view(picture, side)).candidates(
            LIMBUS
        )[:1]:
            across = diameter * whole.side / side / self.card.eye_share
            return self._settle(picture, Square.around(whole.to_picture(centre, side), across))
        return Eye()

    def _settle(self, picture: NDArray, square: Square) -> Eye:
        """Measure, and again until the close-up is centred on what it measured."""
        for _ in range(_TRIES):
            if square.side > 2.5 * max(picture.shape):
                break
            eye = self._measure(picture, square)
            if eye.limbus is None:
                break
            better = self._close_up(eye.limbus)
            if square.is_near(better):
                return eye
            square = better
        return Eye()

    def _measure(self, picture: NDArray, square: Square) -> Eye:
        side = self.card.input_side
        view, box = square.colour_view(picture, side), square.picture_box(picture, side)
        output = self.backend.predict(view)
        pupil, limbus = output.edge(PUPIL, box, view), output.edge(LIMBUS, box, level=_LIMBUS_LOGIT)
        if pupil is None or limbus is None:
            return Eye()
        eye = Eye(pupil.disc, limbus.disc, surgical_confidence(pupil, limbus))
        return eye.scaled(square.side / side, (square.x, square.y))
