"""Analyse a folder, go through its recordings, and export the study."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QCheckBox, QFileDialog, QProgressBar

from napari_pupil.errors import PupilError
from napari_pupil.exams.endpoints import DETECTOR, EndpointOptions
from napari_pupil.gui.child import Child
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, choice, row, text
from napari_pupil.gui.opening import open_asking
from napari_pupil.gui.panels.exports import show_file
from napari_pupil.gui.panels.options import confirm
from napari_pupil.gui.panels.validate import ValidatePanel
from napari_pupil.gui.preferences import preferences
from napari_pupil.gui.table import Column, StretchTable
from napari_pupil.reports.cohort import COHORT_REPORT
from napari_pupil.reports.html import shown
from napari_pupil.storage.records import CONSENSUS
from napari_pupil.study.cohort import Cohort, CohortMember
from napari_pupil.study.discovery import find_cohort, with_own_sheet
from napari_pupil.study.files import RESULTS, SHEET, find_videos, own_sheet
from napari_pupil.study.sheet_draft import draft_sheet, suggest_groups

_FIGURES = {
    "Smallest mm": "smallest_mm",
    "Smallest ratio": "smallest_ratio",
    "Reactions": "reactions",
    "RAPD": "rapd_score",
    "Reflexes": "reflexes",
    "Measured": "measured_share",
}


class StudyPanel(Panel):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.folder: Path | None = None
        self._errors: dict[str, str] = {}
        self._then_show: Path | None = None
        self._reader, self._reading = ThreadPoolExecutor(1), Future[Cohort]()
        self._poll = QTimer(
            self, interval=100, timeout=lambda: self.workspace.attempt(self._take_cohort)
        )
        self._stale = False
        self.child = Child(self)
        self.child.told.connect(self._on_told)
        self.child.ended.connect(self._on_ended)
        self.summary, self.progress = (
            text("Choose the folder that holds your study's videos."),
            QProgressBar(),
        )
        self.progress.hide()
        self.run_button = self.button("Analyse folder", self._analyse_or_cancel)
        self.table = StretchTable(self.workspace, self._open)
        self.table.current = self._open_member
        self.workspace.opened.connect(self.table.follow_selection)
        self.reactions_by, self.anonymous = choice([DETECTOR]), QCheckBox("IDs, not names")
        self.anonymous.setToolTip("Export with study IDs in place of file names and paths.")
        self.anonymous.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.validate = ValidatePanel(commands, self._study)
        sheet = self.button(
            "Sheet", self._sheet, "Draft or open the study sheet: IDs, groups, limbus sizes"
        )
        self._listing = Panel(commands)
        self._listing.column.setContentsMargins(0, 0, 0, 0)
        self._listing.add(
            row(self.button("Folder…", self._choose), sheet, self.run_button),
            self.progress,
            self.summary,
        )
        self._listing.add(self.table, stretch=1)
        self._listing.add(
            row("Count", self.reactions_by, self.anonymous),
            row(
                self.button("Next to review", self._next),
                self.validate.menu_button,
                self.button("Export study…", self._export),
            ),
        )
        self.add(self._listing, stretch=1)
        self.add(self.validate)
        self.validate.measuring.connect(self._listing.setHidden)
        self.reactions_by.activated.connect(self._on_whose)
        self.anonymous.toggled.connect(lambda on: setattr(self.workspace, "anonymous", on))
        self.workspace.changed.connect(self._on_changed)
        self._seen: object = None

    def _study(self) -> tuple[Path, Cohort]:
        if self.folder is None or self.workspace.cohort is None:
            raise PupilError(
                "Choose the study's folder first."
                if self.folder is None
                else "The folder is still being read."
            )
        return self.folder, self.workspace.cohort

    def _store(self) -> list[str | Path]:
        store = self.workspace.store or preferences().store
        return ["--store", store] if store else []

    def _choose(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The study's folder"):
            self.open_folder(Path(folder))

    def open_folder(self, folder: Path) -> None:
        self.folder, self.workspace.cohort, self._errors = folder.absolute(), None, {}
        self.summary.setText("Reading the folder.")
        self._read()

    def _read(self) -> None:
        """In a thread: an analysis that has changed takes a moment to sum up."""
        self._stale = self._poll.isActive()
        if self.folder is not None and not self._stale:
            store = self.workspace.store or preferences().store
            self._reading = self._reader.submit(
                find_cohort, [self.folder], self.workspace.counting, store
            )
            self._poll.start()

    def _take_cohort(self) -> None:
        if self._reading.done():
            self._poll.stop()
            if self._stale:
                self._read()
                return
            self.summary.setText("")
            self.workspace.cohort = self._reading.result()
            self._show()

    def _on_changed(self) -> None:
        state = self.workspace.task == "study", self.workspace.blind, self.workspace.rater
        if state != self._seen:
            self._seen = state
            self._show()
            if state[0] and self.workspace.cohort is not None:
                self._read()

    def _state(self, member: CohortMember) -> str:
        if member.error or member.path.name in self._errors:
            return "failed"
        if self._reviewed(member):
            return "reviewed"
        return "to review" if member.row["status"] == "finished" else member.row["status"]

    def _reviewed(self, member: CohortMember) -> bool:
        return self.workspace.rater in member.row.get("reviewed_by", "").split(", ")

    def _show(self) -> None:
        if self.folder is None or (cohort := self.workspace.cohort) is None:
            return
        members = cohort.members

        def figure(title: str, name: str) -> Column:
            def value(member: CohortMember) -> Any:
                number = member.row.get(name, math.nan)
                return -math.inf if math.isnan(number) else number

            return Column(title, value, lambda v: "" if math.isinf(v) else shown(v))

        columns = [
            Column("Recording", lambda m: m.study.get("study_id") or m.folder.as_posix()),
            Column("State", self._state),
        ]
        figures = (
            figure(title, name) for title, name in _FIGURES.items() if not self.workspace.blind
        )
        columns += [
            column for column in figures if any(column.value(m) > -math.inf for m in members)
        ]
        columns += [Column("Reviewed by", lambda m: m.row.get("reviewed_by", ""))]
        columns += [Column("Error", lambda m: m.error or self._errors.get(m.path.name, ""))]
        self.table.rows.fill(members, columns)
        finished = sum(member.row["status"] == "finished" for member in members)
        reviewed = sum(map(self._reviewed, members))
        self.summary.setText(
            f"{self.folder.name}: {finished} of {len(members)} analysed, {reviewed} reviewed by "
            "you."
        )
        raters = sorted(
            {rater for m in members if m.summary for rater in m.summary.raters} - {CONSENSUS}
        )
        self.reactions_by.clear()
        self.reactions_by.addItems(
            list(
                dict.fromkeys(
                    [
                        DETECTOR,
                        *[CONSENSUS] * (len(raters) > 1),
                        *raters,
                        self.workspace.counting.reactions_by,
                    ]
                )
            )
        )
        self.reactions_by.setCurrentText(self.workspace.counting.reactions_by)

    def _on_whose(self) -> None:
        self.workspace.counting = EndpointOptions(self.reactions_by.currentText())
        self._read()

    def _open(self, member: CohortMember) -> None:
        def open_it() -> None:
            if (analysis := open_asking([member.path], self.workspace.store)) is not None:
                self.workspace.show(analysis)
                self._read()

        self.workspace.attempt(open_it)

    def _open_member(self) -> CohortMember | None:
        analysis = self.workspace.analysis
        return next(
            (m for m in self.table.rows.items if analysis and m.path == analysis.path), None
        )

    def _next(self) -> None:
        self._study()
        members, current = self.table.rows.items, self._open_member()
        at = -1 if current is None else members.index(current)
        later = members[at + 1 :] + members[: max(at, 0)]
        if (waiting := next((m for m in later if self._state(m) == "to review"), None)) is None:
            self.workspace.say("No other analysed recording waits for your review.")
        else:
            self._open(waiting)

    def _sheet(self) -> None:
        folder = self._study()[0]
        sheet = own_sheet(folder)
        if sheet is None:
            groups = suggest_groups(list(find_videos([folder])))
            lines = [f"{', '.join(path.name for path in g.paths)}: {g.reason}" for g in groups]
            listing = "\n".join(lines[:15] + [f"and {len(lines) - 15} more"] * (len(lines) > 15))
            accept = bool(groups) and confirm(self, "Is each of these one recording?", listing)
            draft_sheet(folder, sheet := folder / SHEET, accept)
        show_file(sheet)
        self.workspace.say(f"Fill in and save {sheet}, then press Analyse folder.")

    def _analyse_or_cancel(self) -> None:
        if self.child.running:
            self.child.cancel()
            return
        folder = self._study()[0]
        sheet = own_sheet(folder)
        arguments: list[str | Path] = ["analyze", folder, "--out", folder / RESULTS]
        if self.workspace.chosen_model is not None:
            consequence = (
                "Other models' predictions are replaced. Corrections and annotations are kept."
            )
            if not confirm(
                self, f"Analyse them all with {Path(self.workspace.model).name}?", consequence
            ):
                return
            arguments += ["--model", self.workspace.model]
        self._errors = {}
        self._start([*arguments, *[f"--sheet={sheet}"] * (sheet is not None)], None)

    def _export(self) -> None:
        folder = self._study()[0]
        if self.child.running:
            raise PupilError("Wait for the folder to be analysed, or cancel that.")
        if with_own_sheet(folder, self._study()[1]).behind_sheet:
            raise PupilError("The sheet has changed. Press Analyse folder first, to take it in.")
        if out := QFileDialog.getExistingDirectory(self, "Export the study into", str(folder)):
            sharing = ["--anonymous"] * self.workspace.anonymous
            self._start(
                ["export", folder, "--out", out, "--reports", *sharing], Path(out) / COHORT_REPORT
            )

    def _start(self, arguments: list[str | Path], then_show: Path | None) -> None:
        self._then_show = then_show
        self.child.start(
            [*arguments, *self._store(), f"--reactions-by={self.workspace.counting.reactions_by}"]
        )
        self.progress.setMaximum(0)
        self.progress.show()
        self.run_button.setText("Cancel")
        self.workspace.say("")

    def _on_told(self, event: dict[str, Any]) -> None:
        self.progress.setMaximum(event["total"])
        self.progress.setValue(event["done"])
        self.progress.setFormat("%v of %m")
        if event.get("error"):
            self._errors[event["name"]] = event["error"]
        self._read()

    def _on_ended(self, error: str) -> None:
        finished = self.progress.value() == self.progress.maximum() > 0
        self.progress.hide()
        self.run_button.setText("Analyse folder")
        self._read()
        if finished and self._then_show is not None and self._then_show.is_file():
            show_file(self._then_show)
        if error:
            failed = f"Failed: {len(self._errors)}; the table says why. The others are done."
            self.workspace.said.emit(failed if finished and self._errors else error, True)
        elif self.folder is not None:
            where = self._then_show.parent if self._then_show else self.folder / RESULTS
            self.workspace.say(f"The tables are in {where}.")
