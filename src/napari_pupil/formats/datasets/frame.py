"""A labelled frame, whatever it was stored in."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.geometry import IRIS_LABEL, PUPIL_LABEL
from napari_pupil.segmentation.model_file import Preset

# Cataract-1K's "Cornea" is the whole limbus disc. Its `cornea1` and `pupil1` are something else.
CLASS_LABELS = {"pupil": PUPIL_LABEL} | dict.fromkeys(("iris", "limbus", "cornea"), IRIS_LABEL)
CADIS_NAME = re.compile(r"video0*(\d+)_frame\d+", re.IGNORECASE)
_CATARACT_1K_NAME = re.compile(r"case_?(\d{4})_\d+", re.IGNORECASE)


@dataclass(frozen=True)
class LabelledFrame:
    name: str
    dataset: str
    group: str
    """The video that it is from."""
    read: Callable[[], tuple[NDArray[np.uint8], NDArray[np.uint8]]]
    """The RGB image and its labels: 1 iris and 2 pupil, 3 and 4 for a second eye."""
    preset: Preset | None = None
    note: str = ""


def named_frame(image: Path, read: Callable[[], tuple[NDArray, NDArray]]) -> LabelledFrame:
    """A frame whose video is told by its name: all but the number that it ends in."""
    if match := CADIS_NAME.fullmatch(image.stem):
        return LabelledFrame(image.stem, "CaDIS", f"cadis_{match[1]}", read)
    if match := _CATARACT_1K_NAME.fullmatch(image.stem):
        return LabelledFrame(image.stem, "Cataract-1K", f"case_{match[1]}", read)
    video = re.sub(r"[\W_]*(frame|img|image)?[\W_]*\d+$", "", image.stem, flags=re.IGNORECASE)
    return LabelledFrame(image.stem, "own", video or image.parent.parent.name, read)
