"""Labels in JSON: COCO, and Supervisely as Cataract-1K has it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.formats.datasets.frame import CLASS_LABELS, LabelledFrame, named_frame
from napari_pupil.geometry import draw_outline
from napari_pupil.video import read_image

FindImage = Callable[[Path, str], Path]
# A label, and COCO's "segmentation": polygons or run lengths.
Shapes = list[tuple[int, Any]]


@contextmanager
def _well_formed(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise PupilError(f"{path}: an entry lacks {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise PupilError(f"{path}: its labels are malformed ({error})") from error


def coco_frames(path: Path, coco: dict[str, Any], find_image: FindImage) -> list[LabelledFrame]:
    """Classes are matched by name, since their ids differ from file to file."""
    with _well_formed(path):
        labels = {
            c["id"]: CLASS_LABELS.get(c["name"].strip().casefold()) for c in coco["categories"]
        }
        if not any(labels.values()):
            raise PupilError(f"{path}: no category is named {', '.join(CLASS_LABELS)}")
        shapes: dict[Any, Shapes] = defaultdict(list)
        for annotation in coco["annotations"]:
            if label := labels[annotation["category_id"]]:
                shapes[annotation["image_id"]].append((label, annotation["segmentation"]))
        return [
            _frame(path, find_image(path, i["file_name"]), i, shapes[i["id"]])
            for i in coco["images"]
            # An image without them may only be waiting to be labelled.
            if i["id"] in shapes
        ]


def supervisely_frames(
    path: Path, ann: dict[str, Any], find_image: FindImage
) -> list[LabelledFrame]:
    with _well_formed(path):
        shapes = [
            # Its points are pixels, and COCO's lie between them.
            (label, [np.add(item["points"]["exterior"], 0.5)])
            for item in ann["objects"]
            if (label := CLASS_LABELS.get(item["classTitle"].strip().casefold()))
        ]
        return [_frame(path, find_image(path, path.stem), ann["size"], shapes)] if shapes else []


def nearby_image(path: Path, name: str) -> Path | None:
    """The image that a JSON file names, where the usual layouts keep it."""
    relative = Path(*PureWindowsPath(name).parts)
    folders = (
        base / part for base in (path.parent, path.parent.parent) for part in ("", "img", "images")
    )
    return next((folder / relative for folder in folders if (folder / relative).is_file()), None)


def _frame(path: Path, image: Path, size: dict[str, int], shapes: Shapes) -> LabelledFrame:
    return named_frame(image, partial(_read, path, image, (size["height"], size["width"]), shapes))


def _read(
    path: Path, image: Path, shape: tuple[int, int], shapes: Shapes
) -> tuple[NDArray, NDArray]:
    picture = read_image(image)
    if picture.shape[:2] != shape:
        raise PupilError(f"{path}: it gives {image.name} another size than the image has")
    labels = np.zeros(picture.shape[:2], np.uint8)
    with _well_formed(path):
        for label, segmentation in sorted(shapes, key=lambda shape: shape[0]):
            if isinstance(segmentation, dict):
                labels[_run_length_mask(segmentation["counts"], labels.shape)] = label
                continue
            for polygon in segmentation:
                points = np.array(polygon, float).reshape(-1, 2) - 0.5
                if not (np.abs(points) < 1e6).all():
                    raise ValueError("a point is no place in a picture")
                draw_outline(labels, points, label)
    return picture, labels


def _run_length_mask(counts: list[int] | str, shape: tuple[int, ...]) -> NDArray:
    runs = _unpack_runs(counts) if isinstance(counts, str) else counts
    if min(runs) < 0 or sum(runs) != shape[0] * shape[1]:
        raise ValueError("a mask is not of its image's size")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape, order="F")


def _unpack_runs(text: str) -> list[int]:
    """COCO's compact form: signed numbers in five-bit digits, from the fourth on as differences."""
    runs: list[int] = []
    value = shift = 0
    for digit in (ord(letter) - 48 for letter in text):
        value, shift = value | (digit & 31) << shift, min(shift + 5, 60)
        if not digit & 32:
            value -= (1 << shift) * bool(digit & 16)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
