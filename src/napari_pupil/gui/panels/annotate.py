"""The Annotate tab: mark reactions and other intervals, or import them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QFormLayout, QLineEdit, QPlainTextEdit, QScrollArea, QWidget

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.edits import annotations
from napari_pupil.analysis.edits.importing import ImportPreview, import_annotations, preview_import
from napari_pupil.export import colours
from napari_pupil.formats.annotations.boris import OffsetNeededError
from napari_pupil.formats.annotations.labels import MEANINGS, load_labels, save_labels
from napari_pupil.formats.annotations.selection import ChooseObservationError
from napari_pupil.gui.annotator import Annotator
from napari_pupil.gui.dialogs import (
    Question,
    ask_choice,
    ask_file,
    ask_form,
    build_form,
    check_rater,
)
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.table import Column, StretchTable, time_columns
from napari_pupil.gui.preferences import prefer
from napari_pupil.gui.session import Session
from napari_pupil.gui.widgets import (
    BLIND,
    STRENGTH,
    combo_box,
    describe_mark,
    guard_inputs,
    label,
    row,
    set_items,
    tooltip,
)
from napari_pupil.gui.workers import wait_for
from napari_pupil.reactions import DIRECTIONS, STRENGTHS
from napari_pupil.storage.records import Interval, IntervalKind
from napari_pupil.study.phases import USUAL_PHASES, read_phases, write_phases

# Each kind of mark, and the names that are offered for it.
_KINDS: dict[IntervalKind, tuple[str, ...]] = {
    "reaction": (),
    "window": (),
    "excluded": ("iris hooks", "expansion ring", "miotic drug"),
    "phase": USUAL_PHASES,
    "landmark": ("incision", "end of phaco", "lens in"),
    "blink": (),
}
_KINDS_TIP = (
    "A window is the part of the video that counts, and an excluded stretch does not count. "
    "A phase is a stage of the operation, and a landmark is a moment in it."
)
_STRENGTHS = ("", *STRENGTHS)
_FILES = "Annotations (*.csv *.tsv *.txt *.xlsx *.eaf *.pupil)"
_UNMAPPED = "Choose its meaning…"


class AnnotatePanel(Panel):
    """Lists the visible marks in a table that can be edited."""

    def __init__(self, session: Session, annotator: Annotator) -> None:
        super().__init__(session)
        self._annotator = annotator
        title = "Blind: hide the model and other raters"
        self.blind_box = self.check_box(title, self._set_blind, BLIND)
        tip = "With no marks, this records that there are no reactions."
        self.reviewed = self.check_box("I have watched the whole video", self._set_reviewed, tip)
        self.kind, self.name = combo_box(_KINDS), combo_box()
        self.name.setEditable(True)
        self.name.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.table = StretchTable(self.session)
        self.table.may_edit = lambda mark: self.session.visible.may_edit(mark)
        self.table.on_edit = self._edit
        rater, name, note = (
            Column(field.capitalize(), partial(self._text, field), field=field)
            for field in ("rater", "name", "note")
        )
        self._columns = [
            *time_columns(self.session),
            Column("Mark", _direction, field="direction", choices=("", *DIRECTIONS)),
            Column("Strength", lambda m: m.strength, _rank, "strength", _STRENGTHS, STRENGTH),
            Column(
                "?",
                lambda m: "yes" * m.unclear,
                field="unclear",
                choices=("", "yes"),
                tip="Unclear",
            ),
            rater,
            note,
            name,
        ]
        self.filter = QLineEdit(clearButtonEnabled=True, focusPolicy=Qt.FocusPolicy.ClickFocus)
        self.filter.setPlaceholderText("Filter, such as: weak")
        self.filter.textChanged.connect(self.table.rows.filter)
        self.filter.returnPressed.connect(self.setFocus)
        self.unfinished = label()
        self.unfinished.setStyleSheet(f"color: {colours.ERROR}")
        self.kind.setToolTip(tooltip(_KINDS_TIP))
        command = self.command
        phase = command("phase", "Next phase")
        importing = self.button("Import…", partial(_import_file, session))
        self.add(
            self.blind_box,
            row("Mark", self.kind, self.name),
            row(command("start", "Start"), command("end", "End"), command("delete", "Delete")),
            row(*(command(name, name.capitalize()) for name in (*DIRECTIONS, "unclear"))),
            row(*(command(strength, strength.capitalize(), STRENGTH) for strength in STRENGTHS)),
            row(self.filter, phase, self.button("Phases…", self._edit_phases), growing=self.filter),
        )
        self.add(self.table, stretch=1)
        self.add(self.unfinished, row(self.reviewed, importing, growing=self.reviewed))
        self.kind.currentTextChanged.connect(lambda: session.attempt(self._on_kind))
        self.name.currentTextChanged.connect(self._on_name)
        self.name.activated.connect(lambda: self.setFocus())
        self.session.stretches_by_tab["annotate"] = self._filtered_reactions
        self.session.changed.connect(self._show)
        self._on_kind()
        self._show()

    def _text(self, field: str, mark: Interval) -> str:
        return self.session.visible.text(mark, field)

    def _reactions(self) -> list[Interval]:
        return [mark for mark in self.session.visible.intervals() if mark.kind == "reaction"]

    def _filtered_reactions(self) -> list[Interval]:
        """List the reactions that pass the filter, in order of time."""
        shown = set(self.table.rows.items)
        return [mark for mark in self._reactions() if mark in shown]

    def _on_kind(self) -> None:
        names: Sequence[str] = _KINDS[self.kind.currentText()]
        if self.kind.currentText() == "phase" and self.session.analysis is not None:
            names = read_phases(self._annotator.phases_file())
        set_items(self.name, names, next(iter(names), ""))
        self.name.setVisible(bool(names))
        self._on_name()

    def _edit_phases(self) -> None:
        path = self._annotator.phases_file()
        lines = QPlainTextEdit("\n".join(read_phases(path)))
        text = f"Write one phase on each line, in order. The list is for all of {path.parent}."
        Question("Phases", text, ["Keep this list"], lines).ask()
        write_phases(path, lines.toPlainText().splitlines())
        self._on_kind()

    def _on_name(self) -> None:
        self._annotator.kind = self.kind.currentText()
        self._annotator.name = self.name.currentText().strip()

    def _show(self) -> None:
        analysis, visible = self.session.analysis, self.session.visible
        self.blind_box.setChecked(visible.hides_model)
        review = analysis.edits.reviews.get(visible.rater) if analysis else None
        self.reviewed.setChecked(review is not None and not review.prompted)
        self.table.rows.fill(visible.intervals(), self._columns)
        count = sum(not m.direction and m.rater == visible.rater for m in self._reactions())
        self.unfinished.setText(f"{count} unfinished: no direction")
        self.unfinished.setVisible(count > 0)

    def _set_blind(self, blind: bool) -> None:
        self.session.set_blind(blind)
        prefer(blind=blind)

    def _set_reviewed(self, reviewed: bool) -> None:
        session = self.session
        analysis, blind = session.require_analysis(), session.visible.origin == "blind"
        annotations.set_reviewed(analysis, session.require_rater(), reviewed, blind)

    def _edit(self, mark: Interval, field: str, text: str) -> None:
        parse = {"unclear": bool, "rater": check_rater}.get(field, str.strip)
        self._annotator.amend(mark, **{field: parse(text)})


def _direction(mark: Interval) -> str:
    return (mark.direction or "unfinished") if mark.kind == "reaction" else describe_mark(mark)


def _rank(mark: Interval) -> int:
    return _STRENGTHS.index(mark.strength)


class _Offset(BaseModel, allow_inf_nan=False):
    time_offset_s: float = Field(default=0, ge=-1e10, le=1e10, title="Time offset (s)")


def _preview(session: Session, analysis: Analysis, path: Path, **answers: Any) -> "ImportDialog":
    """Read a file for the preview, asking for whatever it does not say."""
    try:
        return ImportDialog(session, analysis, path, answers)
    except OffsetNeededError as error:
        text = f"{path.name}: {error.cause}. At which of its times does the video start?"
        answers |= ask_form("Import", text, "Preview", build_form(_Offset))
    except ChooseObservationError as error:
        text = f"{path.name}: {error.cause}. Which of these belongs to {analysis.name}?"
        index = ask_choice("Import", text, error.names, "Preview this one")
        answers["observation"] = error.names[index]
    return _preview(session, analysis, path, **answers)


def _import_file(session: Session) -> None:
    """Ask for a file of annotations, preview it and import it."""
    analysis, _ = session.begin_edit()
    path = ask_file("Import annotations", analysis.path.parent, _FILES)
    dialog = _preview(session, analysis, path)
    dialog.question.ask()
    if dialog.preview.needs_rater:
        check_rater(dialog.rater.text())
    count = import_annotations(analysis.file, path, **dialog.options())
    if dialog.chosen:
        save_labels(dialog.chosen)
    session.show_message(f"New marks imported: {count}.")


class ImportDialog:
    """Previews an import, and asks whose marks they are and what each label means."""

    def __init__(
        self, session: Session, analysis: Analysis, path: Path, answers: dict[str, Any]
    ) -> None:
        self._session, self._answers = session, answers
        self._read_file = partial(preview_import, analysis.file.snapshot(), path)
        self._remembered = load_labels()
        self.chosen: dict[str, str] = {}
        self.rater = QLineEdit(placeholderText="The file does not say", objectName="rater")
        self.preview = self._read()
        self._whose = row("Whose marks are these?", self.rater)
        self._boxes: dict[str, QComboBox] = {}
        self._labels = QScrollArea(widgetResizable=True, minimumHeight=100)
        self._labels.setWidget(QWidget())
        QFormLayout(self._labels.widget())
        self.table, self.notes = StretchTable(session, lambda _: None), label()
        self.table.setMinimumHeight(170)
        self._columns = [
            *time_columns(session),
            Column("Mark", describe_mark),
            Column("Rater", lambda mark: mark.rater or self.rater.text()),
        ]
        text = f"These marks will be imported from {path.name}."
        content = self.table, self.notes, self._labels, self._whose
        self.question = Question("Import", text, ["Import"], *content)
        self.rater.textChanged.connect(lambda: self._show(self.preview))
        self._show(self.preview)

    def options(self) -> dict[str, Any]:
        """Return the keywords for `import_annotations`."""
        rater, labels = " ".join(self.rater.text().split()), self._remembered | self.chosen
        return {"rater": rater or None, "labels": labels, **self._answers}

    def _read(self) -> ImportPreview:
        options = self.options() | {"rater": None}
        return wait_for("Reading the file", lambda _: self._read_file(**options))

    def _show(self, preview: ImportPreview) -> None:
        self.preview = preview
        for text in sorted({*preview.unknown_labels, *preview.mapped_labels} - set(self._boxes)):
            self._add_label(text, preview.mapped_labels.get(text))
        self._labels.setVisible(bool(self._boxes))
        self._whose.setVisible(preview.needs_rater)
        self.table.rows.fill(preview.intervals, self._columns)
        notes = list(preview.messages)
        if preview.unknown_labels:
            notes.append("Choose what each label below means. Your choices are remembered.")
        self.notes.setText("\n".join(notes))
        named = not preview.needs_rater or bool(self.rater.text().strip())
        self.question.buttons[0].setEnabled(named and not preview.unknown_labels)

    def _add_label(self, text: str, meaning: str | None) -> None:
        self._boxes[text] = box = combo_box(dict.fromkeys([meaning or _UNMAPPED, *MEANINGS]))
        box.setObjectName(text)
        guard_inputs(box)
        box.textActivated.connect(partial(self._on_meaning, text))
        name = label(text)
        name.setMinimumWidth(190)
        self._labels.widget().layout().addRow(name, box)

    def _on_meaning(self, text: str, meaning: str) -> None:
        if meaning != _UNMAPPED:
            self.chosen[text] = meaning
            self._session.attempt(lambda: self._show(self._read()))
        self._boxes[text].setCurrentText(self.chosen.get(text, _UNMAPPED))
