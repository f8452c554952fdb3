"""Folders of images and label PNGs: ours, and CaDIS's."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.morphology import convex_hull_image

from napari_pupil.errors import PupilError
from napari_pupil.formats.datasets.frame import CADIS_NAME, LabelledFrame, named_frame
from napari_pupil.geometry import IRIS_LABEL, PUPIL_LABEL
from napari_pupil.video import list_images, read_image
from napari_pupil.video.images import IMAGE_ERRORS, open_image

_CADIS_PUPIL, _CADIS_IRIS, _CADIS_CLASSES = 0, 4, 36


def label_folder(images: Path, labels: Path) -> list[LabelledFrame]:
    by_name = {path.stem.casefold(): path for path in list_images(labels)}
    frames = []
    for image in list_images(images):
        if image.stem.casefold() not in by_name:
            raise PupilError(f"{image}: {labels} has no labels of this name")
        frames.append(named_frame(image, partial(_read, image, by_name[image.stem.casefold()])))
    return frames


def _read(image: Path, path: Path) -> tuple[NDArray, NDArray]:
    picture = read_image(image)
    try:
        with open_image(path) as file:
            labels = np.asarray(file)
    except IMAGE_ERRORS as error:
        raise PupilError(f"{path}: not an image, or a damaged one") from error
    if labels.ndim == 3:
        if labels.shape[2] > 2 and np.ptp(labels[..., :3], axis=2).any():
            raise PupilError(f"{path}: labels must be the values 0, 1 and 2, not colours")
        labels = labels[..., 0]
    if labels.shape != picture.shape[:2]:
        raise PupilError(f"{path}: the labels are of another size than {image.name}")
    if CADIS_NAME.fullmatch(path.stem) and PUPIL_LABEL < labels.max() < _CADIS_CLASSES:
        return picture, _whole_discs(labels)
    if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() > 2 * PUPIL_LABEL:
        raise PupilError(
            f"{path}: it has the value {labels.max()}; labels are 0 other, 1 iris and 2 pupil"
        )
    return picture, labels.astype(np.uint8)


def _whole_discs(classes: NDArray) -> NDArray[np.uint8]:
    """CaDIS labels visible pixels only, so each disc is their convex hull, without specks."""
    labels = np.zeros(classes.shape, np.uint8)
    pupil, iris = (_without_specks(classes == value) for value in (_CADIS_PUPIL, _CADIS_IRIS))
    for mask, label in ((iris.any() & (pupil | iris), IRIS_LABEL), (pupil, PUPIL_LABEL)):
        if mask.any():
            labels[convex_hull_image(mask, offset_coordinates=False)] = label
    return labels


def _without_specks(mask: NDArray) -> NDArray:
    regions, _ = ndimage.label(mask)
    areas = np.bincount(regions.ravel())
    thick = ndimage.binary_opening(mask, iterations=1)
    return thick & (areas[regions] > 0.005 * mask.sum())
