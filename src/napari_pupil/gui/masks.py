"""Keep the Labels layer and the analysis the same."""

from collections.abc import Iterator
from typing import Any

from qtpy.QtCore import QObject, QTimer

from napari_pupil.geometry import PUPIL_LABEL
from napari_pupil.gui.stacks import MaskStack
from napari_pupil.gui.workspace import Workspace

# A stroke is stored when the button comes up, and this often while it is still down.
_SAVE_EVERY_MS = 500


class MaskView(QObject):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self.layers: list[Any] = []
        self._timer = QTimer(self, singleShot=True, timeout=self.save)
        self._in_stroke = self._stroke_is_in_history = self._hidden = False
        workspace.layers_changed.connect(self._adopt)
        workspace.changed.connect(self._show)
        workspace.closing.connect(self.save)

    def _adopt(self) -> None:
        self.save()
        layers = [x for x in self._workspace.viewer.layers if isinstance(x.data, MaskStack)]
        for layer in layers:
            if layer not in self.layers:
                layer.data.on_paint, layer.data.rater = self._on_paint, self._workspace.rater
                layer.mouse_drag_callbacks.append(self._stroke)
                layer.events.n_edit_dimensions.connect(self._keep_flat)
                layer.selected_label = PUPIL_LABEL
                layer.brush_size = max(layer.data.shape[1] // 25, 2)
                layer.visible = layer.visible and not self._workspace.blind
        self.layers = layers

    def _keep_flat(self, event: Any) -> None:
        if event.source.n_edit_dimensions != 2:
            event.source.n_edit_dimensions = 2

    def _on_paint(self) -> None:
        if not self._timer.isActive():
            self._timer.start(_SAVE_EVERY_MS if self._in_stroke else 0)

    def _stroke(self, _layer: Any, event: Any) -> Iterator[None]:
        self._in_stroke, self._stroke_is_in_history = True, False
        if self._timer.isActive():
            self._timer.start(_SAVE_EVERY_MS)
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            self._workspace.attempt(self._store)
            self._in_stroke = self._stroke_is_in_history = False

    def save(self) -> None:
        self._workspace.attempt(self._store)

    def _store(self) -> None:
        self._timer.stop()
        for layer in self.layers:
            if layer.data.save(extend=self._stroke_is_in_history):
                self._stroke_is_in_history = self._in_stroke

    def _show(self) -> None:
        blind = self._workspace.blind
        for layer in self.layers:
            layer.data.rater = self._workspace.rater
            if blind != self._hidden:
                layer.visible = not blind
            if layer.data.analysis is self._workspace.analysis:
                layer.refresh(extent=False)
        self._hidden = blind
