"""Drawn eyes in ordinary light, as a phone or a slit lamp sees them.

They have the shapes of the infrared eyes. What differs is colour, a dark iris against a bright
sclera, the room's reflection on the cornea, and the face round the eye.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_pupil.simulate.infrared.eye import InfraredLook, Placing, random_infrared_look
from napari_pupil.simulate.texture import soft_step

Colour = tuple[float, float, float]

IRIS_COLOURS: dict[str, Colour] = {
    "black": (0.13, 0.08, 0.07),
    "dark brown": (0.22, 0.12, 0.08),
    "brown": (0.38, 0.22, 0.11),
    "hazel": (0.45, 0.36, 0.18),
    "green": (0.36, 0.42, 0.28),
    "blue": (0.36, 0.47, 0.58),
}
_DARKEST_SKIN, _LIGHTEST_SKIN = np.array([(0.24, 0.14, 0.1), (0.95, 0.78, 0.68)])


@dataclass(frozen=True)
class VisibleLook:
    """One person's eye in colour. Each colour is red, green and blue, from 0 to 1."""

    form: InfraredLook = field(default_factory=lambda: InfraredLook(limbus_softness=0.05))
    """Everything but the colours."""
    skin: Colour = (0.8, 0.58, 0.47)
    sclera: Colour = (0.88, 0.85, 0.83)
    iris: Colour = IRIS_COLOURS["brown"]
    pupil: Colour = (0.04, 0.04, 0.04)

    def in_grey(self, weights: ArrayLike) -> InfraredLook:
        """Return its look in one channel, which mixes the three colours by `weights`."""
        zones = ("skin", "sclera", "iris", "pupil")
        tones = {zone: float(np.dot(getattr(self, zone), weights)) for zone in zones}
        return replace(self.form, **tones)  # type: ignore[arg-type]


def random_visible_look(rng: np.random.Generator) -> VisibleLook:
    """Choose a random eye under a random light. In some, the pupil has the iris's own colour."""
    light = rng.lognormal(0, 0.15, 3)
    iris = np.array(list(IRIS_COLOURS.values()))[rng.integers(len(IRIS_COLOURS))]
    iris = iris * rng.lognormal(0, 0.3)
    pupil = np.minimum(rng.uniform(0.01, 0.12), iris * rng.uniform(0.3, 0.9))
    kind = rng.random()
    if kind < 0.08:
        pupil = iris = iris * 0.12 / iris.max()
    elif kind < 0.12:  # A lamp beside the lens lights the retina.
        pupil = np.array([1, 0.25, 0.2]) * rng.uniform(0.6, 1)
    skin = _DARKEST_SKIN + (_LIGHTEST_SKIN - _DARKEST_SKIN) * rng.uniform()
    sclera = np.array([0.9, 0.86, 0.82]) * rng.uniform(0.55, 1.1)
    form = replace(random_infrared_look(rng), limbus_softness=rng.uniform(0.02, 0.1))
    if kind < 0.08:
        form = replace(form, iris_texture=0.02)
    colours = (tuple((colour * light).tolist()) for colour in (skin, sclera, iris, pupil))
    return VisibleLook(form, *colours)


def add_room_reflection(rng: np.random.Generator, picture: NDArray, limbus: NDArray) -> None:
    """Add windows, screens or the sky, mirrored in the cornea over both pupil and iris.

    `limbus` is each pixel's depth in the limbus disc.
    """
    radius = float(limbus.max())
    if radius < 3:
        return
    rows, columns = np.nonzero(limbus > 0.9 * radius)
    cornea = Placing(picture.shape, (columns.mean(), rows.mean()), radius, rng.normal(0, 0.3))
    u, v = cornea.grid
    bulge = 1 + rng.uniform(0, 0.8) * (u * u + v * v)
    reflection = np.zeros_like(picture)
    for _ in range(rng.integers(1, 4)):
        (x, y), (width, height) = rng.normal(0, 0.5, 2), rng.uniform(0.06, 0.5, 2)
        depth = np.minimum(width - np.abs(u * bulge - x), height - np.abs(v * bulge - y))
        reflection += 0.7 * rng.uniform() ** 3 * soft_step(depth, rng.uniform(0.02, 0.12))
    if rng.random() < 0.3:  # The sky, less the lashes and whoever holds the camera.
        skyline = rng.normal(-0.1, 0.25) + 0.15 * cornea.grain(rng, rng.uniform(0.3, 1.5))
        reflection += rng.uniform(0.02, 0.18) * soft_step(skyline - v, 0.05)
    picture += reflection * soft_step(limbus - 0.05 * radius, 0.06 * radius + 0.5)


def add_face_marks(rng: np.random.Generator, picture: NDArray, placing: Placing) -> None:
    """Add dark ovals on the skin, like nostrils, moles and ears, which a network might follow."""
    u, v = placing.grid
    on_skin = soft_step(np.hypot(u / 1.6, v) - 2, 0.3)
    for _ in range(rng.integers(4)):
        centre = rng.uniform(0.2, 0.8, 2) * picture.shape[::-1]
        size = placing.radius * rng.uniform(0.15, 1) + 1
        along, across = Placing(picture.shape, tuple(centre), size, rng.uniform(0, 3)).grid
        oval = soft_step(1 - np.hypot(along, across * rng.uniform(1, 2.2)), rng.uniform(0.15, 0.7))
        picture *= 1 - rng.uniform(0.4, 0.95) * oval * on_skin
