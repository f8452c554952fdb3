"""The commands that run a model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from napari_pupil.cli import options
from napari_pupil.cli.tables import write_results
from napari_pupil.cli.terminal import complain, progress_bar, tell_kept
from napari_pupil.errors import PupilError


def analyze(
    paths: Annotated[list[Path], Argument(help="Videos, folders of videos, or folders of frames.")],
    out: Annotated[
        Path, Option(help="Tables go into a folder per video in here.")
    ] = options.RESULTS,
    store: options.Store = None,
    preset: options.Preset = "auto",
    model: options.Model = None,
    fps: options.Fps = None,
    numbered: options.Numbered = None,
    aspect_ratio: options.Aspect = None,
    region: Annotated[str | None, Option(help="Look only here: x,y,width,height.")] = None,
    detector: options.Detector = None,
    sensitivity: options.Sensitivity = None,
    configuration: options.Configuration = None,
    cutoff_hz: options.Cutoff = None,
    delta: options.Delta = None,
    signal: options.Signal = None,
    settings: options.SettingsFile = None,
) -> None:
    """Make or resume each video's analysis, and write its tables.

    An option that is not given stays as it is stored in the analysis.
    """
    from napari_pupil.analysis.settings import parse_aspect_ratio
    from napari_pupil.segmentation import check_preset, load_model
    from napari_pupil.study.finding import find_recordings

    check_preset(preset)
    if model is not None:
        load_model(model)
    choices = options.detector_changes(
        settings,
        configuration,
        detector=detector,
        sensitivity=sensitivity,
        cutoff_hz=cutoff_hz,
        delta=delta,
        signal=signal,
    ) | {
        "store": store,
        "model": model,
        "fps": fps,
        "numbered": numbered,
        "aspect_ratio": None if aspect_ratio is None else parse_aspect_ratio(aspect_ratio),
        "region": options.parse_region(region),
    }
    failed = False
    for path, folder in find_recordings(paths).items():
        try:
            analyze_one(path, out / folder, **choices)
        except (PupilError, OSError) as error:
            complain(error)
            failed = True
    if failed:
        raise Exit(1)


def analyze_one(path: Path, folder: Path, **choices: Any) -> Path:
    """Gives the path of the analysis."""
    from napari_pupil import analysis
    from napari_pupil.segmentation import preset_notes

    with progress_bar(path.name) as progress:
        result = analysis.analyze(path, progress=progress, **choices)
    for note in (*result.video.notes, *preset_notes(result.video)):
        complain(note)
    write_results(result, folder)
    return result.path


def segment(
    path: Annotated[Path, Argument(help="An image, or a folder of unrelated images.")],
    out: Annotated[Path, Option(help="The folder for the label PNGs and ellipses.csv.")],
    preset: options.Preset = "auto",
    model: options.Model = None,
) -> None:
    """Segment still images: 0 other, 1 iris, 2 pupil."""
    from napari_pupil.formats.stills import segment_stills
    from napari_pupil.segmentation import Segmenter, check_preset, load_model

    check_preset(preset)
    segmenter = Segmenter(load_model(model or "default"))
    with progress_bar(path.name) as progress:
        table, failures, kept = segment_stills(path, out, segmenter, progress)
    tell_kept(kept)
    for failure in failures:
        complain(failure)
    print(f"Found an eye in {(table['status'] == 'measured').sum()} of {len(table)} images: {out}")
    if failures:
        raise Exit(1)
