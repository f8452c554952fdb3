"""Read a disc's edge, to a fraction of a pixel, from the network's map of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_pupil.geometry import ray_directions

_DIRECTIONS = ray_directions(64)
_RAYS = np.arange(len(_DIRECTIONS))
_STEP = 0.5


@dataclass(frozen=True)
class Edge:
    """Both in cells of the map."""

    outline: NDArray
    blur: float
    """How wide the band is in which the network is unsure, averaged round the edge."""


def find_blob(logits: NDArray) -> tuple[NDArray, float] | None:
    """Centre and diameter of the largest region. Stray ones made widths jump by half."""
    regions, count = ndimage.label(logits > 0)
    if not count:
        return None
    rows, columns = np.nonzero(regions == np.bincount(regions.ravel())[1:].argmax() + 1)
    return np.array([columns.mean(), rows.mean()]), 2 * float(np.sqrt(len(rows) / np.pi))


def read_edge(logits: NDArray) -> Edge | None:
    """Walk outward along rays, to where each is best split into an inside and an outside."""
    blob = find_blob(logits)
    if blob is None:
        return None
    centre, diameter = blob
    distances = np.arange(0, diameter * 0.75 + 4, _STEP)
    x, y = centre[:, None, None] + _DIRECTIONS.T[:, :, None] * distances
    along = ndimage.map_coordinates(logits, [y, x], order=1, cval=-10)
    votes = np.tanh(along / 2)
    last_inside = votes[:, :-1].cumsum(axis=1).argmax(axis=1)
    inside, outside = along[_RAYS, last_inside], along[_RAYS, last_inside + 1]
    radii = _STEP * (last_inside + np.clip(inside / np.maximum(inside - outside, 1e-6), 0, 1))
    blur = float((1 - votes**2).sum(axis=1).mean()) * _STEP
    return Edge(centre + _DIRECTIONS * radii[:, None], blur)
