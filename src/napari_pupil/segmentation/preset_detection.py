"""Detect the kind of a video or picture from the eyes in it.

Both bundled networks look for an eye, and each often outlines one in the other's pictures too. So
the decision rests on how the eyes look. In surgery a speculum holds the lids away from the limbus,
and the eye has colours. In infrared the pupil is a smooth disc, and the eye has at most a tint.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.geometry import Ellipse, Eye
from napari_pupil.segmentation.appearance import (
    Zones,
    colourfulness,
    distinct_pictures,
    is_blank,
    pupil_of,
)
from napari_pupil.segmentation.confidence import HIGH_CONFIDENCE
from napari_pupil.segmentation.infrared import InfraredSegmenter, contains, eye_size
from napari_pupil.segmentation.model_file import MODEL_NAMES, Model, ModelKind, load_model
from napari_pupil.segmentation.segmenter import Segmenter
from napari_pupil.segmentation.surgical import SurgicalSegmenter
from napari_pupil.segmentation.views import Square, resize
from napari_pupil.segmentation.visible import VisibleSegmenter
from napari_pupil.video import to_grey

# Detection stops at this many eyes if they all agree, and otherwise at the second number.
_ENOUGH_EYES, _MAX_EYES = 5, 15
_MIN_EYES, _MIN_AGREEMENT = 3, 0.75
_MAX_SIDE_PX, _MIN_EYE_PX = 1280, 30


class Finding(Enum):
    """What one picture shows. Each value is the reason that is given to the user."""

    SURGERY = "it looks like surgery"
    INFRARED = "it looks like infrared video"
    GREY_SURGERY = "it looks like surgery but has no colour, which the surgical model needs"
    VISIBLE_LIGHT = "it looks like an eye in ordinary light, outside surgery"
    UNCLEAR = "no eye was seen clearly in it"
    NO_EYE = "no eye was found in it"


KINDS: dict[Finding, ModelKind] = {
    Finding.SURGERY: "surgery",
    Finding.INFRARED: "infrared",
    Finding.VISIBLE_LIGHT: "visible",
}
SEGMENTERS: dict[ModelKind, type[Segmenter]] = {
    "surgery": SurgicalSegmenter,
    "infrared": InfraredSegmenter,
    "visible": VisibleSegmenter,
}
_INCONCLUSIVE = (Finding.UNCLEAR, Finding.NO_EYE)


class UnknownVideoKindError(PupilError):
    """The kind of video could not be detected, so the user must choose a preset.

    Attributes
    ----------
    name
        The recording or picture.
    reason
        The cause, as a clause that names no command-line option.
    """

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return (
            f"{self.name}: cannot tell what kind of video this is, because {self.reason}; "
            f"give --preset with one of: {', '.join(SEGMENTERS)}"
        )


def detect_kind(pictures: Iterable[NDArray], name: str) -> ModelKind:
    """Decide whether pictures show surgery, infrared eyes, or eyes in ordinary light.

    Parameters
    ----------
    pictures
        RGB pictures, in an order in which any first few represent the whole recording. Only as
        many are taken as are needed. Blank ones and repeats of a still picture are skipped.
    name
        What to call them in an error.

    Returns
    -------
    str
        "surgery", "infrared" or "visible".

    Raises
    ------
    UnknownVideoKindError
        If too few pictures show an eye, if they disagree, or if they are of none of these kinds.
    """
    votes: Counter[Finding] = Counter()
    examined = 0
    for picture in distinct_pictures(pictures):
        examined += 1
        if (finding := classify_picture(picture)) not in _INCONCLUSIVE:
            votes[finding] += 1
        if votes.total() >= (_ENOUGH_EYES if len(votes) == 1 else _MAX_EYES):
            break
    if votes.total() < max(min(_MIN_EYES, examined / 3), 1):
        raise UnknownVideoKindError(name, Finding.UNCLEAR.value)
    finding, count = votes.most_common(1)[0]
    if count < _MIN_AGREEMENT * votes.total():
        raise UnknownVideoKindError(name, "its frames do not all look like one kind of video")
    if finding not in KINDS:
        raise UnknownVideoKindError(name, finding.value)
    return KINDS[finding]


def borrow_kind(picture: NDArray, finding: Finding, others: Counter[Finding]) -> ModelKind | None:
    """Return the kind of the other pictures in a folder, for a picture whose eye is unclear.

    Parameters
    ----------
    picture, finding
        The picture, and what `classify_picture` made of it.
    others
        How often each finding occurs in the folder.

    Returns
    -------
    str or None
        None unless nine in ten of the clear pictures are of one kind, and this picture's colours
        suit that kind.
    """
    if finding not in _INCONCLUSIVE:
        return None
    suited = Finding.SURGERY if colourfulness(picture) > 1 else Finding.INFRARED
    clear = sum(count for other, count in others.items() if other not in _INCONCLUSIVE)
    return KINDS[suited] if others[suited] >= max(0.9 * clear, _MIN_EYES) else None


def classify_picture(picture: NDArray) -> Finding:
    """Classify one RGB picture by the eye in it."""
    if is_blank(picture):
        return Finding.NO_EYE
    if (scale := _MAX_SIDE_PX / max(picture.shape)) < 1:
        rows, columns = np.ceil(np.multiply(picture.shape[:2], scale)).astype(int).tolist()
        picture = resize(picture, (rows, columns))
    surgical, infrared = _bundled_segmenters()
    # A quick search settles most pictures. The thorough one also finds small and stretched eyes.
    eye = surgical.find_eye(picture)
    if eye.confidence >= HIGH_CONFIDENCE and eye_size(eye) > min(picture.shape[:2]) / 3:
        others = list(infrared.follow([picture], eye_size(eye)))
    else:
        others = [infrared.find_eye(picture)]
    finding = _classify(picture, eye, others)
    if finding not in (Finding.SURGERY, Finding.INFRARED):
        finding = _classify(picture, surgical.locate(picture), infrared.find_eyes(picture))
    return finding


@dataclass(frozen=True)
class _Candidate:
    """An eye as one network outlined it, and the features that it is judged by."""

    eye: Eye
    size_px: float
    pupil_ratio: float
    has_colour: bool
    has_red_reflex: bool
    has_dark_pupil: bool
    pupil_texture: float
    lid_cover: float
    """The share of a ring just outside the limbus that lies under the lids."""

    @classmethod
    def measure(cls, picture: NDArray, eye: Eye, view_scale: float) -> "_Candidate":
        """Measure an eye, and look for its lids in a view `view_scale` times as wide as it."""
        pupil, size = pupil_of(eye), eye_size(eye)
        limbus = eye.limbus.ellipse if eye.limbus else Ellipse(pupil.x, pupil.y, size, size, 0)
        zones = Zones.sample(picture, pupil, limbus)
        ring = limbus.centre + (limbus.points(48) - limbus.centre) * 1.25
        ring = ring[((ring >= 0) & (ring < picture.shape[1::-1])).all(axis=1)]
        view, lids = Square.around(limbus.centre, view_scale * size), _bundled_segmenters()[1]
        colour = colourfulness(Square.around(pupil.centre, 1.2 * size).crop(picture))
        return cls(
            eye=eye,
            size_px=size,
            pupil_ratio=pupil.major / size,
            has_colour=colour > 1 or zones.red_reflex > 0.2,
            has_red_reflex=zones.red_reflex > 0.05,
            has_dark_pupil=zones.contrast > 0,
            pupil_texture=zones.texture(zones.pupil),
            lid_cover=lids.lid_cover(to_grey(picture), view, ring) if len(ring) else 0.0,
        )

    @property
    def is_exposed(self) -> bool:
        """Whether the lids are held open as in surgery. A red reflex is evidence enough."""
        return self.lid_cover <= 0.3 or (self.has_red_reflex and self.has_colour)

    @property
    def may_be_operated(self) -> bool:
        """Whether the pupil is dilated and the lids are fairly wide open."""
        return self.pupil_ratio > 0.5 and self.lid_cover < 0.7

    @property
    def is_typical(self) -> bool:
        """Whether it is a dark pupil in an iris. Lamps and letters can pass for other pupils."""
        return self.has_dark_pupil and self.eye.limbus is not None

    @property
    def is_awake(self) -> bool:
        """Whether it has a smooth pupil between lids, as an eye outside surgery has."""
        confidence = self.eye.confidence
        if not self.is_typical:
            return confidence >= 0.93 and self.lid_cover < 0.65 and self.pupil_texture < 0.35
        if confidence >= 0.88:
            return self.lid_cover < 0.9 and self.pupil_texture < 0.8
        return confidence >= HIGH_CONFIDENCE and self.lid_cover < 0.75 and self.pupil_texture < 0.35


def _classify(picture: NDArray, surgical_eye: Eye, infrared_eyes: list[Eye]) -> Finding:
    """Classify a picture from the eyes that the two networks found in it."""
    if not any(eye.pupil for eye in (surgical_eye, *infrared_eyes)):
        return Finding.NO_EYE
    operated = None
    if surgical_eye.confidence >= 0.6 and eye_size(surgical_eye) >= _MIN_EYE_PX:
        operated = _Candidate.measure(picture, surgical_eye, view_scale=3)
        if operated.pupil_ratio > 0.92:  # A disc without an iris, such as an infrared pupil.
            operated = None
    large = [eye for eye in infrared_eyes if eye.pupil and eye_size(eye) >= _MIN_EYE_PX]
    large.sort(key=eye_size, reverse=True)
    if operated:  # Of two eyes, compare the one that both networks found.
        large.sort(key=lambda eye: not contains(surgical_eye, pupil_of(eye)))
    candidates = (_Candidate.measure(picture, eye, view_scale=2) for eye in large)
    awake = next((candidate for candidate in candidates if candidate.is_awake), None)

    if awake and not (operated and _contradicts(operated, awake)):
        return Finding.VISIBLE_LIGHT if awake.has_colour else Finding.INFRARED
    if operated and operated.has_colour and operated.is_exposed:
        return Finding.SURGERY
    if operated and not operated.has_colour and (operated.is_exposed or operated.may_be_operated):
        return Finding.GREY_SURGERY
    return Finding.UNCLEAR


def _contradicts(operated: _Candidate, awake: _Candidate) -> bool:
    """Check whether the surgical network's eye casts doubt on the infrared network's."""
    if awake.is_typical and awake.size_px > 2 * operated.size_px:
        return False  # It has outlined a logo, or only the pupil.
    # A small pupil has no red reflex, but the speculum and the lens behind it still show.
    shows_surgery = operated.lid_cover <= 0.2 and operated.pupil_texture > 0.2
    if operated.has_colour and (operated.has_red_reflex or shows_surgery):
        return True
    is_same_eye = contains(operated.eye, pupil_of(awake.eye))
    is_same_pupil = 0.8 < pupil_of(awake.eye).major / pupil_of(operated.eye).major < 1.25
    if is_same_eye and is_same_pupil:
        if awake.eye.confidence >= 0.95 and (awake.lid_cover > 0.35 or not operated.has_colour):
            return False
        return operated.lid_cover < 0.4 and (
            operated.pupil_ratio > 0.5 or awake.pupil_texture > 0.4
        )
    return operated.may_be_operated


@cache
def _bundled_segmenters() -> tuple[SurgicalSegmenter, InfraredSegmenter]:
    return SurgicalSegmenter(load_model()), InfraredSegmenter(load_model("default", "infrared"))


def make_segmenter(model: Model, kind: ModelKind = "surgery") -> Segmenter:
    """Return the built-in segmenter for a kind of video, after checking that the model suits it."""
    model.require_kind(kind)
    return SEGMENTERS[kind](model)


def only_kind(model: str | Path) -> ModelKind | None:
    """Return the kind of video that a model is for, or None if it is for both."""
    kinds = () if str(model) in MODEL_NAMES else load_model(model).card.presets
    return kinds[0] if len(kinds) == 1 else None
