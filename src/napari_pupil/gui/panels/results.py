"""The window with a study's results: groups, time course, the detector's score, and review."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import (
    QLabel,
    QListWidget,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSplitter,
    QTabWidget,
    QWidget,
)

from napari_pupil.errors import Progress, PupilError
from napari_pupil.export.figures.study import endpoint_figures, score_figures, time_figures
from napari_pupil.export.figures.style import Drawing, to_bytes
from napari_pupil.export.files import COHORT_REPORT
from napari_pupil.export.glossary import heading, shown
from napari_pupil.export.reports import result_words
from napari_pupil.export.results import report_study
from napari_pupil.gui.dialogs import Question, ask_choice
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.exports import ask_export, describe_export, study_folder_name
from napari_pupil.gui.panels.table import Column, StretchTable, number_column
from napari_pupil.gui.session import Session
from napari_pupil.gui.widgets import combo_box, label, row, set_items, show_file
from napari_pupil.gui.workers import wait_for
from napari_pupil.reactions import DETECTORS
from napari_pupil.study import tuning
from napari_pupil.study.cohort import Cohort
from napari_pupil.study.columns import ColumnChoices
from napari_pupil.study.results import StudyResults
from napari_pupil.study.review import account
from napari_pupil.study.section import START

_FIGURE_DPI, _WIDEST_COLUMN_PX = 200, 420
_NO_GROUPS = "To compare groups, fill in the sheet's column group, and press Analyse folder."
_NUMBERS = ("numbers: automatic", "numbers are groups", "numbers are a quantity")
_NO_MARKS = "To score the detector, annotate some of the recordings first."


def _frame_table(session: Session) -> StretchTable:
    table = StretchTable(session, lambda _: None)
    table.current = lambda: None
    table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    return table


def _fill(table: StretchTable, frame: pd.DataFrame) -> None:
    """Show a data frame, in its own order until a heading is clicked."""
    frame = result_words.without_empty_columns(frame).map(shown)
    cells = frame.to_numpy(object)
    columns = [
        Column(heading(name), cells[:, n].__getitem__) for n, name in enumerate(frame.columns)
    ]
    table.rows.fill(range(len(frame)), [number_column("", lambda n: n + 1, str), *columns])
    table.resizeColumnsToContents()
    for number in range(table.rows.columnCount()):  # A longer text is whole in its tooltip.
        table.setColumnWidth(number, min(table.columnWidth(number), _WIDEST_COLUMN_PX))


class _Picture(QLabel):
    """Shows a figure as large as fits."""

    def __init__(self) -> None:
        super().__init__(alignment=Qt.AlignmentFlag.AlignCenter)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.full = QPixmap()

    def resizeEvent(self, _event: object = None) -> None:
        size = (self.size() * self.devicePixelRatio()).boundedTo(self.full.size())
        how = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        fitted = self.full if self.full.isNull() else self.full.scaled(size, *how)
        fitted.setDevicePixelRatio(self.devicePixelRatio())
        self.setPixmap(fitted)


class _Topic(Panel):
    """A list of figures beside the chosen one, above a table."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.names, self.picture, self.caption = QListWidget(maximumWidth=230), _Picture(), label()
        self.table = _frame_table(session)
        self._drawings: list[Drawing] = []
        self._hint = ""
        halves = QSplitter(Qt.Orientation.Vertical)
        halves.addWidget(figures := Panel(session, margin=0))
        halves.addWidget(self.table)
        halves.setSizes([320, 220])
        figures.add(row(self.names, self.picture), stretch=1)
        figures.add(self.caption)
        self.add(halves)
        self.names.currentRowChanged.connect(lambda: self._draw())

    def show_results(self, drawings: Mapping[str, Drawing], table: pd.DataFrame, hint: str) -> None:
        self._drawings = list(drawings.values())
        self.names.clear()
        self.names.addItems([heading(name) for name in drawings])
        self.picture.clear()
        self.caption.setText(hint)
        self._hint = hint
        self.table.setVisible(not table.empty)
        _fill(self.table, table)
        if self.isVisible():
            self.names.setCurrentRow(0)

    def showEvent(self, _event: object) -> None:
        self.names.setCurrentRow(max(self.names.currentRow(), 0))

    def _draw(self) -> None:
        if self.names.currentRow() >= 0:
            drawing = self._drawings[self.names.currentRow()]
            self.picture.full.loadFromData(to_bytes(drawing.draw(), "png", _FIGURE_DPI))
            self.picture.resizeEvent()
            self.caption.setText(f"{drawing.caption} {self._hint}")


class ResultsWindow(Panel):
    """Shows what `report` writes, and lets the detector be tuned."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(session, margin=8)
        self.setParent(parent, Qt.WindowType.Window)
        self.resize(1080, 660)
        self.account, self.message, self.by = label(), label(), combo_box()
        self.patient, self.adjust_for, self.numbers = (
            combo_box(),
            QPushButton(),
            combo_box(_NUMBERS),
        )
        self.adjust_for.setMenu(QMenu(self))
        self.groups, self.time, self.scores = _Topic(session), _Topic(session), _Topic(session)
        self.review, self.tabs = _frame_table(session), QTabWidget()
        pages = self.groups, self.time, self.scores, self.review
        titles = "Do the groups differ?", "When does it happen?", "How good is the detector?"
        for page, title in zip(pages, (*titles, "Which rows can I trust?"), strict=True):
            self.tabs.addTab(page, title)
        tip = "Search for the settings that fit the raters' annotations best"
        tune = self.button("Tune the detector…", self._tune, tip)
        save = self.button("Save the report, tables and figures…", self._save)
        self.add(self.account)
        self.add(self.tabs, stretch=1)
        self.add(
            row(
                "Compare by",
                self.by,
                self.numbers,
                "Adjust for",
                self.adjust_for,
                "Patient",
                self.patient,
            )
        )
        self.add(row(tune, save), self.message)
        for box in (self.by, self.numbers, self.patient):
            box.activated.connect(lambda: self.session.perform(self.refresh))
        self.adjust_for.menu().triggered.connect(lambda: self.session.perform(self.refresh))
        self.session.message_posted.connect(self.message.setText)
        self.session.changed.connect(self._hide_if_blind)

    def _hide_if_blind(self) -> None:
        if self.session.visible.hides_model:
            self.hide()

    def refresh(self) -> None:
        """Read the study as it is now, and show its results."""
        self.session.visible.require_all()
        folder, cohort = self.session.require_study(), self.session.read_study()
        self.results = results = StudyResults(cohort, self._offer_columns(cohort))
        wait_for("Computing the results", lambda _: results.tables())
        self.setWindowTitle(f"Results of {folder.name}")
        self.account.setText(
            " ".join([account(results.cohort), *results.column_notes, *cohort.warnings()])
        )
        rows = [
            row
            for section in results.sections
            for row in result_words.readable_differences(results, section).to_dict("records")
        ]
        hint = "" if rows else _NO_GROUPS
        self.groups.show_results(endpoint_figures(results), pd.DataFrame(rows), hint)
        self.time.show_results(time_figures(results), pd.DataFrame(), "")
        scores = result_words.readable_scores(results)
        self.scores.show_results(score_figures(results), scores, _NO_MARKS if scores.empty else "")
        _fill(self.review, result_words.readable_review(results))

    def _offer_columns(self, cohort: Cohort) -> ColumnChoices:
        """List the study's columns in the controls, and return what is chosen there."""
        sections = StudyResults(cohort).sections
        usual = [name for section in sections for name in section.group_columns]
        varied = [n for s in sections for n, c in s.columns.items() if len(c.levels.names) > 1]
        names = sorted(dict.fromkeys([*usual, *varied]), key=lambda name: name != "group")
        set_items(self.patient, ["", *names], self.patient.currentText())
        names = [name for name in names if name != "study_id"]
        set_items(self.by, names if "group" in usual else ["", *names], self.by.currentText())
        by, kind = self.by.currentText(), self.numbers.currentIndex()
        names = [name for name in names if name != by]
        if any(section.covariates(START) for section in sections):
            names.insert(0, START)
        menu = self.adjust_for.menu()
        ticked = [a.data() for a in menu.actions() if a.isChecked() and a.data() in names]
        if names != [action.data() for action in menu.actions()]:
            menu.clear()
            for name in names:
                action = menu.addAction(name.replace("&", "&&"))
                action.setData(name)
                action.setCheckable(True)
                action.setChecked(name in ticked)
        self.adjust_for.setText(", ".join(ticked) or "nothing")
        as_groups, as_quantity = ([by] if by and kind == place else [] for place in (1, 2))
        return ColumnChoices(by or None, ticked, self.patient.currentText(), as_groups, as_quantity)

    def _save(self) -> None:
        session, choices = self.session, self.results.choices
        _, parent, sharing = ask_export(["The report, tables and figures"], session.require_study())
        page, options = (
            parent / study_folder_name(sharing) / COHORT_REPORT,
            session.endpoint_options,
        )
        write = partial(report_study, session.read_study(), page, options, sharing, choices, False)
        _, done = wait_for("Saving the results", write)
        show_file(page)
        session.show_outcome(describe_export(page.parent, done.renamed), [])

    def _tune(self) -> None:
        cohort = self.session.read_study()
        raters = list(dict.fromkeys(self.results.detector_scores["truth"]))
        names = dict.fromkeys(self.results.detector_scores["detector"])
        choices = [
            (d, r) for r in raters for n in names if (d := DETECTORS.get(n)) and d.tuning_grid
        ]
        if not choices:
            raise PupilError(_NO_MARKS if not raters else "This exam's detector cannot be tuned.")
        titles = [f"{d.title}, against the reactions of {rater}" for d, rater in choices]
        text = "Nothing changes until you apply the result."
        detector, rater = choices[ask_choice("Tune", text, titles, "Search")]

        def search(progress: Progress) -> tuple[int, tuning.Tuning]:
            cases, _ = tuning.collect_cases(cohort, rater, detector, progress)
            return len(cases), tuning.tune(cases, detector, detector.match_rule, progress)

        count, result = wait_for("Searching", search)
        _fill(table := _frame_table(self.session), result.scores().reset_index(names="figure"))
        table.setMinimumHeight(270)
        text = f"The best settings on {count} recordings: {result.describe_best()}. "
        text += "Report the score with each video left out, which is what to expect on new ones."
        Question("Tune", text, ["Apply to the whole study"], table).ask()
        errors = wait_for("Applying", partial(tuning.apply_tuning, cohort, result.best))
        self.session.study_changed.emit()
        self.refresh()
        self.session.show_outcome("" if errors else f"Applied: {result.describe_best()}.", errors)
