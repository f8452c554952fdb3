"""Decide how a recording is to be measured: its preset, its model, and where its eyes are."""

import os
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.geometry import Region
from napari_pupil.segmentation import Segmenter, load_model, make_segmenter
from napari_pupil.segmentation.infrared import InfraredSegmenter
from napari_pupil.segmentation.model_file import MODEL_NAMES, Preset
from napari_pupil.segmentation.preset_detection import Survey, guess_preset, only_preset
from napari_pupil.storage.settings import Regions, Run
from napari_pupil.video import UnreadableFrameError

# Each chunk finds the eye afresh and is stored whole, so a resumed run equals a clean one.
CHUNK_FRAMES = 64
_FRAMES_FOR_PRESET, _FRAMES_FOR_EYES = 5, 9


def plan_run(analysis: Analysis, model: str | os.PathLike[str] | None) -> tuple[Run, Segmenter]:
    """`model` may be None for the one used so far."""
    settings, previous = analysis.settings, analysis.settings.run
    name = os.fspath(model or (previous.model if previous else "default"))
    name = name if name in MODEL_NAMES else str(Path(name).absolute())
    same = previous is not None and (previous.model, previous.asked) == (name, settings.asked)
    preset = previous.preset if previous and same else _preset(analysis, name)
    loaded = load_model(name, preset)
    segmenter = make_segmenter(loaded, preset)
    if previous and same and previous.model_sha256 == loaded.sha256:
        return previous, segmenter
    regions, eye_px = settings.regions, None
    if isinstance(segmenter, InfraredSegmenter):
        regions, eye_px = _place_eyes(analysis, segmenter)
    elif _two_are_asked_for(analysis):
        raise PupilError(f"{analysis.name}: two eyes can be measured in infrared video only")
    run = Run(
        model=name,
        model_sha256=loaded.sha256,
        preset=preset,
        regions=regions,
        eye_px=eye_px,
        chunk_frames=CHUNK_FRAMES,
        software_version=version("napari-pupil"),
        asked=settings.asked,
    )
    return run, segmenter


def _two_are_asked_for(analysis: Analysis) -> bool:
    settings = analysis.settings
    return settings.eyes == 2 or len(settings.regions) == 2 or analysis.recording.paired


def _samples(analysis: Analysis, count: int, region: Region | None) -> list[NDArray]:
    pictures = []
    for frame in np.unique(((np.arange(count) + 0.5) / count * len(analysis)).astype(int)):
        with suppress(UnreadableFrameError):
            picture = analysis.video[frame]
            pictures.append(picture[region.window] if region else picture)
    return pictures


def _preset(analysis: Analysis, model: str) -> Preset:
    settings = analysis.settings
    if settings.preset is not None or _two_are_asked_for(analysis):
        return settings.preset or "infrared"
    # A model of the wrong kind is refused, since its numbers would look plausible.
    guess = guess_preset(_samples(analysis, _FRAMES_FOR_PRESET, settings.regions[0]))
    if (only := only_preset(model)) not in (None, guess):
        raise PupilError(
            f"{analysis.name}: it looks like {guess} video, and {Path(model).name} is for {only}; "
            "choose another model, or set the preset"
        )
    return guess


def _place_eyes(analysis: Analysis, segmenter: InfraredSegmenter) -> tuple[Regions, float | None]:
    """Each eye keeps to its own side of one line for the whole recording, so they never swap."""
    settings, (height, width) = analysis.settings, analysis.shape
    regions = settings.regions
    if analysis.recording.paired and len(regions) == 1:
        regions = _halves(Region(0, 0, width, height), analysis.recording.files[0].width)
    surveys = [Survey.of(segmenter, _samples(analysis, _FRAMES_FOR_EYES, r)) for r in regions]
    sizes = [survey.eye_px for survey in surveys if survey.eye_px]
    if len(regions) == 1 and (
        settings.eyes == 2 or (not settings.eyes and surveys[0].has_two_eyes)
    ):
        whole = regions[0] or Region(0, 0, width, height)
        regions = _halves(whole, surveys[0].divide or whole.width // 2)
    return regions, float(np.mean(sizes)) if sizes else None


def _halves(whole: Region, divide: int) -> Regions:
    return (
        Region(whole.x, whole.y, divide, whole.height),
        Region(whole.x + divide, whole.y, whole.width - divide, whole.height),
    )
