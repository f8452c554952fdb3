"""Find labelled frames to train on, in every format that they come in."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PureWindowsPath

from napari_pupil.errors import PupilError
from napari_pupil.formats.datasets.corrected import corrected_frames
from napari_pupil.formats.datasets.folders import label_folder
from napari_pupil.formats.datasets.frame import LabelledFrame
from napari_pupil.formats.datasets.polygons import (
    FindImage,
    coco_frames,
    nearby_image,
    supervisely_frames,
)
from napari_pupil.formats.tables import MAX_BYTES, read_sheet
from napari_pupil.storage.location import is_analysis

__all__ = ["LabelledFrame", "apply_index", "find_labelled"]


def find_labelled(root: Path) -> list[LabelledFrame]:
    """The frames in a file, or anywhere under a folder. One that is in two formats counts once."""
    if not root.exists():
        raise PupilError(f"{root}: no such file or folder")
    visible = (
        p for p in root.rglob("*") if not any(n[0] == "." for n in p.relative_to(root).parts)
    )
    paths = [root, *sorted(visible)]
    by_name = cache(lambda: {path.name: path for path in paths})
    frames: dict[tuple[str, str], LabelledFrame] = {}
    for path in paths:
        found: list[LabelledFrame] = []
        if path.is_dir():
            parts = {part.name.casefold(): part for part in path.iterdir() if part.is_dir()}
            if {"images", "labels"} <= parts.keys():
                found = label_folder(parts["images"], parts["labels"])
        elif is_analysis(path):
            found = corrected_frames(path)
        elif path.suffix.lower() == ".json":
            found = _json_frames(path, partial(_find_image, by_name))
        for frame in found:
            frames.setdefault((frame.group, frame.name), frame)
    if not frames:
        raise PupilError(
            f"{root}: no labelled frames here; give .pupil files with corrected or checked frames, "
            "a folder with images/ and labels/, or COCO or Supervisely files"
        )
    return list(frames.values())


def _find_image(by_name: Callable[[], dict[str, Path]], path: Path, name: str) -> Path:
    image = nearby_image(path, name) or by_name().get(PureWindowsPath(name).name)
    if image is None:
        raise PupilError(f"{path}: its image {name} is not there; give the folder that holds both")
    return image


def _json_frames(path: Path, find_image: FindImage) -> list[LabelledFrame]:
    if path.stat().st_size > MAX_BYTES:
        raise PupilError(f"{path}: label files are limited to {MAX_BYTES // 10**6} MB")
    try:
        contents = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise PupilError(f"{path}: not readable JSON ({error})") from error
    if isinstance(contents, dict) and {"images", "annotations"} <= contents.keys():
        return coco_frames(path, contents, find_image)
    if isinstance(contents, dict) and {"size", "objects"} <= contents.keys():
        return supervisely_frames(path, contents, find_image)
    return []


def apply_index(frames: list[LabelledFrame], index: Path) -> list[LabelledFrame]:
    """The frames with the `group`, `dataset` and `note` that a table gives their `name`."""
    columns = ("name", "group", "dataset", "note")
    sheet = read_sheet(index, {name: name for name in columns}, [columns[:2]])
    rows = {name.casefold(): rest for name, *rest in zip(*map(sheet.texts, columns), strict=True)}
    indexed = []
    for frame in frames:
        group, dataset, note = rows.get(frame.name.casefold(), ("", "", frame.note))
        indexed.append(
            replace(frame, group=group or frame.group, dataset=dataset or frame.dataset, note=note)
        )
    return indexed
