"""Apply the options of `analyze` to an analysis."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.analysis.edits.stimuli import set_stimuli
from napari_pupil.errors import PupilError
from napari_pupil.geometry import Region
from napari_pupil.reflex import Protocol, Stimulus
from napari_pupil.segmentation import parse_preset

Box = tuple[int, int, int, int]
_RATER = "analyze"


def apply_choices(
    analysis: Analysis,
    *,
    preset: str | None = None,
    region: Box | Sequence[Box] | None = None,
    eyes: int | str | None = None,
    eye: str | None = None,
    mirrored: bool | None = None,
    mm_per_px: float | None = None,
    limbus_mm: float | None = None,
    assumed_limbus_mm: float | None = None,
    stimuli: Sequence[Stimulus] | None = None,
    protocol: str | None = None,
    blackout: Sequence[Box] | None = None,
    study: Mapping[str, str] | None = None,
    **detector_settings: Any,
) -> None:
    """None leaves a setting as it is.

    Parameters
    ----------
    preset
        "auto", "surgery" or "infrared".
    region
        Where to look, as x, y, width and height in pixels; or one such box for each eye.
    eyes, eye, mirrored
        1, 2 or "auto"; which eye a single one is; whether the right eye is on the picture's right.
    mm_per_px, limbus_mm, assumed_limbus_mm
        The scale. An assumed limbus is used only where nothing was measured, and is called so.
    stimuli, protocol
        The lights, or text for `Protocol.parse`.
    blackout
        More boxes to blacken in exported pictures.
    study
        Columns to carry into every table.
    **detector_settings
        Fields of `DetectorSettings`, such as `detector`, `cutoff_hz` and `delta`.
    """
    if mm_per_px is not None and limbus_mm is not None:
        raise PupilError(f"{analysis.name}: give the size of a pixel or of the limbus, not both")
    given = {"side": eye, "mirrored": mirrored, "study": study}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    changes["detector"] = analysis.settings.detector.changed(**detector_settings)
    if preset is not None:
        changes["preset"] = parse_preset(preset)
    if eyes is not None:
        changes["eyes"] = {"auto": None, "1": 1, "2": 2}.get(str(eyes), eyes)
    if blackout is not None:
        boxes = [Region(*box).clipped(analysis.shape) for box in blackout]
        if not all(box.width and box.height for box in boxes):
            raise PupilError(
                f"{analysis.name}: a blackout lies outside its {analysis.shape[1]} x "
                f"{analysis.shape[0]} frame"
            )
        changes["blackouts"] = list(dict.fromkeys([*analysis.settings.blackouts, *boxes]))
    stored = analysis.settings.scale
    if stored is not None and stored.source != "assumed limbus":
        assumed_limbus_mm = None
    scales = {"assumed limbus": assumed_limbus_mm, "limbus": limbus_mm, "scale": mm_per_px}
    for source, mm in scales.items():
        if mm is not None:
            changes["scale"] = {"source": source, "mm": mm}
    analysis.configure(**changes)
    if region is not None:
        analysis.set_regions([Region(*box) for box in np.reshape(region, (-1, 4)).tolist()])
    if protocol is not None:
        stimuli = Protocol.parse(protocol).stimuli()
    if stimuli is not None:
        set_stimuli(analysis, stimuli, _RATER, can_undo=False)
