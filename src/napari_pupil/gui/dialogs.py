"""Questions to the user. Every button names its action, and Cancel raises `CancelledError`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, FloatSpinBox, LineEdit, SpinBox
from qtpy.QtWidgets import (
    QApplication,
    QDialog,
    QFileDialog,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from napari_pupil.errors import PupilError
from napari_pupil.exams.endpoints import DETECTOR
from napari_pupil.gui.widgets import combo_box, label, let_wheel_scroll, row
from napari_pupil.gui.workers import CancelledError
from napari_pupil.presets import PRESETS
from napari_pupil.storage.records import CONSENSUS


class Question(QDialog):
    """A text, any widgets under it, and a button for each action.

    Enter presses the action only if there is just one.
    """

    def __init__(self, title: str, text: str, actions: Sequence[str], *content: QWidget) -> None:
        super().__init__(QApplication.activeWindow(), windowTitle=title, minimumWidth=460)
        self._actions, self._content = actions, content
        self.buttons = [QPushButton(action.replace("&", "&&")) for action in actions]
        cancel = QPushButton("Cancel", autoDefault=False, clicked=self.reject)
        for number, button in enumerate(self.buttons, 1):
            button.setAutoDefault(False)
            button.clicked.connect(lambda *_, code=number: self.done(code))
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        buttons = [*self.buttons, cancel] if len(actions) > 2 else [row(*self.buttons, cancel)]
        for widget in (label(text), *content, *buttons):
            layout.addWidget(widget)
        self.buttons[0].setDefault(len(actions) == 1)
        let_wheel_scroll(self)

    def ask(self) -> str:
        """Wait for the user, and return the action that was pressed."""
        pressed = self.exec()
        for widget in self._content:  # The caller still has to read them.
            widget.setParent(None)
        self.deleteLater()
        if not pressed:
            raise CancelledError
        return self._actions[pressed - 1]


def ask(title: str, text: str, *actions: str) -> str:
    """Ask a question, and return the action that was pressed."""
    return Question(title, text, actions).ask()


def ask_choice(title: str, text: str, items: Sequence[str], action: str) -> int:
    """Let the user choose from a list, and return the index of their choice."""
    box = combo_box(items)
    Question(title, text, [action], box).ask()
    return int(box.currentIndex())


def ask_form(title: str, text: str, action: str, form: Container) -> dict[str, Any]:
    """Show a form, and return its values once `action` is pressed."""
    Question(title, text, [action], form.native).ask()
    return form.asdict()


def ask_number(title: str, question: str, value: float, action: str, step: float = 0.01) -> float:
    """Ask for a positive number, which is whole if `step` is 1."""
    kind: Any = SpinBox if step == 1 else FloatSpinBox
    box = kind(name="number", value=value, min=step, max=100_000, step=step)
    form = Container(widgets=[box], labels=False)
    return float(ask_form(title, question, action, form)["number"])


def ask_video_kind(name: str, reason: str) -> str:
    """Ask which preset fits a video whose kind could not be detected, and return its name."""
    actions = {f"Measure as {preset.title}": preset.name for preset in PRESETS.values()}
    text = f"What kind of video is {name}? It could not be detected automatically: {reason}."
    return actions[ask("Kind of video", text, *actions)]


def ask_rater() -> str:
    """Ask for the name of the person at the viewer."""
    text = "Who is rating? This name or code is stored with every mark and correction."
    form = Container(widgets=[LineEdit(name="name")], labels=False)
    return check_rater(ask_form("Rater", text, "Use this name", form)["name"])


def check_rater(name: str) -> str:
    """Return a rater's name without stray spaces, or raise if it cannot be one."""
    if not (name := " ".join(name.split())):
        raise PupilError("A rater needs a name.")
    if name.casefold() in (CONSENSUS, DETECTOR):
        raise PupilError(f'"{name}" has a meaning of its own here. Choose another name.')
    return name


def ask_file(title: str, start: Path | str = "", kinds: str = "") -> Path:
    """Ask for a file that exists."""
    return _path(
        QFileDialog.getOpenFileName(QApplication.activeWindow(), title, str(start), kinds)[0]
    )


def ask_folder(title: str, start: Path | str = "") -> Path:
    """Ask for a folder."""
    return _path(QFileDialog.getExistingDirectory(QApplication.activeWindow(), title, str(start)))


def _path(chosen: str) -> Path:
    if not chosen:
        raise CancelledError
    return Path(chosen)
