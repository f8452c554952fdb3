"""How far a measurement can be trusted."""

import math

import numpy as np

from napari_pupil.geometry import Disc
from napari_pupil.segmentation.edges import Edge

# Below this, pupil / limbus is off by about a weak reaction's size, so a video's frame is missing.
MIN_CONFIDENCE = 0.45
# A doubtful mask of a still is of some use, and becomes no reaction. With no eye in view the
# network offers a haze in the middle of a close-up, which scores lower than this.
MIN_STILL_CONFIDENCE = 0.2
# Pupil / limbus: under a millimetre.
SMALLEST_RATIO = 0.08


def surgical_confidence(pupil: Edge, limbus: Edge) -> float:
    """From 0 to 1: the product of how sharp the edges are, how much of them is in view, and
    whether the pupil lies in the limbus."""
    inner, outer = pupil.disc.ellipse, limbus.disc.ellipse
    blur = (pupil.blur + 1.5 * limbus.blur) / outer.major
    sharpness = math.exp(-((max(blur - 0.07, 0) / 0.13) ** 2))
    in_view = float(
        np.interp(min(pupil.share_in_view, limbus.share_in_view), (0.42, 0.55, 0.85), (0, 0.55, 1))
    )
    reach = (2 * math.hypot(inner.x - outer.x, inner.y - outer.y) + inner.major) / outer.major
    inside = min(max((1.25 - reach) / 0.2, 0), 1)
    return sharpness * in_view * inside * min(pupil.presence, limbus.presence)


def infrared_confidence(pupil: Edge, cover: float) -> float:
    """As `judge`, from the pupil alone. Lids hide it as the picture's edge does."""
    ellipse = pupil.disc.ellipse
    sharpness = math.exp(-((max(pupil.blur / ellipse.mean - 0.05, 0) / 0.22) ** 2))
    shown = pupil.share_in_view * (1 - np.nan_to_num(cover))
    in_view = np.interp(shown, (0.2, 0.45, 0.9), (0, 0.6, 1))
    round_enough = np.interp(ellipse.minor / ellipse.major, (0.25, 0.45), (0, 1))
    return float(sharpness * in_view * round_enough * pupil.presence)


def limbus_fits(limbus: Edge, pupil: Disc) -> bool:
    """Whether an infrared limbus lies round its pupil, and enough of it is in the picture."""
    inner, outer = pupil.ellipse, limbus.disc.ellipse
    off_centre = math.hypot(inner.x - outer.x, inner.y - outer.y) / outer.major
    ratio = inner.major / outer.major
    return (
        off_centre < 0.2
        and SMALLEST_RATIO < ratio < 0.95
        and min(limbus.share_in_view, limbus.presence) > 0.3
    )
