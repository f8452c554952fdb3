"""Find an eye in a picture, and follow it through frames."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from napari_pupil.geometry import Disc, Eye
from napari_pupil.segmentation.confidence import MIN_CONFIDENCE, MIN_STILL_CONFIDENCE, judge
from napari_pupil.segmentation.edges import find_blob, read_edge
from napari_pupil.segmentation.model_file import Model
from napari_pupil.segmentation.runtime import open_session, run_network

# How far a close-up may be off, as a share of its side, before the frame is measured again.
_TOLERANCE = 0.08
_TRIES = 3
# The logit at which the limbus is read. At 0 it is 0.7 % too wide on held-out surgeries.
_LIMBUS_LEVEL = 0.3


@dataclass(frozen=True)
class _Square:
    """The part of a picture that the network is shown; it may overhang the picture."""

    x: int
    y: int
    side: int

    @classmethod
    def around(cls, centre: NDArray, side: float) -> "_Square":
        x, y = np.rint(centre + 0.5 - side / 2).astype(int).tolist()
        return cls(x, y, max(round(side), 8))

    def is_near(self, other: "_Square") -> bool:
        growth = other.side - self.side
        drift = math.hypot(other.x - self.x + growth / 2, other.y - self.y + growth / 2)
        return max(drift, abs(growth)) <= _TOLERANCE * self.side

    def cut_from(self, picture: NDArray, side: int) -> NDArray:
        x, y = max(self.x, 0), max(self.y, 0)
        part = picture[y : max(self.y + self.side, 0), x : max(self.x + self.side, 0)]
        # Plane by plane, as scaled video frames lie in memory.
        planes = np.zeros((3, self.side, self.side), np.uint8)
        inside = planes[:, y - self.y :, x - self.x :][:, : part.shape[0], : part.shape[1]]
        inside[:] = part.transpose(2, 0, 1)
        square = Image.merge("RGB", [Image.fromarray(plane) for plane in planes])
        return np.asarray(square.resize((side, side), Image.Resampling.BILINEAR))


class Segmenter:
    """Runs a model on one core. Several threads may share it.

    The network looks at the whole picture to find the eye, and then measures it on a close-up. So
    an eye is always measured at the same scale, whatever the microscope's zoom.
    """

    def __init__(self, model: Model) -> None:
        self._session = open_session(model)
        self._card = model.card

    def find_eye(self, picture: NDArray) -> Eye:
        """The eye in an RGB still, or `Eye()` if there is none that can be measured."""
        eye = self._search(picture)
        return eye if eye.confidence >= MIN_STILL_CONFIDENCE else Eye()

    def follow(self, pictures: Iterable[NDArray | None]) -> Iterator[Eye]:
        """The eye in each frame of a video. The one before only says where to look first."""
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

    def _close_up(self, limbus: Disc) -> _Square:
        diameter = (limbus.ellipse.major + limbus.ellipse.minor) / 2
        return _Square.around(limbus.ellipse.centre, diameter / self._card.eye_share)

    def _search(self, picture: NDArray) -> Eye:
        height, width = picture.shape[:2]
        whole = _Square.around(np.array([width - 1, height - 1]) / 2, max(width, height))
        limbus_map = run_network(self._session, whole.cut_from(picture, self._card.input_side))[1]
        blob = find_blob(limbus_map)
        if blob is None:
            return Eye()
        cell = whole.side / len(limbus_map)
        centre = (blob[0] + 0.5) * cell - 0.5 + (whole.x, whole.y)
        return self._settle(picture, _Square.around(centre, blob[1] * cell / self._card.eye_share))

    def _settle(self, picture: NDArray, square: _Square) -> Eye:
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

    def _measure(self, picture: NDArray, square: _Square) -> Eye:
        view = square.cut_from(picture, self._card.input_side)
        maps = run_network(self._session, view)
        cell = square.side / maps.shape[-1]
        corner = square.x, square.y
        box = (np.array([(0, 0), picture.shape[1::-1]]) - corner) / cell - 0.5
        pupil, limbus = read_edge(maps[0], box, view), read_edge(maps[1] - _LIMBUS_LEVEL, box)
        if pupil is None or limbus is None:
            return Eye()
        return Eye(pupil.disc, limbus.disc, judge(pupil, limbus)).scaled(cell, corner)
