"""How far a measurement can be trusted."""

import math

import numpy as np

from napari_pupil.segmentation.edges import Edge

# Below this, pupil / limbus is off by about a weak reaction's size, so a video's frame is missing.
MIN_CONFIDENCE = 0.45
# A doubtful mask of a still is of some use, and becomes no reaction. With no eye in view the
# network offers a haze in the middle of a close-up, which scores lower than this.
MIN_STILL_CONFIDENCE = 0.2


def judge(pupil: Edge, limbus: Edge) -> float:
    """From 0 to 1: the product of how sharp the edges are, how much of them is in view, and
    whether the pupil lies in the limbus."""
    inner, outer = pupil.disc.ellipse, limbus.disc.ellipse
    blur = (pupil.blur + 1.5 * limbus.blur) / outer.major
    sharpness = math.exp(-((max(blur - 0.07, 0) / 0.13) ** 2))
    in_view = float(np.interp(min(pupil.seen, limbus.seen), (0.42, 0.55, 0.85), (0, 0.55, 1)))
    reach = (2 * math.hypot(inner.x - outer.x, inner.y - outer.y) + inner.major) / outer.major
    return sharpness * in_view * min(max((1.25 - reach) / 0.2, 0), 1)
