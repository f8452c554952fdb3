"""Build a magicgui form from the fields of an options object."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any

from magicgui.widgets import Container, create_widget
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractSpinBox, QLineEdit

from napari_pupil.gui.widgets import let_wheel_scroll

_DECIMALS = 3
# A pydantic limit, magicgui's name for it, and which way to move it if it is exclusive.
_LIMITS = (("ge", "min", 0), ("gt", "min", 1), ("le", "max", 0), ("lt", "max", -1))


def build_form(
    model: type[BaseModel],
    names: Iterable[str] | None = None,
    choices: Mapping[str, Mapping[Any, str]] | None = None,
    first: Iterable[Any] = (),
) -> Container:
    """Make a form with a widget for each field of a pydantic model.

    A field's title, description and limits become the widget's label, tooltip and range. Its
    `json_schema_extra` may give a number's `step`, and `labels` for the values of a choice.

    Parameters
    ----------
    model
        The options object's class.
    names
        The fields to show. By default, all.
    choices
        For fields that are to be chosen from a list: the label of each value.
    first
        Other widgets, to go above the fields.
    """
    fields, choices = model.model_fields, choices or {}
    own = [_widget(name, fields[name], choices.get(name)) for name in names or fields]
    form = Container(widgets=[*first, *own])
    form.margins = (0, 0, 0, 0)
    form.native.layout().setSpacing(2)
    let_wheel_scroll(form.native)
    return form


def _widget(name: str, field: FieldInfo, labels: Mapping[Any, str] | None) -> Any:
    extra: dict[str, Any] = (
        field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    )
    options: dict[str, Any] = {"tooltip": field.description}
    title, annotation = field.title or name.replace("_", " ").capitalize(), field.annotation
    if labels := labels or extra.get("labels"):
        options["choices"], annotation = [(text, value) for value, text in labels.items()], None
    elif annotation in (int, float):
        options |= {
            "min": -1e6,
            "max": 1e6,
            "step": extra.get("step", 1 if annotation is int else 0.01),
        }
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
