"""Analyse one recording: check the options, plan the run, store both, and measure the frames."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from napari_pupil.analysis import Analysis, settings_changes
from napari_pupil.analysis.edits.stimuli import changes_to_replace
from napari_pupil.analysis.opening import AnyPath, open_unchanged
from napari_pupil.errors import Progress, PupilError
from napari_pupil.pipeline.options import AnalysisOptions
from napari_pupil.pipeline.plan import plan_run
from napari_pupil.pipeline.run import make_job
from napari_pupil.storage.location import VideoNotFoundError
from napari_pupil.storage.records import AUTOMATIC, Change
from napari_pupil.storage.settings import READER_VERSION


def run_analysis(
    path: AnyPath | Sequence[AnyPath],
    options: AnalysisOptions,
    store: AnyPath | None = None,
    paired: bool = False,
    progress: Progress | None = None,
    threads: int | None = None,
) -> Analysis:
    """Make or resume a recording's analysis. Nothing is stored if any option is refused."""
    with open_unchanged(path, store, paired, options.video) as analysis:
        settings = _new_settings(analysis, options)
        planned = Analysis(analysis.file.preview(settings))
        changes = _new_stimuli(planned, options)
        run = analysis.settings.run
        plan = plan_run(planned, options.model or (run.model if run else None), options.update)
        analysis.file.start_run(plan.run, settings, changes)
        make_job(analysis, plan).measure(progress, threads)
        analysis.refresh()
    return analysis


def _new_settings(analysis: Analysis, options: AnalysisOptions) -> dict[str, Any]:
    changes = options.settings_changes(analysis.settings)
    video_changes = _video_changes(analysis, options)
    # Regions and blackouts are in the pixels of the video as it will be read.
    sources = (analysis.file.preview(video_changes) if video_changes else analysis.file).sources
    if options.regions is not None:
        changes["regions"] = settings_changes.fit_regions(sources, options.regions)
    if options.blackouts:
        changes["blackouts"] = settings_changes.with_blackouts(sources, options.blackouts)
    if options.measure_again:
        changes["run"] = None
    return video_changes | settings_changes.validate_settings(sources, changes)


def _video_changes(analysis: Analysis, options: AnalysisOptions) -> dict[str, Any]:
    """Return the settings with which the video is read anew, if it must be."""
    settings = analysis.settings
    reading = settings_changes.video_options(analysis.file.sources, options.video)
    if settings.reader_version < READER_VERSION:
        with suppress(VideoNotFoundError):
            analysis.file.locate_video()
            return {"reading": reading, "reader_version": READER_VERSION}
    return {} if reading == settings.reading else {"reading": reading}


def _new_stimuli(analysis: Analysis, options: AnalysisOptions) -> list[Change]:
    from_sheet = options.sheet_row and options.sheet_row.stimuli
    if (stimuli := from_sheet or options.stimuli) is None:
        return []
    changes = changes_to_replace(analysis, stimuli, AUTOMATIC)
    stored = analysis.edits.marked("stimulus")
    if changes and any(light.rater != AUTOMATIC for light in stored):
        if from_sheet:  # The sheet is read at every run, and a person has since mended its lights.
            return []
        raise PupilError(
            f"{analysis.name}: it has stimuli that someone placed by hand, and they are kept; "
            "replace them in the viewer"
        )
    return changes
