"""The functions of the Python API that give a study's results, and a recording's figures."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.opening import AnyPath
from napari_pupil.errors import PupilError
from napari_pupil.evaluation import tuning
from napari_pupil.evaluation.results import StudyResults
from napari_pupil.exams.endpoints import DETECTOR, EndpointOptions
from napari_pupil.formats.anonymisation import Sharing
from napari_pupil.reactions import find_detector
from napari_pupil.reports.export import Extras, export_recording, report_study
from napari_pupil.reports.figures.options import FigureOptions
from napari_pupil.reports.names import COHORT_REPORT
from napari_pupil.study.cohort import Cohort
from napari_pupil.study.discovery import find_cohort, require_current_sheet


def _cohort(folder: AnyPath, counting: EndpointOptions, store: AnyPath | None) -> Cohort:
    cohort = find_cohort([Path(folder)], counting, None if store is None else Path(store))
    require_current_sheet(cohort)
    return cohort


def report(
    folder: AnyPath,
    out: AnyPath | None = None,
    *,
    by: str | None = None,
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
    reactions_by, threshold_mm, store
        As for `cohort_table`.
    anonymous, keep, reveal
        As the command's options.

    Returns
    -------
    StudyResults
        Its tables are `group_differences`, `group_means`, `detector_scores`, `mean_curves`,
        `reactions_by_phase` and `review`.
    """
    counting = EndpointOptions(reactions_by, float(threshold_mm))
    sharing, cohort = (
        Sharing.from_options(anonymous, keep, reveal),
        _cohort(folder, counting, store),
    )
    if out is None:
        return StudyResults(cohort.for_export(sharing, counting), by)
    return report_study(cohort, Path(out) / COHORT_REPORT, counting, sharing, by)[0]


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
