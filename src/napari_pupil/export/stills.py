"""Segment unrelated still images into label PNGs and a table."""

from collections import Counter
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.errors import Progress, PupilError
from napari_pupil.export.files import (
    FileContents,
    png_file,
    refuse_to_overwrite,
    write_files,
    write_keeping,
)
from napari_pupil.export.manifest import FileSource
from napari_pupil.geometry import Eye
from napari_pupil.pipeline.plan import load_segmenter
from napari_pupil.presets import get_preset
from napari_pupil.segmentation import Segmenter, UnknownVideoKindError
from napari_pupil.segmentation.kind_detection import (
    KINDS,
    Classification,
    classify_picture,
    settle_by_folder,
)
from napari_pupil.segmentation.model_file import only_kind
from napari_pupil.storage.measures import measure_columns, to_row
from napari_pupil.video import list_images, read_image


def segment_stills(
    path: Path, out: Path, model: str, preset: str | None, progress: Progress
) -> tuple[pd.DataFrame, list[PupilError], list[Path]]:
    """Write a label PNG for each image, and `ellipses.csv` with a row for each.

    Return that table, an error for each image that could not be read or whose kind is unclear, and
    the new path of any earlier table that was in the way.
    """
    if not path.exists():
        raise PupilError(f"{path}: no such file or folder")
    images = list_images(path) if path.is_dir() else [path]
    if not images:
        raise PupilError(f"{path}: no images in this folder")
    uses = Counter(image.stem.casefold() for image in images)
    targets = {i: f"{i.name if uses[i.stem.casefold()] > 1 else i.stem}.png" for i in images}
    refuse_to_overwrite(out, targets.values())
    preset = preset or only_kind(model)
    eyes, presets = dict.fromkeys(images, Eye()), dict.fromkeys(images, "")
    findings: dict[Path, Classification] = {}
    failures: list[PupilError] = []
    labels: dict[str, FileContents] = {}

    @cache
    def segmenter(name: str) -> Segmenter:
        return load_segmenter(model, get_preset(name))[1]

    def segment(image: Path, picture: NDArray, name: str | None) -> None:
        if name is not None:
            eyes[image], presets[image] = segmenter(name).find_eye(picture), name
        labels[targets[image]] = png_file(partial(eyes[image].labels, picture.shape[:2]))

    for count, image in enumerate(images, 1):
        try:
            picture = read_image(image)
        except PupilError as error:
            failures.append(error)
            continue
        if preset is not None:
            segment(image, picture, preset)
        else:
            findings[image] = seen = classify_picture(picture)
            if seen.is_sure and seen.finding in KINDS:
                segment(image, picture, seen.finding)
        progress(count, len(images))

    votes = Counter(findings.values())
    for image, seen in findings.items():
        if not presets[image]:
            try:
                is_empty = seen.finding == "no eye"
                kind = None if is_empty else settle_by_folder(seen, votes).kind(str(image))
            except UnknownVideoKindError as error:
                failures.append(error)
            else:
                segment(image, read_image(image), kind)
    table = pd.DataFrame(
        {
            "image": [image.name for image in images],
            "status": ["measured" if eye.pupil else "missing" for eye in eyes.values()],
            **measure_columns(np.stack([to_row(eye) for eye in eyes.values()])),
            "preset": list(presets.values()),
        }
    )
    write_files(out, labels, FileSource())
    return table, failures, write_keeping(table, out / "ellipses.csv")
