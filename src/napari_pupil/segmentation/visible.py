"""Find eyes in ordinary light, as a phone or a slit lamp films them."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_pupil.geometry import Ellipse, Eye
from napari_pupil.segmentation.appearance import Zones
from napari_pupil.segmentation.infrared import InfraredSegmenter
from napari_pupil.segmentation.views import to_iris_grey

# In the grey levels of `to_iris_grey`. Compression alone leaves blotches of up to this contrast.
_MIN_CONTRAST = 4
# A bright disc under this share of the limbus is a glint. A red reflex needs a wider pupil.
_MAX_GLINT_RATIO = 0.3
# Higher than in infrared, since a blotch in a dark iris can be outlined quite sharply.
_MIN_CONFIDENCE = 0.65


class VisibleSegmenter(InfraredSegmenter):
    """Searches as in infrared, but accepts only a pupil that stands out from an iris round it.

    A dark iris is itself a dark disc, so without its limbus it could pass for a wide pupil.
    """

    method = 2
    reads_grey = False
    camera_moves = True

    def prepare(self, picture: NDArray) -> NDArray:
        return to_iris_grey(picture)

    def brightness(self, picture: NDArray) -> float:
        return float(np.square(picture[::4].astype(np.float32)).mean() / 255)

    def measure_near(self, picture: NDArray, nearby: Eye, eye_px: float | None = None) -> Eye:
        eye = super().measure_near(picture, nearby, eye_px)
        if eye.pupil and eye.confidence < _MIN_CONFIDENCE:
            return Eye(confidence=eye.confidence, cover=0)
        return eye

    def _explain_loss(self, grey: NDArray, nearby: Eye, cover: float, eye_px: float | None) -> Eye:
        # Lashes pass for a covered pupil, so an open iris outranks the lids' evidence.
        if self._shows_iris(grey, nearby, eye_px):
            return Eye(confidence=0, cover=0)
        return Eye(cover=self._cover_at_last_place(grey, nearby) if math.isnan(cover) else cover)

    def _measure(self, grey: NDArray, guess: Ellipse, eye_px: float) -> Eye:
        eye = super()._measure(grey, guess, eye_px)
        if eye.pupil and eye.limbus:
            zones = Zones.sample(grey, eye.pupil.ellipse, eye.limbus.ellipse)
            is_wide = eye.pupil.ellipse.major > _MAX_GLINT_RATIO * eye.limbus.ellipse.major
            if (abs(zones.contrast) if is_wide else zones.contrast) >= _MIN_CONTRAST:
                return eye
        return Eye(cover=eye.cover)
