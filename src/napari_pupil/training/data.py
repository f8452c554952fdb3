"""Read and check all the frames of a run, and hold some back by video."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_pupil.errors import PupilError
from napari_pupil.formats.datasets import LabelledFrame
from napari_pupil.geometry import own_labels
from napari_pupil.segmentation.model_file import Preset
from napari_pupil.segmentation.preset_detection import guess_preset
from napari_pupil.training.sources import Source, source_from

_HELD_SHARE = 0.25
_NAMED_FAULTS = 5


@dataclass
class Data:
    sources: dict[Preset, list[Source]] = field(default_factory=dict)
    held: list[LabelledFrame] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    """Frames whose labels show too little of the eye."""


def with_preset(frames: list[LabelledFrame], preset: Preset | None) -> list[LabelledFrame]:
    """Frames that do not say what they are take what most of them look like."""
    unsaid = [frame for frame in frames if frame.preset is None]
    if preset is None and unsaid:
        pictures = []
        for frame in unsaid[:: -(-len(unsaid) // 9)]:
            with suppress(PupilError):  # `read_all` names it, with all the others.
                pictures.append(frame.read()[0])
        common = guess_preset(pictures)
        return [replace(frame, preset=frame.preset or common) for frame in frames]
    return [replace(frame, preset=preset or frame.preset) for frame in frames]


def hold_back(frames: Sequence[LabelledFrame], named: Sequence[str], seed: int) -> list[bool]:
    """Which frames to score on: the `named` groups', or up to a quarter, as whole videos.

    Of a single video, it is the last fifth.
    """
    sizes = Counter(frame.group for frame in frames)
    if unknown := sorted(set(named) - set(sizes) - {"none"}):
        raise PupilError(f"--hold-out {unknown[0]}: the videos are {', '.join(sorted(sizes)[:40])}")
    held, room = set(named), _HELD_SHARE * len(frames)
    if not named:
        for group in np.random.default_rng(seed).permutation(sorted(sizes)).tolist():
            if sizes[group] <= room:
                held.add(group)
                room -= sizes[group]
    if not held and len(sizes) > 1:
        held = {min(sizes, key=sizes.__getitem__)}
    if held:
        return [frame.group in held for frame in frames]
    return [number >= max(int(0.8 * len(frames)), 1) for number in range(len(frames))]


def single_eyes(image: NDArray, labels: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
    """A frame with two eyes is cut between them."""
    eyes = [own_labels(labels, eye) for eye in (0, 1)]
    if not all(eye.any() for eye in eyes):
        yield image, eyes[0] + eyes[1]
        return
    columns = [ndimage.center_of_mass(eye > 0)[1] for eye in eyes]
    cut = round(sum(columns) / 2)
    for eye, column in zip(eyes, columns, strict=True):
        part = np.s_[:, :cut] if column < cut else np.s_[:, cut:]
        yield image[part], eye[part]


def read_all(frames: Sequence[LabelledFrame], held: Sequence[bool], radius: float) -> Data:
    """Every file is read now, so that a bad one is named before training starts."""
    data, faults = Data(), []
    for frame, is_held in zip(frames, held, strict=True):
        assert frame.preset is not None
        try:
            eyes = list(single_eyes(*frame.read()))
        except PupilError as error:
            faults.append(str(error))
            continue
        made = (source_from(frame, *eye, frame.preset == "infrared", radius) for eye in eyes)
        sources = [source for source in made if source is not None]
        if not sources:
            data.unusable.append(frame.name)
        elif is_held:
            data.held.append(frame)
        else:
            data.sources.setdefault(frame.preset, []).extend(sources)
    if faults:
        more = f"; and {len(faults) - _NAMED_FAULTS} more" if len(faults) > _NAMED_FAULTS else ""
        raise PupilError("; ".join(faults[:_NAMED_FAULTS]) + more)
    if not any(source.has_eye for sources in data.sources.values() for source in sources):
        raise PupilError(
            f"{frames[0].name}: neither this frame nor another is left to train on; labels must "
            "show most of a pupil, and for surgery the iris too"
        )
    return data
