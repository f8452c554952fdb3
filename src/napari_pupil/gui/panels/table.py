"""A sortable table of stretches, which shares its selection with the plot."""

import html
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, QTimer
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QStyledItemDelegate, QTableView, QWidget

from napari_pupil.gui.session import Session, Stretch
from napari_pupil.gui.widgets import format_time, guard_inputs, tooltip

_Role = Qt.ItemDataRole


@dataclass(frozen=True)
class Column:
    """How a table gets, sorts, shows and edits one value of each row."""

    title: str
    text: Callable[[Any], str]
    key: Callable[[Any], Any] | None = None
    """What the column sorts by, if not by its text."""
    field: str = ""
    """The field that an edit changes, if it can be edited."""
    choices: Sequence[str] = ()
    tip: str = ""


def number_column(
    title: str, value: Callable[[Any], float], write: Callable[[float], str], **options: Any
) -> Column:
    """Make a column of numbers, in which NaN is an empty cell that sorts first."""
    return Column(
        title,
        lambda item: "" if math.isnan(number := value(item)) else write(number),
        lambda item: -math.inf if math.isnan(number := value(item)) else number,
        **options,
    )


def time_columns(session: Session) -> list[Column]:
    """Make the columns for a stretch's start and length."""

    def time(frame: int) -> float:
        return float(session.analysis.times[frame]) if session.analysis else 0.0

    def length(stretch: Stretch) -> float:
        return time(stretch.end_frame) - time(stretch.start_frame)

    return [
        number_column("Start", lambda stretch: time(stretch.start_frame), format_time),
        number_column("s", length, "{:.1f}".format, tip="Length in seconds"),
    ]


class _Rows(QAbstractTableModel):
    def __init__(self, table: "StretchTable") -> None:
        super().__init__(table)
        self._table = table
        self.columns: Sequence[Column] = ()
        self.items: list[Any] = []
        self.cells: list[list[str]] = []
        self._order = 0, False
        self._unfiltered: Sequence[Any] = ()
        self._words: list[str] = []

    def fill(self, items: Sequence[Any], columns: Sequence[Column]) -> None:
        self._unfiltered, (number, descending) = items, self._order
        if columns:
            column = columns[min(number, len(columns) - 1)]
            items = sorted(items, key=column.key or column.text, reverse=descending)
        rows = [(item, [column.text(item) for column in columns]) for item in items]
        rows = [row for row in rows if all(w in " ".join(row[1]).casefold() for w in self._words)]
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

    def rowCount(self, _parent: Any = None) -> int:
        return len(self.items)

    def columnCount(self, _parent: Any = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Any, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        column = self.columns[section]
        texts = {_Role.DisplayRole: column.title, _Role.ToolTipRole: tooltip(column.tip) or None}
        return texts.get(role)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role not in (_Role.DisplayRole, _Role.EditRole, _Role.ToolTipRole):
            return None
        text = self.cells[index.row()][index.column()]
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
        QTimer.singleShot(0, lambda: self._table.edit_item(item, field, value))
        return True


class _Editors(QStyledItemDelegate):
    def createEditor(self, parent: QWidget, option: Any, index: QModelIndex) -> QWidget:
        choices = index.model().columns[index.column()].choices
        if not choices:
            return super().createEditor(parent, option, index)
        box = QComboBox(parent)
        box.addItems(choices)
        guard_inputs(box)
        box.activated.connect(lambda: (self.commitData.emit(box), self.closeEditor.emit(box)))
        return box


class StretchTable(QTableView):
    """A click on a row selects its stretch, or calls `choose` if the rows are something else."""

    def __init__(self, session: Session, choose: Callable[[Any], None] | None = None) -> None:
        super().__init__()
        self._session, self._choose = session, choose or session.select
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

    def edit_item(self, item: Any, field: str, text: str) -> None:
        self._session.perform(self.on_edit, item, field, text)

    def sizeHint(self) -> QSize:
        """Ask for little, so that the table pushes no button out of view."""
        return QSize(200, 70)

    def _after_filling(self) -> None:
        metrics = self.fontMetrics()
        for number, column in enumerate(self.rows.columns):
            # The headings are bold, which is up to a fifth wider.
            widths = [1.2 * metrics.horizontalAdvance(line) for line in column.title.split("\n")]
            widths += map(metrics.horizontalAdvance, {cells[number] for cells in self.rows.cells})
            self.setColumnWidth(number, min(round(max(widths)) + 11, 160))
        self.follow_selection()

    def follow_selection(self) -> None:
        selection = self.current()
        if selection not in self.rows.items:
            self.clearSelection()
        elif not self.selectionModel().isRowSelected(row := self.rows.items.index(selection)):
            # Selecting a row again would scroll it sideways in the middle of a double click.
            self.selectRow(row)

    def keyPressEvent(self, event: Any) -> None:
        """Move the selection with Up and Down, and leave every other key to the viewer."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down) and self.rows.items:
            super().keyPressEvent(event)
            self._choose(self.rows.items[self.currentIndex().row()])
        else:
            event.ignore()
