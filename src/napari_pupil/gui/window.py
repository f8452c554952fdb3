"""Arrange the window that `napari-pupil view` opens. Someone's own napari is left as it is."""

from functools import partial
from typing import Any

from napari.settings import get_settings
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QDockWidget, QLabel, QOpenGLWidget, QVBoxLayout, QWidget

from napari_pupil.gui.dialogs import ask_file, ask_folder
from napari_pupil.gui.docks import ControlDock, show_docks
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.controls import ControlPanel
from napari_pupil.gui.plugin import Plugin
from napari_pupil.gui.widgets import switch
from napari_pupil.storage.location import data_folder
from napari_pupil.video import VIDEO_SUFFIXES

TITLE = "napari-pupil"


def use_own_settings() -> None:
    """Give this process napari settings of its own, in which our reader opens every video."""
    try:
        settings = get_settings(data_folder() / "napari_settings.yaml")
    except Exception:  # napari raises a bare Exception if a script has loaded its settings already.
        return
    ours = {f"*{s}": TITLE for suffix in VIDEO_SUFFIXES for s in (suffix, suffix.upper())}
    settings.plugins.extension2reader = settings.plugins.extension2reader | ours


class OwnWindow(QObject):
    """Gives the video the room of napari's own panels, which one button brings back."""

    def __init__(self, viewer: Any) -> None:
        self.plugin = plugin = show_docks(viewer)
        self.controls: ControlPanel = plugin.docks[ControlDock].panel
        window = self.controls.window()
        super().__init__(window)
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        left = Qt.DockWidgetArea.LeftDockWidgetArea
        self._napari_panels = [
            *(
                dock
                for dock in window.findChildren(QDockWidget)
                if window.dockWidgetArea(dock) == left
            ),
            *(child for child in window.findChildren(QWidget) if type(child).__name__ == "QtDims"),
            window.statusBar(),
        ]
        tip = "Show napari's layer list, layer controls and frame slider"
        self._panels_button = switch(self.controls.button("Layers", self._show_panels, tip))
        self.controls.header.layout().addWidget(self._panels_button, 1)
        self._canvas = window.findChild(QOpenGLWidget)
        self._canvas.installEventFilter(self)
        self.welcome: QWidget | None = None
        plugin.layers.changed.connect(self._show_contents)
        self._show_panels()
        self._show_contents()

    def _show_panels(self) -> None:
        for panel in self._napari_panels:
            panel.setVisible(self._panels_button.isChecked())

    def _show_contents(self) -> None:
        analysis, viewer = self.plugin.session.analysis, self.plugin.viewer
        viewer.title = TITLE if analysis is None else f"{analysis.name} - {TITLE}"
        if self.welcome is None and not len(viewer.layers):
            self.welcome = _welcome(self.plugin, self.controls, self._canvas)
        elif self.welcome is not None and len(viewer.layers):
            self.welcome.hide()
            self.welcome.deleteLater()
            self.welcome = None

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and self.welcome is not None:
            self.welcome.resize(event.size())
        return False


def _welcome(plugin: Plugin, controls: ControlPanel, canvas: QWidget) -> QWidget:
    """Cover the empty canvas with the ways to start."""
    cover, panel = QWidget(canvas), Panel(plugin)
    cover.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
    samples = {"a drawn operation": "surgery", "a drawn light test": "infrared"}
    panel.add(
        QLabel("<h2>Measure the pupil in an eye video</h2>Drop a video on this window, or:"),
        panel.button("Open a video…", lambda: controls.open(ask_file("Open"))),
        panel.button(
            "Open a folder of videos as a study…",
            lambda: controls.open_study(ask_folder("The study's folder")),
        ),
        *(
            panel.button(f"Try it on {what}", partial(_open_sample, plugin, key))
            for what, key in samples.items()
        ),
    )
    if recent := controls.recent_actions(5):
        panel.add(QLabel("<br>Go on with:"), *(panel.button(*item) for item in recent.items()))
    QVBoxLayout(cover).addWidget(panel, alignment=Qt.AlignmentFlag.AlignCenter)
    cover.resize(canvas.size())
    cover.show()
    return cover


def _open_sample(plugin: Plugin, key: str) -> None:
    plugin.viewer.open_sample(TITLE, key)
