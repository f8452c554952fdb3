"""Show a labelled eye at another position, angle and pupil size."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from napari_pupil.simulate.surgery.picture import DIRECTIONS, EyePicture, warp_iris
from napari_pupil.training.sources import shrink


@dataclass(frozen=True)
class PosedEye:
    """An RGB picture from 0 to 1, with the depth maps and outlines of pupil and limbus."""

    picture: NDArray
    depths: NDArray
    outlines: NDArray
    seen: NDArray
    """Which pixels lie within the source picture."""


def rotation(angle: float) -> NDArray:
    """Return the matrix that rotates by `angle` radians."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def pose_eye(
    eye: EyePicture, side: int, centre: NDArray, radius: float, ratio: float, axes: NDArray
) -> PosedEye:
    """Resample an eye into a square view.

    Parameters
    ----------
    eye
        The source picture.
    side
        The view's size in pixels.
    centre, radius
        The pupil's centre and the limbus's radius in the view.
    ratio
        The pupil / limbus to warp the iris to.
    axes
        A 2 x 2 matrix from directions in the view to directions in the source.

    Notes
    -----
    Nearly all pupils in surgery are wide. Without other sizes, a network learns to predict
    0.75 of the limbus whatever it sees, and misses constrictions.
    """
    eye = shrink(eye, 1 if radius > 55 else 1.3 * radius / eye.limbus_radii.mean())
    zoom = float(radius / eye.limbus_radii.mean())
    offsets = np.indices((side, side), np.float32)[::-1] - centre[:, None, None].astype(np.float32)
    dx, dy = np.tensordot((axes / zoom).astype(np.float32), offsets, 1)
    pupil_radii = eye.pupil_radii_at(ratio)
    warp = warp_iris(eye, pupil_radii, dx, dy)

    height, width = eye.image.shape[:2]
    grid = np.stack([(2 * warp.x + 1) / width - 1, (2 * warp.y + 1) / height - 1], axis=-1)
    pixels = torch.from_numpy(eye.image.astype(np.float32)).permute(2, 0, 1)[None]
    sampled = functional.grid_sample(
        pixels, torch.from_numpy(grid)[None], padding_mode="border", align_corners=False
    )
    radii = np.stack([pupil_radii, eye.limbus_radii])[..., None]
    return PosedEye(
        sampled[0].permute(1, 2, 0).contiguous().numpy() / 255,
        np.stack([warp.pupil_depth, warp.limbus_depth]) * zoom,
        centre + (radii * DIRECTIONS) @ np.linalg.inv(axes / zoom).T,
        (np.abs(grid[..., 0]) <= 1) & (np.abs(grid[..., 1]) <= 1),
    )
