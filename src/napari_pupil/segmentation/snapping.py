"""Move the network's pupil edge onto the change of colour in the picture.

The network's maps have a quarter of the picture's resolution, and are biased toward a medium pupil.
The limbus is a gradual change with no such line in it, so it is not moved.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_pupil.geometry import Disc

_OFFSETS_PX = np.arange(-6.0, 7.0)
_BETWEEN_PX = _OFFSETS_PX[:-1] + 0.5
_NEARNESS = np.exp(-((_BETWEEN_PX / 3) ** 2) / 2)
# Hue counts three times as much as brightness, which shadows and glints also change.
HUE_WEIGHTS = (3 * np.eye(3) - 2 / 3).astype(np.float32)
# The share of the distance to the colour change that an edge moves.
_PULL = 0.8
_SCALES = np.linspace(0.7, 1.3, 31)
# Labellers put a blurred infrared edge about this far apart, so within it the network is trusted.
_LEEWAY_PX = 1.2


def snap(picture: NDArray, points: NDArray, directions: NDArray) -> NDArray:
    """Return how many pixels each point of a closed outline should move along its direction."""
    x, y = points.T[:, :, None] + directions.T[:, :, None] * _OFFSETS_PX
    where = np.array([y, x])
    colours = np.stack(
        [
            ndimage.map_coordinates(picture[..., k], where, np.float32, order=1, mode="nearest")
            for k in range(3)
        ],
        axis=-1,
    )
    # Logarithms make the result independent of the light's strength.
    change = np.diff(np.log(colours + 20) @ HUE_WEIGHTS, axis=1)
    # An edge continues in the neighbouring rays, and noise does not.
    change = ndimage.correlate1d(change, [1, 4, 6, 4, 1], axis=0, mode="wrap")
    strength = (np.einsum("ijk,ijk->ij", change, change) * _NEARNESS) ** 2
    return _PULL * (strength @ _BETWEEN_PX) / (strength.sum(axis=1) + 1e-3)


def brightness_change(grey: NDArray, pupil: Disc) -> NDArray:
    """Return the steps of brightness outward across the pupil's edge.

    They are taken from the median of all rays, which ignores glints and lids.
    """
    centre = pupil.ellipse.centre
    x, y = (centre + (pupil.outline - centre) * _SCALES[:, None, None]).T
    rays = ndimage.map_coordinates(grey, [y, x], np.float32, order=1, mode="nearest")
    return np.diff(np.median(rays, axis=0))


def snap_infrared(grey: NDArray, pupil: Disc) -> Disc:
    """Scale a pupil so that its edge is within 1.2 pixels of the steepest change of brightness."""
    change = brightness_change(grey, pupil)
    strength = (change * np.sign(change.sum())).clip(0) ** 4
    offset = strength @ ((_SCALES[1:] + _SCALES[:-1]) / 2 - 1) / (strength.sum() + 1e-9)
    leeway = 2 * _LEEWAY_PX / pupil.ellipse.mean
    scale = float(1 + offset - np.clip(offset, -leeway, leeway))
    return pupil.scaled(scale, (pupil.ellipse.centre + 0.5) * (1 - scale))
