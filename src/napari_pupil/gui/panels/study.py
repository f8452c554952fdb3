"""The Study tab: analyse a folder, go through its recordings, and export the study."""

import math
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QProgressBar

from napari_pupil.exams.endpoints import DETECTOR, EndpointOptions
from napari_pupil.export.glossary import shown
from napari_pupil.export.sheets import draft_sheet, suggest_groups
from napari_pupil.gui.dialogs import ask, ask_folder, ask_video_kind
from napari_pupil.gui.layers.edges import EdgePoints
from napari_pupil.gui.panels.analyse import UPDATE_EFFECT
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.table import Column, StretchTable, number_column
from napari_pupil.gui.panels.validate import ValidatePanel
from napari_pupil.gui.preferences import prefer, preferences
from napari_pupil.gui.runner import Runner
from napari_pupil.gui.session import Session
from napari_pupil.gui.widgets import combo_box, label, row, set_items, show_file
from napari_pupil.gui.workers import wait_for
from napari_pupil.storage.records import CONSENSUS
from napari_pupil.study.cohort import Cohort, CohortMember
from napari_pupil.study.discovery import find_videos
from napari_pupil.study.entries import RESULTS, SHEET, find_entries, own_sheet
from napari_pupil.study.review import Need, has_reviewed, is_reviewed, need_of_review, reviewers

_FIGURES = {
    "Smallest mm": "smallest_mm",
    "Smallest ratio": "smallest_ratio",
    "Reactions": "reactions",
    "RAPD": "rapd_score",
    "Reflexes": "reflexes",
    "Measured": "measured_share",
}
_NEEDS_KIND = "choose its kind"
_NEED_TIP = (
    "The need of review: it grows with unmeasured frames, low confidence and open verdicts. "
    "The review takes the highest first."
)
_UPDATE = "Measure them again"


class StudyPanel(Panel):
    """Lists a folder's recordings, which a worker reads and a child process analyses."""

    def __init__(self, session: Session, runner: Runner, edge_points: EdgePoints) -> None:
        super().__init__(session)
        self._runner = runner
        self.reader, self.batch = session.new_worker(), session.batch
        self._read_again, self._failures = False, 0
        self._shown: object = None
        self.summary = label("Choose the folder that holds your study's videos.")
        self.progress = QProgressBar(format="%v of %m")
        self.run_button = self.button("Analyse folder", self._analyse_or_cancel)
        self.table = StretchTable(self.session, partial(session.perform, self._open))
        self.table.current = self._current_member
        self.reactions_by = combo_box([DETECTOR])
        self.validate = ValidatePanel(session, edge_points)
        folder = self.button("Folder…", lambda: self.open_folder(ask_folder("The study's folder")))
        sheet = self.button("Sheet", self._open_sheet, "Draft or open the sheet of IDs and groups")
        review = self.command("review", "Review")
        listing = Panel(session, margin=0)
        listing.add(row(folder, sheet, self.run_button), self.progress, self.summary)
        listing.add(self.table, stretch=1)
        listing.add(row("Count the reactions of", self.reactions_by))
        tip = "Compare groups, score and tune the detector, and save figures for a paper"
        results = self.button("Results…", self._show_results, tip)
        listing.add(row(review, results, self.validate.menu_button))
        self.results_window: Any = None
        self.add(listing, stretch=1)
        self.add(self.validate)
        self.progress.hide()
        self.validate.measuring.connect(listing.setHidden)
        self.reactions_by.textActivated.connect(self._on_reactions_by)
        self.batch.reported.connect(self._on_report)
        self.batch.ended.connect(self._on_ended)
        self.session.opened.connect(self.table.follow_selection)
        self.session.changed.connect(self._on_changed)
        self.session.study_changed.connect(self._read)

    def open_folder(self, folder: Path) -> None:
        self.reader.cancel()
        self.session.study, self.session.cohort = folder.absolute(), None
        prefer(study=self.session.study)
        self.table.rows.fill([], [])
        self.summary.setText("Reading the folder…")
        self._read()

    # The table

    def _read(self) -> None:
        self._read_again = self.reader.running
        if self.session.study is not None and not self.reader.running:
            self.reader.start(self.session.study_reader(), self._take)

    def _take(self, outcome: Future[Cohort]) -> None:
        self.summary.clear()
        self.session.cohort = outcome.result()
        self._show()
        if self._read_again:
            self._read()

    def _on_changed(self) -> None:
        analysis, visible = self.session.analysis, self.session.visible
        preset = analysis and analysis.settings.preset
        if (state := (self.session.tab == "study", visible, preset)) != self._shown:
            self._shown = state
            self._show()
            if state[0] and self.session.cohort is not None:
                self._read()
            elif state[0] and self.session.study is None and (last := preferences().study):
                self.session.attempt(partial(self.open_folder, last))

    def _state(self, member: CohortMember) -> str:
        if _problem(member):
            return _NEEDS_KIND if member.needs_preset else "failed"
        if member.sheet_exclusion:
            return "excluded"
        if has_reviewed(self.session.rater, member):
            is_done = self.session.visible.hides_model or is_reviewed(member)
            return "reviewed" if is_done else "open verdicts"
        return "to review" if member.row["status"] == "finished" else member.row["status"]

    def _show(self) -> None:
        if self.session.study is None or self.session.cohort is None:
            return
        members, visible = self.session.cohort.members, self.session.visible

        def figure(name: str, member: CohortMember) -> float:
            return visible.study_figures(member.row).get(name, math.nan)

        def need(member: CohortMember) -> Need:
            return Need(math.nan, "") if visible.hides_model else need_of_review(member)

        columns = [
            Column("Recording", lambda m: m.folder.with_name(m.names[0]).as_posix()),
            Column("State", self._state),
            number_column("Need", lambda m: need(m).score, "{:.2f}".format, tip=_NEED_TIP),
            *(
                number_column(title, partial(figure, name), shown)
                for title, name in _FIGURES.items()
                if not all(math.isnan(figure(name, member)) for member in members)
            ),
            Column("Study ID", lambda m: m.study.get("study_id", "")),
            Column("Reviewed by", lambda m: ", ".join(visible.raters(reviewers(m)))),
            Column("Reason", lambda m: _problem(m) or need(m).reasons or m.sheet_exclusion),
        ]
        self.table.rows.fill(members, columns)
        finished = sum(member.row["status"] == "finished" for member in members)
        reviewed = sum(self._state(member) == "reviewed" for member in members)
        counts = f"{finished} of {len(members)} analysed, {reviewed} reviewed by you."
        if any(self._state(member) == _NEEDS_KIND for member in members):
            counts += f' Click each row that says "{_NEEDS_KIND}".'
        self.summary.setText(f"{self.session.study.name}: {counts}")
        counted = self.session.endpoint_options.reactions_by
        raters = {rater for m in members if m.summary for rater in m.summary.raters} - {CONSENSUS}
        names = [CONSENSUS, *sorted(raters)] if len(raters) > 1 else sorted(raters)
        set_items(self.reactions_by, [DETECTOR, *visible.raters([*names, counted])], counted)

    def _on_reactions_by(self, name: str) -> None:
        self.session.endpoint_options = EndpointOptions(name)
        self._read()

    # Opening recordings

    def _open(self, member: CohortMember) -> None:
        paths: tuple[Path, ...] = (member.path,)
        paired, session = False, self.session
        if member.summary is None and (sheet := own_sheet(folder := self.session.require_study())):
            # The sheet may join this video to others.
            for entry in wait_for("Reading the sheet", lambda _: find_entries([folder], sheet)):
                if entry.paths[0] == member.path:
                    paths, paired = entry.paths, entry.paired
        session.open_files(paths, paired=paired)
        if self._state(member) == _NEEDS_KIND:
            analysis = session.require_analysis()
            analysis.file.configure(preset=ask_video_kind(analysis.name, member.kind_reason))
            session.show_message("Press Analyse folder to measure it.", lasts=True)

    def _current_member(self) -> CohortMember | None:
        if (analysis := self.session.analysis) is None:
            return None
        paths = {*analysis.file.copies.paths, analysis.path.with_suffix("")}
        return next((member for member in self.table.rows.items if member.path in paths), None)

    # The whole study

    def _open_sheet(self) -> None:
        if (sheet := own_sheet(folder := self.session.require_study())) is None:
            groups = wait_for("Reading", lambda _: suggest_groups([*find_videos([folder])]))
            sheet, joined = folder / SHEET, []
            for number, group in enumerate(groups, 1):
                answer = ask(f"Question {number} of {len(groups)}", group.question, *group.answers)
                if answer == group.answers[0]:
                    joined.append(group)
            wait_for("Writing the sheet", lambda _: draft_sheet(folder, folder / SHEET, joined))
        show_file(sheet)
        self.session.show_message(f"Fill in and save {sheet}, then press Analyse folder.")

    def _analyse_or_cancel(self) -> None:
        if self.batch.running:
            self.batch.cancel()
            return
        folder, session, model = (
            self.session.require_study(),
            self.session,
            self._runner.chosen_model,
        )
        if model is not None:
            text = "Other models' results are replaced. Corrections and annotations are kept."
            ask("Analyse folder", text, f"Analyse all with {Path(model).name}")
        options = {
            "out": folder / RESULTS,
            "sheet": own_sheet(folder),
            "store": session.store,
            "model": model,
            "reactions-by": session.endpoint_options.reactions_by,
        }
        arguments = [f"--{name}={value}" for name, value in options.items() if value]
        if model is None and session.cohort and (older := session.cohort.with_older_method):
            text = f"An earlier method measured {len(older)} of the recordings. {UPDATE_EFFECT}"
            if ask("Update", text, _UPDATE, "Keep their numbers") == _UPDATE:
                arguments.append("--update")
        self.batch.start(["analyze", folder, *arguments])
        self._failures = 0
        self.progress.setRange(0, 0)
        self.progress.show()
        self.run_button.setText("Cancel")

    def _on_report(self, report: dict[str, Any]) -> None:
        self.progress.setMaximum(report["total"])
        self.progress.setValue(report["done"])
        self._failures += bool(report["error"])
        self._read()

    def _on_ended(self, error: str) -> None:
        if error and self._failures and self.progress.value() == self.progress.maximum():
            error = f"Not analysed: {self._failures}. The table says why. The others are done."
        self.progress.hide()
        self.run_button.setText("Analyse folder")
        self._read()
        if error:
            self.session.show_outcome("", [error])
        else:
            self.session.show_message(
                f"The tables are in {self.session.require_study() / RESULTS}."
            )

    def _show_results(self) -> None:
        from napari_pupil.gui.panels.results import ResultsWindow

        self.results_window = self.results_window or ResultsWindow(self.session, self)
        self.results_window.refresh()
        self.results_window.show()
        self.results_window.raise_()


def _problem(member: CohortMember) -> str:
    """Say why a recording is not analysed, unless the user has chosen its kind since."""
    if not member.needs_preset:
        return member.error
    is_settled = member.summary is not None and member.summary.settings.preset is not None
    return "" if is_settled else f"Its kind was not detected, because {member.kind_reason}"
