"""Seeded training examples of eyes under an operating microscope."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from napari_pupil.segmentation.model_file import ModelCard
from napari_pupil.simulate.surgery.decoys import DECOYS, add_decoy
from napari_pupil.simulate.texture import blend, clouds, soft_step, to_bytes
from napari_pupil.training.augmentation.example import ABSENT, PRESENT, Example, make_example
from napari_pupil.training.augmentation.pose import PosedEye, pose_eye, rotation
from napari_pupil.training.augmentation.surgery_effects import (
    add_clutter,
    cover_margin,
    darken_pupil,
    expose,
    paste_lens,
    recolour,
    relight,
    shift_colours,
    simulate_camera,
)
from napari_pupil.training.recipes import Recipe
from napari_pupil.training.sources import Source, sampling_weights

_NO_EYE_SHARE = 0.05
_DECOY_SHARE = 0.3
_EXPOSURE_SHARE = 0.35


@dataclass(frozen=True)
class ExampleMix:
    """The share of each type of example in one phase of training."""

    plain: float
    """Examples that keep their colours. Recolouring strengthens the labelled edges, so the
    network needs these to learn the faint edges of real eyes."""
    sharp: float
    """Of the plain examples, those without simulated camera effects."""
    resized: float
    """Pairs whose second view has another pupil size than the first."""
    wide_view: float
    """Views of a whole frame. The rest are close-ups, as used while following an eye."""


BROAD = ExampleMix(plain=0.33, sharp=0, resized=0, wide_view=0.16)
FINE = ExampleMix(plain=0.6, sharp=0.6, resized=0.5, wide_view=0.1)


class SurgicalExamples:
    """An endless sequence of surgical examples, in pairs that show one eye in two ways.

    An example depends on its index and the seed alone, so a resumed run sees the same ones.

    Parameters
    ----------
    sources
        The labelled and drawn eyes.
    card
        Gives the size of the network's input.
    recipe
        Gives the seed and the mix of examples.
    """

    def __init__(self, sources: list[Source], card: ModelCard, recipe: Recipe) -> None:
        self._sources, self._seed = sources, recipe.seed
        self._side, self._eye_share = card.input_side, card.eye_share
        self._fine = replace(FINE, plain=recipe.plain)
        self._fine_from = round(recipe.steps * recipe.broad_share) * recipe.batch
        self._weights = sampling_weights(sources, recipe.drawn_share["surgery"])
        self._grid = np.indices((self._side, self._side), np.float32)[::-1]

    def __getitem__(self, index: int) -> Example:
        mix = BROAD if index < self._fine_from else self._fine
        pair = np.random.default_rng([self._seed, index // 2, 0])
        rng = np.random.default_rng([self._seed, index, 1])
        source = self._sources[pair.choice(len(self._sources), p=self._weights)]
        eye = source.picture
        no_eye = pair.random() < _NO_EYE_SHARE or not source.has_eye
        plain = pair.random() < mix.plain or not source.has_eye
        keep_ratio = no_eye or pair.random() < (0.75 if plain else 0.35)
        ratio = eye.ratio if keep_ratio else pair.triangular(0.06, 0.72, 0.95)
        resized, sharp, size = np.random.default_rng([self._seed, index, 2]).random(3).tolist()
        if index % 2 and resized < mix.resized and not no_eye:
            ratio = 0.12 + 0.81 * size**0.8
        if pair.random() < (0.7 if no_eye else mix.wide_view):
            radius = self._side / 2 * np.exp(rng.uniform(np.log(0.13), np.log(1.1)))
            centre = self._side * rng.uniform(0.2, 0.8, 2)
        else:
            radius = self._side / 2 * self._eye_share * rng.lognormal(0, 0.06)
            centre = self._side * rng.normal(0.5, 0.025, 2)
        posed = pose_eye(eye, self._side, centre, radius, ratio, _random_axes(rng))
        picture, depths, seen = posed.picture, posed.depths, posed.seen
        if rng.random() < 0.5 and (depths[1][~seen] < 0).all():
            seen[:] = True
        if not plain and pair.random() < 0.7:
            recolour(pair if pair.random() < 0.7 else rng, picture, depths[0], depths[1], radius)
        if not plain and rng.random() < _DECOY_SHARE:
            add_decoy(rng, picture, DECOYS[rng.integers(len(DECOYS))], depths[0], centre, radius)
        if not no_eye:
            self._add_difficulties(pair, rng, posed, centre, radius)
        if no_eye and source.has_eye:
            picture = _remove_eye(rng, picture, depths[1], radius)
        if rng.random() < (0.4 if plain else 0.9):
            add_clutter(rng, picture, centre, radius)
        if rng.random() < (0.4 if plain else 0.9):
            relight(rng, picture, centre, radius)
        image = to_bytes(picture) if plain and sharp < mix.sharp else simulate_camera(rng, picture)
        if rng.random() < _EXPOSURE_SHARE:
            image = expose(rng, image)
        image[~(seen & self._inside_frame(rng, centre, radius))] = 0
        no_lids = np.full_like(depths[:1], np.nan)
        states = [ABSENT if no_eye else PRESENT] * 2
        return make_example(image, np.concatenate([depths, no_lids]), states, posed.outlines)

    def _add_difficulties(
        self,
        pair: np.random.Generator,
        rng: np.random.Generator,
        posed: PosedEye,
        centre: NDArray,
        radius: float,
    ) -> None:
        """Add what the labelled frames rarely show. `pair` decides what both views share."""
        picture, (pupil, limbus) = posed.picture, posed.depths
        is_dark, is_recoloured = pair.random(2) < (0.08, 0.15)
        if rng.random() < 0.12:
            other = self._sources[rng.choice(len(self._sources), p=self._weights)].picture
            # The other eye is enlarged until its pupil covers this one.
            reach = 1.08 * np.hypot(*(posed.outlines[0] - centre).T).max()
            size = max(reach * other.limbus_radii.mean() / other.pupil_radii.min(), radius)
            axes = rotation(rng.uniform(0, 2 * np.pi))
            lens = pose_eye(other, self._side, centre, size, other.ratio, axes).picture
            paste_lens(rng, picture, lens, pupil, radius)
        if is_dark:
            darken_pupil(pair, picture, pupil, limbus, radius)
        if rng.random() < 0.2:
            cover_margin(rng, picture, posed.outlines[int(rng.random() < 0.3)], radius)
        if is_recoloured:
            shift_colours(pair, picture)

    def _inside_frame(self, rng: np.random.Generator, centre: NDArray, radius: float) -> NDArray:
        """Return the pixels within a random frame's edges, which sometimes cut the eye."""
        inside = np.ones((self._side, self._side), bool)
        for axis, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):
            if rng.random() < 0.07:
                inside &= sign * (self._grid[axis] - centre[axis]) < radius * rng.uniform(0.5, 2)
        return inside


def _random_axes(rng: np.random.Generator) -> NDArray:
    """Return a random rotation, perhaps mirrored, with some tilt."""
    tilt = np.exp(rng.normal(0, 0.05 if rng.random() < 0.85 else 0.13))
    first = rotation(rng.uniform(0, 2 * np.pi))
    return (
        first
        @ np.diag([tilt * rng.choice([-1, 1]), 1 / tilt])
        @ rotation(rng.uniform(0, 2 * np.pi))
    )


def _remove_eye(
    rng: np.random.Generator, picture: NDArray, limbus_depth: NDArray, radius: float
) -> NDArray:
    """Return the same view with the eye covered, or a picture of something else."""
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
