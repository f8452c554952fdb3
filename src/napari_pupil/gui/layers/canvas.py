"""Keep napari's canvas fitted to a new video, and from crashing when a layer is removed."""

import time
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QOpenGLWidget, QWidget

# The canvas has its final size only once the docks are laid out.
_SETTLING_S = 5


class CanvasGuard(QObject):
    """Watches the canvas of a napari window."""

    def __init__(self, window: QWidget, viewer: Any, reset_view: Callable[[], object]) -> None:
        super().__init__(window)
        self._fit_until = 0.0
        self._fit_timer = QTimer(self, interval=50, singleShot=True, timeout=reset_view)
        self._canvas = window.findChild(QOpenGLWidget)
        self._canvas.installEventFilter(self)
        viewer.layers.events.removing.connect(self._before_removing)

    def fit(self) -> None:
        """Fit the picture to the canvas now, and at each resize in the next few seconds."""
        self._fit_until = time.monotonic() + _SETTLING_S
        self._fit_timer.start()

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and time.monotonic() < self._fit_until:
            self._fit_timer.start()
        return False

    def _before_removing(self) -> None:
        # napari flushes OpenGL commands into whichever context is current. After a dock has
        # repainted that is the window's, and the canvas then crashes the process.
        self._fit_timer.stop()
        self._canvas.makeCurrent()
