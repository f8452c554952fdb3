"""Cut square views out of a picture, and prepare them for a network."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# The share of its close-up's side that an infrared pupil spans.
PUPIL_SHARE = 0.38
# In ordinary light, a brown iris is brightest in red, and the pupil is dark in every colour.
VISIBLE_WEIGHTS = (0.5, 0.35, 0.15)
# How far a close-up may be off, as a share of its side, before the frame is measured again.
_TOLERANCE = 0.08


@dataclass(frozen=True)
class Square:
    """A square part of a picture, which may extend beyond the picture's border."""

    x: int
    y: int
    side: int

    @classmethod
    def around(cls, centre: NDArray, side: float) -> "Square":
        """Return the square with this centre (x, y), rounded to whole pixels."""
        x, y = np.rint(centre + 0.5 - side / 2).astype(int).tolist()
        return cls(x, y, max(round(side), 8))

    @classmethod
    def over(cls, picture: NDArray) -> "Square":
        """Return the smallest centred square that holds the whole picture."""
        height, width = picture.shape[:2]
        return cls.around(np.array([width - 1, height - 1]) / 2, max(width, height))

    def is_near(self, other: "Square") -> bool:
        """Check whether another square has nearly the same place and size."""
        growth = other.side - self.side
        drift = math.hypot(other.x - self.x + growth / 2, other.y - self.y + growth / 2)
        return max(drift, abs(growth)) <= _TOLERANCE * self.side

    def picture_box(self, picture: NDArray, side: int) -> NDArray:
        """Return the picture's top left and bottom right corners, in the view's pixels."""
        return self.to_view(np.array([(0, 0), picture.shape[1::-1]]) - 0.5, side)

    def to_view(self, points: NDArray, side: int) -> NDArray:
        """Convert (x, y) points of the picture to those of a view `side` pixels wide."""
        return (points + 0.5 - (self.x, self.y)) * side / self.side - 0.5

    def to_picture(self, points: NDArray, side: int) -> NDArray:
        """Convert (x, y) points of a view `side` pixels wide to those of the picture."""
        return (points + 0.5) * self.side / side - 0.5 + (self.x, self.y)

    def crop(self, picture: NDArray) -> NDArray:
        """Return the part of the square that lies in the picture. It may be empty."""
        left, top, right, bottom = np.maximum(
            [self.x, self.y, self.x + self.side, self.y + self.side], 0
        )
        return picture[top:bottom, left:right]

    def colour_view(self, picture: NDArray, side: int) -> NDArray[np.uint8]:
        """Scale this part of an RGB picture to `side` pixels, with black beyond its border."""
        part = self.crop(picture)
        if not part.size:
            return np.zeros((side, side, 3), np.uint8)
        if picture.flags.c_contiguous:
            image = Image.fromarray(part)
        else:  # Video frames lie in memory plane by plane, so copying them that way is faster.
            image = Image.merge("RGB", [Image.fromarray(part[..., colour]) for colour in range(3)])
        # Scaling across comes first, so that it is spared the black rows. `crop` adds the black.
        left, top = min(self.x, 0), min(self.y, 0)
        image = image.crop((left, 0, left + self.side, image.height))
        image = image.resize((side, image.height), Image.Resampling.BILINEAR)
        image = image.crop((0, top, side, top + self.side))
        return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))

    def grey_view(self, picture: NDArray, side: int) -> NDArray[np.uint8]:
        """Scale this part of a grey picture to `side` pixels, and standardise it with `level`."""
        x, y, part = max(self.x, 0), max(self.y, 0), self.crop(picture)
        if not part.size:
            return level(np.zeros((side, side), np.float32), np.zeros((side, side), bool))
        if part.size < self.side**2:
            before = np.array([y - self.y, x - self.x])
            part = np.pad(part, np.stack([before, self.side - before - part.shape], 1), "edge")
        grey = Image.fromarray(part).convert("F")  # Dark video has too few levels to round again.
        resized = grey.resize((side, side), Image.Resampling.BILINEAR)
        (left, top), (right, bottom) = self.picture_box(picture, side)
        rows, columns = np.ogrid[:side, :side]
        inside = ((top <= rows) & (rows <= bottom)) & ((left <= columns) & (columns <= right))
        return level(np.asarray(resized), inside)


def tiles(picture: NDArray, side: float) -> list[Square]:
    """Cover a picture with squares that overlap by at least a quarter."""

    def centres(length: int) -> list[float]:
        if length <= side + 1:
            return [(length - 1) / 2]
        count = math.ceil((length - side) / (0.75 * side)) + 1
        return (np.linspace(side / 2, length - side / 2, count) - 0.5).tolist()

    height, width = picture.shape[:2]
    return [Square.around(np.array([x, y]), side) for y in centres(height) for x in centres(width)]


def resize(picture: NDArray, shape: tuple[int, int]) -> NDArray:
    """Scale a picture to (height, width)."""
    return np.asarray(Image.fromarray(picture).resize(shape[::-1], Image.Resampling.BILINEAR))


def to_iris_grey(picture: NDArray) -> NDArray:
    """Mix a picture's colours so that pupil and iris differ most, and lift its shadows."""
    if picture.ndim == 2:
        return picture
    mixed = np.zeros(picture.shape[:2], np.uint16)
    for colour, weight in enumerate(VISIBLE_WEIGHTS):
        mixed += picture[..., colour] * np.uint16(round(255 * weight))
    lifted = np.sqrt(mixed)
    return np.rint(lifted, out=lifted).astype(np.uint8)


def level(grey: NDArray, inside: NDArray) -> NDArray[np.uint8]:
    """Bring an infrared view to a standard brightness and contrast.

    The result is RGB. Pixels that are not `inside` the picture become an even grey, because black
    would be mistaken for a pupil.

    Tint, exposure and the stimulus light then make no difference to a network.
    """
    known = grey[inside] if inside.any() else grey
    mean = known.mean()
    spread = np.abs(known - mean).mean() + 1.5
    # Compressed, not clipped: a small pupil or a glint lies far from the mean.
    levelled = 128 + 127 * np.tanh((grey - mean) / (3.5 * spread)) * inside
    return np.dstack([levelled.astype(np.uint8)] * 3)
