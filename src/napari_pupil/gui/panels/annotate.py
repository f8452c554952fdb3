"""Mark reactions and other intervals, and exchange them."""

from operator import attrgetter
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QFileDialog, QInputDialog

from napari_pupil.analysis.edits import annotations
from napari_pupil.errors import PupilError
from napari_pupil.formats.annotations import SeveralRecordingsError, import_intervals
from napari_pupil.formats.export import export_annotations
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, choice, row
from napari_pupil.gui.panels.analyse import STRENGTH_ORDER
from napari_pupil.gui.table import Column, StretchTable, time_columns
from napari_pupil.reactions.settings import DIRECTIONS
from napari_pupil.storage.records import Interval, IntervalKind

_KINDS: dict[IntervalKind, tuple[str, ...]] = {
    "reaction": (),
    "window": (),
    "excluded": ("iris hooks", "expansion ring", "miotic drug"),
    "phase": (
        "incision",
        "capsulorhexis",
        "phacoemulsification",
        "irrigation",
        "lens implantation",
    ),
    "landmark": ("incision", "end of phaco", "lens in"),
    "blink": (),
}
_FORMATS = {"CSV (*.csv)": ".csv", "Excel (*.xlsx)": ".xlsx", "ELAN (*.eaf)": ".eaf"}


class AnnotatePanel(Panel):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.blind = QCheckBox("Blind: hide the model and other raters")
        self.reviewed = QCheckBox("I have watched the whole video")
        self.reviewed.setToolTip("With no annotations, this records that there are no reactions.")
        self.kind, self.name = choice(_KINDS), choice()
        self.name.setEditable(True)
        self.name.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.table = StretchTable(self.workspace)
        self.table.may_edit, self.table.on_edit = self.workspace.may_edit, self._edit
        self._columns = [
            *time_columns(self.workspace),
            Column(
                "Direction",
                lambda i: i.direction if i.kind == "reaction" else f"({i.kind})",
                field="direction",
                choices=("", *DIRECTIONS),
            ),
            Column(
                "Strength",
                lambda i: STRENGTH_ORDER.index(i.strength),
                STRENGTH_ORDER.__getitem__,
                "strength",
                STRENGTH_ORDER,
            ),
            Column("Unclear", lambda i: "yes" * i.unclear, field="unclear", choices=("", "yes")),
            *(
                Column(name.capitalize(), attrgetter(name), field=name)
                for name in ("name", "rater", "note")
            ),
        ]
        self.add(
            self.blind,
            row("Mark", self.kind, self.name),
            row(
                self.command("start", "Start"),
                self.command("end", "End"),
                self.command("delete", "Delete", False),
            ),
            row(*(self.command(name, name.capitalize()) for name in STRENGTH_ORDER[1:])),
            row(self.command("direction", "Direction"), self.command("unclear", "Unclear")),
        )
        self.add(self.table, stretch=1)
        self.add(
            self.reviewed,
            row(self.button("Import…", self._import), self.button("Export…", self._export)),
        )
        for box, action in (
            (self.blind, self.workspace.set_blind),
            (self.reviewed, self._set_reviewed),
        ):
            box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            box.clicked.connect(lambda on, act=action: self.workspace.attempt(lambda: act(on)))
        self.kind.currentTextChanged.connect(self._on_kind)
        self.name.currentTextChanged.connect(self._on_name)
        self.name.activated.connect(lambda: self.setFocus())
        self.workspace.listed["annotate"] = self._reactions
        self.workspace.changed.connect(self._show)
        self._on_kind()
        self._show()

    def _reactions(self) -> list[Interval]:
        return [interval for interval in self.workspace.intervals() if interval.kind == "reaction"]

    def _on_kind(self) -> None:
        names = _KINDS[self.kind.currentText()]
        self.name.clear()
        self.name.addItems(names)
        self.name.setVisible(bool(names))
        self._on_name()

    def _on_name(self) -> None:
        self.workspace.marking = self.kind.currentText(), self.name.currentText().strip()

    def _show(self) -> None:
        analysis = self.workspace.analysis
        self.blind.setChecked(self.workspace.blind)
        self.reviewed.setChecked(
            analysis is not None and self.workspace.rater in analysis.edits.reviews
        )
        self.table.rows.fill(self.workspace.intervals(), self._columns)

    def _set_reviewed(self, reviewed: bool) -> None:
        annotations.set_reviewed(self.commands.analysis, self.workspace.rater, reviewed)

    def _edit(self, interval: Interval, field: str, words: str) -> None:
        def amend() -> None:
            if field == "rater" and not words.strip():
                raise PupilError("An annotation needs a rater.")
            value = bool(words) if field == "unclear" else words.strip()
            annotations.amend(
                self.commands.analysis, interval, self.workspace.blind, **{field: value}
            )

        self.workspace.attempt(amend)

    def _import(self) -> None:
        analysis = self.commands.analysis
        kinds = "Annotations (*.csv *.tsv *.txt *.xlsx *.eaf *.pupil)"
        path, _ = QFileDialog.getOpenFileName(
            self, "Import annotations", str(analysis.path.parent), kinds
        )
        if not path:
            return
        # Rows that name no rater may well be a colleague's, so they are not given to this one.
        rater = Path(path).stem
        try:
            count = import_intervals(analysis, Path(path), rater)
        except SeveralRecordingsError as several:
            question = f"Which observation is of {analysis.name}?"
            name, chosen = QInputDialog.getItem(self, "Import", question, several.names, 0, False)
            if not chosen:
                return
            count = import_intervals(analysis, Path(path), rater, name)
        self.workspace.say(f"New intervals imported: {count}.")

    def _export(self) -> None:
        analysis = self.commands.analysis
        start = analysis.path.parent / f"{Path(analysis.name).stem}_annotations"
        name, kind = QFileDialog.getSaveFileName(
            self, "Export annotations", str(start), ";;".join(_FORMATS)
        )
        if name:
            known = Path(name).suffix.lower() in _FORMATS.values()
            path = Path(name if known else name + _FORMATS[kind])
            kept = "".join(
                f" The earlier file is kept as {p.name}."
                for p in export_annotations(analysis, path)
            )
            self.workspace.say(f"The annotations are in {path}.{kept}")
