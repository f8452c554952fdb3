"""A sortable table of stretches, which shares its selection with the plot."""

import html
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, QTimer
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QStyledItemDelegate, QTableView, QWidget

from napari_pupil.gui.session import Session
from napari_pupil.gui.terms import STRENGTH
from napari_pupil.gui.widgets import format_time, let_wheel_scroll, tooltip
from napari_pupil.reactions import STRENGTHS

_Role = Qt.ItemDataRole


@dataclass(frozen=True)
class Column:
    """How a table gets, sorts, shows and edits one value of each row."""

    title: str
    value: Callable[[Any], Any]
    """What the column sorts by."""
    shown: Callable[[Any], str] = str
    field: str = ""
    """The field that an edit changes, if it can be edited."""
    choices: Sequence[str] = ()
    tip: str = ""


def time_columns(session: Session) -> list[Column]:
    """Make the columns for a stretch's start and length."""

    def time(frame: int) -> float:
        return float(session.analysis.times[frame]) if session.analysis else 0.0

    return [
        Column("Start", lambda s: time(s.start_frame), format_time),
        Column(
            "s",
            lambda s: time(s.end_frame) - time(s.start_frame),
            "{:.1f}".format,
            tip="Length in seconds",
        ),
    ]


def strength_column(field: str = "") -> Column:
    """Make a column that sorts from weak to strong."""
    order = ("", *STRENGTHS)
    return Column(
        "Strength", lambda s: order.index(s.strength), order.__getitem__, field, order, STRENGTH
    )


def number_column(
    title: str, value: Callable[[Any], float], shown: Callable[[float], str], tip: str = ""
) -> Column:
    """Make a column of numbers, in which NaN is an empty cell that sorts first."""
    return Column(
        title,
        lambda item: -math.inf if math.isnan(value(item)) else value(item),
        lambda number: "" if math.isinf(number) else shown(number),
        tip=tip,
    )


class _Rows(QAbstractTableModel):
    def __init__(self, table: "StretchTable") -> None:
        super().__init__(table)
        self._table = table
        self.columns: Sequence[Column] = ()
        self.items: list[Any] = []
        self.cells: list[list[Any]] = []
        self._order = 0, False
        self._unfiltered: Sequence[Any] = ()
        self._words: list[str] = []

    def fill(self, items: Sequence[Any], columns: Sequence[Column]) -> None:
        column, descending = self._order
        rows = [(item, [c.value(item) for c in columns]) for item in items]
        self._unfiltered = items
        rows = [row for row in rows if not self._words or self._matches(row[1], columns)]
        rows.sort(key=lambda row: row[1][min(column, len(columns) - 1)], reverse=descending)
        items, cells = [row[0] for row in rows], [row[1] for row in rows]
        # A reset would close an editor that is being typed in.
        if (items, cells, columns) != (self.items, self.cells, self.columns):
            self.beginResetModel()
            self.items, self.cells, self.columns = items, cells, columns
            self.endResetModel()

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self._order = max(column, 0), order == Qt.SortOrder.DescendingOrder
        self.fill(self._unfiltered, self.columns)

    def filter(self, text: str) -> None:
        """Show only the rows that have each of these words in some cell."""
        self._words = text.casefold().split()
        self.fill(self._unfiltered, self.columns)

    def _matches(self, cells: Sequence[Any], columns: Sequence[Column]) -> bool:
        shown = (column.shown(cell) for column, cell in zip(columns, cells, strict=True))
        text = " ".join(shown).casefold()
        return all(word in text for word in self._words)

    def rowCount(self, _parent: Any = None) -> int:
        return len(self.items)

    def columnCount(self, _parent: Any = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Any, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        column = self.columns[section]
        return {
            _Role.DisplayRole: column.title,
            _Role.ToolTipRole: tooltip(column.tip) or None,
        }.get(role)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role not in (_Role.DisplayRole, _Role.EditRole, _Role.ToolTipRole):
            return None
        text = self.columns[index.column()].shown(self.cells[index.row()][index.column()])
        if role == _Role.ToolTipRole:
            return f"<p>{html.escape(text)}</p>" if len(text) > 20 else None
        return text

    def flags(self, index: QModelIndex) -> Any:
        if self.columns[index.column()].field and self._table.may_edit(self.items[index.row()]):
            return super().flags(index) | Qt.ItemFlag.ItemIsEditable
        return super().flags(index)

    def setData(self, index: QModelIndex, value: Any, _role: int = _Role.EditRole) -> bool:
        item, field = self.items[index.row()], self.columns[index.column()].field
        # The edit refills this model, which must wait until the editor has closed.
        QTimer.singleShot(0, lambda: self._table.on_edit(item, field, value))
        return True


class _Editors(QStyledItemDelegate):
    def createEditor(self, parent: QWidget, option: Any, index: QModelIndex) -> QWidget:
        choices = index.model().columns[index.column()].choices
        if not choices:
            return super().createEditor(parent, option, index)
        box = QComboBox(parent)
        box.addItems(choices)
        let_wheel_scroll(box)
        box.activated.connect(lambda: (self.commitData.emit(box), self.closeEditor.emit(box)))
        return box


class StretchTable(QTableView):
    """A click on a row selects its stretch, or calls `choose` if the rows are something else."""

    def __init__(self, session: Session, choose: Callable[[Any], None] | None = None) -> None:
        super().__init__()
        self._choose = choose or session.select
        self.current: Callable[[], Any] = lambda: session.selection
        self.may_edit: Callable[[Any], bool] = lambda _: False
        self.on_edit: Callable[[Any, str, str], object] = lambda *_: None
        self.rows = _Rows(self)
        self.setModel(self.rows)
        self.setItemDelegate(_Editors(self))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setMinimumSectionSize(20)
        self.horizontalHeader().setStretchLastSection(True)
        self.setStyleSheet("QHeaderView::section { padding: 1px 3px; }")
        self.setSortingEnabled(True)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.setMinimumHeight(70)
        self.clicked.connect(lambda index: self._choose(self.rows.items[index.row()]))
        self.rows.modelReset.connect(self._after_filling)
        session.selection_changed.connect(self.follow_selection)

    def sizeHint(self) -> QSize:
        """Ask for little, so that the table pushes no button out of view."""
        return QSize(200, 70)

    def _after_filling(self) -> None:
        metrics = self.fontMetrics()
        for number, column in enumerate(self.rows.columns):
            text = {column.shown(cells[number]) for cells in self.rows.cells}
            text |= set(column.title.split("\n"))
            self.setColumnWidth(number, min(max(map(metrics.horizontalAdvance, text)) + 14, 160))
        self.follow_selection()

    def follow_selection(self) -> None:
        selection = self.current()
        if selection in self.rows.items:
            self.selectRow(self.rows.items.index(selection))
        else:
            self.clearSelection()

    def keyPressEvent(self, event: Any) -> None:
        """Move the selection with Up and Down, and leave every other key to the viewer."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down) and self.rows.items:
            super().keyPressEvent(event)
            self._choose(self.rows.items[self.currentIndex().row()])
        else:
            event.ignore()
