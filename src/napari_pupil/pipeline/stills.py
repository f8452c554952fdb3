"""Segment unrelated still images into label PNGs and a table."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pupil.errors import PupilError
from napari_pupil.formats.writing import refuse_to_overwrite_pngs, write_keeping, write_png
from napari_pupil.geometry import Eye
from napari_pupil.segmentation import Segmenter, load_model, make_segmenter
from napari_pupil.segmentation.model_file import Preset
from napari_pupil.segmentation.preset_detection import guess_preset, only_preset
from napari_pupil.storage.measures import measure_columns, to_row
from napari_pupil.video import list_images, read_image


def segment_stills(
    path: Path, out: Path, model: str, preset: Preset | None, progress: Callable[[int, int], None]
) -> tuple[pd.DataFrame, list[PupilError], list[Path]]:
    """Gives the table, the images that could not be read, and any earlier table's new path."""
    images = list_images(path) if path.is_dir() else [path]
    if not images or not path.exists():
        raise PupilError(
            f"{path}: {'no images in this folder' if path.exists() else 'no such file'}"
        )
    uses = Counter(image.stem.casefold() for image in images)
    targets = [out / f"{i.name if uses[i.stem.casefold()] > 1 else i.stem}.png" for i in images]
    refuse_to_overwrite_pngs(targets)
    preset = preset or only_preset(model)

    @cache
    def segmenter(preset: Preset) -> Segmenter:
        return make_segmenter(load_model(model, preset), preset)

    eyes, presets, failures = [], [], []
    for image, target in zip(images, targets, strict=True):
        try:
            picture = read_image(image)
        except PupilError as error:
            failures.append(error)
            eyes.append(Eye())
            presets.append("")
            continue
        presets.append(kind := preset or guess_preset([picture]))
        eyes.append(segmenter(kind).find_eye(picture))
        write_png(eyes[-1].labels((picture.shape[0], picture.shape[1])), target)
        progress(len(eyes), len(images))
    table = pd.DataFrame(
        {
            "image": [image.name for image in images],
            "status": ["measured" if eye.pupil else "missing" for eye in eyes],
            **measure_columns(np.stack([to_row(eye) for eye in eyes])),
            "preset": presets,
        }
    )
    return table, failures, write_keeping(table, out / "ellipses.csv")
