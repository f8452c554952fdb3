"""Export one recording or a whole study: the tables, and whatever else is asked for.

What needs Matplotlib is imported when it is used, since that takes longer than writing the tables.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.settings_changes import with_blackouts
from napari_pupil.errors import Progress, PupilError, error_message
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.export.annotations import export_annotations
from napari_pupil.export.anonymisation import Sharing
from napari_pupil.export.figures.options import FigureOptions
from napari_pupil.export.files import COHORT_REPORT, REPORT, refuse_held_files
from napari_pupil.export.masking import cover_earlier_pictures
from napari_pupil.export.overlay import write_overlay
from napari_pupil.export.tables import (
    cohort_to_export,
    export_tables,
    write_cohort,
)
from napari_pupil.export.training_frames import export_frames
from napari_pupil.geometry import Region
from napari_pupil.storage.saving import DiskFullError
from napari_pupil.study.cohort import Cohort, require_merged_copies
from napari_pupil.study.columns import ColumnChoices
from napari_pupil.study.results import StudyResults


@dataclass(frozen=True)
class Extras:
    """What to write for each recording, beside its tables. The fields are `export`'s options."""

    xlsx: bool = False
    elan: bool = False
    frames: bool = False
    plot: bool = False
    overlay: bool = False
    overlay_reactions: Sequence[int] = ()
    """Rows of `reactions.csv`, counted from 1."""
    report: bool = False
    overlay_frames: tuple[int, int] | None = None
    """The first and the last frame of one more video."""
    figures: FigureOptions = field(default_factory=FigureOptions)
    columns: ColumnChoices = field(default_factory=ColumnChoices)

    @property
    def documents(self) -> list[str]:
        """The files among these that someone may have open in Excel or a PDF reader."""
        figures = ["plot.csv", "plot.pdf", "trials.csv", "trials.pdf"] if self.plot else []
        return [*figures, "annotations.xlsx"] if self.xlsx else figures

    def check(self, sharing: Sharing) -> None:
        """Raise `PupilError` if one of these cannot be shared."""
        if sharing.anonymous and self.elan:
            raise PupilError("--elan cannot be anonymous: an ELAN file names its video")


@dataclass
class StudyExport:
    """The new paths of files that were in the way, warnings, and each failed recording's error."""

    renamed: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def export_recording(
    analysis: Analysis,
    folder: Path,
    counting: EndpointOptions,
    sharing: Sharing,
    extras: Extras,
    progress: Progress = lambda *_: None,
) -> list[Path]:
    """Write one recording's tables and extras, and return the files that had to be renamed."""
    extras.check(sharing)
    shown, clips = sharing.apply(analysis), _clips(analysis, extras)
    with sharing.output(folder, [analysis.path]) as target:
        refuse_held_files([target], extras.documents)
        renamed = export_tables(analysis, target, counting, sharing)
        if extras.xlsx:
            renamed += export_annotations(shown, target / "annotations.xlsx")
        if extras.elan:
            renamed += export_annotations(shown, target / "annotations.eaf")
        if extras.frames:
            export_frames(analysis, target, sharing)
        if extras.plot:
            from napari_pupil.export.figures.recording import recording_figures

            for name, figure in recording_figures(
                analysis, counting, extras.figures, sharing
            ).items():
                renamed += figure.write(target / name)
        if extras.report:
            from napari_pupil.export.reports.recording import write_report

            renamed += write_report(analysis, target / REPORT, counting, sharing)
        for name, span in clips.items():
            renamed += write_overlay(
                analysis, target / name, span, progress, counting=counting, sharing=sharing
            )
    return renamed


def results_to_export(
    cohort: Cohort, counting: EndpointOptions, sharing: Sharing, columns: ColumnChoices | None
) -> StudyResults:
    """Compute a study's results. Its patients are told apart before any name is taken away."""
    cohort = cohort.with_patients_from(columns.patient if columns else None)
    return StudyResults(cohort_to_export(cohort, sharing, counting), columns)


def export_study(
    cohort: Cohort,
    out: Path,
    counting: EndpointOptions,
    sharing: Sharing,
    extras: Extras,
    progress: Progress = lambda *_: None,
    blackouts: Sequence[Region] = (),
) -> StudyExport:
    """Write each recording's folder, and the study's tables. `blackouts` are added to all."""
    extras.check(sharing)
    if extras.report:
        require_merged_copies(cohort)
    with sharing.output(out, [member.path for member in cohort.members]) as target:
        refuse_held_files([target, *(target / m.folder for m in cohort.members)], extras.documents)
        results = results_to_export(cohort, counting, sharing, extras.columns)
        cohort = results.cohort

        def write(analysis: Analysis, folder: Path) -> list[Path]:
            return export_recording(analysis, target / folder, counting, sharing, extras)

        result = write_each(cohort, blackouts, write, progress)
        if extras.report:
            from napari_pupil.export.reports.cohort import write_results

            result.renamed += write_results(results, target / COHORT_REPORT)
        else:
            result.renamed += write_cohort(cohort, target)
    return result


def report_study(
    cohort: Cohort,
    page: Path,
    counting: EndpointOptions,
    sharing: Sharing,
    columns: ColumnChoices | None = None,
    pages: bool = False,
    progress: Progress = lambda *_: None,
    blackouts: Sequence[Region] = (),
) -> tuple[StudyResults, StudyExport]:
    """Write a study's report with its tables and figures and, with `pages`, each recording's."""
    from napari_pupil.export.reports.cohort import write_results
    from napari_pupil.export.reports.recording import write_report

    require_merged_copies(cohort)
    sharing.check_file_name(page.name, [name for m in cohort.members for name in m.names])
    with sharing.output(page.parent, [member.path for member in cohort.members]) as folder:
        refuse_held_files([folder])
        results, done = results_to_export(cohort, counting, sharing, columns), StudyExport()

        def write(analysis: Analysis, subfolder: Path) -> list[Path]:
            cover_earlier_pictures(analysis, folder / subfolder)
            path = folder / subfolder / REPORT
            return write_report(analysis, path, counting, sharing) if pages else []

        if pages or blackouts:  # Blackouts are stored even if no page needs them.
            done = write_each(results.cohort, blackouts, write, progress)
        done.renamed += write_results(results, folder / page.name, progress)
    return results, done


def write_each(
    cohort: Cohort,
    blackouts: Sequence[Region],
    write: Callable[[Analysis, Path], list[Path]],
    progress: Progress,
) -> StudyExport:
    """Call `write` with each analysis and its folder. Only a full disk stops the others."""
    result, members = StudyExport(), cohort.analysed
    for done, member in enumerate(members, 1):
        try:
            with member.open() as analysis:
                covered = add_blackouts(analysis, blackouts, result.warnings.append)
                result.renamed += write(covered, member.folder)
        except DiskFullError:
            raise
        except (PupilError, OSError) as error:
            result.errors.append(error_message(error))
        progress(done, len(members))
    return result


def add_blackouts(
    analysis: Analysis, boxes: Sequence[Region], warn: Callable[[str], object]
) -> Analysis:
    """Store blackouts, and return the analysis; or, if it is read-only, a copy that has them."""
    blackouts = with_blackouts(analysis.file.sources, boxes)
    try:
        analysis.file.configure(blackouts=blackouts)
    except PupilError as error:
        warn(f"The blackout holds for this export only, as it could not be stored: {error}")
        return Analysis(analysis.file.preview({"blackouts": blackouts}))
    return analysis


def _clips(analysis: Analysis, extras: Extras) -> dict[str, tuple[int, int] | None]:
    """Name each video to write, and give its frames, or None for all."""
    clips: dict[str, tuple[int, int] | None] = {}
    for number in extras.overlay_reactions:
        spans = analysis.reactions[["start_frame", "end_frame"]].to_numpy().tolist()
        if number > len(spans):
            raise PupilError(
                f"{analysis.name}: it has no reaction {number}; there are {len(spans)}"
            )
        clips[f"overlay_{number}.mp4"] = tuple(spans[number - 1])
    if (span := extras.overlay_frames) is not None:
        clips[f"overlay_frames_{span[0]}-{span[1]}.mp4"] = span
    if extras.overlay:
        clips["overlay.mp4"] = None
    return clips
