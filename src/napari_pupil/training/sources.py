"""The pictures that training draws its examples from."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from napari_pupil.errors import PupilError
from napari_pupil.geometry import Ellipse
from napari_pupil.simulate.eye import draw_eye, random_look
from napari_pupil.simulate.picture import DIRECTIONS, EyePicture, picture_from_labels

# Pictures are kept with about this limbus radius: a little more than the network ever sees.
_KEPT_RADIUS = 84
_DRAWN_SHAPE = (400, 520)
# Audit notes that say the eye's own labels are wrong, not only an instrument's.
_FAULTY = ("pupil", "everything", "copied")


@dataclass(frozen=True)
class Source:
    picture: EyePicture
    dataset: str
    group: str


def load_labelled(folder: Path, index: Path, hold_out: list[str]) -> list[Source]:
    """The usable frames of `folder/images` and `folder/labels`.

    `index` is a CSV file with each frame's `name`, `dataset`, `group` (its surgery) and `note`.
    """
    with index.open(encoding="utf-8-sig", newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    sources = []
    for path in sorted((folder / "images").iterdir()):
        if path.stem not in rows:
            raise PupilError(f"{index}: no row names the frame {path.stem}")
        row = rows[path.stem]
        if row["group"] in hold_out or any(word in row["note"] for word in _FAULTY):
            continue
        labels = np.asarray(Image.open(folder / "labels" / f"{path.stem}.png"))
        picture = picture_from_labels(np.asarray(Image.open(path).convert("RGB")), labels)
        if picture is not None:
            small = shrink(picture, _KEPT_RADIUS / picture.limbus_radii.mean())
            sources.append(Source(small, row["dataset"], row["group"]))
    return sources


def load_model_labelled(root: Path) -> list[Source]:
    """Unlabelled Cataract-1K frames under `root`, with the ellipses that models gave them."""
    table = pd.read_csv(Path(__file__).with_name("model_labelled.csv"))
    sources = []
    for (name, group), rows in table.groupby(["image", "group"]):
        shapes = rows.set_index("disc")[["x", "y", "major", "minor", "angle_deg"]]
        pupil, limbus = (
            Ellipse(*np.array(shapes.loc[disc], float)) for disc in ("pupil", "limbus")
        )
        radii = (ellipse.reach(pupil.centre, DIRECTIONS) for ellipse in (pupil, limbus))
        image = np.asarray(Image.open(root / str(name)).convert("RGB"))
        picture = EyePicture(image, pupil.centre, *radii)
        small = shrink(picture, _KEPT_RADIUS / picture.limbus_radii.mean())
        sources.append(Source(small, "Cataract-1K", f"model-labelled {group}"))
    return sources


def draw_sources(count: int, seed: int) -> list[Source]:
    rng = np.random.default_rng(seed)
    return [
        Source(draw_eye(rng, random_look(rng), _DRAWN_SHAPE, _KEPT_RADIUS), "drawn", "drawn")
        for _ in range(count)
    ]


def shrink(picture: EyePicture, scale: float) -> EyePicture:
    if scale >= 1:
        return picture
    height, width = picture.image.shape[:2]
    size = int(width * scale), int(height * scale)
    box = (0, 0, min(size[0] / scale, width), min(size[1] / scale, height))
    image = Image.fromarray(picture.image).resize(size, Image.Resampling.BILINEAR, box)
    return EyePicture(
        np.asarray(image),
        (picture.centre + 0.5) * scale - 0.5,
        picture.pupil_radii * scale,
        picture.limbus_radii * scale,
    )


def sampling_weights(sources: list[Source], drawn_share: float) -> np.ndarray:
    """How often to use each source, so that no surgery or hospital swamps the others.

    A surgery counts as the square root of its frames, and a data set as the square root of its
    surgeries' total.
    """
    datasets = np.array([source.dataset for source in sources])
    _, group, sizes = np.unique([s.group for s in sources], return_inverse=True, return_counts=True)
    weights = 1 / np.sqrt(sizes[group])
    for dataset in np.unique(datasets):
        weights[datasets == dataset] /= np.sqrt(weights[datasets == dataset].sum())
    drawn = datasets == "drawn"
    weights[drawn] *= drawn_share / weights[drawn].sum()
    if drawn_share < 1:
        weights[~drawn] *= (1 - drawn_share) / weights[~drawn].sum()
    return weights
