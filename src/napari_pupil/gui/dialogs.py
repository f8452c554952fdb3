"""Questions to the user, and forms. Cancel raises `CancelledError`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, FloatSpinBox, LineEdit, SpinBox, create_widget
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QDialog,
    QFileDialog,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from napari_pupil.analysis.edits.raters import clean_name
from napari_pupil.errors import PupilError
from napari_pupil.gui.widgets import combo_box, follow_theme, guard_inputs, label, row
from napari_pupil.gui.workers import CancelledError
from napari_pupil.presets import PRESETS
from napari_pupil.storage.names import find_name
from napari_pupil.storage.records import CONSENSUS

_DECIMALS = 3
# A pydantic limit, magicgui's name for it, and which way to move it if it is exclusive.
_LIMITS = (("ge", "min", 0), ("gt", "min", 1), ("le", "max", 0), ("lt", "max", -1))


class Question(QDialog):
    """A text, any widgets under it, and a button for each action. Enter presses a sole action."""

    def __init__(self, title: str, text: str, actions: Sequence[str], *content: QWidget) -> None:
        super().__init__(QApplication.activeWindow(), windowTitle=title, minimumWidth=460)
        follow_theme(self)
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
        guard_inputs(self)

    def event(self, event: QEvent) -> bool:
        """Grow when more controls are shown. Qt's minimum height ignores wrapped text."""
        if event.type() == QEvent.Type.LayoutRequest:
            self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))
        return bool(super().event(event))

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
    box.native.selectAll()  # So that typing replaces the value.
    return float(ask_form(title, question, action, form)["number"])


def ask_video_kind(name: str, reason: str) -> str:
    """Ask which preset fits a video whose kind could not be detected, and return its name."""
    actions = {f"Measure as {preset.title}": preset.name for preset in PRESETS.values()}
    text = f"What kind of video is {name}? It could not be detected automatically: {reason}."
    return actions[ask("Kind of video", text, *actions)]


def ask_rater() -> str:
    text = "Who is rating? This name or code is stored with every mark and correction."
    form = Container(widgets=[LineEdit(name="name")], labels=False)
    return check_rater(ask_form("Rater", text, "Use this name", form)["name"])


def check_rater(name: str) -> str:
    """Return the `clean_name` of a person, who cannot be the consensus."""
    if find_name(name, [CONSENSUS]):
        raise PupilError(f'"{name}" has a meaning of its own here. Choose another name.')
    return clean_name(name)


def ask_file(title: str, start: Path | str = "", kinds: str = "") -> Path:
    name, _ = QFileDialog.getOpenFileName(QApplication.activeWindow(), title, str(start), kinds)
    return _path(name)


def ask_folder(title: str, start: Path | str = "") -> Path:
    return _path(QFileDialog.getExistingDirectory(QApplication.activeWindow(), title, str(start)))


def _path(chosen: str) -> Path:
    if not chosen:
        raise CancelledError
    return Path(chosen)


def build_form(
    model: type[BaseModel],
    names: Iterable[str] | None = None,
    choices: Mapping[str, Mapping[Any, str]] | None = None,
    first: Iterable[Any] = (),
) -> Container:
    """Make a form of a model's fields. `choices` labels the values of those that are lists."""
    fields, choices = model.model_fields, choices or {}
    own = [_widget(name, fields[name], choices.get(name)) for name in names or fields]
    form = Container(widgets=[*first, *own])
    form.margins = (0, 0, 0, 0)
    form.native.layout().setSpacing(2)
    guard_inputs(form.native)
    return form


def _widget(name: str, field: FieldInfo, labels: Mapping[Any, str] | None) -> Any:
    extra: Any = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    options: dict[str, Any] = {"tooltip": field.description}
    title, annotation = field.title or name.replace("_", " ").capitalize(), field.annotation
    if labels := labels or extra.get("labels"):
        options["choices"], annotation = [(text, value) for value, text in labels.items()], None
    elif annotation in (int, float):
        step = extra.get("step", 1 if annotation is int else 0.01)
        options |= {"min": -1e6, "max": 1e6, "step": step}
        margin = 1 if annotation is int else 10**-_DECIMALS
        for limit, (key, option, side) in product(field.metadata, _LIMITS):
            if hasattr(limit, key):
                options[option] = getattr(limit, key) + side * margin
    widget: Any = create_widget(annotation=annotation, name=name, label=title, options=options)
    if annotation is float:
        widget.native.setDecimals(max(widget.native.decimals(), _DECIMALS))
        widget.range = options["min"], options["max"]  # Qt had rounded them to fewer decimals.
    if not field.is_required():
        widget.value = field.get_default(call_default_factory=True)
    return widget


def connect_form(form: Container, on_change: Callable[[str, Any], object]) -> None:
    """Call `on_change(name, value)` at each finished edit, and hand the keyboard back."""
    for widget in form:
        widget.changed.connect(partial(on_change, widget.name), max_args=1)
        if isinstance(widget.native, QAbstractSpinBox | QLineEdit):
            widget.native.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
            widget.native.editingFinished.connect(form.native.setFocus)
        else:
            widget.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        if isinstance(widget.native, QAbstractSpinBox):
            widget.native.setKeyboardTracking(False)


def show_values(form: Container, values: Mapping[str, Any]) -> None:
    """Put values into a form without reporting them as edits."""
    for widget in form:
        if widget.value != values[widget.name]:
            with widget.changed.blocked():
                widget.value = values[widget.name]
