"""One dialog that exports the open recording, its annotations or the whole study."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import ComboBox, Container, FileEdit
from pydantic import BaseModel, Field

from napari_pupil.analysis import Analysis
from napari_pupil.errors import Progress, PupilError
from napari_pupil.export.annotations import export_annotations
from napari_pupil.export.anonymisation import REVEALABLE, Sharing
from napari_pupil.export.figures.options import MAX_PICTURED, FigureOptions
from napari_pupil.export.files import COHORT_REPORT, REPORT
from napari_pupil.export.results import Extras, export_recording, export_study
from napari_pupil.gui.dialogs import Question, build_form
from napari_pupil.gui.session import Session
from napari_pupil.gui.widgets import fold, show_file
from napari_pupil.gui.workers import on_own_copy, wait_for
from napari_pupil.study.cohort import require_current_sheet

_NAMED, _ANONYMOUS = "Export with names", "Export anonymously"
_EXPLANATION = (
    "An export with names is for your own use. An anonymous one is for sharing: it has study IDs, "
    "codes for raters, no free text, and only the eye in its pictures."
)
_FIGURE, _SELECTION = "A figure for a paper", "Video of the selection, with outlines"
_STUDY = "The whole study: tables and reports"
_EXTRAS = {
    "Tables": Extras(),
    "Tables, report and plot": Extras(plot=True, report=True),
    _FIGURE: Extras(plot=True),
    _SELECTION: Extras(),
    "Whole video, with outlines": Extras(overlay=True),
    "Corrected frames, for training": Extras(frames=True),
}
_ANNOTATIONS = {
    "Annotations, as CSV": ".csv",
    "Annotations, for Excel": ".xlsx",
    "Annotations, for ELAN": ".eaf",
}
_USUAL_IN_TAB = {"annotate": "Annotations, as CSV", "study": _STUDY}
# A figure of the selection shows this much time on either side.
_MARGIN_S = 10
_USUAL_TRIAL = "With both at 0, the range is chosen for you."


class _Exceptions(BaseModel):
    """What an anonymous export may include after all. The ticks are those of `REVEALABLE`."""

    raters: bool = Field(False, title="Raters' names")
    labels: bool = Field(False, title="Typed names of phases and landmarks")
    notes: bool = Field(False, title="Notes on marks")
    pictures: bool = Field(False, title="Whole pictures, less the blackouts")
    keep: str = Field("", title="Columns of the sheet", description="Separate them with commas.")


class _FigureChoices(BaseModel):
    """The form for `FigureOptions`. The last three are for light reflexes only."""

    from_s: float = Field(0, title="From (s)")
    to_s: float = Field(0, title="To (s)")
    curves: str = Field("", title="Curves")
    pictured: int = Field(0, ge=0, le=MAX_PICTURED, title="Reactions with pictures")
    phases: bool = Field(True, title="Phases and landmarks")
    column: bool = Field(False, title="One column wide (85 mm), not two")
    trial_from_s: float = Field(0, title="Trials from (s)", description=_USUAL_TRIAL)
    trial_to_s: float = Field(0, title="Trials to (s)", description=_USUAL_TRIAL)
    percent: bool = Field(False, title="Trials in percent of the baseline")

    def options(self) -> FigureOptions:
        ranges = (self.from_s, self.to_s), (self.trial_from_s, self.trial_to_s)
        whole, trial = (span if any(span) else None for span in ranges)
        ticks = self.model_dump(include={"phases", "column", "percent"})
        curves = [self.curves] if self.curves else []
        return FigureOptions(whole, curves, pictures=self.pictured, trial_range_s=trial, **ticks)


def _figure_form(session: Session, results: Analysis) -> Container:
    names = list(_FigureChoices.model_fields)[: None if results.exam.reflexes else -3]
    curves = {"": "The usual ones"} | {name: name for name in results.exam.plots()}
    form = build_form(_FigureChoices, names, {"curves": curves})
    form["from_s"].value, form["to_s"].value = results.times[[0, -1]]
    if (chosen := session.selection) is not None:
        start_s, end_s = results.times[[chosen.start_frame, chosen.end_frame]].round()
        form["from_s"].value, form["to_s"].value = max(start_s - _MARGIN_S, 0), end_s + _MARGIN_S
    return form


def ask_export(
    kinds: Sequence[str], folder: Path, usual: str = "", figure: Container | None = None
) -> tuple[str, Path, Sharing]:
    """Ask what to export, where to, and whether anonymously."""
    what: Any = ComboBox(name="what", label="What", choices=kinds)
    where: Any = FileEdit(
        name="folder", label="Into", mode=FileDialogMode.EXISTING_DIRECTORY, value=folder.absolute()
    )
    where.choose_btn.text = "Choose…"
    form, exceptions = Container(widgets=[what, where]), build_form(_Exceptions)
    form.margins = (0, 0, 0, 0)
    content = [part.native for part in (form, figure) if part is not None]
    content.append(fold("An anonymous export may also include", exceptions.native))
    question = Question("Export", _EXPLANATION, [_NAMED, _ANONYMOUS], *content)

    def show_choices(kind: str) -> None:
        question.buttons[1].setEnabled(kind not in _ANNOTATIONS)
        if figure is not None:
            figure.native.setVisible(kind == _FIGURE)

    what.value = usual if usual in kinds else kinds[0]
    what.changed.connect(show_choices)
    show_choices(what.value)
    sharing = Sharing()
    if question.ask() == _ANONYMOUS:
        keep = filter(None, map(str.strip, exceptions["keep"].value.split(",")))
        sharing = Sharing.from_options(True, keep, [n for n in REVEALABLE if exceptions[n].value])
    if not (folder := Path(where.line_edit.value.strip())).is_absolute():
        raise PupilError("Choose the folder to export into.")
    return what.value, folder, sharing


def export(session: Session) -> None:
    """Offer all that can be exported now, starting with what belongs to the tab on show."""
    analysis, results = session.analysis, session.visible.results
    kinds = [*(_EXTRAS if results else ()), *(_ANNOTATIONS if analysis else ())]
    if session.selection is None and results:
        kinds.remove(_SELECTION)
    if session.study and not session.visible.hides_model:
        kinds.append(_STUDY)
    if not kinds:
        raise PupilError(session.visible.notice)
    is_study = session.study and (session.tab == "study" or analysis is None)
    start = session.require_study() if is_study else session.require_analysis().path.parent
    figure = _figure_form(session, results) if results else None
    kind, folder, sharing = ask_export(kinds, start, _USUAL_IN_TAB.get(session.tab, ""), figure)
    if kind == _STUDY:
        _export_study(session, folder / study_folder_name(sharing), sharing)
    elif kind in _ANNOTATIONS:
        _export_annotations(session, folder, _ANNOTATIONS[kind])
    else:
        extras = _EXTRAS[kind]
        if kind == _FIGURE and figure is not None:
            extras = replace(extras, figures=_FigureChoices(**figure.asdict()).options())
        if kind == _SELECTION and (chosen := session.selection):
            extras = replace(extras, overlay_frames=(chosen.start_frame, chosen.end_frame))
        _export_recording(session, folder, sharing, extras)


def study_folder_name(sharing: Sharing) -> str:
    """Name the folder for a study's export. An anonymous one may hold nothing else."""
    return "study_anonymous" if sharing.anonymous else "study_export"


def describe_export(place: Path, renamed: Sequence[Path]) -> str:
    """Say where an export is, and where the files are that it found in its way."""
    kept = "".join(f" An earlier file is kept as {path.name}." for path in renamed)
    return f"Exported to {place}.{kept}"


def _export_annotations(session: Session, folder: Path, suffix: str) -> None:
    analysis = Analysis(session.require_analysis().file.snapshot())
    path = folder / f"{Path(analysis.name).stem}_annotations{suffix}"
    rater = session.visible.only_rater
    renamed = wait_for("Exporting", lambda _: export_annotations(analysis, path, rater))
    session.show_outcome(describe_export(path, renamed), [])


def _export_recording(session: Session, parent: Path, sharing: Sharing, extras: Extras) -> None:
    analysis, options = session.visible.require_results(), session.endpoint_options
    folder = parent / sharing.stem(analysis)

    def write(copy: Analysis, progress: Progress) -> list[Path]:
        return export_recording(copy, folder, options, sharing, extras, progress)

    renamed = wait_for("Exporting", on_own_copy(analysis, write))
    session.show_outcome(describe_export(folder, renamed), [])
    if extras.plot:
        show_file(folder / (REPORT if extras.report else "plot.png"))


def _export_study(session: Session, out: Path, sharing: Sharing) -> None:
    if session.batch.running:
        raise PupilError("Wait for the folder to be analysed, or cancel that.")
    require_current_sheet(cohort := session.read_study())
    options, extras = session.endpoint_options, Extras(report=True)
    done = wait_for("Exporting", partial(export_study, cohort, out, options, sharing, extras))
    show_file(out / COHORT_REPORT)
    session.show_outcome(describe_export(out, done.renamed), done.errors)
