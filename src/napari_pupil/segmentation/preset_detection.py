"""Which preset suits a recording, and where its eyes are."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.geometry import Eye
from napari_pupil.segmentation.confidence import MIN_CONFIDENCE
from napari_pupil.segmentation.infrared import InfraredSegmenter
from napari_pupil.segmentation.model_file import MODEL_NAMES, Model, Preset, load_model
from napari_pupil.segmentation.presets import looks_infrared, plainly_surgical
from napari_pupil.segmentation.segmenter import Segmenter
from napari_pupil.segmentation.surgical import SurgicalSegmenter


class UnknownVideoKindError(PupilError):
    """The kind of video could not be detected, so the user must choose a preset."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name = name
        self.reason = reason
        """The cause, as a clause that names no command-line option."""

    def __str__(self) -> str:
        return (
            f"{self.name}: the kind of video could not be detected, because {self.reason}; "
            "give --preset surgery or --preset infrared if it is one of those"
        )


def make_segmenter(model: Model, preset: Preset = "surgery") -> Segmenter:
    model.require_kind(preset)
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
