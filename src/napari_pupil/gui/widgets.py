"""Small Qt pieces, and the tooltips that several panels share."""

import html
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import napari
from napari.qt import get_current_stylesheet, get_stylesheet
from qtpy.QtCore import QEvent, QObject, Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from napari_pupil.exams.candidates import Candidate
from napari_pupil.export import colours

# Explanations of the technical terms.
LIMBUS = "the limbus, which is the border between the iris and the white of the eye"
RATIO = f"Pupil / limbus is the pupil's diameter over that of {LIMBUS}. Zooming does not change it."
CONFIDENCE = "Confidence, from 0 to 1, falls as the edges blur, are hidden or leave the picture."
STRENGTH = "Weak, medium and strong grade the change in pupil / limbus."
VERDICT = "An accepted detection becomes your annotation. A rejected one no longer counts."
BLIND = "Hides the model's results and other raters' marks, and records that with each of yours."
M_MODE = (
    "M-mode: a level line through the pupil in each frame, side by side over time. The measured "
    "edges should follow the edges in it."
)


def format_time(seconds: float, decimals: int = 1) -> str:
    """Format a time as minutes and seconds, such as 1:05.2."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    return f"{minutes:.0f}:{rest:0{decimals + 3 if decimals else 2}.{decimals}f}"


def describe_mark(mark: Any) -> str:
    """Describe a mark or a detection, for example as "Weak constriction (unclear)"."""
    if (kind := getattr(mark, "kind", "reaction")) != "reaction":
        return f"{kind.capitalize()}: {mark.name}".removesuffix(": ")
    if isinstance(mark, Candidate):
        return f"Possible {mark.direction}"
    text = f"{mark.strength} {mark.direction or 'reaction'}".strip().capitalize()
    return f"{text} (unclear)" if mark.unclear else text


def show_file(path: Path) -> None:
    """Open a file in the program that the system has for it."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))


def tooltip(text: str) -> str:
    """Make plain text into a tooltip, which wraps if it is long."""
    return f"<p>{html.escape(text)}</p>" if len(text) > 60 else text


def toggle_button(button: QPushButton) -> QPushButton:
    """Make a button one that looks pressed while its tool or view is on."""
    button.setCheckable(True)
    button.setStyleSheet(f"QPushButton:checked {{ background: {colours.ACTIVE}; color: white; }}")
    return button


def label(text: str = "") -> QLabel:
    """Make a label that wraps, and that never reads a name or a note as markup."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setWordWrap(True)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return widget


def combo_box(items: Iterable[str] = ()) -> QComboBox:
    """Make a combo box that leaves the keyboard with the viewer."""
    box = QComboBox()
    box.addItems(list(items))
    box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return box


def set_items(box: QComboBox, items: Iterable[str], current: str) -> None:
    """Give a combo box these items, without repeats, and choose `current` if it is one."""
    wanted = list(dict.fromkeys(items))
    if wanted != [box.itemText(n) for n in range(box.count())]:
        box.clear()
        box.addItems(wanted)
    box.setCurrentText(current)


def row(*widgets: QWidget | str, growing: QWidget | None = None) -> QWidget:
    """Put widgets and labels side by side. Spare room is shared, unless one is `growing`."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        if isinstance(widget, str):
            layout.addWidget(QLabel(widget))
        else:
            layout.addWidget(widget, int(growing in (None, widget)))
    return holder


def fold(title: str, *widgets: QWidget) -> QWidget:
    """Keep rarely used widgets out of sight, under a line that a click unfolds."""
    holder, button = QWidget(), QPushButton(checkable=True, focusPolicy=Qt.FocusPolicy.NoFocus)
    button.setStyleSheet("text-align: left; background: none")
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in (button, *widgets):
        layout.addWidget(widget)

    def unfold(is_open: bool) -> None:
        button.setText(f"{title} {'▾' if is_open else '▸'}")
        for widget in widgets:
            widget.setVisible(is_open)

    button.toggled.connect(unfold)
    unfold(False)
    return holder


def follow_theme(dialog: QWidget) -> None:
    """Style a dialog that has no parent: no window of ours is active, or there is none yet."""
    if dialog.parent() is None:
        viewer = napari.current_viewer()
        dialog.setStyleSheet(get_stylesheet(viewer.theme) if viewer else get_current_stylesheet())


class _InputGuard(QObject):
    def eventFilter(self, control: QObject, event: Any) -> bool:
        if event.type() == QEvent.Type.Wheel:
            event.ignore()  # Qt then offers it to the scroll area around the control.
            return True
        is_key = event.type() == QEvent.Type.KeyPress and isinstance(control, QDoubleSpinBox)
        if is_key and event.text() in (".", ","):
            # Qt would drop the mark that is not the system's own, and so read 0,05 as 5.
            control.findChild(QLineEdit).insert(control.locale().decimalPoint())
            return True
        return False


# Not a child of each control: Python forgets the children of widgets that Qt made itself.
_INPUT_GUARD = _InputGuard()


def guard_inputs(root: QWidget) -> None:
    """Stop the wheel from changing the controls in `root`, and accept either decimal mark."""
    for control in (root, *root.findChildren(QWidget)):
        if isinstance(control, QComboBox | QAbstractSpinBox | QTabBar):
            control.installEventFilter(_INPUT_GUARD)
            if control.focusPolicy() == Qt.FocusPolicy.WheelFocus:
                control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
