"""The commands that turn analyses into tables and reports, one at a time or a study at once."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from napari_pupil.cli import options
from napari_pupil.cli.terminal import print_error, print_renamed_files, progress_bar
from napari_pupil.errors import PupilError

if TYPE_CHECKING:
    from napari_pupil.analysis import Analysis
    from napari_pupil.exams.endpoints import EndpointOptions
    from napari_pupil.study.cohort import Cohort, CohortMember

# A recording's page takes a second or two, since it decodes pictures.
_PAGES_UNASKED = 100
_STUDY_HELP = "or a folder: of videos, of analyses, or of results."


def _open(path: Path, store: Path | None, blackout: list[str] | None) -> "Analysis":
    from napari_pupil.analysis import open_analysis
    from napari_pupil.analysis.options import apply_choices

    analysis = open_analysis(path, store=store)
    if not analysis.store.exists():
        raise PupilError(f"{path}: it has no analysis yet; run analyze first")
    apply_choices(analysis, blackout=options.parse_boxes("--blackout", blackout))
    return analysis


def load_cohort(
    paths: Sequence[Path],
    counting: "EndpointOptions",
    store: Path | None,
    share_in: Path | None = None,
) -> "Cohort":
    from napari_pupil.study.cohort import check_fit_for_sharing
    from napari_pupil.study.discovery import find_cohort

    with progress_bar("Reading the analyses") as progress:
        cohort = find_cohort(paths, counting, store, progress)
    for problem in [*(m.error for m in cohort.members if m.error), *cohort.warnings()]:
        print_error(problem)
    if share_in is None:
        return cohort
    check_fit_for_sharing(share_in)
    return cohort.without_names()


def _for_each(
    members: Sequence["CohortMember"],
    title: str,
    write: Callable[["CohortMember"], object],
    as_json: bool = False,
) -> bool:
    """Whether it worked for all. One that fails is named, and the others go on."""
    worked = True
    with progress_bar(title) as progress:
        for done, member in enumerate(members, 1):
            try:
                write(member)
            except (PupilError, OSError) as error:
                print_error(error)
                worked = False
            progress(done, len(members))
            if as_json:
                print(json.dumps({"done": done, "total": len(members)}), flush=True)
    return worked


def export(
    file: Annotated[Path, Argument(help=f"A .pupil file, {_STUDY_HELP}")],
    out: Annotated[Path, Option(help="The folder to write into.")],
    xlsx: Annotated[bool, Option("--xlsx", help="Also annotations.xlsx.")] = False,
    elan: Annotated[bool, Option("--elan", help="Also annotations.eaf.")] = False,
    frames: Annotated[
        bool, Option("--frames", help="Also the corrected frames: images, labels and COCO.")
    ] = False,
    plot: Annotated[bool, Option("--plot", help="Also plot.png and plot.svg.")] = False,
    overlay: Annotated[bool, Option("--overlay", help="Also overlay.mp4, with outlines.")] = False,
    overlay_reaction: Annotated[
        list[int] | None, Option(min=1, help="Also a video of this row of reactions.csv.")
    ] = None,
    reports: Annotated[bool, Option("--reports", help="Also the HTML reports.")] = False,
    reactions_by: options.ReactionsBy = "detector",
    threshold_mm: options.Threshold = 6.0,
    blackout: options.Blackout = None,
    anonymous: options.Anonymous = False,
    store: options.Store = None,
    as_json: options.Events = False,
) -> None:
    """Write the tables again, corrections included; for a folder, the whole study's."""
    from napari_pupil.analysis.summary import headline, messages
    from napari_pupil.exams.endpoints import EndpointOptions
    from napari_pupil.reports.cohort import COHORT_REPORT, write_cohort_report
    from napari_pupil.reports.export import Extras, export_recording
    from napari_pupil.study.cohort import COHORT, check_fit_for_sharing
    from napari_pupil.study.files import is_study_folder

    counting = EndpointOptions(reactions_by, threshold_mm)
    extras = Extras(xlsx, elan, frames, plot, overlay, overlay_reaction or (), reports)

    def write(path: Path, folder: Path) -> "Analysis":
        with _open(path, store, blackout) as analysis:
            print_renamed_files(export_recording(analysis, folder, counting, anonymous, extras))
        return analysis

    if not is_study_folder(file):
        if anonymous:
            check_fit_for_sharing(out)
        analysis = write(file, out)
        for message in messages(analysis):
            print_error(f"{analysis.name}: {message}")
        print(
            f"{analysis.name}: {headline(analysis)}\n  tables:   {out}\n  analysis: {analysis.path}"
        )
        return
    cohort = load_cohort([file], counting, store, out if anonymous else None)
    analysed = [member for member in cohort.members if member.summary]
    worked = _for_each(analysed, "Exporting", lambda m: write(m.path, out / m.folder), as_json)
    print_renamed_files(cohort.write(out))
    if reports:
        print_renamed_files(write_cohort_report(cohort, out / COHORT_REPORT, out))
    print(f"The study's table is {out / COHORT}")
    if not worked or any(member.error for member in cohort.members):
        raise Exit(1)


def report(
    paths: Annotated[list[Path], Argument(help=f"A video or .pupil file, {_STUDY_HELP}")],
    out: Annotated[Path, Option(help="A folder, or the page itself (.html).")] = options.RESULTS,
    pages: Annotated[
        bool | None,
        Option(help=f"For a study, each recording's page too; by default, up to {_PAGES_UNASKED}."),
    ] = None,
    reactions_by: options.ReactionsBy = "detector",
    threshold_mm: options.Threshold = 6.0,
    blackout: options.Blackout = None,
    anonymous: options.Anonymous = False,
    store: options.Store = None,
) -> None:
    """Write a self-contained HTML page on a recording, or on a study with its table."""
    from napari_pupil.exams.endpoints import EndpointOptions
    from napari_pupil.formats.anonymisation import file_stem, shown_name
    from napari_pupil.reports.cohort import COHORT_REPORT, write_cohort_report
    from napari_pupil.reports.recording import REPORT, write_report
    from napari_pupil.study.files import is_study_folder

    counting = EndpointOptions(reactions_by, threshold_mm)
    page, folder = (out, out.parent) if out.suffix.lower() in (".html", ".htm") else (None, out)
    if len(paths) == 1 and not is_study_folder(paths[0]):
        with _open(paths[0], store, blackout) as analysis:
            stem = file_stem(
                shown_name(analysis.name, analysis.settings.study, anonymous), anonymous
            )
            page = page or folder / stem / REPORT
            print_renamed_files(write_report(analysis, page, counting, anonymous))
        print(f"The report is {page}")
        return

    def write(member: "CohortMember") -> None:
        with _open(member.path, store, blackout) as analysis:
            print_renamed_files(
                write_report(analysis, folder / member.folder / REPORT, counting, anonymous)
            )

    cohort = load_cohort(paths, counting, store, folder if anonymous else None)
    analysed = [member for member in cohort.members if member.summary]
    if pages is None and len(analysed) > _PAGES_UNASKED:
        print_error(
            "The recordings' own pages are left out, as there are many; add --pages for them."
        )
    wanted = analysed if pages or (pages is None and len(analysed) <= _PAGES_UNASKED) else []
    page = page or folder / COHORT_REPORT
    print_renamed_files(cohort.write(folder))
    print_renamed_files(
        write_cohort_report(cohort, page, folder, {member.folder for member in wanted})
    )
    print(f"The report is {page}", flush=True)
    if not _for_each(wanted, "Each recording's page", write):
        raise Exit(1)
