"""Decide how a recording is to be measured: its preset, its model, and where its eyes are."""

import os
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.geometry import Region
from napari_pupil.pipeline.sampling import sample_frames
from napari_pupil.segmentation import InfraredSegmenter, Segmenter, SurgicalSegmenter, load_model
from napari_pupil.segmentation.model_file import MODEL_NAMES
from napari_pupil.segmentation.preset_detection import guess_preset, only_preset
from napari_pupil.storage.settings import Regions, Run, Settings

# Each chunk finds the eye afresh and is stored whole, so a resumed run equals a clean one.
CHUNK_FRAMES = 64


@dataclass(frozen=True)
class Preset:
    name: str
    segmenter: type[Segmenter]
    model_kind: str


def get_preset(name: str) -> Preset:
    return Preset(name, SurgicalSegmenter if name == "surgery" else InfraredSegmenter, name)


@dataclass(frozen=True)
class Plan:
    """How a recording will be measured."""

    run: Run
    """The record to pass to `Analysis.start_run`."""
    segmenter: Segmenter | None
    """None if the analysis is finished and its model file is absent."""


def plan_run(analysis: Analysis, model: str | os.PathLike[str] | None = None) -> Plan:
    """Choose the preset, load the model and locate the eyes. The analysis is not changed.

    Parameters
    ----------
    analysis
        Its settings give the preset, the number of eyes and the regions. Any that they leave open
        are detected from frames of the video.
    model
        The name of a bundled model or the path of a model file. By default, the one used so far.

    Returns
    -------
    Plan
        Its run continues the stored one, unless the model or those settings have changed.

    Raises
    ------
    UnknownVideoKindError
        If no preset is set and the kind of video cannot be detected with certainty.
    PupilError
        If the model or the settings do not suit the video.
    """
    settings, previous = analysis.settings, analysis.settings.run
    name = os.fspath(model or (previous.model if previous else "default"))
    name = name if name in MODEL_NAMES else str(Path(name).absolute())
    if previous is not None and (previous.model != name or not _satisfies(previous, settings)):
        previous = None
    if previous is not None:
        previous = previous.model_copy(update={"asked": settings.asked})
        is_absent = name not in MODEL_NAMES and not os.path.exists(name)
        if is_absent and analysis.predictions.analysed.all():
            return Plan(previous, None)

    preset = get_preset(previous.preset if previous else _choose_preset(analysis, name))
    loaded = load_model(name, preset.model_kind)
    loaded.require_kind(preset.model_kind)
    segmenter = preset.segmenter(loaded)
    if previous is not None and previous.model_sha256 == loaded.sha256:
        return Plan(previous, segmenter)
    regions, eye_px = _place_eyes(analysis, preset, segmenter)
    run = Run(
        model=name,
        model_sha256=loaded.sha256,
        preset=preset.name,
        regions=regions,
        eye_px=eye_px,
        chunk_frames=CHUNK_FRAMES,
        software_version=version("napari-pupil"),
        asked=settings.asked,
    )
    return Plan(run, segmenter)


def _satisfies(run: Run, settings: Settings) -> bool:
    """Whether each setting is as it was for `run`, or now names what was then detected."""
    preset, eyes, regions = run.asked or (None, None, run.regions)
    return (
        settings.preset in (preset, run.preset)
        and settings.eyes in (eyes, len(run.regions))
        and settings.regions == regions
    )


def _asks_for_two_eyes(analysis: Analysis) -> bool:
    settings = analysis.settings
    return settings.eyes == 2 or len(settings.regions) == 2 or analysis.recording.paired


def _choose_preset(analysis: Analysis, model: str) -> str:
    settings = analysis.settings
    if settings.preset is not None or _asks_for_two_eyes(analysis):
        return settings.preset or "infrared"
    # A model of the wrong kind is refused, since its numbers would look plausible.
    guess = guess_preset(list(islice(sample_frames(analysis.video, settings.regions[0]), 5)))
    if (only := only_preset(model)) not in (None, guess):
        raise PupilError(
            f"{analysis.name}: it looks like {guess} video, and {Path(model).name} is for {only}; "
            "choose another model, or set the preset"
        )
    return guess


def _place_eyes(
    analysis: Analysis, preset: Preset, segmenter: Segmenter
) -> tuple[Regions, float | None]:
    """Return each eye's region, and the approximate diameter of the limbus if it is known.

    Each eye keeps to its own side of one line for the whole recording, so the two never swap.
    """
    if segmenter.max_eyes < 2 and _asks_for_two_eyes(analysis):
        raise PupilError(
            f"{analysis.name}: the {preset.name} preset measures one eye; "
            "two eyes can be measured in infrared video only"
        )
    settings, (height, width) = analysis.settings, analysis.shape
    regions, frame = settings.regions, Region(0, 0, width, height)
    if analysis.recording.paired and len(regions) == 1:
        regions = _divide(frame, analysis.recording.files[0].width)
    surveys = [segmenter.survey(sample_frames(analysis.video, region)) for region in regions]
    if len(regions) == 1 and (settings.eyes == 2 if settings.eyes else surveys[0].has_two_eyes):
        whole = regions[0] or frame
        regions = _divide(whole, surveys[0].divide_x or whole.width // 2)
    sizes = [survey.eye_px for survey in surveys if survey.eye_px]
    return regions, float(np.mean(sizes)) if sizes else None


def _divide(whole: Region, left_width: int) -> Regions:
    return (
        Region(whole.x, whole.y, left_width, whole.height),
        Region(whole.x + left_width, whole.y, whole.width - left_width, whole.height),
    )
