"""An endless, seeded supply of training examples."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from torch.utils.data import Dataset

from napari_pupil.simulate.decoys import DECOYS, add_decoy
from napari_pupil.simulate.picture import EyePicture, warp_iris
from napari_pupil.simulate.texture import blend, clouds, soft_step, to_bytes
from napari_pupil.training.appearance import add_clutter, recolour, record, relight
from napari_pupil.training.sources import Source, sampling_weights, shrink

_NO_EYE_SHARE = 0.05
_DECOY_SHARE = 0.3


@dataclass(frozen=True)
class Mix:
    """The shares of each sort of example."""

    plain: float
    """Repainting an eye also paints its labelled edges in. Plain examples keep their colours, so
    that the network has to learn the faint edges of real eyes too."""
    sharp: float
    """Of the plain examples, those that no camera spoils further."""
    resized: float
    """Pairs whose second view has another pupil size than the first."""
    wide_view: float
    """The rest are close-ups, as the network sees them while it follows an eye."""


BROAD = Mix(plain=0.33, sharp=0, resized=0, wide_view=0.16)
FINE = Mix(plain=0.6, sharp=0.6, resized=0.5, wide_view=0.1)


class Examples(Dataset):
    """Example `i` depends on `i` and the seed alone, so a resumed run sees the same ones.

    An example is an RGB image and, at half its size, each pixel's depth in the pupil and the limbus
    disc (in image pixels, negative outside). Examples come in pairs: one eye, seen in two ways.
    """

    def __init__(
        self,
        sources: list[Source],
        side: int,
        eye_share: float,
        drawn_share: float,
        seed: int,
        fine_from: int,
    ) -> None:
        self._sources, self._side, self._eye_share, self._seed = sources, side, eye_share, seed
        self._fine_from = fine_from
        self._weights = sampling_weights(sources, drawn_share)
        self._grid = np.indices((side, side), np.float32)[::-1]

    def __getitem__(self, index: int) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        mix = BROAD if index < self._fine_from else FINE
        pair = np.random.default_rng([self._seed, index // 2, 0])
        rng = np.random.default_rng([self._seed, index, 1])
        eye = self._sources[pair.choice(len(self._sources), p=self._weights)].picture
        no_eye, plain = pair.random() < _NO_EYE_SHARE, pair.random() < mix.plain
        as_it_is = no_eye or pair.random() < (0.75 if plain else 0.35)
        ratio = eye.ratio if as_it_is else pair.triangular(0.15, 0.72, 0.95)
        resized, sharp, size = np.random.default_rng([self._seed, index, 2]).random(3).tolist()
        if index % 2 and resized < mix.resized and not no_eye:
            ratio = 0.25 + 0.68 * size
        if pair.random() < (0.7 if no_eye else mix.wide_view):
            radius = self._side / 2 * np.exp(rng.uniform(np.log(0.13), np.log(1.1)))
            centre = self._side * rng.uniform(0.2, 0.8, 2)
        else:
            radius = self._side / 2 * self._eye_share * rng.lognormal(0, 0.06)
            centre = self._side * rng.normal(0.5, 0.025, 2)
        picture, depths, seen = self._pose(rng, eye, centre, radius, ratio)
        if not plain and pair.random() < 0.7:
            recolour(pair if pair.random() < 0.7 else rng, picture, depths[0], depths[1], radius)
        if not plain and rng.random() < _DECOY_SHARE:
            add_decoy(rng, picture, DECOYS[rng.integers(len(DECOYS))], depths[0], centre, radius)
        if no_eye:
            picture = _remove_eye(rng, picture, depths[1], radius)
            depths[:] = -self._side
        if rng.random() < (0.4 if plain else 0.9):
            add_clutter(rng, picture, centre, radius)
        if rng.random() < (0.4 if plain else 0.9):
            relight(rng, picture, centre, radius)
        image = to_bytes(picture) if plain and sharp < mix.sharp else record(rng, picture)
        image[~(seen & self._inside_frame(rng, centre, radius))] = 0
        halved = functional.avg_pool2d(torch.from_numpy(depths), 2)
        return image, halved.numpy()

    def _pose(
        self,
        rng: np.random.Generator,
        eye: EyePicture,
        centre: NDArray,
        radius: float,
        ratio: float,
    ) -> tuple[NDArray, NDArray, NDArray]:
        """The eye turned, tilted and with another pupil size; its depths; where there is picture.

        Nearly all real pupils are wide. Without the new sizes a network answers "0.75 of the
        limbus" whatever it sees, and is blind to a constriction.
        """
        eye = shrink(eye, 1 if radius > 55 else 1.3 * radius / eye.limbus_radii.mean())
        zoom = float(radius / eye.limbus_radii.mean())
        tilt = np.exp(rng.normal(0, 0.05 if rng.random() < 0.85 else 0.13))
        axes = _turn(rng) @ np.diag([tilt * rng.choice([-1, 1]), 1 / tilt]) @ _turn(rng) / zoom
        offsets = self._grid - centre[:, None, None].astype(np.float32)
        dx, dy = np.tensordot(axes.astype(np.float32), offsets, 1)
        warp = warp_iris(eye, eye.pupil_radii_at(ratio), dx, dy)

        height, width = eye.image.shape[:2]
        grid = np.stack([(2 * warp.x + 1) / width - 1, (2 * warp.y + 1) / height - 1], axis=-1)
        pixels = torch.from_numpy(eye.image.astype(np.float32)).permute(2, 0, 1)[None]
        sampled = functional.grid_sample(
            pixels, torch.from_numpy(grid)[None], padding_mode="border", align_corners=False
        )
        picture = sampled[0].permute(1, 2, 0).contiguous().numpy() / 255
        seen = (np.abs(grid[..., 0]) <= 1) & (np.abs(grid[..., 1]) <= 1)
        if rng.random() < 0.5 and (warp.limbus_depth[~seen] < 0).all():
            seen[:] = True
        return picture, np.stack([warp.pupil_depth, warp.limbus_depth]) * zoom, seen

    def _inside_frame(self, rng: np.random.Generator, centre: NDArray, radius: float) -> NDArray:
        """Frames end, sometimes across the eye; what lies beyond is black."""
        inside = np.ones((self._side, self._side), bool)
        for axis, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):
            if rng.random() < 0.07:
                inside &= sign * (self._grid[axis] - centre[axis]) < radius * rng.uniform(0.5, 2)
        return inside


def _turn(rng: np.random.Generator) -> NDArray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _remove_eye(
    rng: np.random.Generator, picture: NDArray, limbus_depth: NDArray, radius: float
) -> NDArray:
    """The same field with the eye covered, or a picture of something else."""
    shape, kind = limbus_depth.shape, rng.random()
    if kind < 0.5:
        around = picture[(limbus_depth < -0.1 * radius) & (limbus_depth > -0.6 * radius)]
        colour = around.mean(axis=0) if len(around) else rng.uniform(0, 1, 3)
        cover = colour * (1 + rng.uniform(0, 0.12) * clouds(rng, shape, radius / 2))[..., None]
        blend(picture, cover, soft_step(limbus_depth + 0.3 * radius, 0.2 * radius))
        return picture
    if kind < 0.65:
        bars = rng.uniform(0, 1, (*rng.integers(1, 9, 2), 3)).astype(np.float32)
        rows, columns = (np.arange(shape[0]) * count // shape[0] for count in bars.shape[:2])
        return bars[rows[:, None], columns]
    picture[:] = rng.uniform(0, 1, 3) * rng.uniform()
    for _ in range(rng.integers(4)):
        blotches = clouds(rng, shape, radius * rng.uniform(0.1, 2))
        blend(picture, rng.uniform(0, 1, 3), soft_step(blotches - 0.5, rng.uniform(0.05, 2)))
    return picture
