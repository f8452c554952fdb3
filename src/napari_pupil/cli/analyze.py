"""The commands that run a model."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from napari_pupil.cli import options
from napari_pupil.cli.terminal import print_error, print_renamed_files, progress_bar
from napari_pupil.errors import PupilError

if TYPE_CHECKING:
    from napari_pupil.study.batch import Batch, Outcome
    from napari_pupil.study.entries import Entry


def analyze(
    paths: Annotated[
        list[Path] | None, Argument(help="Videos, folders of videos, or folders of frames.")
    ] = None,
    out: Annotated[
        Path, Option(help="Tables go into a folder per video in here.")
    ] = options.RESULTS,
    store: options.Store = None,
    preset: options.Preset = None,
    model: options.Model = None,
    sheet: Annotated[Path | None, Option(help="A study sheet, CSV or XLSX.")] = None,
    join: Annotated[bool, Option("--join", help="The videos are one operation, in order.")] = False,
    pair: Annotated[
        bool, Option("--pair", help="The two videos are the right and the left eye.")
    ] = False,
    fps: options.Fps = None,
    numbered: options.Numbered = None,
    aspect_ratio: options.Aspect = None,
    region: Annotated[
        list[str] | None, Option(help="Look only here: x,y,width,height. Twice for two eyes.")
    ] = None,
    eyes: Annotated[Literal["auto", "1", "2"] | None, Option(help="Infrared: how many.")] = None,
    eye: Annotated[
        Literal["right", "left", "unknown"] | None, Option(help="Which eye a single one is.")
    ] = None,
    mirrored: Annotated[
        bool | None, Option(help="The right eye is on the picture's right.")
    ] = None,
    limbus_mm: Annotated[float | None, Option(help="The measured white-to-white diameter.")] = None,
    assumed_limbus_mm: Annotated[
        float | None, Option(help="Where none was measured, such as 11.7.")
    ] = None,
    mm_per_px: Annotated[float | None, Option(help="A known scale.")] = None,
    stimuli: options.Stimuli = None,
    protocol: options.Protocol = None,
    detector: options.Detector = None,
    sensitivity: options.Sensitivity = None,
    configuration: options.Configuration = None,
    cutoff_hz: options.Cutoff = None,
    delta: options.Delta = None,
    signal: options.Signal = None,
    settings: options.SettingsFile = None,
    reactions_by: options.ReactionsBy = "detector",
    threshold_mm: options.Threshold = 6.0,
    blackout: options.Blackout = None,
    anonymous: options.Anonymous = False,
    workers: Annotated[int | None, Option(min=1, help="Cores to use; by default, all.")] = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    as_json: options.Events = False,
) -> None:
    """Make or resume each recording's analysis, and write its tables.

    An option that is not given stays as it is stored in the analysis.
    """
    from napari_pupil.exams.endpoints import EndpointOptions
    from napari_pupil.formats.anonymisation import shown_name
    from napari_pupil.segmentation import load_model, parse_preset
    from napari_pupil.segmentation.model_file import MODEL_NAMES
    from napari_pupil.storage.settings import parse_aspect_ratio
    from napari_pupil.study import cohort
    from napari_pupil.study.batch import Batch
    from napari_pupil.study.entries import Entry, by_study_id, find_entries
    from napari_pupil.study.files import is_study_folder

    paths, kind = paths or [], parse_preset(preset)
    if model is not None:
        load_model(model, kind or "surgery")
    choices = options.detector_changes(
        settings,
        configuration,
        detector=detector,
        sensitivity=sensitivity,
        cutoff_hz=cutoff_hz,
        delta=delta,
        signal=signal,
    ) | {
        "store": store and store.absolute(),
        "preset": preset,
        "model": model if model in (None, *MODEL_NAMES) else str(Path(str(model)).absolute()),
        "fps": fps,
        "numbered": numbered,
        "aspect_ratio": None if aspect_ratio is None else parse_aspect_ratio(aspect_ratio),
        "region": options.parse_boxes("--region", region),
        "blackout": options.parse_boxes("--blackout", blackout),
        "eyes": eyes,
        "eye": eye,
        "mirrored": mirrored,
        "limbus_mm": limbus_mm,
        "assumed_limbus_mm": assumed_limbus_mm,
        "mm_per_px": mm_per_px,
        "stimuli": options.parse_stimuli(stimuli, protocol),
    }
    if join or pair:
        if sheet or (join and pair) or len(paths) < 2:
            raise PupilError("--join and --pair each take the files of one recording, and no sheet")
        entries = [Entry(tuple(path.absolute() for path in paths), Path(paths[0].stem), pair)]
    else:
        entries = find_entries(paths, sheet)
    is_study = len(entries) > 1 or sheet is not None or is_study_folder(paths[0])
    if limbus_mm is not None and len(entries) > 1:
        raise PupilError("--limbus-mm is one eye's; use a study sheet, or --assumed-limbus-mm")
    if sheet is not None and (unlisted := sum(not entry.choices for entry in entries)):
        print_error(
            f"{sheet}: videos that it does not list, and that are analysed singly: {unlisted}"
        )
    if anonymous:
        cohort.check_fit_for_sharing(out)
        folders = by_study_id([shown_name(e.paths[0].name, e.study, True) for e in entries])
        entries = [replace(entry, folder=f) for entry, f in zip(entries, folders, strict=True)]
    batch = Batch(out.absolute(), choices, EndpointOptions(reactions_by, threshold_mm), anonymous)
    outcomes = run_batch(batch, entries, workers, scheduler, as_json)
    if is_study:
        study = cohort.Cohort([outcome.member(batch.counting) for outcome in outcomes], anonymous)
        print_renamed_files(study.write(out))
        for warning in study.warnings():
            print_error(warning)
        print(f"The study's table is {out / cohort.COHORT}")
    if any(outcome.error for outcome in outcomes):
        raise Exit(1)


def run_batch(
    batch: "Batch",
    entries: Sequence["Entry"],
    workers: int | None = None,
    scheduler: str | None = None,
    as_json: bool = False,
) -> list["Outcome"]:
    """Tell of each outcome as it comes. Gives them in the order of the entries."""
    from napari_pupil.study.batch import run_here, run_on_cluster, run_one

    outcomes = {}
    alone = len(entries) == 1 and scheduler is None
    with progress_bar(entries[0].paths[0].name if alone else "Recordings") as progress:
        if alone:
            coming = iter([run_one(batch, entries[0], workers, progress)])
        else:
            progress(0, len(entries))
            coming = (
                run_on_cluster(batch, entries, scheduler)
                if scheduler
                else run_here(batch, entries, workers)
            )
        for outcome in coming:
            outcomes[outcome.entry.paths] = outcome
            progress(len(outcomes), len(entries))
            print_renamed_files(outcome.kept)
            for line in filter(None, (*outcome.notes, outcome.error)):
                print_error(line)
            if as_json:
                print(
                    json.dumps(
                        {
                            "done": len(outcomes),
                            "total": len(entries),
                            "name": outcome.entry.paths[0].name,
                            "error": outcome.error,
                        }
                    ),
                    flush=True,
                )
            elif not outcome.error:
                print(f"{outcome.entry.paths[0].name}: {outcome.headline}")
                print(
                    f"  tables:   {batch.out / outcome.entry.folder}\n  analysis: "
                    f"{outcome.analysis}",
                    flush=True,
                )
    return [outcomes[entry.paths] for entry in entries]
