"""The plot itself: curves, lanes of intervals, the playhead and the selection."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.utils.theme import get_theme
from numpy.typing import NDArray
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QColor

from napari_pupil.analysis.edits import annotations
from napari_pupil.gui.commands import Commands, Span
from napari_pupil.gui.plot.bands import GAP_S, behind_curves, in_lanes
from napari_pupil.gui.plot.items import Bands, Curve, TimeAxis, TimeView
from napari_pupil.gui.plot.lines import WIDTHS, Line, lines_of
from napari_pupil.reports import colours
from napari_pupil.signals import nearest
from napari_pupil.storage.records import Interval

_LANE_PX, _AXIS_PX = 15, 68
# With frames so few or so far apart, each is also drawn as a dot.
_MAX_DOTS = 600


class Timeline(pg.GraphicsLayoutWidget):
    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self._commands, self._workspace = commands, commands.workspace
        self.signal = WIDTHS
        self.lines: list[Line] = []
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.ci.setContentsMargins(0, 2, 6, 0)
        self.ci.setSpacing(2)
        self.lane_view, self.view = TimeView(), TimeView()
        self._lane_plot = self.addPlot(0, 0, viewBox=self.lane_view)
        self._plot = self.addPlot(1, 0, viewBox=self.view, axisItems={"bottom": TimeAxis("bottom")})
        self._lane_plot.hideAxis("bottom")
        self._plot.getAxis("left").setStyle(maxTickLevel=1)
        self.lane_view.invertY()
        self.lane_view.setXLink(self.view)

        self.lanes, self.bands = Bands(), Bands()
        self.raw = Curve(0.45), Curve(0.45)
        self.filtered = Curve(1), Curve(1)
        self._dots = [pg.ScatterPlotItem(size=4, pen=None) for _ in self.raw]
        self.playhead, self._lane_playhead = (
            pg.InfiniteLine(movable=True),
            pg.InfiniteLine(movable=True),
        )
        self.region = pg.LinearRegionItem(
            brush=QColor(128, 128, 128, 45), hoverBrush=QColor(128, 128, 128, 45)
        )
        # Only its edges move: a drag inside a long selection must still pan or mark.
        self.region.mouseDragEvent = self.region.hoverEvent = lambda _event: None
        for item in (
            self.bands,
            *self.raw,
            *self._dots,
            *self.filtered,
            self.playhead,
            self.region,
        ):
            self.view.addItem(item, ignoreBounds=True)
        for item in (self.lanes, self._lane_playhead):
            self.lane_view.addItem(item, ignoreBounds=True)
        for plot, view in ((self._lane_plot, self.lane_view), (self._plot, self.view)):
            plot.hideButtons()
            plot.getAxis("left").setWidth(_AXIS_PX)
            view.dragged.connect(self._on_drag)
        self.view.clicked.connect(lambda time_s, _: self._on_click(self.bands, time_s, 0))
        self.lane_view.clicked.connect(lambda time_s, y: self._on_click(self.lanes, time_s, int(y)))
        for line in (self.playhead, self._lane_playhead):
            line.sigDragged.connect(self._on_line_dragged)
            line.sigPositionChangeFinished.connect(self._on_playhead_dropped)
        for edge in self.region.lines:
            edge.sigDragged.connect(self._on_line_dragged)
            edge.sigPositionChangeFinished.connect(self._on_edge_dropped)
        # Seeks are slower than the mouse, so only the latest one is made.
        self._wanted_frame = 0
        self._seek = QTimer(self, interval=0, singleShot=True, timeout=self._go_to_wanted)

        workspace = self._workspace
        workspace.opened.connect(self.show_all)
        workspace.changed.connect(self.redraw)
        workspace.outcomes_changed.connect(self.redraw)
        workspace.frame_changed.connect(self._follow_frame)
        workspace.selection_changed.connect(self._show_selection)
        self.apply_theme()
        self.show_all()
        self.redraw()

    def keyPressEvent(self, event: Any) -> None:
        event.ignore()

    def keyReleaseEvent(self, event: Any) -> None:
        event.ignore()

    def apply_theme(self) -> None:
        theme = get_theme(self._workspace.viewer.theme)
        ink = theme.text.as_hex()
        self.setBackground(theme.background.as_hex())
        for plot in (self._lane_plot, self._plot):
            for side in ("left", "bottom"):
                plot.getAxis(side).setPen(ink)
                plot.getAxis(side).setTextPen(ink)
        for line in (self.playhead, self._lane_playhead):
            line.setPen(pg.mkPen(ink))
            line.setHoverPen(pg.mkPen(ink, width=3))
        for edge in self.region.lines:
            edge.setPen(pg.mkPen(ink, style=Qt.PenStyle.DashLine))
            edge.setHoverPen(pg.mkPen(ink, width=3))

    def show_all(self) -> None:
        analysis = self._workspace.analysis
        start, end = (0, 60) if analysis is None else analysis.times[[0, -1]]
        margin = max(end - start, 1) * 0.005
        for view in (self.lane_view, self.view):
            view.setLimits(
                xMin=start - margin, xMax=end + margin, minXRange=min(1, end - start + margin)
            )
        self.view.setXRange(start - margin, end + margin)
        self._follow_frame()

    # Drawing

    def redraw(self) -> None:
        workspace, analysis = self._workspace, self._workspace.analysis
        self.view.marks = self.lane_view.marks = workspace.task in ("annotate", "correct", "reflex")
        names, bands = ([], []) if analysis is None else in_lanes(workspace, analysis)
        count = max(len(names), 1)
        self.lanes.show_bands(bands, count)
        self.lane_view.setYRange(0, count)
        self._lane_plot.setFixedHeight(count * _LANE_PX + 2)
        elide = self.fontMetrics().elidedText
        ticks = [
            (n + 0.5, elide(name.strip(), Qt.TextElideMode.ElideRight, _AXIS_PX - 6))
            for n, name in enumerate(names)
        ]
        self._lane_plot.getAxis("left").setTicks([ticks])
        self.bands.show_bands([] if analysis is None else behind_curves(workspace, analysis))
        self._show_curves()
        self._show_selection(reveal=False)

    def _show_curves(self) -> None:
        analysis = self._workspace.analysis
        times, self.lines, label = np.empty(0), [], ""
        if analysis is not None and not self._workspace.blind:
            times, (self.lines, label) = analysis.times, lines_of(analysis, self.signal)
        nothing = Line("", colours.NEUTRAL, times * np.nan, times * np.nan)
        breaks = np.flatnonzero(np.diff(times) > GAP_S) + 1
        broken = np.insert(times, breaks, times[breaks])
        for number, line in enumerate([*self.lines, nothing, nothing][:2]):
            for curve, values in ((self.raw, line.raw), (self.filtered, line.filtered)):
                curve[number].show_values(broken, np.insert(values, breaks, np.nan), line.colour)
            dotted = np.isfinite(line.raw)
            dotted &= len(breaks) > 0 and dotted.sum() <= _MAX_DOTS
            self._dots[number].setData(times[dotted], line.raw[dotted], brush=line.colour)
        self._fit_height(np.array([line.raw for line in self.lines]), label)

    def _fit_height(self, values: NDArray, label: str) -> None:
        known = values[np.isfinite(values)]
        axis = self._plot.getAxis("left")
        axis.setStyle(showValues=bool(len(known)))
        axis.setLabel(label if len(known) else "")
        axis.enableAutoSIPrefix(False)
        if len(known):
            low, high = np.percentile(known, [0.05, 99.95])
            margin = max(0.08 * (high - low), 0.02 * high)
            self.view.setYRange(low - margin, high + margin)

    def _follow_frame(self) -> None:
        analysis = self._workspace.analysis
        time_s = 0 if analysis is None else analysis.times[self._workspace.frame]
        for line in (self.playhead, self._lane_playhead):
            if not line.moving:
                line.setValue(time_s)
        start, end = self.view.viewRange()[0]
        if not start <= time_s <= end:
            self.view.translateBy(x=time_s - start - 0.2 * (end - start))

    def _show_selection(self, reveal: bool = True) -> None:
        workspace, selection = self._workspace, self._workspace.selection
        if any(edge.moving for edge in self.region.lines):
            return
        self.region.setVisible(selection is not None)
        if selection is None or workspace.analysis is None:
            return
        start, end = workspace.analysis.times[[selection.start_frame, selection.end_frame]]
        self.region.setRegion((start, end))
        editable = isinstance(selection, Interval) and workspace.may_edit(selection)
        self.region.setMovable(editable)
        # The edges of one's own annotation are taken before the playhead, which starts on one.
        self.region.setZValue(20 if editable else 5)
        self.playhead.setZValue(10)
        left, right = self.view.viewRange()[0]
        if (
            reveal
            and not isinstance(selection, Span)
            and right - left > max(100 * (end - start), 120)
        ):
            self.view.setXRange(start - 20, end + 20)

    # The mouse

    def _frame_at(self, time_s: float) -> int:
        return nearest(self._commands.analysis.times, time_s)

    def _seek_to(self, time_s: float) -> None:
        self._wanted_frame = self._frame_at(time_s)
        self._seek.start()

    def _go_to_wanted(self) -> None:
        self._workspace.go_to(self._wanted_frame)

    def _on_click(self, bands: Bands, time_s: float, lane: int) -> None:
        if self._workspace.analysis is not None:
            stretch = bands.stretch_at(time_s, lane, self.view.viewPixelSize()[0])
            self._workspace.select(stretch)
            if stretch is None:
                self._workspace.go_to(self._frame_at(time_s))

    def _on_line_dragged(self, line: pg.InfiniteLine) -> None:
        if self._workspace.analysis is not None:
            self._seek_to(line.value())
            line.setValue(self._workspace.analysis.times[self._wanted_frame])

    def _on_playhead_dropped(self) -> None:
        self._follow_frame()

    def _on_edge_dropped(self) -> None:
        workspace, interval = self._workspace, self._workspace.selection
        if isinstance(interval, Interval):
            first, last = (self._frame_at(time_s) for time_s in self.region.getRegion())
            if interval.kind == "landmark":
                first = last = self._wanted_frame
            workspace.attempt(
                lambda: annotations.amend(
                    self._commands.analysis,
                    interval,
                    workspace.blind,
                    start_frame=first,
                    end_frame=last,
                )
            )

    def _on_drag(self, start_s: float, end_s: float, finished: bool) -> None:
        workspace = self._workspace
        if workspace.analysis is None:
            return
        first, last = sorted((self._frame_at(start_s), self._frame_at(end_s)))
        self._seek_to(end_s)
        workspace.select(Span(first, last), go=False)
        if finished and workspace.task in ("annotate", "reflex"):
            workspace.attempt(lambda: self._commands.mark(first, last))
