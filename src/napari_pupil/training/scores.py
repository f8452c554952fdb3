"""Score a model on labelled frames, as users would run it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from napari_pupil.formats.datasets import LabelledFrame
from napari_pupil.geometry import IRIS_LABEL, PUPIL_LABEL, dice
from napari_pupil.segmentation import Model, make_segmenter
from napari_pupil.training.data import single_eyes

_MOST_FRAMES = 300


def score(model: Model, frames: Sequence[LabelledFrame]) -> dict[str, dict[str, float]]:
    """For each preset that the model knows: the number of frames, and each disc's mean Dice."""
    scores: dict[str, dict[str, float]] = {}
    for preset in model.card.presets:
        chosen = [frame for frame in frames if frame.preset == preset]
        if not chosen:
            continue
        chosen = chosen[:: -(-len(chosen) // _MOST_FRAMES)]
        segmenter, found = make_segmenter(model, preset), defaultdict(list)
        for image, truth in (eye for frame in chosen for eye in single_eyes(*frame.read())):
            labels = segmenter.find_eye(image).labels(truth.shape)
            found["pupil_dice"].append(dice(labels == PUPIL_LABEL, truth == PUPIL_LABEL))
            if (truth == IRIS_LABEL).any():
                found["limbus_dice"].append(dice(labels > 0, truth > 0))
        means = {name: round(float(np.mean(values)), 4) for name, values in found.items()}
        scores[preset] = {"frames": len(chosen)} | means
    return scores
