"""Which preset suits a recording, and where its eyes are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.geometry import Eye
from napari_pupil.segmentation.confidence import MIN_CONFIDENCE
from napari_pupil.segmentation.infrared import InfraredSegmenter, eye_size
from napari_pupil.segmentation.model_file import MODEL_NAMES, Model, Preset, load_model
from napari_pupil.segmentation.presets import looks_infrared, plainly_surgical
from napari_pupil.segmentation.segmenter import Segmenter
from napari_pupil.segmentation.surgical import SurgicalSegmenter


def make_segmenter(model: Model, preset: Preset = "surgery") -> Segmenter:
    if preset not in model.card.presets:
        raise PupilError(
            f"{model.path}: this model is for {model.card.presets[0]} video, and not for {preset}; "
            "choose another model or preset"
        )
    return (SurgicalSegmenter if preset == "surgery" else InfraredSegmenter)(model)


@cache
def _bundled(preset: Preset) -> Segmenter:
    return make_segmenter(load_model("default", preset), preset)


def guess_preset(pictures: Sequence[NDArray]) -> Preset:
    """Pictures of many hues are surgical. Of others, the two bundled models are asked.

    The surgical model finds something in many infrared pictures, so pictures of one hue are
    surgical only if the infrared model does clearly worse.
    """
    if not pictures or plainly_surgical(pictures):
        return "surgery"
    surgical, infrared = (
        np.mean([_sureness(_bundled(preset).find_eye(picture)) for picture in pictures])
        for preset in ("surgery", "infrared")
    )
    one_hue = np.mean([looks_infrared(picture) for picture in pictures]) > 0.5
    return "infrared" if infrared + (0.25 if one_hue else -0.1) > surgical else "surgery"


def _sureness(eye: Eye) -> float:
    return eye.confidence if eye.confidence >= MIN_CONFIDENCE else 0.0


def only_preset(model: str | Path) -> Preset | None:
    """The kind of video that a model file is for, if it was trained for just one."""
    presets = () if str(model) in MODEL_NAMES else load_model(model).card.presets
    return presets[0] if len(presets) == 1 else None


@dataclass(frozen=True)
class Survey:
    """The eyes that were found in some frames of a recording."""

    frames: list[list[Eye]]

    @classmethod
    def of(cls, segmenter: InfraredSegmenter, pictures: Sequence[NDArray]) -> "Survey":
        return cls([segmenter.find_eyes(picture) for picture in pictures])

    @property
    def eye_px(self) -> float | None:
        sizes = [eye_size(eyes[0]) for eyes in self.frames if eyes]
        return round(float(np.median(sizes)), 1) if sizes else None

    @cached_property
    def _pairs(self) -> NDArray:
        """The x of each pair of eyes: side by side, apart, and alike in size."""
        pairs = []
        for one, other in (eyes[:2] for eyes in self.frames if len(eyes) > 1):
            assert one.pupil is not None
            assert other.pupil is not None
            (x, y), (other_x, other_y) = one.pupil.ellipse.centre, other.pupil.ellipse.centre
            small, large = sorted((eye_size(one), eye_size(other)))
            if large < 2 * small and abs(x - other_x) > max(1.2 * small, abs(y - other_y)):
                pairs.append(sorted((x, other_x)))
        return np.array(pairs).reshape(-1, 2)

    @property
    def has_two_eyes(self) -> bool:
        return len(self._pairs) >= max(0.4 * sum(map(bool, self.frames)), 1)

    @property
    def divide(self) -> int | None:
        """The column midway between the two eyes."""
        return round(float(np.median(self._pairs.mean(axis=1)))) if len(self._pairs) else None
