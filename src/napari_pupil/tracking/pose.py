"""Ellipses as arrays of five numbers, which can be averaged, interpolated and added.

A pose is the centre's x and y, the logarithm of the mean radius, and two numbers for the
elongation. Points in the plane are complex numbers, x + iy.
"""

import math

import numpy as np
from numpy.typing import NDArray

from napari_pupil.geometry import Disc, Ellipse

POSE_LENGTH, LOG_RADIUS = 5, 2
OUTLINE_POINTS = 64


def unit_circle(count: int) -> NDArray:
    """Return `count` points at even angles round the unit circle."""
    return np.exp(2j * np.pi * np.arange(count) / count)


def to_pose(ellipse: Ellipse) -> NDArray:
    """Convert an ellipse to a pose."""
    return to_poses(np.array([*vars(ellipse).values()], float))


def to_poses(ellipses: NDArray) -> NDArray:
    """Convert the five fields of an `Ellipse`, on the last axis, to poses."""
    x, y, major, minor, angle_deg = np.moveaxis(ellipses, -1, 0)
    elongation = np.log(major / minor) / 2 * np.exp(2j * np.radians(angle_deg))
    return np.stack([x, y, np.log(major * minor / 4) / 2, elongation.real, elongation.imag], -1)


def to_ellipses(poses: NDArray) -> NDArray:
    """Convert poses to the five fields of an `Ellipse`, on the last axis."""
    x, y, size, along, across = np.moveaxis(poses, -1, 0)
    elongation, angle = np.hypot(along, across), np.degrees(np.arctan2(across, along)) / 2
    axes = 2 * np.exp(size + elongation), 2 * np.exp(size - elongation)
    return np.stack([x, y, *axes, angle % 180], axis=-1)


def scaled(poses: NDArray, scale: float, shift: tuple[float, float]) -> NDArray:
    """Map poses into a picture that is enlarged by `scale`, then moved by `shift`."""
    offset = np.add(shift, scale / 2 - 0.5)
    return poses * [scale, scale, 1, 1, 1] + [*offset, math.log(scale), 0, 0]


def centres(poses: NDArray) -> NDArray:
    """Return the centres, with a last axis of length 1."""
    return poses[..., :1] + 1j * poses[..., 1:2]


def radii(poses: NDArray) -> NDArray:
    """Return the mean radii, with a last axis of length 1."""
    return np.exp(poses[..., LOG_RADIUS, None])


def stretch(poses: NDArray, points: NDArray) -> NDArray:
    """Stretch points as each pose stretches a circle into its ellipse, keeping the area."""
    elongation = poses[..., 3:4] + 1j * poses[..., 4:5]
    amount = np.abs(elongation) + 1e-12
    return np.cosh(amount) * points + np.sinh(amount) / amount * elongation * points.conj()


def outline_shape(disc: Disc) -> NDArray:
    """Return how far a disc's outline reaches in each direction, as a share of its ellipse."""
    pose = to_pose(disc.ellipse)
    points = disc.outline @ [1, 1j] - centres(pose)
    on_circle = stretch(-pose, points) / radii(pose)
    angles = np.angle(unit_circle(OUTLINE_POINTS))
    return np.interp(angles, np.angle(on_circle), np.abs(on_circle), period=2 * np.pi)


def outlines(poses: NDArray, shapes: NDArray) -> NDArray:
    """Return the (x, y) outline of each pose, given its `outline_shape`."""
    points = centres(poses) + radii(poses) * stretch(poses, shapes * unit_circle(OUTLINE_POINTS))
    return np.stack([points.real, points.imag], axis=-1)


def to_discs(poses: NDArray, shapes: NDArray) -> list[Disc]:
    """Convert a row of poses, with each one's `outline_shape`, to discs."""
    pairs = zip(outlines(poses, shapes), to_ellipses(poses).tolist(), strict=True)
    return [Disc(outline, Ellipse(*ellipse)) for outline, ellipse in pairs]


def between(first: NDArray, last: NDArray, share: NDArray) -> NDArray:
    """Interpolate poses or shapes whose first axes are frame and disc, by each frame's share."""
    return first + (last - first) * share[:, None, None]
