"""The functions of the Python API."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.opening import AnyPath
from napari_pupil.errors import PupilError
from napari_pupil.exams.endpoints import DETECTOR, EndpointOptions
from napari_pupil.export.anonymisation import Sharing
from napari_pupil.export.figures.options import FigureOptions
from napari_pupil.export.files import COHORT_REPORT
from napari_pupil.export.results import Extras, export_recording, report_study, results_to_export
from napari_pupil.pipeline.analyze import run_analysis
from napari_pupil.pipeline.options import AnalysisOptions
from napari_pupil.reactions import find_detector
from napari_pupil.study import tuning
from napari_pupil.study.cohort import Cohort, require_current_sheet, require_merged_copies
from napari_pupil.study.collecting import find_cohort
from napari_pupil.study.columns import ColumnChoices
from napari_pupil.study.results import StudyResults
from napari_pupil.study.summary import read_recording_summary


def analyze(
    path: AnyPath | Sequence[AnyPath],
    *,
    store: AnyPath | None = None,
    paired: bool = False,
    progress: Callable[[int, int], object] | None = None,
    threads: int | None = None,
    **options: Any,
) -> Analysis:
    """Make or resume the analysis of a recording, as the `analyze` command does.

    An option that is left out stays as it is stored. If any is refused, none is stored.

    Parameters
    ----------
    path
        A video, a TIFF stack, a folder of frames or a `.pupil` file; or a list of the videos
        that make up one recording.
    store
        The folder that holds analyses, if they are not kept beside their videos.
    paired
        The two videos are the right and the left eye, and not one after another.
    progress
        Called with the number of frames done and the number to do.
    threads
        How many cores to use. By default, up to four.
    **options
        Those below, the grades `medium_from` and `strong_from`, and the settings of a registered
        detector.

    Other Parameters
    ----------------
    preset : str
        The kind of video: "surgery", "infrared", "visible", or "auto" to detect it.
    model : str or path
        "default", "ellipse-rcnn", or the path of a model file.
    measure_again : bool
        Discard the predictions, and detect the kind of video anew. Human work is kept.
    update : bool
        Measure again only if an earlier version's model or method was used. Otherwise a finished
        analysis keeps its numbers.
    fps : float
        The rate at which the frames were taken, in place of the file's own times.
    numbered : bool
        In a folder of frames, the last number in each name is its frame number.
    aspect_ratio : float or str
        The picture's true width over its height, such as ``4 / 3`` or "4:3".
    region : tuple or list of tuples
        Where to look, as (x, y, width, height) in pixels; or a list with a box for each eye.
    eyes : {1, 2, "auto"}
        How many eyes the video shows.
    eye : {"right", "left", "unknown"}
        Which eye a single one is.
    mirrored : bool
        The patient's right eye is on the picture's right.
    limbus_mm : float
        The measured white-to-white diameter, which gives sizes in millimetres.
    assumed_limbus_mm : float
        Used only if no scale was measured. Every output then says that it is assumed.
    mm_per_px : float
        The camera's known scale.
    stimuli : path
        The path of a table of the lights, with `start_s`, `end_s`, `eye` and `condition`.
    protocol : str
        Lights at even intervals, such as "first=2,on=3,off=1,count=8,eye=right-left".
    detector : str
        "steps", "extrema", or a registered detector. An option of one detector also chooses it.
    sensitivity : float
        For "steps", and for the constrictions of light reflexes: 0.25 to 4. Higher finds more.
    configuration : str
        For "extrema": "I", "II" or "III" of Sokolova et al.
    cutoff_hz, delta : float
        For "extrema": the low-pass cut-off, and the least change.
    signal : {"pupil", "difference"}
        For "extrema": which curve is searched.
    settings : path
        A JSON file of detector settings, as `tune` writes it.
    blackout : tuple or list of tuples
        One box or several that are black in every exported picture from now on.
    study : dict
        Columns to carry into every table, such as ``{"study_id": "S1"}``.

    Returns
    -------
    Analysis

    Raises
    ------
    PupilError
        If the video cannot be read, an option is not valid, or the kind of video is unclear.
    """
    analysis = run_analysis(
        path, AnalysisOptions.parse(**options), store, paired, progress, threads
    )
    # Summed up now, so that a study made by a script opens as quickly as any other.
    read_recording_summary(analysis, EndpointOptions())
    return analysis


def cohort_table(
    folder: AnyPath,
    *,
    reactions_by: str = DETECTOR,
    threshold_mm: float = 6.0,
    store: AnyPath | None = None,
) -> pd.DataFrame:
    """Tabulate the endpoints of every recording under a folder, as ``cohort.csv`` has them.

    Parameters
    ----------
    folder
        A folder of videos, of analyses, or of results. No analysis is changed.
    reactions_by
        Whose reactions count: "detector", "consensus", or a rater's name.
    threshold_mm
        The pupil size under which the time is added up.
    store
        The folder that holds the analyses, if they are not beside their videos.

    Returns
    -------
    pandas.DataFrame
        A row for each recording, including those that failed or are not analysed.
    """
    return _cohort(folder, EndpointOptions(reactions_by, float(threshold_mm)), store).table()


def report(
    folder: AnyPath,
    out: AnyPath | None = None,
    *,
    by: str | None = None,
    adjust_for: str | Iterable[str] = (),
    patient: str | None = None,
    as_groups: str | Iterable[str] = (),
    as_quantity: str | Iterable[str] = (),
    reactions_by: str = DETECTOR,
    threshold_mm: float = 6.0,
    anonymous: bool = False,
    keep: Iterable[str] = (),
    reveal: Iterable[str] = (),
    store: AnyPath | None = None,
) -> StudyResults:
    """Compute a study's results and, if `out` is given, write them as the `report` command does.

    Parameters
    ----------
    folder
        A folder of videos, of analyses, or of results. No analysis is changed.
    out
        The folder for the report, the tables, the workbook and the figures.
    by
        The column of the study sheet by which curves and figures are grouped. By default, `group`.
    adjust_for
        The covariates of all comparisons: columns of the sheet, or "start" for the starting size.
    patient
        The column that names each recording's patient, if it is not called so.
    as_groups, as_quantity
        Columns whose numbers are codes for groups, and those whose numbers are measurements.
    reactions_by, threshold_mm, store
        As for `cohort_table`.
    anonymous, keep, reveal
        As the command's options.

    Returns
    -------
    StudyResults
        Its tables are `endpoints`, `group_differences`, `group_means`, `detector_scores`,
        `mean_curves`, `reactions_by_phase` and `review`.
    """
    counting = EndpointOptions(reactions_by, float(threshold_mm))
    sharing = Sharing.from_options(anonymous, keep, reveal)
    cohort = _cohort(folder, counting, store)
    columns = ColumnChoices(by, _names(adjust_for), patient, _names(as_groups), _names(as_quantity))
    if out is None:
        require_merged_copies(cohort)
        return results_to_export(cohort, counting, sharing, columns)
    return report_study(cohort, Path(out) / COHORT_REPORT, counting, sharing, columns)[0]


def _names(one_or_more: str | Iterable[str]) -> list[str]:
    return [one_or_more] if isinstance(one_or_more, str) else list(one_or_more)


def tune(
    folder: AnyPath,
    *,
    detector: str = "steps",
    rater: str | None = None,
    apply: bool = False,
    store: AnyPath | None = None,
) -> tuning.Tuning:
    """Search a detector's settings over a study's annotated recordings, as `tune` does.

    Parameters
    ----------
    folder, store
        As for `report`.
    detector
        "steps", "extrema", or a registered detector.
    rater
        Whose reactions are true. By default the finished consensus's, or else the only rater's.
    apply
        Store the best settings in all of the study's analyses.

    Returns
    -------
    Tuning
        With the `best` settings, and the score with each recording `left_out`.
    """
    cohort, tuned = _cohort(folder, EndpointOptions(), store), find_detector(detector)
    cases, left_out = tuning.collect_cases(cohort, rater, tuned)
    if not cases:
        raise PupilError(" ".join([f"{folder}: no analysis to tune on.", *left_out[:3]]))
    result = tuning.tune(cases, tuned, tuned.match_rule)
    if apply and (errors := tuning.apply_tuning(cohort, result.best)):
        raise PupilError(" ".join(errors))
    return result


def plot(
    analysis: Analysis,
    out: AnyPath,
    *,
    range_s: tuple[float, float] | None = None,
    curves: Sequence[str] = (),
    phases: bool = True,
    pictures: int = 0,
    trial_range_s: tuple[float, float] | None = None,
    percent: bool = False,
    column: bool = False,
    reactions_by: str = DETECTOR,
    anonymous: bool = False,
) -> None:
    """Write a recording's figures and tables into the folder `out`, as `export --plot` does.

    Parameters
    ----------
    analysis, out
        The recording, and the folder.
    range_s, curves, phases, pictures, trial_range_s, percent, column
        As the command's options. Ranges are pairs of seconds.
    reactions_by, anonymous
        Whose reactions are shown, and whether names are left out.
    """
    figures = FigureOptions(range_s, curves, phases, pictures, trial_range_s, percent, column)
    counting, sharing = EndpointOptions(reactions_by), Sharing.from_options(anonymous)
    export_recording(analysis, Path(out), counting, sharing, Extras(plot=True, figures=figures))


def _cohort(folder: AnyPath, counting: EndpointOptions, store: AnyPath | None) -> Cohort:
    cohort = find_cohort([Path(folder)], counting, None if store is None else Path(store))
    require_current_sheet(cohort)
    return cohort
