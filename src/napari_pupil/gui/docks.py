"""The two dock widgets. A viewer has one of each, however they are opened."""

from typing import Any

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from napari_pupil.gui.layers.canvas import CanvasGuard
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.controls import ControlPanel
from napari_pupil.gui.plugin import Plugin, plugin_of
from napari_pupil.gui.widgets import let_wheel_scroll

_PLOT_HEIGHT_PX = 225


class Dock(QWidget):
    """Holds a panel for napari.

    napari's Plugins menu and its Python API know a dock by different names, so each can make one.
    A new dock therefore takes the panel, with all its state, from the earlier one and replaces it.
    """

    PANEL: type[Panel]

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__()
        self.plugin = plugin_of(napari_viewer)
        earlier = self.plugin.docks.get(type(self))
        self.panel: Any = self.PANEL(self.plugin) if earlier is None else earlier.panel
        if earlier is None:
            let_wheel_scroll(self.panel)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.panel)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.plugin.docks[type(self)] = self
        QTimer(self, singleShot=True, timeout=self._on_docked).start(0)

    def _on_docked(self) -> None:
        window = self.plugin.viewer.window
        docks = [dock for dock in window.dock_widgets.values() if type(dock) is type(self)]
        if self in docks and self is self.plugin.docks[type(self)]:
            for dock in docks:
                if dock is not self:
                    window.remove_dock_widget(dock)
            show_docks(self.plugin.viewer, resize=True)


class ControlDock(Dock):
    """The controls."""

    PANEL = ControlPanel


def show_docks(viewer: Any, resize: bool = False) -> Plugin:
    """Show both docks, opening those that are not open, and return the viewer's plugin."""
    from napari_pupil.gui.plot.dock import PlotDock

    wrappers = []
    for kind, name in ((ControlDock, "Controls"), (PlotDock, "Plot")):
        dock = next((d for d in viewer.window.dock_widgets.values() if type(d) is kind), None)
        if dock is None:
            _, dock = viewer.window.add_plugin_dock_widget("napari-pupil", name)
        wrappers.append(dock.parentWidget())
        wrappers[-1].show()
    assert dock is not None
    plugin, window = dock.plugin, wrappers[0].parentWidget()
    if plugin.parent() is None:
        # The window owns the plugin, so that edits are still stored if the docks are closed.
        plugin.setParent(window)
        window.destroyed.connect(plugin.session.release)
        plugin.session.opened.connect(CanvasGuard(window, plugin.viewer, plugin.steady.fit).fit)
        # napari's own docks need 550 pixels, so on a laptop the plot must not lie under them.
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
    if resize:
        height = max(int(0.29 * window.height()), _PLOT_HEIGHT_PX)
        window.resizeDocks(wrappers[1:], [height], Qt.Orientation.Vertical)
    return plugin
