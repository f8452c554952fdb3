"""Show two copies of an analysis side by side, and store what the user chooses."""

from collections.abc import Collection

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QPushButton, QTableWidget, QTableWidgetItem

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.differences import describe_differences, describe_file
from napari_pupil.analysis.edits import other_files
from napari_pupil.gui.dialogs import Question
from napari_pupil.gui.widgets import row
from napari_pupil.gui.workers import wait_for
from napari_pupil.storage.backups import Backup
from napari_pupil.storage.copies import Copies
from napari_pupil.storage.merging import Comparison, Difference

_CHECKED, _UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class DifferenceTable(QTableWidget):
    """A row for each difference, in which one of the two versions is to be ticked."""

    def __init__(self, comparison: Comparison, other: str) -> None:
        super().__init__(len(comparison.differences), 2, minimumWidth=720, minimumHeight=300)
        self._differences = comparison.differences
        self.setHorizontalHeaderLabels(["This analysis", other])
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for index, texts in enumerate(describe_differences(comparison)):
            for column, text in enumerate(texts):
                self.setItem(index, column, cell := QTableWidgetItem(text))
                cell.setFlags(Qt.ItemFlag.ItemIsEnabled)
                cell.setCheckState(_UNCHECKED)
        self.cellClicked.connect(self.tick)

    def tick(self, index: int, column: int) -> None:
        """Choose one side of a difference."""
        for side in (0, 1):
            self.item(index, side).setCheckState(_CHECKED if side == column else _UNCHECKED)

    def tick_all(self, column: int) -> None:
        for index in range(self.rowCount()):
            self.tick(index, column)

    def ticked(self, column: int) -> list[Difference]:
        """List the differences in which one side is ticked."""
        rows = enumerate(self._differences)
        return [found for i, found in rows if self.item(i, column).checkState() == _CHECKED]

    def is_complete(self) -> bool:
        return len(self.ticked(0)) + len(self.ticked(1)) == self.rowCount()


def ask_differences(
    comparison: Comparison, other: str, taken: Collection[Difference] | None = None
) -> list[Difference]:
    """Let the user choose. To start with, `taken` are ticked, or else the later versions.

    Of two versions that do not say which is later, neither is ticked.
    """
    table, proposed = (
        DifferenceTable(comparison, other),
        set(comparison.suggested if taken is None else taken),
    )
    for index, found in enumerate(comparison.differences):
        if taken is not None or found.later or not (found.here and found.there):
            table.tick(index, int(found in proposed))
    buttons = [
        QPushButton(text, autoDefault=False, clicked=lambda *_, side=column: table.tick_all(side))
        for column, text in enumerate(("Tick all on the left", "Tick all on the right"))
    ]
    left, right = (describe_file(each.path) for each in (comparison.here, comparison.there))
    text = (
        "Two copies of this analysis differ. Click the version to keep in each row. The file on "
        f"the right is not changed.\n\nLeft: {left}\nRight: {right}"
    )
    question = Question("Differences", text, ["Keep what is ticked"], table, row(*buttons))
    question.buttons[0].setEnabled(table.is_complete())
    table.itemChanged.connect(lambda _: question.buttons[0].setEnabled(table.is_complete()))
    question.ask()
    return table.ticked(1)


def settle_copies(copies: Copies) -> None:
    """Ask about each copy that was changed apart from the others, until one is the analysis."""
    if comparison := wait_for("Comparing", lambda _: copies.disagreement()):
        take = ask_differences(comparison, "The other copy")
        wait_for("Merging", lambda _: copies.settle(comparison, take))
        settle_copies(copies)


def merge_copy(analysis: Analysis, other: Copies) -> int:
    """Merge another file as the user chooses, and return how many records were taken."""
    comparison = other_files.compare(analysis.file, wait_for("Reading", lambda _: other.read()))
    take = [] if comparison.is_ahead else ask_differences(comparison, "The other copy")
    return other_files.merge(analysis.file, comparison, take)


def restore_backup(analysis: Analysis, backup: Backup) -> int:
    """Restore a backup as the user chooses, and return how many records were taken."""
    comparison = other_files.compare(analysis.file, backup.contents)
    if not comparison.differences:
        return 0
    title = f"The backup of {backup.saved_at:%Y-%m-%d %H:%M}"
    take = ask_differences(comparison, title, set(other_files.lost_since(comparison)))
    return other_files.merge(analysis.file, comparison, take, label="restoring of a backup")
