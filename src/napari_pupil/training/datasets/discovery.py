"""Search files and folders for labelled frames, in every supported format."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_pupil.errors import PupilError
from napari_pupil.geometry import dice
from napari_pupil.storage.location import absolute_path, is_analysis
from napari_pupil.training.datasets.corrected import corrected_frames
from napari_pupil.training.datasets.frame import LabelledFrame
from napari_pupil.training.datasets.json_labels import coco_frames, supervisely_frames
from napari_pupil.training.datasets.label_images import LabelValues, label_image_frames
from napari_pupil.training.datasets.pictures import PictureFinder
from napari_pupil.training.datasets.videos import assign_videos

_MAX_JSON_BYTES = 500_000_000
_JSON_READERS = {("images", "annotations"): coco_frames, ("size", "objects"): supervisely_frames}
# Labels of one picture in two files are the same work if they overlap this well.
_SAME_LABELS_DICE = 0.9


def find_labelled(*roots: Path, label_values: LabelValues | None = None) -> list[LabelledFrame]:
    """Find the labelled frames in some files, or anywhere under some folders."""
    frames = []
    for root in roots:
        if not root.exists():
            raise PupilError(f"{root}: no such file or folder")
        found = list(_frames_under(absolute_path(root), label_values))
        if not found:
            raise PupilError(
                f"{root}: no labelled frames here; give .pupil files with corrected or checked "
                "frames, a folder with images/ and labels/, or COCO or Supervisely files"
            )
        frames += [replace(frame, root=root) for frame in found]
    return assign_videos(frames)


def _frames_under(root: Path, label_values: LabelValues | None) -> Iterator[LabelledFrame]:
    below = (
        path for path in root.rglob("*") if "/." not in f"/{path.relative_to(root).as_posix()}"
    )
    paths = [root, *sorted(below)]
    contents = {p: _read_json(p) for p in paths if p.suffix.lower() == ".json" and p.is_file()}
    readers = {
        path: reader
        for path, content in contents.items()
        for keys, reader in _JSON_READERS.items()
        if isinstance(content, dict) and content.keys() >= set(keys)
    }
    pictures = PictureFinder(paths, list(readers))
    labelled_in: dict[Path | None, tuple[Path, LabelledFrame]] = {}
    for path in paths:
        found: list[LabelledFrame] = []
        if path.is_dir():
            parts = {part.name.casefold(): part for part in path.iterdir() if part.is_dir()}
            if {"images", "labels"} <= parts.keys():
                found = label_image_frames(parts["images"], parts["labels"], label_values)
        elif is_analysis(path):
            found = corrected_frames(path)
        elif path in readers:
            found = readers[path](path, contents[path], pictures)
        for frame in found:
            first_file, first = labelled_in.setdefault(frame.picture, (path, frame))
            if first_file != path and first_file in readers and frame.dataset == "own":
                _require_same_labels(first, frame, first_file, path)
            yield frame


def _require_same_labels(one: LabelledFrame, other: LabelledFrame, *files: Path) -> None:
    labels, other_labels = one.read()[1], other.read()[1]
    pupils = [(some > 0) & (some % 2 == 0) for some in (labels, other_labels)]
    if min(dice(*pupils), dice(labels > 0, other_labels > 0)) < _SAME_LABELS_DICE:
        raise PupilError(
            f"{files[1]}: it labels {one.picture} differently from {files[0]}; give only one of "
            "them, or keep each with its own images in a folder of its own"
        )


def _read_json(path: Path) -> Any:
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise PupilError(f"{path}: label files are limited to {_MAX_JSON_BYTES // 10**6} MB")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise PupilError(f"{path}: not readable JSON ({error})") from error
