"""Whole discs from infrared labels, which may cover only what shows between the lids."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import least_squares

from napari_pupil.geometry import Ellipse, fit_ellipse, trace_mask
from napari_pupil.simulate.surgery.picture import DIRECTIONS, EyePicture

# Stands in for an iris that is not labelled.
_TYPICAL_RATIO = 0.36


def picture_between_lids(image: NDArray, labels: NDArray) -> EyePicture | None:
    """None if the labels show too little of a pupil."""
    if (labels == 2).sum() < 9:
        return None
    centre = np.array(ndimage.center_of_mass(labels == 2))[::-1]
    pupil = _outer_ellipse(
        centre, trace_mask(ndimage.binary_fill_holes(labels == 2), centre, DIRECTIONS)
    )
    if pupil is None or pupil.major > 3 * pupil.minor:
        return None
    radii = pupil.reach(pupil.centre, DIRECTIONS)
    if not (labels == 1).any():
        return EyePicture(image, pupil.centre, radii, radii / _TYPICAL_RATIO)
    seen = trace_mask(ndimage.binary_fill_holes(labels > 0), pupil.centre, DIRECTIONS)
    return EyePicture(image, pupil.centre, radii, np.maximum(_limbus(pupil, seen), radii * 1.05))


def _outer_ellipse(centre: NDArray, radii: NDArray) -> Ellipse | None:
    """The ellipse through the edge, but for the rays that a lid or a glint has cut short."""
    points = centre + DIRECTIONS * radii[:, None]
    ellipse = fit_ellipse(points)
    for _ in range(3):
        if ellipse is not None:
            short = (1 - radii / ellipse.reach(centre, DIRECTIONS).clip(0.5)).clip(0)
            ellipse = fit_ellipse(points, 1 / (1 + (short / 0.06) ** 4))
    return ellipse


def _limbus(pupil: Ellipse, seen: NDArray) -> NDArray:
    """The labelled edge if it is an ellipse; else the pupil's shape on its outermost parts."""
    whole = fit_ellipse(pupil.centre + DIRECTIONS * seen[:, None])
    if whole is not None:
        radii = whole.reach(pupil.centre, DIRECTIONS)
        if np.abs(radii - seen).max() < 0.5 + 0.03 * seen.mean():
            return radii
    shape = np.sqrt(pupil.reach(pupil.centre, DIRECTIONS))

    def radii_at(values: NDArray) -> NDArray:
        return shape * values[0] + DIRECTIONS @ values[1:]

    def misfit(values: NDArray) -> NDArray:
        beyond = (seen - radii_at(values)) / seen.mean()
        off_centre = values[1:] / seen.mean()
        return np.concatenate(
            [np.where(beyond > 0, beyond, 0.04 * np.tanh(beyond / 0.04)), off_centre]
        )

    return radii_at(least_squares(misfit, [(seen / shape).max(), 0, 0]).x)
