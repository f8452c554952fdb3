"""The two dock widgets. A viewer has one of each, however they are opened."""

from functools import partial
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QOpenGLWidget, QScrollArea, QSizePolicy, QTabWidget, QVBoxLayout, QWidget

from napari_pupil.export import colours
from napari_pupil.gui.comparing import ComparisonOverlay
from napari_pupil.gui.layers.manager import CanvasGuard
from napari_pupil.gui.panels.analyse import AnalysePanel
from napari_pupil.gui.panels.annotate import AnnotatePanel
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.correct import CorrectPanel
from napari_pupil.gui.panels.exports import export
from napari_pupil.gui.panels.header import Header
from napari_pupil.gui.panels.options import OptionsPanel
from napari_pupil.gui.panels.reflex import ReflexPanel
from napari_pupil.gui.panels.score import ScorePanel
from napari_pupil.gui.panels.study import StudyPanel
from napari_pupil.gui.plot.panel import PlotPanel
from napari_pupil.gui.plugin import Plugin, plugin_of
from napari_pupil.gui.review import ReviewQueue
from napari_pupil.gui.session import Session
from napari_pupil.gui.widgets import guard_inputs, label, row

_PLOT_SHARE_OF_HEIGHT = 0.37
_TABS = ("analyse", "correct", "annotate", "score", "reflex", "study")
# These are shown only if the open exam asks for them.
_EXAM_TABS = ("score", "reflex")


class ReviewBar(Panel):
    """Says what is left of the review and what to do now, while one is under way."""

    def __init__(self, session: Session, queue: ReviewQueue) -> None:
        super().__init__(session, margin=5)
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setStyleSheet(f"ReviewBar {{ border: 1px solid {colours.ACTIVE} }}")
        self._queue, self.left, self.question = queue, label(), label()
        self.question.setStyleSheet("font-weight: bold")
        go_on = self.command("review", "Go on", "This skips the rest of the present step.")
        self.add(self.left, self.question, row(go_on, self.button("Stop", queue.stop)))
        queue.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        left, question = self._queue.describe() if self._queue.is_active else ("", "")
        self.left.setText(left)
        self.question.setText(question)
        self.setVisible(self._queue.is_active)


class ControlPanel(Panel):
    """The header, a tab for each task, and the message."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(session := plugin.session)
        self.setMinimumWidth(392)
        self._tools, runner = plugin.tools, plugin.runner
        self.header = Header(session)
        options = OptionsPanel(session, runner, plugin.region, plugin.ruler)
        self.analyse = AnalysePanel(session, runner, plugin.layers, options)
        self.correct = CorrectPanel(session, plugin.tools, runner)
        self.annotate, self.score = AnnotatePanel(session, plugin.annotator), ScorePanel(session)
        self.reflex = ReflexPanel(session, plugin.reflex_editor)
        self.study = StudyPanel(session, runner, plugin.edge_points)
        self.review = ReviewBar(session, plugin.review)
        self.message = label()
        self.message.hide()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.tabs = QTabWidget(focusPolicy=Qt.FocusPolicy.NoFocus)
        self.tabs.setStyleSheet("QTabBar::tab { padding: 4px 7px; min-width: 0; }")
        for name in _TABS:
            page = QScrollArea(widgetResizable=True, focusPolicy=Qt.FocusPolicy.NoFocus)
            page.setWidget(getattr(self, name))
            # It would scroll on the arrow and page keys, which belong to the video.
            page.keyPressEvent = lambda event: event.ignore()
            self.tabs.addTab(page, name.capitalize())
        self.tabs.currentChanged.connect(self._on_tab)
        undo, redo = self.command("undo", "Undo"), self.command("redo", "Redo")
        self.add(self.header)
        self.add(self.tabs, stretch=1)
        self.add(
            self.review,
            self.message,
            row(undo, redo, self.button("Export…", partial(export, session))),
        )
        session.message_posted.connect(self._show_message)
        session.changed.connect(self._show_tabs)
        session.changed.emit()

    def open_study(self, folder: Path) -> None:
        """Show a study's folder in the Study tab."""
        self.session.set_tab("study")
        self.study.open_folder(folder)

    def _show_tabs(self) -> None:
        analysis = self.session.analysis
        self.tabs.setCurrentIndex(_TABS.index(self.session.tab))
        for tab in _EXAM_TABS:
            index, shown = _TABS.index(tab), analysis is not None and tab in analysis.exam.tabs
            if self.tabs.isTabVisible(index) != shown:
                if self.tabs.currentIndex() == index:
                    self.tabs.setCurrentIndex(0)
                self.tabs.setTabVisible(index, shown)

    def _on_tab(self, index: int) -> None:
        self._tools.deactivate()
        self.session.set_tab(_TABS[index])

    def _show_message(self, message: str, is_error: bool) -> None:
        self.message.setText(message)
        self.message.setVisible(bool(message))
        self.message.setStyleSheet(f"color: {colours.ERROR}; font-weight: bold" if is_error else "")


class Dock(QWidget):
    """Holds a panel for napari. A new dock takes the panel of an earlier one, and replaces it."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__()
        self.plugin = plugin_of(napari_viewer)
        # napari's Plugins menu and its Python API name a dock differently, so each can make one.
        earlier = self.plugin.docks.get(type(self))
        self.panel: Any = self._make_panel(self.plugin) if earlier is None else earlier.panel
        guard_inputs(self.panel)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.panel)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.plugin.docks[type(self)] = self
        QTimer(self, singleShot=True, timeout=self._on_docked).start(0)

    def _make_panel(self, plugin: Plugin) -> Panel:
        raise NotImplementedError

    def _on_docked(self) -> None:
        window = self.plugin.viewer.window
        docks = [dock for dock in window.dock_widgets.values() if type(dock) is type(self)]
        if self in docks and self is self.plugin.docks[type(self)]:
            for dock in docks:
                if dock is not self:
                    window.remove_dock_widget(dock)
            show_docks(self.plugin.viewer, resize=True)


class ControlDock(Dock):
    def _make_panel(self, plugin: Plugin) -> Panel:
        return ControlPanel(plugin)


class PlotDock(Dock):
    def _make_panel(self, plugin: Plugin) -> Panel:
        panel = PlotPanel(plugin.session, plugin.viewer, plugin.player, plugin.runner)
        panel.strip_closed.connect(partial(show_docks, plugin.viewer, resize=True))
        return panel


def show_docks(viewer: Any, resize: bool = False) -> Plugin:
    """Show both docks, opening those that are not open, and return the viewer's plugin."""
    controls = _show_dock(viewer, ControlDock, "Controls")
    plugin, window = controls.plugin, controls.parentWidget().parentWidget()
    if plugin.parent() is None:
        # The window owns the plugin, so that edits are still stored if the docks are closed.
        plugin.setParent(window)
        window.destroyed.connect(plugin.shut_down)
        canvas = window.findChild(QOpenGLWidget)
        plugin.session.opened.connect(CanvasGuard(canvas, plugin.viewer, plugin.steady.fit).fit)
        ComparisonOverlay(canvas, plugin.session, plugin.viewer)
        # napari's own docks need 550 pixels, so on a laptop the plot must not lie under them.
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
    plot = _show_dock(viewer, PlotDock, "Plot")
    if resize:
        widget = plot.panel.timeline
        while (widget := widget.parentWidget()) is not None:  # Its minimum may just have shrunk.
            widget.layout().activate()
        height = int(_PLOT_SHARE_OF_HEIGHT * window.height())
        window.resizeDocks([plot.parentWidget()], [height], Qt.Orientation.Vertical)
    return plugin


def _show_dock(viewer: Any, kind: type[Dock], name: str) -> Any:
    dock = next((d for d in viewer.window.dock_widgets.values() if type(d) is kind), None)
    if dock is None:
        _, dock = viewer.window.add_plugin_dock_widget("napari-pupil", name)
    dock.parentWidget().show()
    return dock
